// Ops that mean nothing more than another, and the rarer forms of common ops.
#include "ir/float_format.h"
#include "passes/expand/expansions.h"

namespace kiln::formula {
namespace {

// The unsigned type that an element is stored in.
ElementType StorageType(ElementType type) { return UnsignedType(8 * ByteWidth(type)); }

// Where each part starts in the whole, low part first.
Value PartShifts(Builder& builder, const Shape& parts, ElementType whole) {
  return Iota(builder, parts.WithType(whole), parts.rank() - 1) * BitWidth(parts.type());
}

Value SplitBits(Value x, const Shape& parts) {
  const ElementType whole = StorageType(x.type());
  const Value bits = Bitcast(x, x.shape().WithType(whole));
  const Value shifted =
      Broadcast(bits, parts.dims(), Sequence(0, x.rank())) >> PartShifts(*x.builder, parts, whole);
  return Bitcast(Convert(shifted, ElementType::kU8) & ((1 << BitWidth(parts.type())) - 1), parts);
}

Value JoinBits(Value parts, const Shape& result) {
  const ElementType whole = StorageType(result.type());
  const Value bits = Convert(Bitcast(parts, parts.shape().WithType(ElementType::kU8)), whole);
  const Value shifted = bits << PartShifts(*parts.builder, parts.shape(), whole);
  return Bitcast(Sum(shifted, {result.rank()}), result);
}

}  // namespace

Expanded FirstOperand(const Site& site) { return site.operand(0); }

Expanded PartOfReal(const Site& site) {
  if (IsComplex(site.operand(0).type())) return site.Unchanged();
  return site.instruction.is(Opcode::kReal) ? site.operand(0) : Zeros(site.builder, site.shape());
}

Expanded FusionToCall(const Site& site) {
  return site.Unchanged().With(
      site.builder.Call(site.instruction.operands(), site.instruction.callee()));
}

Expanded BroadcastScalarOperands(const Site& site) {
  Values operands = site.operands();
  for (Value& operand : operands) operand = Broadcast(operand, site.shape().dims());
  if (OpsOf(operands) == site.instruction.operands()) return site.Unchanged();
  return site.CloneWith(operands, site.shape());
}

Expanded SplitStartVector(const Site& site) {
  Values operands = site.operands();
  const size_t arrays = site.instruction.is(Opcode::kDynamicSlice) ? 1 : 2;
  if (operands.size() == arrays || operands.back().rank() == 0) return site.Unchanged();
  const Value starts = operands.back();
  operands.pop_back();
  for (int64_t i = 0; i < site.shape().rank(); ++i) operands.push_back(SliceAt(starts, 0, i));
  return site.CloneWith(operands, site.shape());
}

Expanded SortLastDimension(const Site& site) {
  const auto [dimension, is_stable] = site.attrs<SortAttrs>();
  const int64_t last = site.operand(0).rank() - 1;
  if (dimension == last) return site.Unchanged();
  const Dims order = Join(Complement(last + 1, {dimension}), Dims{dimension});
  Values arrays = site.operands();
  for (Value& x : arrays) x = Transpose(x, order);
  arrays =
      Results(Apply(Opcode::kSort, arrays, SortAttrs{last, is_stable}, site.instruction.callees()));
  for (Value& x : arrays) x = Transpose(x, InversePermutation(order));
  return AsResult(arrays);
}

Expanded ExpandShuffle(const Site& site) {
  const auto& [dims, shifts] = site.attrs<ShuffleAttrs>();
  Value x = site.operand(0);
  for (size_t i = 0; i < dims.size(); ++i) {
    const int64_t d = dims[i], size = site.shape().dim(d), first = FloorMod(shifts[i], size);
    if (first != 0) x = Concatenate({Slice(x, d, first, size), Slice(x, d, 0, first)}, d);
  }
  return x;
}

// Hosts are little-endian, so whole bytes are already in the right order.
Expanded ExpandBitcastConvert(const Site& site) {
  const Value x = site.operand(0);
  const int from = BitWidth(x.type()), to = BitWidth(site.shape().type());
  if (from == to) return site.Unchanged();
  if (from >= 8 && to >= 8) return Bitcast(x, site.shape());
  return from > to ? SplitBits(x, site.shape()) : JoinBits(x, site.shape());
}

}  // namespace kiln::formula
