#include "analysis/reads.h"

#include <set>

#include "ir/dims.h"

namespace kiln {
namespace {

class Reader {
 public:
  Reader(AffineContext& context, const HloInstruction* given) : context_(context), given_(given) {}

  void Visit(const HloInstruction& op, const Index& index, bool is_conditional) {
    if (&op == given_ || !seen_.insert(Join(Dims{op.id(), is_conditional}, KeyOf(index))).second)
      return;
    Conditions conditions =
        HasIndexMap(op) ? VisitOperands(op, index, is_conditional) : Conditions();
    reads.push_back({&op, index, is_conditional, std::move(conditions)});
  }

  std::vector<Evaluation> reads;

 private:
  Conditions VisitOperands(const HloInstruction& op, const Index& index, bool is_conditional) {
    const auto start = [&](const HloInstruction& source, const Index& at, int64_t max) {
      if (max > 0) Visit(source, at, is_conditional);
      return context_.Variable(0, max, Lanes(at));
    };
    const auto cases = CasesAt(op, index, context_.Variables(InnerDims(op)), start);
    Conditions conditions;
    for (const ReadCase& option : cases) {
      conditions = Join(std::move(conditions), option.conditions);
      for (const OperandRead& read : option.reads) {
        Visit(*op.operand(read.operand), read.index,
              is_conditional || cases.size() > 1 || !option.conditions.empty());
      }
    }
    const bool has_initial_values = Reduces(op.opcode()) && !op.callees().empty();
    for (int64_t i = op.operand_count() / 2; has_initial_values && i < op.operand_count(); ++i)
      Visit(*op.operand(i), {}, is_conditional);
    return conditions;
  }

  AffineContext& context_;
  const HloInstruction* given_;
  std::set<Dims> seen_;
};

}  // namespace

std::vector<Evaluation> EvaluationsOf(const HloInstruction& value, const Index& index,
                                      AffineContext& context, const HloInstruction* given) {
  Reader reader(context, given);
  reader.Visit(value, index, false);
  return std::move(reader.reads);
}

}  // namespace kiln
