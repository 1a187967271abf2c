// Abseil's types change their layout between releases, so a program must be built with the Abseil
// that Kiln was built with. This header refuses any other.
#ifndef KILN_ABSEIL_H_
#define KILN_ABSEIL_H_

#include "absl/base/config.h"

#define KILN_PASTE_ABSEIL_(release, name) kiln_needs_another_abseil_than_##release##_##name
#define KILN_ABSEIL_SYMBOL_(release, name) KILN_PASTE_ABSEIL_(release, name)
#define KILN_ABSEIL_SYMBOL \
  KILN_ABSEIL_SYMBOL_(ABSL_LTS_RELEASE_VERSION, ABSL_OPTION_INLINE_NAMESPACE_NAME)

// The library defines this symbol for its own Abseil alone, so that linking fails with another.
extern "C" [[gnu::visibility("default")]] const char KILN_ABSEIL_SYMBOL;
[[gnu::used, gnu::retain]] static const char* const kiln_abseil_check = &KILN_ABSEIL_SYMBOL;

// An installed Kiln knows the release, and says so while compiling.
#if __has_include("abseil_release.h")
#include "abseil_release.h"
#endif

#endif  // KILN_ABSEIL_H_
