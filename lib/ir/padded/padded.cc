#include "ir/padded/padded.h"

#include "ir/check.h"
#include "ir/status.h"

namespace kiln::dynamic {

Value Padded::Size(int64_t d) const {
  return is_short(d) ? sizes.at(d) : Index(*value.builder, value.dims()[d]);
}

Shape Static(const Shape& shape) {
  if (!shape.has_dynamic_dims()) return shape;
  if (shape.is_array()) return {shape.type(), shape.dims()};
  std::vector<Shape> elements;
  for (const Shape& element : shape.elements()) elements.push_back(Static(element));
  return Shape::Tuple(std::move(elements));
}

Value Index(Builder& builder, int64_t value) {
  return {&builder, builder.Constant(Literal::CopyOf(Shape(ElementType::kS64, {}), &value))};
}

Value ClampIndices(Value indices, Value limit) {
  if (limit.rank() == 0) limit = Broadcast(limit, indices.dims());
  if (indices.type() == ElementType::kU64) {
    return Convert(Min(indices, Convert(limit, ElementType::kU64)), ElementType::kS64);
  }
  return Min(Max(Convert(indices, ElementType::kS64), 0), limit);
}

Value CheckedSize(Value size, const HloInstruction& array, int64_t d, int64_t bound) {
  const Value given = Convert(size, ElementType::kS64), limit = Index(*size.builder, bound);
  AddCheck((given >= 0) & (given <= limit), SizeMessage(array, d, bound), {given});
  return ClampIndices(given, limit);
}

void Shrink(Sizes& sizes, int64_t d, Value size) {
  const auto [entry, is_new] = sizes.emplace(d, size);
  if (!is_new && entry->second.op != size.op) entry->second = Min(entry->second, size);
}

void ShrinkTo(Sizes& sizes, int64_t d, const Sizes& other, int64_t from) {
  if (other.contains(from)) Shrink(sizes, d, other.at(from));
}

Sizes CommonSizes(const std::vector<Padded>& arrays) {
  Sizes common;
  for (const Padded& array : arrays) {
    for (const auto& [d, size] : array.sizes) Shrink(common, d, size);
  }
  return common;
}

Sizes Only(const Sizes& sizes, const Dims& dimensions) {
  Sizes kept;
  for (int64_t d : dimensions) ShrinkTo(kept, d, sizes, d);
  return kept;
}

Sizes Rearranged(const Sizes& sizes, const Dims& from) {
  Sizes moved;
  for (int64_t d = 0; d < std::ssize(from); ++d) ShrinkTo(moved, d, sizes, from[d]);
  return moved;
}

Value Within(Builder& builder, const Dims& dims, const Sizes& sizes) {
  Value within = formula::Full(builder, Shape(ElementType::kPred, dims), 1);
  for (const auto& [d, size] : sizes) {
    const Shape line(formula::IndexType(dims[d]), {dims[d]});
    const Value end = Broadcast(Convert(size, line.type()), line.dims());
    within = within & Broadcast(formula::Iota(builder, line, 0) < end, dims, {d});
  }
  return within;
}

Value Masked(Value x, const Sizes& sizes, Value fill) {
  if (sizes.empty() || x.op == nullptr) return x;
  if (fill.rank() > 0)
    return Apply(Opcode::kSelect, {Within(*x.builder, x.dims(), sizes), x, fill});
  for (const auto& [d, size] : sizes) x = Apply(Opcode::kMask, {x, size, fill}, IndexAttrs{d});
  return x;
}

Value Cropped(Value x, const Sizes& sizes) {
  using enum Opcode;
  // Nothing is saved on these, which are in memory as they are.
  if (x.op == nullptr || x.op->is(kParameter) ||
      (x.op->is(kGetTupleElement) &&
       (x.op->operand(0)->is(kParameter) || x.op->operand(0)->is(kWhile))))
    return x;
  for (const auto& [d, size] : sizes) x = Apply(kMask, {x, size}, IndexAttrs{d});
  return x;
}

Value Zeroed(Value x, const Sizes& sizes) {
  return sizes.empty() ? x : Masked(x, sizes, formula::Zeros(*x.builder, Shape(x.type(), {})));
}

Values Site::values() const {
  Values all;
  for (const Padded& operand : operands) all.push_back(operand.value);
  return all;
}

Value Site::Apply(const Values& new_operands) const {
  return {&builder, builder.Make(op.opcode(), Static(op.shape()), OpsOf(new_operands), op.attrs(),
                                 op.callees())};
}

absl::Status Refuse(const Site& site, std::string_view what) {
  return Unimplemented(Name(site.op.opcode()), " is not supported with a dynamic ", what,
                       "; give it operands of fixed size");
}

Result ApplyRule(const Site& site) {
  using enum Opcode;
  if (IsElementwise(site.op.opcode())) return Elementwise(site);
  // clang-format off
  switch (site.op.opcode()) {
    case kAddDependency:
    case kCopy:
    case kDomain:
    case kOptBarrier:         return Padded{site.Apply(), site.operands[0].sizes};
    case kMask:
    case kMap:                return Elementwise(site);
    case kBitcastConvert:     return BitcastConvert(site);
    case kBroadcast:          return Broadcast(site);
    case kTranspose:          return Transpose(site);
    case kReverse:            return Reverse(site);
    case kSlice:              return Slice(site);
    case kPad:                return Pad(site);
    case kConcatenate:        return Concatenate(site);
    case kReshape:            return Reshape(site);
    case kDynamicSlice:       return DynamicSlice(site);
    case kDynamicUpdateSlice: return DynamicUpdateSlice(site);
    case kGather:             return Gather(site);
    case kScatter:            return Scatter(site);
    case kReduce:             return Reduce(site);
    case kReduceWindow:       return ReduceWindow(site);
    case kSelectAndScatter:   return SelectAndScatter(site);
    case kDot:                return Dot(site);
    case kConvolution:        return Convolution(site);
    case kSort:               return Sort(site);
    case kTopK:               return TopK(site);
    case kCholesky:
    case kTriangularSolve:    return Batched(site, 2);
    case kFft:                return Batched(site, std::ssize(site.op.attrs<FftAttrs>().lengths));
    default:                  return Refuse(site, "dimension");
  }
  // clang-format on
}

Padded EachWith(Value result, const Sizes& sizes) {
  Padded padded{result};
  int64_t first = 0;
  for (const Shape& leaf : result.shape().Leaves()) {
    for (const auto& [d, size] : sizes) padded.sizes[first + d] = size;
    first += leaf.rank();
  }
  return padded;
}

}  // namespace kiln::dynamic
