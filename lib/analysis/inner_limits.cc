#include "analysis/inner_limits.h"

#include <algorithm>

#include "ir/combiner.h"
#include "ir/dims.h"

namespace kiln {
namespace {

using enum Opcode;

bool IsView(const HloInstruction& op) {
  return op.is(kReshape) || op.is(kTranspose) || op.is(kSlice) || op.is(kMask) ||
         (op.is(kConvert) && (IsFloat(op.type()) || !IsFloat(op.operand(0)->type())));
}

bool HasMask(const HloInstruction* x) {
  while (IsView(*x) && !x->is(kMask)) x = x->operand(0);
  return x->is(kMask);
}

// Whether `fill`, as a term of this operand, leaves the result as it is. Without a known identity,
// loops take the initial value for one.
bool IsNeutral(const HloInstruction& fill, const HloInstruction& op, int64_t operand,
               bool is_converted) {
  const auto* constant = fill.attrs_if<ConstantAttrs>();
  if (constant == nullptr || IsComplex(fill.type())) return false;
  const bool is_zero = constant->literal.GetDouble(0) == 0;
  if (op.is(kDot)) return is_zero;
  if (CombinerOpcode(*op.callee()) == kAdd) return is_zero;
  if (is_converted) return false;
  if (const std::optional<Literal> identity = IdentityOf(*op.callee()))
    return constant->literal == *identity;
  return op.operand(op.operand_count() / 2 + operand)->attrs() == fill.attrs();
}

// What the masks under one operand say. `inner` has a variable for each loop.
InnerLimits LimitsOfOperand(const HloInstruction& op, const OperandRead& read, const Index& inner,
                            const StartFn& start) {
  InnerLimits limits;
  std::vector<const HloInstruction*> passed;
  Index index = read.index;
  bool is_converted = false;
  for (const HloInstruction* x = op.operand(read.operand); IsView(*x); x = x->operand(0)) {
    passed.push_back(x);
    is_converted |= x->is(kConvert);
    if (x->is(kMask) && x->operand_count() == 3) {
      if (!IsNeutral(*x->operand(2), op, read.operand, is_converted)) break;
      const int64_t dim = x->attrs<IndexAttrs>().index;
      const auto loop = std::ranges::find_if(inner, [&](const Affine& step) {
        return !step.is_constant() && index[dim].FactorOf(step) == 1;
      });
      if (loop == inner.end()) break;
      const Affine before = index[dim] - *loop;
      const auto is_inner = [&](const Affine::Term& term) {
        return std::ranges::any_of(inner, [&](const Affine& step) {
          return !step.is_constant() && term.atom->depth >= step.terms()[0].atom->id;
        });
      };
      if (before.lanes() > 1 || std::ranges::any_of(before.terms(), is_inner)) break;
      limits.ends.emplace(loop - inner.begin(), start(*x->operand(1), {}, x->dims()[dim]) - before);
      limits.ops = passed;
    } else if (!x->is(kConvert)) {
      index = CasesAt(*x, index, {}, start)[0].reads[0].index;
    }
  }
  return limits;
}

}  // namespace

InnerLimits FindInnerLimits(const HloInstruction& op, const Index& index, AffineContext& context,
                            const StartFn& start) {
  if ((!op.is(kDot) && !op.is(kReduce)) || !HasMask(op.operand(0))) return {};
  const Index inner = context.Variables(InnerDims(op));
  const std::vector<ReadCase> cases = CasesAt(op, index, inner, start);
  InnerLimits common = LimitsOfOperand(op, cases[0].reads[0], inner, start);
  for (size_t i = 1; i < cases[0].reads.size(); ++i) {
    const InnerLimits own = LimitsOfOperand(op, cases[0].reads[i], inner, start);
    std::erase_if(common.ends, [&](const auto& each) {
      return !own.ends.contains(each.first) || own.ends.at(each.first) != each.second;
    });
    common.ops = Join(std::move(common.ops), own.ops);
  }
  return common.ends.empty() ? InnerLimits() : common;
}

InnerLimits FindInnerLimits(const HloInstruction& op, AffineContext& context) {
  if (!Reduces(op.opcode())) return {};
  std::map<const HloInstruction*, Affine> sizes;
  return FindInnerLimits(op, context.Variables(IndexDims(op)), context,
                         [&](const HloInstruction& size, const Index&, int64_t max) {
                           return sizes.try_emplace(&size, context.Variable(0, max)).first->second;
                         });
}

}  // namespace kiln
