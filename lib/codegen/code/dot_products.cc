// The x86 instructions that add a group of narrow products into each 32-bit lane.
#include "codegen/code/state.h"
#include "ir/status.h"

namespace kiln::codegen {
namespace {

// The same bits as a whole register of `type`, with the lanes that `value` lacks repeated.
mlir::Value AsRegister(Value value, mlir::Type type) {
  Code::State& state = value.code().state();
  const int64_t bytes = 4 * state.target.lanes;
  std::vector<int64_t> picks(bytes / ByteWidth(value.type()));
  for (int i = 0; i < std::ssize(picks); ++i) picks[i] = i % value.lanes();
  const auto whole = mlir::VectorType::get({8 * bytes / type.getIntOrFloatBitWidth()}, type);
  return state.Make("llvm.bitcast", whole, {Unwrap(Shuffle(value, value, picks))});
}

}  // namespace

Value AddGroupProducts(Value sums, Value group, Value groups) {
  Code::State& state = sums.code().state();
  mlir::Builder& builder = state.builder;
  const int lanes = state.target.lanes, bits = 32 * lanes;
  const bool on_bytes = ByteWidth(group.type()) == 1;
  const mlir::Type factor = on_bytes ? mlir::Type(builder.getI8Type()) : builder.getBF16Type();

  // As one word, the group is loaded and repeated by one instruction.
  const mlir::Value word = state.Make("llvm.bitcast", builder.getI32Type(), {Unwrap(group)});
  Value first = Splat(Wrap(sums.code(), word, Scalar::kU32, 1), lanes), second = groups;
  if (group.type() == Scalar::kS8) std::swap(first, second);  // The unsigned side comes first.

  const std::string name = on_bytes ? "llvm.x86.avx512.vpdpbusd." : "llvm.x86.avx512bf16.dpbf16ps.";
  const mlir::Value result =
      state.Intrinsic(Concat(name, bits), {AsRegister(sums, state.TypeOf(sums.type())),
                                           AsRegister(first, factor), AsRegister(second, factor)});
  return LaneRange(Wrap(sums.code(), result, sums.type(), lanes), 0, sums.lanes());
}

}  // namespace kiln::codegen
