#include "ir/check.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_split.h"
#include "ir/status.h"

namespace kiln {
namespace {

// The text before, between and after the places of the first `count` numbers.
std::vector<std::string> Pieces(std::string_view message, size_t count) {
  return absl::StrSplit(std::string(message), absl::MaxSplits("{}", static_cast<int>(count)));
}

}  // namespace

bool IsCheck(const HloInstruction& instruction) {
  const auto* call = instruction.attrs_if<CustomCallAttrs>();
  return call != nullptr && call->target == kCheckTarget;
}

bool AlwaysHolds(const HloInstruction& check) {
  const auto* constant = check.operand(0)->attrs_if<ConstantAttrs>();
  return constant != nullptr && constant->literal.GetInteger(0) != 0;
}

absl::Status VerifyCheck(const CustomCallAttrs& attrs, const std::vector<Shape>& operands,
                         const Shape& result) {
  const auto is_number = [](const Shape& shape) { return shape == Shape(ElementType::kS64, {}); };
  if (operands.empty() || operands[0] != Shape(ElementType::kPred, {}) ||
      !std::all_of(operands.begin() + 1, operands.end(), is_number) || !result.is_token()) {
    return InvalidArgument(kCheckTarget, " takes a pred[] and any s64[], and gives a token[]");
  }
  if (!attrs.has_side_effect)
    return InvalidArgument(kCheckTarget, " needs custom_call_has_side_effect=true");
  if (attrs.backend_config.empty() ||
      Pieces(attrs.backend_config, operands.size() - 1).size() != operands.size()) {
    return InvalidArgument(kCheckTarget,
                           " needs a message as its backend_config, with a {} for each s64[]");
  }
  return absl::OkStatus();
}

void AddCheck(formula::Value holds, std::string message, const formula::Values& numbers) {
  holds.builder->Make(Opcode::kCustomCall, Shape::Token(),
                      Join(Ops{holds.op}, formula::OpsOf(numbers)),
                      CustomCallAttrs{.target = std::string(kCheckTarget),
                                      .backend_config = std::move(message),
                                      .has_side_effect = true});
}

absl::Status FailedCheck(std::string_view message, const std::vector<int64_t>& numbers) {
  const std::vector<std::string> pieces = Pieces(message, numbers.size());
  std::string text = pieces[0];
  for (size_t i = 1; i < pieces.size(); ++i) absl::StrAppend(&text, numbers[i - 1], pieces[i]);
  return absl::OutOfRangeError(text);
}

// The number comes before the name, which may hold any text.
std::string SizeMessage(const HloInstruction& array, int64_t dimension, int64_t bound) {
  const std::string_view kind = array.is(Opcode::kParameter) ? "argument" : Name(array.opcode());
  return Concat("the size {} is not between 0 and the bound ", bound, " of dimension ", dimension,
                " of the ", kind, " %", array.name());
}

}  // namespace kiln
