// The ops that move elements by a fixed rule.
#include <algorithm>
#include <optional>

#include "ir/padded/padded.h"
#include "ir/reshape_groups.h"

namespace kiln::dynamic {
namespace {

// The size that an operand gives to dimension `d`. Nothing if it is known to be the bound.
std::optional<Value> GivenSize(const Site& site, int64_t operand, int64_t d) {
  const Value size = site.operands[operand].value;
  const auto* constant = size.op->attrs_if<ConstantAttrs>();
  if (constant && constant->literal.GetInteger(0) == site.op.dims()[d]) return std::nullopt;
  return CheckedSize(size, site.op, d, site.op.dims()[d]);
}

Value Positions(Builder& builder, const Dims& dims, int64_t dimension) {
  return formula::Iota(builder, Shape(ElementType::kS64, dims), dimension);
}

// Zeros follow if the elements run out.
Padded Repack(const Padded& x, const Dims& dims, const Sizes& sizes) {
  Builder& builder = *x.value.builder;
  const Value zeros = formula::Zeros(builder, Shape(x.value.type(), dims));
  const int64_t count = x.value.shape().element_count();
  if (count == 0 || zeros.shape().element_count() == 0) return {zeros, sizes};
  const auto [offsets, is_there] = RepackedOffsets(builder, x.value.dims(), x.sizes, dims, sizes);
  const Value all = formula::Reshape(Cropped(x.value, x.sizes), {count});
  return {Apply(Opcode::kSelect, {is_there, Take(all, 0, offsets), zeros}), sizes};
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

std::pair<Value, Value> RepackedOffsets(Builder& builder, const Dims& from, const Sizes& from_sizes,
                                        const Dims& to, const Sizes& to_sizes) {
  const Shape shape(formula::IndexType(std::max(Product(from), Product(to))), to);
  const auto size_of = [&](const Dims& dims, const Sizes& sizes, int64_t d) {
    return Broadcast(
        Convert(sizes.contains(d) ? sizes.at(d) : Index(builder, dims[d]), shape.type()), to);
  };
  Value ordinal = formula::Zeros(builder, shape), offset = ordinal;
  for (int64_t d = 0; d < std::ssize(to); ++d)
    ordinal = ordinal * size_of(to, to_sizes, d) + formula::Iota(builder, shape, d);
  const Dims strides = Strides(from);
  for (int64_t d = std::ssize(from) - 1; d >= 0; --d) {
    const Value size = size_of(from, from_sizes, d), rest = ordinal / size;
    offset = offset + (ordinal - rest * size) * strides[d];
    ordinal = rest;
  }
  Value is_there = Equal(ordinal, 0);
  for (const auto& [d, size] : from_sizes) is_there = is_there & Broadcast(size > 0, to);
  return {offset, is_there};
}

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
                  ? Take(Cropped(x.value, Only(x.sizes, {d})), d,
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
  const std::vector<Padding>& paddings = site.op.attrs<PadAttrs>().padding;
  Sizes exposed = x.sizes;
  std::erase_if(exposed, [&](const auto& each) { return paddings[each.first].high <= 0; });
  Padded result{site.Apply({Masked(x.value, exposed, fill), fill}), x.sizes};
  for (auto& [d, size] : result.sizes) {
    const Padding& padding = paddings[d];
    size = Max(size + Max(size - 1, 0) * padding.interior + (padding.low + padding.high), 0);
  }
  return result;
}

// A part that follows a short one is moved down, over the padding before it.
Result Concatenate(const Site& site) {
  const int64_t d = site.op.attrs<IndexAttrs>().index;
  Padded result{site.Apply(), CommonSizes(site.operands)};
  if (!result.is_short(d)) return result;
  const int64_t length = result.value.dims()[d];
  Values settled;
  Value end = Index(site.builder, 0);
  bool moves = false;
  for (int64_t room = 0; const Padded& part : site.operands) {
    const int64_t own = part.value.dims()[d];
    const Value x = Cropped(part.value, Only(part.sizes, {d}));
    if (moves) {
      const Value wide = PadWithZeros(x, d, room, length - own);
      result.value =
          Masked(result.value, {{d, end}},
                 formula::DynamicSlice(wide, d, static_cast<double>(room) - end, length));
    } else if (settled.push_back(x); part.is_short(d)) {
      moves = true;
      result.value = PadWithZeros(formula::Concatenate(settled, d), d, 0, length - room - own);
    }
    room += own;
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
