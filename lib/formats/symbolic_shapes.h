// A module's symbolic shapes as the value of a frontend attribute, such as
//
//   symbol n 0..32; argument 0 [n, 4]; argument 1 padded [8, n]; result 0 [2*n]; condition n - 1
#ifndef KILN_FORMATS_SYMBOLIC_SHAPES_H_
#define KILN_FORMATS_SYMBOLIC_SHAPES_H_

#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "kiln/sizes.h"

namespace kiln {

inline constexpr char kSizesKey[] = "kiln.sizes";

std::string SymbolicShapesText(const SymbolicShapes& symbolic);
// A symbol must come before its uses. The verifier checks the rest.
absl::StatusOr<SymbolicShapes> ParseSymbolicShapes(std::string_view text);

}  // namespace kiln

#endif  // KILN_FORMATS_SYMBOLIC_SHAPES_H_
