// The shapes that one call gives the arrays of a signature with symbols.
#ifndef KILN_CALL_SHAPES_H_
#define KILN_CALL_SHAPES_H_

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "kiln/signature.h"

struct kiln_program;

namespace kiln {

struct CallShapes {
  // The value of each symbol.
  std::vector<int32_t> sizes;
  // Those of the symbols' own arguments are left out.
  std::vector<Dims> arguments, results;
};

// Checks sizes as kiln_run does, with the same messages. Its errors about sizes are OutOfRange.
class SizeSolver {
 public:
  explicit SizeSolver(const Signature& signature);

  absl::StatusOr<CallShapes> At(std::span<const int32_t> sizes) const;
  // From the dimensions of each argument but the symbols' own. One that is linear in a single
  // unknown symbol gives it, unless `sizes` has them all. The rest must agree.
  absl::StatusOr<CallShapes> Solve(const std::vector<Dims>& arguments,
                                   std::span<const int32_t> sizes = {}) const;
  // The bounds or, where the conditions rule those out, the largest sizes that a short search
  // finds.
  absl::StatusOr<CallShapes> Largest() const;

 private:
  CallShapes Evaluate(std::span<const int32_t> sizes) const;

  std::shared_ptr<const kiln_program> program_;
};

}  // namespace kiln

#endif  // KILN_CALL_SHAPES_H_
