// Only the operands that are compared go through the sort. Each result is gathered at the end.
#include "codegen/math/elements.h"
#include "codegen/math/elementwise.h"
#include "codegen/math/operations.h"
#include "gpu/emit/sorting.h"
#include "ir/dims.h"

namespace kiln::gpu {
namespace {

// With no comparator, the one operand. There is at least one.
Dims ComparedOperands(const HloInstruction& op) {
  Dims compared;
  const auto is_read = [&](int64_t i) {
    const HloInstruction& parameter = *op.callee()->parameter(i);
    return !parameter.uses().empty() || parameter.IsRoot();
  };
  for (int64_t i = 0; op.is(Opcode::kSort) && i < op.operand_count(); ++i) {
    if (is_read(2 * i) || is_read(2 * i + 1)) compared.push_back(i);
  }
  return compared.empty() ? Dims{0} : compared;
}

Value Precedes(const HloInstruction& op, const Dims& compared, const Values& a, const Values& b) {
  // The comparator does not look at the others.
  Values arguments(2 * op.operand_count(), a[0]);
  for (size_t i = 0; i < compared.size(); ++i) {
    const ElementType type = op.operand(compared[i])->type();
    arguments[2 * compared[i]] = codegen::FromMemory(type, a[i]);
    arguments[2 * compared[i] + 1] = codegen::FromMemory(type, b[i]);
  }
  if (op.is(Opcode::kSort)) return codegen::EmitScalarComputation(*op.callee(), arguments)[0];
  const ElementType type = op.operand(0)->type();
  for (Value& x : arguments) x = IsFloat(type) ? codegen::TotalOrderKey(type, x) : x;
  return op.attrs<TopKAttrs>().largest ? arguments[0] > arguments[1] : arguments[0] < arguments[1];
}

}  // namespace

void EmitSort(Launches& launches, const HloInstruction& op) {
  const int64_t length = op.operand(0)->dims().back(), kept = op.shape().Leaves()[0].dims().back();
  const Dims compared = ComparedOperands(op);
  Sorting sorting = {op.operand(0)->shape().element_count() / length, length, kept};
  for (int64_t i : compared) sorting.key_types.push_back(op.operand(i)->type());
  const auto bits = [&](Team& team, int64_t operand, const Affine& row, const Affine& position) {
    return team.loops().LoadBits(team.operands()[operand].buffer, row * length + position);
  };
  sorting.keys = [&](Team& team, const Affine& row, const Affine& position) {
    Values keys;
    for (int64_t i : compared) keys.push_back(bits(team, i, row, position));
    return keys;
  };
  sorting.less = std::bind_front(Precedes, std::cref(op), compared);
  sorting.store = [&](Team& team, const Affine& row, const Affine& place, const Affine& position,
                      const Values& keys) {
    for (int64_t i = 0; i < std::ssize(team.results()); ++i) {
      const auto key = std::ranges::find(compared, i);
      const Value element = key != compared.end() ? keys[key - compared.begin()]
                            : op.is(Opcode::kSort)
                                ? bits(team, i, row, position)
                                : Cast(team.loops().Emit(position), Scalar::kS32);
      team.loops().StoreBits(team.results()[i].buffer, row * kept + place, element);
    }
  };
  Sort(launches, sorting);
}

}  // namespace kiln::gpu
