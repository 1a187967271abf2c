// The attributes that Kiln may leave unread. Any other might change a result, so it is refused.
#ifndef KILN_FORMATS_HARMLESS_H_
#define KILN_FORMATS_HARMLESS_H_

#include <string_view>

#include "absl/status/status.h"
#include "kiln/attributes.h"
#include "kiln/load.h"

namespace kiln {

// For an attribute that its reader has no use for, in any format. `owner` is an op as HLO spells
// it, or "module", "computation", "argument" or "result". Succeeds if the attribute is known to be
// harmless there, or the user has named it.
absl::Status SkipAttribute(std::string_view owner, std::string_view name,
                           const LoadOptions& options);

// The same for each key in the backend config, if the call is one that Kiln serves itself.
absl::Status CheckCallKeys(const CustomCallAttrs& call, const LoadOptions& options);

// The same for a field that the schema in proto/ neither declares nor reserves.
absl::Status SkipUnknown(std::string_view name, const LoadOptions& options);

}  // namespace kiln

#endif  // KILN_FORMATS_HARMLESS_H_
