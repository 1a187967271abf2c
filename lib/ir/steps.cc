#include "ir/steps.h"

#include <algorithm>

#include "ir/backend_config.h"
#include "ir/dims.h"
#include "ir/status.h"
#include "kiln/computation.h"

namespace kiln {
namespace {

constexpr std::string_view kStep = "kiln.step.", kLastStep = "kiln.last_step.";

bool StartsWith(const std::vector<Shape>& all, const std::vector<Shape>& first) {
  return std::ranges::mismatch(first, all).in1 == first.end();
}

std::vector<Shape> ShapesOf(const std::vector<HloInstruction*>& instructions) {
  std::vector<Shape> shapes;
  for (const HloInstruction* instruction : instructions) shapes.push_back(instruction->shape());
  return shapes;
}

}  // namespace

CustomCallAttrs StepAttrs(std::string_view name, bool is_last) {
  return {.target = Concat(is_last ? kLastStep : kStep, name)};
}

std::string_view StepName(const HloInstruction& instruction) {
  const auto* call = instruction.attrs_if<CustomCallAttrs>();
  if (call == nullptr || instruction.callees().size() != 1 || !instruction.shape().is_tuple())
    return {};
  const HloComputation& work = *instruction.callee();
  const std::string_view target = call->target;
  if (!StartsWith(ShapesOf(instruction.operands()), ShapesOf(work.parameters()))) return {};
  if (target.starts_with(kStep)) return target.substr(kStep.size());
  const bool is_last = IsLastStep(instruction) &&
                       StartsWith(instruction.shape().Leaves(), work.root()->shape().Leaves());
  return is_last ? target.substr(kLastStep.size()) : std::string_view();
}

bool IsLastStep(const HloInstruction& step) {
  return step.attrs<CustomCallAttrs>().target.starts_with(kLastStep);
}

std::optional<Summary> SummaryOf(const HloInstruction& step) {
  const std::string& config = step.attrs<CustomCallAttrs>().backend_config;
  const int64_t argument = ConfigInteger(config, "summarises").value_or(-1),
                dim = ConfigInteger(config, "along").value_or(-1),
                arguments = std::ssize(step.callee()->parameters());
  if (argument < 0 || argument >= arguments || step.operand_count() == arguments)
    return std::nullopt;
  const Dims& dims = step.operand(argument)->dims();
  const bool fits =
      dim >= 0 && dim < std::ssize(dims) &&
      step.operand(arguments)->dims() == Pick(dims, Complement(std::ssize(dims), {dim}));
  return fits ? std::optional(Summary{argument, dim}) : std::nullopt;
}

}  // namespace kiln
