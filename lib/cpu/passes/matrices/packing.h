// Ops that take batches of matrices to the layout of a generated algorithm, run it, and take its
// results back. They fuse with the masks and transposes that surround a factorisation.
#ifndef KILN_CPU_PASSES_MATRICES_PACKING_H_
#define KILN_CPU_PASSES_MATRICES_PACKING_H_

#include <cstdint>
#include <vector>

#include "cpu/machine.h"
#include "cpu/routines/matrices/algorithm.h"
#include "kiln/formula.h"

namespace kiln::cpu {

// The real part, and any imaginary part, each [batch, rows, columns].
struct Batch {
  // Of any array with that many elements.
  static Batch Of(formula::Value array, int64_t rows, int64_t columns);
  formula::Value As(const Shape& shape) const;

  int64_t size() const { return parts[0].dims()[0]; }
  int64_t rows() const { return parts[0].dims()[1]; }
  int64_t columns() const { return parts[0].dims()[2]; }
  Batch Transposed() const;
  Batch Conjugated() const;
  Batch Adjoint() const { return Transposed().Conjugated(); }
  Batch Cropped(int64_t rows, int64_t columns) const;

  formula::Values parts;
};

enum class Panels : uint8_t { kOne, kMany };

// Chooses the layout for working on `a`. Its matrices lie side by side in lanes if `is_small`, and
// there are enough of them.
matrices::Problem ProblemFor(const Batch& a, bool is_small, Panels panels, const Machine& machine);

// Gives the arrays that the algorithm writes, with any padding that it has.
std::vector<Batch> Run(matrices::Algorithm (*describe)(const matrices::Problem&),
                       const matrices::Problem& problem, const std::vector<Batch>& inputs,
                       const Machine& machine);

}  // namespace kiln::cpu

#endif  // KILN_CPU_PASSES_MATRICES_PACKING_H_
