#include "codegen/code/dot_products.h"

#include "codegen/code/primitives.h"
#include "codegen/code/state.h"
#include "ir/status.h"

namespace kiln::codegen {
namespace {

using enum Scalar;

const Target& TargetOf(Value a) { return a.code().target(); }

// The same bits, in lanes of another width.
Value Regroup(Value a, Scalar type) {
  if (ByteWidth(a.type()) == ByteWidth(type)) return Bitcast(a, type);
  return Make("llvm.bitcast", type, a.lanes() * ByteWidth(a.type()) / ByteWidth(type), {a});
}

// A whole register of `a`, repeated. As one word, a group is loaded and repeated by one
// instruction.
Value Fill(Value a) {
  const Value words = Regroup(a, kU32);
  return Regroup(Widen(words, TargetOf(a).lanes), a.type());
}

Value Call(std::string_view intrinsic, Scalar type, const Values& operands) {
  Code::State& state = operands[0].code().state();
  const int lanes = 4 * state.target.lanes / ByteWidth(type);
  llvm::SmallVector<mlir::Value, 3> handles;
  for (Value x : operands) {
    const auto bf16s = mlir::VectorType::get({x.lanes()}, state.builder.getBF16Type());
    handles.push_back(x.type() == kU16 ? state.Make("llvm.bitcast", bf16s, {Unwrap(x)})
                                       : Unwrap(x));
  }
  return Wrap(operands[0].code(), state.Intrinsic(intrinsic, handles, state.TypeOf(type, lanes)),
              type, lanes);
}

// The elements at even or at odd places, twice as wide.
Value Widened(Value a, bool odd) {
  const int bits = 8 * ByteWidth(a.type());
  const Value pairs = Regroup(a, (IsSigned(a.type()) ? SignedScalar : UnsignedScalar)(bits / 4));
  return AsSigned((odd ? pairs : pairs << bits) >> bits);
}

// x86 has the same instruction under a name for each width.
std::string OfWidth(Value a, const char* of_128, const char* of_256, const char* of_512) {
  return Concat("llvm.x86.", TargetOf(a).lanes == 4   ? of_128
                             : TargetOf(a).lanes == 8 ? of_256
                                                      : of_512);
}

Value PairProducts(Value a, Value b) {
  if (!IsX86(a)) return Widened(a, false) * Widened(b, false) + Widened(a, true) * Widened(b, true);
  return Call(OfWidth(a, "sse2.pmadd.wd", "avx2.pmadd.wd", "avx512.pmaddw.d.512"), kS32, {a, b});
}

Value AddByteProducts(Value sums, Value a, Value b) {
  const Target& target = TargetOf(a);
  if (target.has_byte_products && IsX86(a) && a.type() != b.type()) {
    if (a.type() == kS8) std::swap(a, b);  // The unsigned side comes first.
    return Call(Concat("llvm.x86.avx512.vpdpbusd.", 32 * target.lanes), kS32, {sums, a, b});
  }
  if (target.has_byte_products && !IsX86(a) && a.type() == b.type()) {
    return Call(a.type() == kS8 ? "llvm.aarch64.neon.sdot" : "llvm.aarch64.neon.udot", kS32,
                {sums, a, b});
  }
  for (const bool odd : {false, true}) sums = sums + PairProducts(Widened(a, odd), Widened(b, odd));
  return sums;
}

Value AddBf16Products(Value sums, Value a, Value b) {
  if (TargetOf(a).has_bf16_products)
    return Call(Concat("llvm.x86.avx512bf16.dpbf16ps.", 32 * sums.lanes()), kF32, {sums, a, b});
  for (const bool odd : {true, false}) {
    const auto half = [&](Value x) { return Bitcast(Widened(x, odd) << 16, kF32); };
    sums = MultiplyAdd(half(a), half(b), sums);
  }
  return sums;
}

bool AddsInHalves(Value a) { return TargetOf(a).has_byte_pairs && !TargetOf(a).has_byte_products; }

}  // namespace

Value AddGroupProducts(Value sums, Value group, Value groups) {
  const Value all = Fill(sums), a = Fill(group), b = Fill(groups);
  const Value result = group.type() == kS16   ? all + PairProducts(a, b)
                       : group.type() == kU16 ? AddBf16Products(all, a, b)
                                              : AddByteProducts(all, a, b);
  return LaneRange(result, 0, sums.lanes());
}

Value AddNibbleProducts(Value sums, Value group, Value groups) {
  if (!AddsInHalves(sums))
    return AddGroupProducts(sums, group, Bitcast(groups, IsX86(sums) ? kU8 : kS8));
  const Value pairs =
      Call(OfWidth(sums, "ssse3.pmadd.ub.sw.128", "avx2.pmadd.ub.sw", "avx512.pmaddubs.w.512"),
           kS16, {Fill(groups), Fill(group)});
  return LaneRange(Regroup(Regroup(Fill(sums), kS16) + pairs, kS32), 0, sums.lanes());
}

Value FinishNibbleProducts(Value sums) {
  if (!AddsInHalves(sums)) return sums;
  const Value halves = Regroup(Fill(sums), kS16);
  return LaneRange(PairProducts(halves, Splat(Like(halves, 1), halves.lanes())), 0, sums.lanes());
}

Value SumOfLanes(Value a) {
  // x86 has an instruction that sums unsigned bytes.
  if (a.type() == kS8) return SumOfLanes(AsUnsigned(a) ^ 0x80) - 0x80 * a.lanes();
  return Make("llvm.intr.vector.reduce.add", kS32, 1, {Cast(a, kS32)});
}

}  // namespace kiln::codegen
