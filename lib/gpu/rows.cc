#include "gpu/rows.h"

#include <algorithm>

#include "gpu/thresholds.h"
#include "ir/dims.h"

namespace kiln::gpu {
bool IsLongReduction(const HloInstruction& op) {
  // A window is folded in order: running sums and select-and-scatter's expansion rely on it.
  return !op.is(Opcode::kReduceWindow) && Product(InnerDims(op)) > kShortReduction;
}

bool RunsAlongTerms(const HloInstruction& reduction) {
  AffineContext context;
  const Index index = context.Variables(IndexDims(reduction));
  const Index inner = context.Variables(InnerDims(reduction));
  const auto cases = CasesAt(reduction, index, inner, nullptr);
  if (cases.empty()) return false;
  const auto size = [&](const OperandRead& read) {
    return reduction.operand(read.operand)->shape().element_count();
  };
  const OperandRead& largest = *std::ranges::max_element(cases[0].reads, {}, size);
  const Affine offset = Linearize(largest.index, reduction.operand(largest.operand)->dims());
  const auto last = std::find_if(inner.rbegin(), inner.rend(),
                                 [](const Affine& position) { return !position.is_constant(); });
  return last != inner.rend() && offset.FactorOf(*last) > 0 &&
         offset.FactorOf(*last) <= kNearStride;
}

int64_t LeadingVariables(const Index& index, const Index& variables) {
  int64_t newest = -1;
  for (const Affine& position : index) {
    for (const Affine::Term& term : position.terms()) newest = std::max(newest, term.atom->depth);
  }
  if (newest < 0) return 0;
  for (int64_t i = 0; i < std::ssize(variables); ++i) {
    if (!variables[i].is_constant() && variables[i].terms()[0].atom->id == newest) return i + 1;
  }
  return -1;
}

Rows RowsOf(const HloInstruction& value) {
  AffineContext context;
  const Index variables = context.Variables(IndexDims(value));
  const std::vector<Evaluation> reads = EvaluationsOf(value, variables, context);
  Rows rows;
  for (const Evaluation& read : reads) {
    if (!IsLongReduction(*read.op) || read.is_conditional) continue;
    const int64_t rank = LeadingVariables(read.index, variables);
    if (rank < 0 || std::ranges::count(reads, read.op, &Evaluation::op) > 1) continue;
    rows.rank = std::max(rows.rank, rank);
    rows.reductions.push_back(read.op);
  }
  return rows;
}

}  // namespace kiln::gpu
