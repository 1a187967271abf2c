// The ops that move elements by a fixed rule.
#include <optional>

#include "ir/reshape_groups.h"
#include "passes/dynamic/padded.h"
#include "passes/match.h"

namespace kiln::dynamic {
namespace {

// The size that an operand gives to dimension `d`. Nothing if it is known to be the bound.
std::optional<Value> GivenSize(const Site& site, int64_t operand, int64_t d) {
  const Value size = site.operands[operand].value;
  if (SplatValue(size.op) == site.op.dims()[d]) return std::nullopt;
  return CheckedSize(size, site.op, d, site.op.dims()[d]);
}

Value Positions(Builder& builder, const Dims& dims, int64_t dimension) {
  return formula::Iota(builder, Shape(ElementType::kS64, dims), dimension);
}

// Replaces dimension `d` of `x` by those of `indices`, which say where along it to read.
Value Take(Value x, int64_t d, Value indices) {
  if (x.op == nullptr) return x;
  GatherAttrs gather{.collapsed_slice_dims = {d},
                     .start_index_map = {d},
                     .index_vector_dim = indices.rank(),
                     .slice_sizes = x.dims()};
  gather.slice_sizes[d] = 1;
  gather.offset_dims =
      Join(Sequence(0, d), Sequence(d + indices.rank(), x.rank() - 1 + indices.rank()));
  return Apply(Opcode::kGather, {x, indices}, std::move(gather));
}

// Deals out the elements within the sizes of `x`, in row-major order, to those within `sizes`.
// Zeros follow if they run out.
Padded Repack(const Padded& x, const Dims& dims, const Sizes& sizes) {
  Builder& builder = *x.value.builder;
  Padded result{formula::Zeros(builder, Shape(x.value.type(), dims)), sizes};
  const int64_t count = x.value.shape().element_count();
  if (count == 0 || result.value.shape().element_count() == 0) return result;

  Value ordinal = Broadcast(Index(builder, 0), dims);
  for (int64_t d = 0; d < std::ssize(dims); ++d) {
    ordinal = ordinal * Broadcast(result.Size(d), dims) + Positions(builder, dims, d);
  }
  const Dims strides = Strides(x.value.dims());
  Value offset = Like(ordinal, 0);
  for (int64_t d = x.value.rank() - 1; d >= 0; --d) {
    const Value size = Broadcast(x.Size(d), dims);
    const Value rest = ordinal / size;
    offset = offset + (ordinal - rest * size) * strides[d];
    ordinal = rest;
  }
  Value is_there = Equal(ordinal, 0);
  for (const auto& [d, size] : x.sizes) is_there = is_there & Broadcast(size > 0, dims);
  result.value =
      Apply(Opcode::kSelect,
            {is_there, Take(formula::Reshape(x.value, {count}), 0, offset), result.value});
  return result;
}

// Whether the elements within `sizes` are the first of the group, with no padding between them.
bool IsDense(const Dims& bounds, const Dims& group, const Sizes& sizes) {
  int64_t outer = 1;
  for (int64_t d : group) {
    if (sizes.contains(d) && outer > 1) return false;
    outer *= bounds[d];
  }
  return true;
}

}  // namespace

Result Elementwise(const Site& site) { return Padded{site.Apply(), CommonSizes(site.operands)}; }

// A dimension that grows does so with zeros.
Result SetDimensionSize(const Site& site) {
  const int64_t d = site.op.attrs<IndexAttrs>().index;
  Padded x = site.operands[0];
  x.value = Zeroed(x.value, Only(x.sizes, {d}));
  x.sizes.erase(d);
  if (const auto size = GivenSize(site, 1, d)) x.sizes[d] = *size;
  return x;
}

Result BitcastConvert(const Site& site) {
  const Padded& x = site.operands[0];
  if (x.is_short(site.op.shape().rank())) return Refuse(site, "last dimension");
  return Padded{site.Apply(), x.sizes};
}

Result Broadcast(const Site& site) {
  Padded result{site.Apply()};
  const Dims& mapping = site.op.attrs<DimsAttrs>().dims;
  for (const auto& [d, size] : site.operands[0].sizes) result.sizes[mapping[d]] = size;
  return result;
}

Result Transpose(const Site& site) {
  return Padded{site.Apply(), Rearranged(site.operands[0].sizes, site.op.attrs<DimsAttrs>().dims)};
}

Result Reverse(const Site& site) {
  Padded x = site.operands[0];
  if (site.op.shape().element_count() == 0) return x;
  for (int64_t d : site.op.attrs<DimsAttrs>().dims) {
    const Dims line = {site.op.dims()[d]};
    x.value = x.is_short(d)
                  ? Take(x.value, d,
                         formula::Broadcast(x.Size(d) - 1, line) - Positions(site.builder, line, 0))
                  : Apply(Opcode::kReverse, {x.value}, DimsAttrs{{d}});
  }
  return x;
}

Result Slice(const Site& site) {
  const auto& slice = site.op.attrs<SliceAttrs>();
  Padded result{site.Apply(), site.operands[0].sizes};
  for (auto& [d, size] : result.sizes) {
    const Value span = Max(Min(size, slice.limits[d]) - slice.starts[d], 0);
    size = (span + (slice.strides[d] - 1)) / slice.strides[d];
  }
  return result;
}

Result Pad(const Site& site) {
  const Padded& x = site.operands[0];
  const Value fill = site.operands[1].value;
  Padded result{site.Apply({Masked(x.value, x.sizes, fill), fill}), x.sizes};
  for (auto& [d, size] : result.sizes) {
    const Padding& padding = site.op.attrs<PadAttrs>().padding[d];
    size = Max(size + Max(size - 1, 0) * padding.interior + (padding.low + padding.high), 0);
  }
  return result;
}

// Each part is written over the padding of the one before.
Result Concatenate(const Site& site) {
  const int64_t d = site.op.attrs<IndexAttrs>().index;
  Padded result{site.Apply(), CommonSizes(site.operands)};
  if (!result.is_short(d)) return result;
  result.value = formula::Zeros(site.builder, result.value.shape());
  Value end = Index(site.builder, 0);
  for (const Padded& part : site.operands) {
    result.value = formula::DynamicUpdateSlice(result.value, part.value, d, end);
    end = end + part.Size(d);
  }
  result.sizes[d] = end;
  return result;
}

// In each group, the dimension that the result declares dynamic accounts for what is missing.
Result Reshape(const Site& site) {
  const Padded& x = site.operands[0];
  const Shape& shape = site.op.shape();
  Sizes sizes;
  bool is_dense = true;
  for (const ReshapeGroup& group : ReshapeGroups(site.op.operand(0)->shape(), shape)) {
    if (Only(x.sizes, group.from).empty() || group.to.empty()) continue;
    Dims varying = group.to;
    std::erase_if(varying, [&](int64_t d) { return !shape.is_dynamic(d); });
    if (varying.size() != 1 || shape.element_count() == 0) {
      return absl::UnimplementedError(
          "it is unclear which dimension of the result is dynamic; use dynamic-reshape");
    }
    Value count = Index(site.builder, 1);
    for (int64_t d : group.from) count = count * x.Size(d);
    const int64_t others = Product(Pick(shape.dims(), group.to)) / shape.dim(varying[0]);
    sizes[varying[0]] = count / others;
    is_dense &=
        IsDense(x.value.dims(), group.from, x.sizes) && IsDense(shape.dims(), group.to, sizes);
  }
  return is_dense ? Padded{site.Apply(), sizes} : Repack(x, shape.dims(), sizes);
}

Result DynamicReshape(const Site& site) {
  Sizes sizes;
  for (int64_t d = 0; d < site.op.shape().rank(); ++d) {
    if (const auto size = GivenSize(site, d + 1, d)) sizes[d] = *size;
  }
  return Repack(site.operands[0], site.op.dims(), sizes);
}

}  // namespace kiln::dynamic
