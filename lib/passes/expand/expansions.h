// One function for each op that ExpandOps rewrites. What one adds is expanded in its turn.
#ifndef KILN_PASSES_EXPAND_EXPANSIONS_H_
#define KILN_PASSES_EXPAND_EXPANSIONS_H_

#include <cstdint>

#include "ir/dims.h"
#include "ir/status.h"
#include "kiln/formula.h"

namespace kiln::formula {

// An instruction to rewrite, and a builder for its computation.
struct Site {
  Builder& builder;
  HloInstruction& instruction;

  const Shape& shape() const { return instruction.shape(); }
  Value operand(int64_t i) const { return {&builder, instruction.operand(i)}; }
  Values operands() const { return ValuesOf(builder, instruction.operands()); }
  template <typename T>
  const T& attrs() const {
    return instruction.attrs<T>();
  }
  Value Unchanged() const { return {&builder, &instruction}; }
  // The same op on other operands.
  Value CloneWith(const Values& operands, const Shape& shape) const {
    return {&builder, builder.Make(instruction.opcode(), shape, OpsOf(operands),
                                   instruction.attrs(), instruction.callees())};
  }
};

// The instruction's replacement, or the instruction itself.
using Expanded = absl::StatusOr<Value>;
using Expansion = Expanded (*)(const Site&);

// Puts `expanded` in the instruction's place and says if it is another, or names the instruction in
// the error of the expansion or its builder.
absl::StatusOr<bool> Replace(const Site& site, const Expanded& expanded);

// empty.cc
bool HasOnlyEmptyResults(const HloInstruction& instruction);
Expanded AvoidEmptyOperands(const Site& site);

// forms.cc
Expanded FirstOperand(const Site& site);
Expanded PartOfReal(const Site& site);
Expanded FusionToCall(const Site& site);
Expanded BroadcastScalarOperands(const Site& site);
Expanded SplitStartVector(const Site& site);
Expanded SortLastDimension(const Site& site);
Expanded ExpandShuffle(const Site& site);
Expanded ExpandBitcastConvert(const Site& site);

// select_and_scatter.cc
Expanded ExpandSelectAndScatter(const Site& site);

// loops.cc
Expanded ExpandMap(const Site& site);
Expanded ExpandScan(const Site& site);

// collectives.cc
Expanded DeviceId(const Site& site);
Expanded ExpandCollective(const Site& site);
Expanded ExpandRaggedAllToAll(const Site& site);
Expanded ExpandStart(const Site& site);
Expanded ExpandDone(const Site& site);

// numeric.cc
Expanded ExpandBatchNormInference(const Site& site);
Expanded ExpandBatchNormTraining(const Site& site);
Expanded ExpandBatchNormGrad(const Site& site);
Expanded ExpandStochasticConvert(const Site& site);

// dots.cc
Expanded ExpandRaggedDot(const Site& site);
Expanded ExpandScaledDot(const Site& site);
Expanded ExpandSparseProduct(const Site& site);

// linear_algebra.cc
// Whether these square matrices are better worked on by ops than by a backend's routine.
bool AreTiny(const Shape& matrices);
// A Cholesky factor that is NaN only from the first pivot that is not positive.
Value PartialCholesky(Value a, bool lower);
// What getrf gives for tiny real matrices: the factors, the pivot rows counted from 1, and the
// position from 1 of the first pivot that is zero, or 0.
Values PivotedLu(Value a);
// Takes three diagonals and the right-hand sides. A singular system has a large but finite solution
// if it `perturbs`, and else one that is not finite.
Expanded SolveTridiagonal(const Values& in, const Shape& shape, bool perturbs);
Expanded ExpandCholesky(const Site& site);
Expanded ExpandTriangularSolve(const Site& site);
Expanded ExpandTridiagonalSolve(const Site& site);

// random.cc
Expanded ExpandRngBitGenerator(const Site& site);
Expanded ExpandRng(const Site& site);
Expanded ExpandRngState(const Site& site);

// custom_calls.cc
Expanded ExpandCustomCall(const Site& site);

}  // namespace kiln::formula

#endif  // KILN_PASSES_EXPAND_EXPANSIONS_H_
