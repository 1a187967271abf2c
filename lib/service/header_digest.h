// A generated header has a digest of itself in its first line, so that the user's edits show.
#ifndef KILN_SERVICE_HEADER_DIGEST_H_
#define KILN_SERVICE_HEADER_DIGEST_H_

#include <string>
#include <string_view>

#include "service/output_kind.h"

namespace kiln {

// For what object::CHeader gives.
std::string WithDigest(std::string_view header);

extern const OutputKind kHeaderOutput;

}  // namespace kiln

#endif  // KILN_SERVICE_HEADER_DIGEST_H_
