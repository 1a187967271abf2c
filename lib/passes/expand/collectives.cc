// Collectives on one device, and ops split into a start and a done.
#include "passes/expand/canonical.h"
#include "passes/expand/expansions.h"

namespace kiln::formula {
namespace {

// What the device receives from itself, as a value of `shape`.
Value Received(const Site& site, const Shape& shape) {
  const bool is_permute = site.instruction.is(Opcode::kCollectivePermute) ||
                          site.instruction.is(Opcode::kCollectivePermuteStart);
  if (is_permute && site.attrs<CollectiveAttrs>().source_target_pairs.empty()) {
    return Zeros(site.builder, shape);
  }
  return shape.is_tuple() ? Tuple(site.builder, site.operands()) : site.operand(0);
}

}  // namespace

Expanded DeviceId(const Site& site) { return Zeros(site.builder, site.shape()); }

Expanded ExpandCollective(const Site& site) { return Received(site, site.shape()); }

// Rows outside either array are not copied.
Expanded ExpandRaggedAllToAll(const Site& site) {
  const Values operands = site.operands();
  if (IsEmpty(operands[0].shape()) || IsEmpty(operands[2].shape())) return operands[1];
  auto copy_slice = [&](Value i, const Values& state) {
    const Value input = state[0], output = state[1];
    const Shape rows(ElementType::kS64, {site.shape().dim(0)});
    auto entry = [&](int operand) {
      const Value scalar = Reshape(DynamicSlice(state[operand], 0, i, 1), {});
      return Broadcast(Convert(scalar, rows.type()), rows.dims());
    };
    const Value from = entry(2), size = entry(3), to = entry(4);
    const Value offset = Iota(*i.builder, rows, 0) - to;
    const Value copied = (from >= 0) & (to >= 0) & (offset >= 0) & (offset < size) &
                         (offset < operands[0].dims()[0] - from);
    Values next = state;
    next[1] = Select(Broadcast(copied, output.dims(), {0}), TakeRows(input, from + offset), output);
    return next;
  };
  return ForLoop(operands[2].dims()[0], operands, copy_slice)[1];
}

// The start does all the work, and gives (operands, result, anything else...).
Expanded ExpandStart(const Site& site) {
  const std::vector<Shape>& shapes = site.shape().elements();
  Values state;
  if (site.instruction.is(Opcode::kAsyncStart)) {
    const Op call = site.builder.Call(site.instruction.operands(), site.instruction.callee());
    state = {Tuple(site.builder, site.operands()), {&site.builder, call}};
  } else if (site.instruction.is(Opcode::kCopyStart)) {
    state = {site.operand(0), site.operand(0)};
  } else {
    state = {AsResult(site.operands()), Received(site, shapes[1])};
  }
  while (state.size() < shapes.size()) state.push_back(Zeros(site.builder, shapes[state.size()]));
  return Tuple(site.builder, state);
}

Expanded ExpandDone(const Site& site) {
  return Element(site.operand(0), site.instruction.is(Opcode::kCopyDone) ? 0 : 1);
}

}  // namespace kiln::formula
