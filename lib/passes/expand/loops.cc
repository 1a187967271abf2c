// Ops that apply a computation again and again.
#include <optional>

#include "ir/combiner.h"
#include "ir/cumulative.h"
#include "passes/expand/expansions.h"
#include "passes/expand/flatten.h"

namespace kiln::formula {
namespace {

// A cumulative op as a reduce-window, which need not run in order. Sums are kept wide.
std::optional<Value> AsCumulative(const Site& site) {
  const auto& scan = site.attrs<ScanAttrs>();
  const std::optional<Opcode> opcode = CumulativeOpcode(site.instruction);
  const int64_t axis = scan.dimension, length = site.operand(0).dims()[axis];
  if (!opcode || length == 0) return std::nullopt;
  const ElementType type = site.operand(0).type();
  const ElementType wide = opcode == Opcode::kAdd ? AtLeastF32(type) : type;
  HloComputation* combiner = MakeCombiner(site.instruction.parent().module(), *opcode, wide);
  const std::optional<Literal> identity = IdentityOf(*combiner);
  if (!identity) return std::nullopt;

  const Value x = Convert(site.operand(0), wide);
  Window window(x.rank());
  window[axis].size = length;
  (scan.is_reverse ? window[axis].pad_high : window[axis].pad_low) = length - 1;
  const Value partial = Apply(Opcode::kReduceWindow, {x, x.With(site.builder.Constant(*identity))},
                              WindowAttrs{window}, {combiner});
  const Value start =
      Broadcast(Convert(site.operand(1), wide), x.dims(), Complement(x.rank(), {axis}));
  const Value all = Convert(Apply(*opcode, {start, partial}), type);
  return Tuple(site.builder, {all, SliceAt(all, axis, scan.is_reverse ? 0 : length - 1)});
}

}  // namespace

// Elementwise ops if the computation allows, or else a scan over the elements.
Expanded ExpandMap(const Site& site) {
  Values operands = site.operands();
  Expanded inlined = InlineElementwise(*site.instruction.callee(), operands);
  if (inlined.ok()) return inlined;
  for (Value& operand : operands) operand = Reshape(operand, {site.shape().element_count()});
  return Reshape(Apply(Opcode::kScan, operands, ScanAttrs{}, site.instruction.callees()),
                 site.shape().dims());
}

// The loop's state is (inputs..., outputs..., carries...).
Expanded ExpandScan(const Site& site) {
  if (const std::optional<Value> cumulative = AsCumulative(site)) return *cumulative;
  const auto& scan = site.attrs<ScanAttrs>();
  const int64_t axis = scan.dimension, length = site.operand(0).dims()[axis];
  const Values operands = site.operands();
  const std::vector<Shape> shapes = site.shape().Leaves();
  const int64_t inputs = std::ssize(operands) - scan.num_carries;
  const int64_t outputs = std::ssize(shapes) - scan.num_carries;
  const Dims carries = Sequence(inputs + outputs, inputs + std::ssize(shapes));

  auto step = [&](Value index, const Values& state) {
    const Value at = scan.is_reverse ? (length - 1) - index : index;
    Values slices;
    for (int64_t i = 0; i < inputs; ++i) {
      slices.push_back(SliceAt(DynamicSlice(state[i], axis, at, 1), axis, 0));
    }
    const Values results = Results(Apply(Opcode::kCall, Join(slices, Pick(state, carries)),
                                         NoAttrs{}, site.instruction.callees()));
    Values next = state;
    for (int64_t i = 0; i < std::ssize(results); ++i) {
      Value& slot = next[inputs + i];
      slot =
          i < outputs ? DynamicUpdateSlice(slot, Stack({results[i]}, axis), axis, at) : results[i];
    }
    return next;
  };

  Values state = Pick(operands, Sequence(0, inputs));
  for (int64_t i = 0; i < outputs; ++i) state.push_back(Zeros(site.builder, shapes[i]));
  state.insert(state.end(), operands.begin() + inputs, operands.end());
  if (length > 0) state = ForLoop(length, state, step);
  state.erase(state.begin(), state.begin() + inputs);
  return site.shape().is_tuple() ? Tuple(site.builder, state) : state[0];
}

}  // namespace kiln::formula
