#ifndef KILN_OBJECT_C_HEADER_H_
#define KILN_OBJECT_C_HEADER_H_

#include <string>

#include "object/artifact.h"

namespace kiln::object {

// The text of NAME.h: each program, with typed ways to call it from C and from C++.
std::string CHeader(const Artifact& artifact);

}  // namespace kiln::object

#endif  // KILN_OBJECT_C_HEADER_H_
