// Each window first finds the position of its chosen element. Then either every element looks at
// the few windows that cover it, which fuses, or the windows scatter to their positions.
#include "analysis/thresholds.h"
#include "passes/expand/canonical.h"
#include "passes/expand/expansions.h"

namespace kiln::formula {
namespace {

constexpr double kNowhere = -1;

// Numbers the elements in row-major order of `axes`, ignoring the other dimensions.
Value Positions(Value x, const Dims& axes) {
  const Dims sizes = Pick(x.dims(), axes), strides = Strides(sizes);
  const Shape shape(IndexType(Product(sizes)), x.dims());
  Value positions = Zeros(*x.builder, shape);
  for (size_t i = 0; i < axes.size(); ++i) {
    positions = positions + Iota(*x.builder, shape, axes[i]) * strides[i];
  }
  return positions;
}

// The position that each window chooses, or kNowhere if it holds only padding.
Value Choose(const Site& site, Value positions) {
  const Value x = site.operand(0);
  const Shape value(x.type(), {}), position(positions.type(), {});
  HloComputation* choose =
      Function(x, "choose", {value, position, value, position}, [&](const Values& p) {
        const Value prefers_first =
            Apply(Opcode::kCall, {p[0], p[2]}, NoAttrs{}, {site.instruction.callee(0)});
        const Value keep = (p[1] >= 0) & (prefers_first | (p[3] < 0));
        return AsResult({Select(keep, p[0], p[2]), Select(keep, p[1], p[3])});
      });
  const Values operands = {x, positions, Zeros(site.builder, value),
                           Full(site.builder, position, kNowhere)};
  return Element(Apply(Opcode::kReduceWindow, operands, site.attrs<WindowAttrs>(), {choose}), 1);
}

// How windows cover one dimension. It divides into tiles of one stride; window i starts at tile i.
struct Cover {
  int64_t stride, tiles_per_window;
};

std::vector<Cover> CoversOf(const Site& site) {
  std::vector<Cover> covers;
  for (const WindowDim& w : site.attrs<WindowAttrs>().window) {
    const int64_t span = (w.size - 1) * w.window_dilation + 1;
    const int64_t stride = site.operand(1).dims()[covers.size()] == 1 ? span : w.stride;
    covers.push_back({stride, CeilDiv(span, stride)});
  }
  return covers;
}

// Gives each element of the operand the value of the window that starts `behind` tiles before it.
Value Spread(const Site& site, Value per_window, const std::vector<Cover>& covers,
             const Dims& behind, Value outside) {
  Dims tiled, mapping, merged;
  std::vector<Padding> padding;
  for (size_t d = 0; d < covers.size(); ++d) {
    const int64_t windows = site.operand(1).dims()[d], stride = covers[d].stride;
    mapping.push_back(tiled.size());
    tiled.push_back(windows);
    if (stride > 1) tiled.push_back(stride);
    merged.push_back(windows * stride);
    const int64_t low = behind[d] * stride - site.attrs<WindowAttrs>().window[d].pad_low;
    padding.push_back({low, site.shape().dim(d) - merged[d] - low, 0});
  }
  const Value tiles = Reshape(Broadcast(per_window, tiled, mapping), merged);
  return Apply(Opcode::kPad, {tiles, outside}, PadAttrs{padding});
}

Value GatherFromWindows(const Site& site, const std::vector<Cover>& covers, int64_t covering) {
  const Window& window = site.attrs<WindowAttrs>().window;
  Dims axes;
  for (size_t d = 0; d < window.size(); ++d) {
    if (window[d].size > 1 || window[d].stride > 1) axes.push_back(d);
  }
  const Value positions = Positions(site.operand(0), axes);
  const Value chosen = Choose(site, positions);
  const Value nowhere = Full(site.builder, Shape(positions.type(), {}), kNowhere);
  Value result = Broadcast(site.operand(2), site.shape().dims());
  // Counting down takes the windows in row-major order.
  for (int64_t term = covering - 1; term >= 0; --term) {
    Dims behind(covers.size());
    for (int64_t d = std::ssize(covers) - 1, rest = term; d >= 0; --d) {
      behind[d] = rest % covers[d].tiles_per_window;
      rest /= covers[d].tiles_per_window;
    }
    const Value source = Spread(site, site.operand(1), covers, behind, site.operand(2));
    const Value sum =
        Apply(Opcode::kMap, {result, source}, NoAttrs{}, {site.instruction.callee(1)});
    result = Select(Equal(Spread(site, chosen, covers, behind, nowhere), positions), sum, result);
  }
  return result;
}

Value ScatterFromWindows(const Site& site) {
  const Shape& shape = site.shape();
  const Value chosen = Choose(site, Positions(site.operand(0), Sequence(0, shape.rank())));
  const Value flat = Broadcast(site.operand(2), {shape.element_count()});
  const ScatterAttrs attrs = {.inserted_window_dims = {0},
                              .scatter_dims_to_operand_dims = {0},
                              .index_vector_dim = shape.rank()};
  return Reshape(
      Apply(Opcode::kScatter, {flat, chosen, site.operand(1)}, attrs, {site.instruction.callee(1)}),
      shape.dims());
}

}  // namespace

Expanded ExpandSelectAndScatter(const Site& site) {
  if (IsEmpty(site.operand(1).shape())) return Broadcast(site.operand(2), site.shape().dims());
  const Window& window = site.attrs<WindowAttrs>().window;
  const std::vector<Cover> covers = CoversOf(site);
  int64_t covering = 1;
  for (size_t d = 0; d < covers.size(); ++d) {
    covering *= covers[d].tiles_per_window;
    if (covering > kMaxCoveringWindows || window[d].base_dilation != 1) {
      return ScatterFromWindows(site);
    }
  }
  return GatherFromWindows(site, covers, covering);
}

}  // namespace kiln::formula
