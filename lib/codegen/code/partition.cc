#include "codegen/code/partition.h"

#include <algorithm>
#include <string>

#include "codegen/code/primitives.h"
#include "codegen/code/state.h"
#include "ir/dims.h"
#include "ir/status.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

namespace kiln::codegen {
namespace {

using enum Scalar;

bool IsArm(const Target& target) { return target.triple.starts_with("aarch64"); }

Value Intrinsic(llvm::StringRef name, const Values& operands) {
  mlir::Builder& builder = operands[0].code().state().builder;
  const auto count = static_cast<int32_t>(operands.size());
  return Make("llvm.call_intrinsic", operands[0].type(), operands[0].lanes(), operands,
              {{"intrin", builder.getStringAttr(name)},
               {"operandSegmentSizes", builder.getDenseI32ArrayAttr({count, 0})},
               {"op_bundle_sizes", builder.getDenseI32ArrayAttr({})}});
}

// The same register, cut into lanes of another width.
Value Recut(Value a, Scalar type) {
  return Make("llvm.bitcast", type, a.lanes() * ByteWidth(a.type()) / ByteWidth(type), {a});
}

// A bit for each lane.
Value MaskBits(Value mask) {
  if (mask.lanes() == 1) return Cast(mask, kS64);
  Code::State& s = mask.code().state();
  const mlir::Value bits =
      s.Make("llvm.bitcast", s.builder.getIntegerType(mask.lanes()), {Unwrap(mask)});
  const bool is_whole = mask.lanes() == 64;
  return Wrap(mask.code(), is_whole ? bits : s.Make("arith.extui", s.TypeOf(kS64), {bits}), kS64,
              1);
}

// For each mask of `lanes` bits, a byte for each of a register's `units`: where it comes from.
Value ShuffleTable(Code& code, int lanes, int units) {
  Code::State& s = code.state();
  const std::string name = Concat("partitions.", lanes, ".", units);
  auto table = s.module->lookupSymbol<mlir::LLVM::GlobalOp>(name);
  if (!table) {
    std::string bytes;
    for (int mask = 0; mask < 1 << lanes; ++mask) {
      for (int bit : {1, 0}) {
        for (int unit = 0; unit < units; ++unit) {
          if ((mask >> (unit * lanes / units) & 1) == bit) bytes.push_back(static_cast<char>(unit));
        }
      }
    }
    mlir::OpBuilder at_top = mlir::OpBuilder::atBlockBegin(s.module->getBody());
    table = mlir::LLVM::GlobalOp::create(
        at_top, s.location, mlir::LLVM::LLVMArrayType::get(s.TypeOf(kU8), bytes.size()),
        /*isConstant=*/true, mlir::LLVM::Linkage::Private, name, at_top.getStringAttr(bytes),
        units);
  }
  return Wrap(code, mlir::LLVM::AddressOfOp::create(s.builder, s.location, table), kPointer, 1);
}

}  // namespace

int PartitionLanes(const Target& target, Scalar type) {
  const bool shuffles = IsArm(target) || target.features.find("+ssse3") != std::string::npos;
  return shuffles ? 4 * target.lanes / ByteWidth(type) : 1;
}

Value Partition(Value a, Value mask) {
  const int lanes = a.lanes();
  if (lanes == 1) return a;
  const Target& target = a.code().target();
  KILN_CHECK(lanes == PartitionLanes(target, a.type()));
  if (lanes == 16) {  // Too many masks for a table.
    constexpr llvm::StringLiteral kCompress = "llvm.x86.avx512.mask.compress";
    const Value others = Intrinsic(kCompress, {a, a, ~mask});
    Dims reversed = Sequence(0, lanes);
    std::ranges::reverse(reversed);
    return Intrinsic(kCompress, {a, Shuffle(others, others, reversed), mask});
  }
  const auto shuffle = [&](llvm::StringRef name, Scalar unit) {
    const Value whole = Recut(a, unit), table = ShuffleTable(a.code(), lanes, whole.lanes());
    const Value picks =
        Load(Advance(table, kU8, MaskBits(mask) * whole.lanes()), kU8, whole.lanes());
    return Recut(Intrinsic(name, {whole, Cast(picks, unit)}), a.type());
  };
  if (target.lanes == 16) return shuffle("llvm.x86.avx512.permvar.di.512", kS64);
  if (target.lanes == 8) return shuffle("llvm.x86.avx2.permd", kS32);
  return shuffle(IsArm(target) ? "llvm.aarch64.neon.tbl1" : "llvm.x86.ssse3.pshuf.b.128", kU8);
}

Value CountTrue(Value mask) { return CountOnes(MaskBits(mask)); }

}  // namespace kiln::codegen
