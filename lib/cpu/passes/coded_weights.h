// Weights that a formula makes from narrow codes, such as (convert(bytes) - zero) * scale.
#ifndef KILN_CPU_PASSES_CODED_WEIGHTS_H_
#define KILN_CPU_PASSES_CODED_WEIGHTS_H_

#include <map>

#include "absl/status/statusor.h"
#include "cpu/machine.h"
#include "kiln/builder.h"

namespace kiln::cpu {

// Whether it is a known array of floats with integers or 8-bit floats among its sources, however
// they are unpacked, sliced or repeated.
bool IsCoded(Op weight);

// Packs each array in such a formula by itself. One that repeats along the depth, as a scale does,
// is stored once for each run, and integers that span at most 16 values take half a byte.
class CodedWeights {
 public:
  // Given `rounds_inputs`, it also rounds the left operand, in blocks with a scale each, where the
  // machine then multiplies integers. Otherwise every weight keeps its bits.
  CodedWeights(Builder& b, const Machine& machine, bool rounds_inputs)
      : b_(b), machine_(machine), rounds_inputs_(rounds_inputs) {}

  // For a tiled contraction of f32 or f64, without padding, whose right operand is coded.
  absl::Status Lower(Op contraction);

 private:
  struct Packed {
    Op view;
    Tiling tiling;
  };

  Builder& b_;
  const Machine& machine_;
  const bool rounds_inputs_;
  // By the weight's id and the way that a contraction takes it.
  std::map<Dims, Packed> packed_;
};

}  // namespace kiln::cpu

#endif  // KILN_CPU_PASSES_CODED_WEIGHTS_H_
