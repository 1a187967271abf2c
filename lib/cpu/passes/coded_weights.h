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

// Packs each array in such a formula by itself. One that repeats along the depth or the columns, as
// a scale does, is stored once for each run, and integers that span at most 16 values take half a
// byte.
class CodedWeights {
 public:
  CodedWeights(Builder& b, const Machine& machine) : b_(b), machine_(machine) {}

  // For a tiled contraction of f32 or f64, without padding, whose right operand is coded. Given
  // `rounds_input`, it also rounds the left operand, in blocks with a scale each, where the machine
  // then multiplies integers. Otherwise every weight keeps its bits. It leaves a formula whose
  // arrays would grow.
  absl::Status Lower(Op contraction, bool rounds_input);

 private:
  struct Packed {
    Op view;
    Tiling tiling;
  };

  Builder& b_;
  const Machine& machine_;
  // By the weight's id and the way that a contraction takes it.
  std::map<Dims, Packed> packed_;
};

}  // namespace kiln::cpu

#endif  // KILN_CPU_PASSES_CODED_WEIGHTS_H_
