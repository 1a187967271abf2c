#include <algorithm>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "ir/dims.h"
#include "kiln/builder.h"
#include "passes/calls/lapack_keys.h"
#include "passes/expand/expansions.h"
#include "passes/passes.h"

namespace kiln {
namespace {

using enum ElementType;

// Whether `call` is to `routine`, with a first operand of tiny square matrices, and has its
// operands and its results in LAPACK's layouts.
bool IsSmallCall(const HloInstruction& call, std::string_view routine, int64_t operand_count) {
  if (call.operand_count() != operand_count || call.operand(0)->shape().rank() < 2) return false;
  const Shape& a = call.operand(0)->shape();
  const int64_t rank = a.rank(), n = a.dim(rank - 1);
  if (!formula::AreTiny(a) || a.dim(rank - 2) != n || a.element_count() == 0) return false;

  Dims layout = Sequence(0, rank);
  std::reverse(layout.begin(), layout.end());
  std::swap(layout[0], layout[1]);
  const auto& attrs = call.attrs<CustomCallAttrs>();
  if (attrs.operand_layouts != std::vector<Dims>(operand_count, layout)) return false;
  if (attrs.result_layouts.empty() || attrs.result_layouts[0] != layout) return false;
  const auto is_row_major = [](const Dims& order) {
    return std::is_sorted(order.rbegin(), order.rend());
  };
  if (!std::all_of(attrs.result_layouts.begin() + 1, attrs.result_layouts.end(), is_row_major))
    return false;
  return CallsLapack(call, routine);
}

// For each factor, the position from 1 of the first diagonal element that is not positive, or 0.
Op FirstFailure(Builder& b, HloModule& module, Op factors, const Dims& batch, int64_t n) {
  const int64_t last = std::ssize(batch);
  Dims strides(last + 1, 1);
  strides[last] = n + 1;
  const Dims flat = Join(batch, Dims{n * n});
  Op diagonal = b.Slice(b.Reshape(factors, flat), {Dims(last + 1, 0), flat, strides});
  if (IsComplex(factors->type())) diagonal = b.Elementwise("real", {diagonal});
  Op positive = b.Compare(diagonal, b.Full(diagonal->shape(), 0), {Comparison::kGt});

  const Shape each(kS32, diagonal->dims()), info(kS32, batch);
  Op first =
      b.Reduce({b.Select(positive, b.Full(each, n), b.Iota(each, last))},
               {b.Full(Shape(kS32, {}), n)}, {last}, MakeCombiner(module, Opcode::kMinimum, kS32));
  return b.Select(b.Compare(first, b.Full(info, n), {Comparison::kLt}),
                  b.Add(first, b.Full(info, 1)), b.Full(info, 0));
}

Op InlinePotrf(Builder& b, HloInstruction& call) {
  const std::optional<int> lower = Choice(call, "uplo", "UL");
  if (!IsSmallCall(call, "potrf", 1) || !lower) return nullptr;
  Op a = call.operand(0);
  const int64_t rank = a->shape().rank();
  const Dims batch(a->dims().begin(), a->dims().end() - 2);

  Op factors = formula::PartialCholesky({&b, a}, *lower == 1).op;
  if (factors == nullptr) return nullptr;
  // LAPACK leaves the other triangle as it was.
  const Shape indices(kS32, a->dims());
  Op in_triangle = b.Compare(b.Iota(indices, rank - 2), b.Iota(indices, rank - 1),
                             {*lower == 1 ? Comparison::kGe : Comparison::kLe});
  return b.Tuple({b.Select(in_triangle, factors, a),
                  FirstFailure(b, call.parent().module(), factors, batch, a->dims().back())});
}

Op InlineGetrf(Builder& b, HloInstruction& call) {
  if (!IsSmallCall(call, "getrf", 1) || IsComplex(call.operand(0)->type())) return nullptr;
  return b.Tuple(formula::OpsOf(formula::PivotedLu({&b, call.operand(0)})));
}

Op InlineTrsm(Builder& b, HloInstruction& call) {
  const std::optional<TriangularSolveAttrs> attrs = SolveOfTrsm(call);
  if (!IsSmallCall(call, "trsm", 2) || !attrs) return nullptr;
  return b.Make(Opcode::kTriangularSolve, call.operands(), *attrs);
}

}  // namespace

absl::StatusOr<bool> InlineSmallLapackCalls(HloModule& module, const PassOptions&) {
  bool changed = false;
  for (HloComputation* computation : Computations(module)) {
    for (HloInstruction* call : computation->PostOrder()) {
      if (!call->is(Opcode::kCustomCall)) continue;
      Builder b(*computation);
      Op inlined = nullptr;
      for (const auto routine : {InlinePotrf, InlineGetrf, InlineTrsm}) {
        if (inlined == nullptr) inlined = routine(b, *call);
      }
      if (inlined == nullptr || inlined->shape() != call->shape()) continue;
      call->ReplaceAllUsesWith(inlined);
      computation->Remove(call);
      changed = true;
    }
  }
  return changed;
}

}  // namespace kiln
