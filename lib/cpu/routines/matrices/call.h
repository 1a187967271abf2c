// The custom calls, "kiln.matrices.NAME", that stand for an algorithm or for one of its stages.
#ifndef KILN_CPU_ROUTINES_MATRICES_CALL_H_
#define KILN_CPU_ROUTINES_MATRICES_CALL_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "cpu/routines/matrices/algorithm.h"
#include "kiln/instruction.h"

namespace kiln::cpu::matrices {

// Its operands and results are the parts of the arrays that it takes and gives, in order.
struct MatrixCall {
  Algorithm (*describe)(const Problem&);
  Problem problem;
  // A call of one stage, unlike that of a whole algorithm, takes every array and then the step. It
  // changes in place all that are not only inputs.
  int64_t phase = -1, stage = -1;

  bool is_whole() const { return phase < 0; }
  bool Takes(const Array& array) const;
  bool Gives(const Array& array) const;
  // One for each part.
  std::vector<Shape> ShapesOf(const Array& array) const;
  Shape ResultShape() const;
  CustomCallAttrs Attrs() const;
};

// A rough time for one group on one core, with registers of this many lanes.
double CyclesPerGroup(const Problem& problem, const Algorithm& algorithm, int64_t register_lanes);

// Nothing unless `op` is such a call, and well formed.
std::optional<MatrixCall> AsMatrixCall(const HloInstruction& op);

}  // namespace kiln::cpu::matrices

#endif  // KILN_CPU_ROUTINES_MATRICES_CALL_H_
