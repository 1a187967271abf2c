// The ops that read or write at computed indices. Those are held against the run-time sizes, and a
// window shrinks along with a dimension that is shorter than it.
#include <algorithm>
#include <map>

#include "ir/padded/padded.h"

namespace kiln::dynamic {
namespace {

// The scalar starts, which are the operands from `first` on, or the elements of that one operand.
Values StartsOf(const Site& site, size_t first) {
  const Values all = site.values();
  Values starts(all.begin() + first, all.end());
  if (starts.size() != 1 || starts[0].rank() == 0) return starts;
  starts.clear();
  for (int64_t d = 0; d < all[0].rank(); ++d) starts.push_back(SliceAt(all[first], 0, d));
  return starts;
}

// Writes only the part of `update` that is within `sizes`, as a window for each of those positions.
Value ScatterWithin(Value x, Value update, const Values& starts, const Sizes& sizes) {
  Builder& builder = *x.builder;
  ScatterAttrs attrs = {.scatter_dims_to_operand_dims = Sequence(0, x.rank()),
                        .index_vector_dim = std::ssize(sizes)};
  Dims& scattered = attrs.inserted_window_dims;
  for (const auto& [d, size] : sizes) scattered.push_back(d);
  attrs.update_window_dims = Complement(x.rank(), scattered);
  const Shape places(ElementType::kS64, Pick(update.dims(), scattered));
  Values indices;
  for (Value start : starts) indices.push_back(formula::Broadcast(start, places.dims()));
  for (int64_t i = 0; i < std::ssize(scattered); ++i) {
    Value& index = indices[scattered[i]];
    index = Masked(index + formula::Iota(builder, places, i), {{i, sizes.at(scattered[i])}},
                   Index(builder, -1));
  }
  const Shape element(x.type(), {});
  HloComputation* second =
      Function(x, "second", {element, element}, [](const Values& both) { return both[1]; });
  return Apply(Opcode::kScatter, {x, Stack(indices, places.rank()), update}, attrs, {second});
}

// A window of the bound might hang over the end. So these dimensions of the operand leave the
// window, and each place along them that is within its size gets an index vector of its own.
Value IndexEachPlace(Value indices, const Dims& update_dims, const Dims& window_dims,
                     const Sizes& sizes, ScatterAttrs& attrs) {
  const Dims batch = Complement(std::ssize(update_dims), attrs.update_window_dims);
  std::map<int64_t, int64_t> in_update;
  for (size_t i = 0; i < window_dims.size(); ++i) {
    if (sizes.contains(window_dims[i])) in_update[window_dims[i]] = attrs.update_window_dims[i];
  }
  for (const auto& [d, own] : in_update) {
    std::erase(attrs.update_window_dims, own);
    attrs.inserted_window_dims.push_back(d);
  }
  std::ranges::sort(attrs.inserted_window_dims);
  const Dims scattered = Complement(std::ssize(update_dims), attrs.update_window_dims);
  const Shape places(ElementType::kS64, Pick(update_dims, scattered));
  const auto place_of = [&](int64_t d) {
    return std::ranges::find(scattered, d) - scattered.begin();
  };
  Dims mapping;
  for (int64_t d : batch) mapping.push_back(place_of(d));

  Values components;
  for (int64_t d : attrs.scatter_dims_to_operand_dims) {
    const bool has_vector = attrs.index_vector_dim < indices.rank();
    Value index = formula::Broadcast(
        has_vector ? SliceAt(indices, attrs.index_vector_dim, std::ssize(components)) : indices,
        places.dims(), mapping);
    if (sizes.contains(d)) {
      const int64_t place = place_of(in_update.at(d));
      index =
          Masked(Select(index < 0, index, index + formula::Iota(*indices.builder, places, place)),
                 {{place, sizes.at(d)}}, Index(*indices.builder, -1));
    }
    components.push_back(index);
  }
  for (int64_t& d : attrs.indices_batching_dims)
    d = mapping[d - (d > attrs.index_vector_dim ? 1 : 0)];
  attrs.index_vector_dim = places.rank();
  return Stack(components, places.rank());
}

}  // namespace

Value LimitOfEachIndex(const Values& limits, const Dims& dims, int64_t vector_dim) {
  if (vector_dim == std::ssize(dims)) return formula::Broadcast(limits[0], dims);
  return formula::Broadcast(Stack(limits, 0), dims, {vector_dim});
}

Result DynamicSlice(const Site& site) {
  const Padded& x = site.operands[0];
  const Dims& window = site.op.attrs<DimsAttrs>().dims;
  Values starts = StartsOf(site, 1);
  Sizes sizes;
  for (int64_t d = 0; d < std::ssize(window); ++d) {
    starts[d] = ClampIndices(starts[d], Max(x.Size(d) - window[d], 0));
    if (x.is_short(d)) sizes[d] = Min(x.Size(d), window[d]);
  }
  return Padded{site.Apply(Join(Values{Cropped(x.value, x.sizes)}, starts)), sizes};
}

Result DynamicUpdateSlice(const Site& site) {
  const Padded &x = site.operands[0], &update = site.operands[1];
  Values starts = StartsOf(site, 2);
  Sizes short_of_x = update.sizes;
  for (int64_t d = 0; d < std::ssize(starts); ++d) {
    starts[d] = ClampIndices(starts[d], Max(x.Size(d) - update.Size(d), 0));
    if (x.is_short(d) && update.is_short(d) && x.Size(d).op == update.Size(d).op &&
        x.value.dims()[d] == update.value.dims()[d])
      short_of_x.erase(d);
  }
  const Value written = Cropped(update.value, update.sizes);
  return Padded{short_of_x.empty() ? site.Apply(Join(Values{x.value, written}, starts))
                                   : ScatterWithin(x.value, written, starts, short_of_x),
                x.sizes};
}

Result Gather(const Site& site) {
  const auto& attrs = site.op.attrs<GatherAttrs>();
  const Padded &x = site.operands[0], &indices = site.operands[1];
  if (indices.is_short(attrs.index_vector_dim)) return Refuse(site, "index vector");

  Value starts = indices.value;
  if (!Only(x.sizes, attrs.start_index_map).empty()) {
    Values limits;
    for (int64_t d : attrs.start_index_map)
      limits.push_back(Max(x.Size(d) - attrs.slice_sizes[d], 0));
    starts = ClampIndices(starts, LimitOfEachIndex(limits, starts.dims(), attrs.index_vector_dim));
  }
  GatherAttrs unsorted = attrs;  // The padding of the indices is in no order.
  unsorted.indices_are_sorted = false;
  const Dims dropped = Join(attrs.collapsed_slice_dims, attrs.operand_batching_dims);
  // Only an array that is empty at run time is read beyond its size.
  const Value source = Zeroed(Cropped(x.value, x.sizes), Only(x.sizes, dropped));
  Padded result{Apply(Opcode::kGather, {source, starts}, unsorted)};

  const Dims batch = Complement(site.op.shape().rank(), attrs.offset_dims);
  const Dims index_batch = Complement(indices.value.rank(), {attrs.index_vector_dim});
  for (size_t i = 0; i < batch.size(); ++i) {
    ShrinkTo(result.sizes, batch[i], indices.sizes, index_batch[i]);
  }
  const Dims window = Complement(x.value.rank(), dropped);
  for (size_t i = 0; i < window.size(); ++i) {
    if (!x.is_short(window[i])) continue;
    result.sizes[attrs.offset_dims[i]] = Min(x.Size(window[i]), attrs.slice_sizes[window[i]]);
  }
  return result;
}

// An update that is padding, or whose window passes a size, gets the index -1 and so is dropped.
Result Scatter(const Site& site) {
  ScatterAttrs attrs = site.op.attrs<ScatterAttrs>();
  const Dims& indexed = attrs.scatter_dims_to_operand_dims;
  const int64_t count = std::ssize(site.operands) / 2;
  const auto first = site.operands.begin();
  const Padded x{first->value, CommonSizes({first, first + count})};
  const Padded update{site.operands.back().value,
                      CommonSizes({first + count + 1, site.operands.end()})};
  const Padded& indices = first[count];
  const Dims& index_dims = indices.value.dims();
  if (indices.is_short(attrs.index_vector_dim)) return Refuse(site, "index vector");

  Sizes batch_sizes = indices.sizes;
  const Dims index_batch = Complement(indices.value.rank(), {attrs.index_vector_dim});
  const Dims update_batch = Complement(update.value.rank(), attrs.update_window_dims);
  for (size_t i = 0; i < index_batch.size(); ++i) {
    ShrinkTo(batch_sizes, index_batch[i], update.sizes, update_batch[i]);
  }
  if (indexed.empty() && !batch_sizes.empty()) return Refuse(site, "batch and no indices");

  // By dimension of the operand.
  Values window(x.value.rank(), Index(site.builder, 1));
  Sizes short_window;
  const Dims window_dims =
      Complement(x.value.rank(), Join(attrs.inserted_window_dims, attrs.operand_batching_dims));
  for (size_t i = 0; i < window_dims.size(); ++i) {
    window[window_dims[i]] = Min(update.Size(attrs.update_window_dims[i]), x.Size(window_dims[i]));
    ShrinkTo(short_window, window_dims[i], update.sizes, attrs.update_window_dims[i]);
  }
  // A window as long as its operand's size can only start at 0, and may as well go on to the bound.
  std::erase_if(short_window, [&](const auto& each) {
    const auto& [d, size] = each;
    const int64_t place = std::ranges::find(window_dims, d) - window_dims.begin();
    return x.is_short(d) && x.Size(d).op == size.op &&
           x.value.dims()[d] == update.value.dims()[attrs.update_window_dims[place]];
  });

  Values operands;
  for (const Padded& each : site.operands) operands.push_back(Cropped(each.value, each.sizes));
  if (!indexed.empty()) {
    Values limits;
    for (int64_t d : indexed) limits.push_back(x.Size(d) - window[d]);
    const Value starts = Convert(operands[count], ElementType::kS64);
    const Value keep = Within(site.builder, index_dims, batch_sizes) &
                       (starts <= LimitOfEachIndex(limits, index_dims, attrs.index_vector_dim));
    operands[count] = Apply(Opcode::kSelect, {keep, starts, Like(starts, -1)});
  }
  if (const Sizes moving = Only(short_window, indexed); !moving.empty()) {
    operands[count] =
        IndexEachPlace(operands[count], update.value.dims(), window_dims, moving, attrs);
    for (const auto& [d, size] : moving) short_window.erase(d);
  }
  attrs.indices_are_sorted = attrs.unique_indices = false;
  Values results = Results(Apply(Opcode::kScatter, operands, attrs, site.op.callees()));
  // A window along a dimension that is not indexed starts at 0.
  for (size_t k = 0; k < results.size(); ++k)
    results[k] = Masked(results[k], short_window, operands[k]);
  return EachWith(AsResult(results), x.sizes);
}

}  // namespace kiln::dynamic
