#include "codegen/code/permute.h"

#include <algorithm>
#include <numeric>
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
      std::string front, back;
      for (int lane = 0, width = units / lanes; lane < lanes; ++lane) {
        std::string picks(width, 0);
        std::iota(picks.begin(), picks.end(), lane * width);
        if ((mask >> lane & 1) != 0) {
          front += picks;
        } else {
          back.insert(0, picks);
        }
      }
      bytes += front + back;
    }
    mlir::OpBuilder at_top = mlir::OpBuilder::atBlockBegin(s.module->getBody());
    table = mlir::LLVM::GlobalOp::create(
        at_top, s.location, mlir::LLVM::LLVMArrayType::get(s.TypeOf(kU8), bytes.size()),
        /*isConstant=*/true, mlir::LLVM::Linkage::Private, name, at_top.getStringAttr(bytes),
        units);
  }
  return Wrap(code, mlir::LLVM::AddressOfOp::create(s.builder, s.location, table), kPointer, 1);
}

// The lanes of `a` that the low bits of `picks` name. Both are registers of the same lanes.
Value PermuteRegister(Value a, Value picks) {
  if (a.code().target().lanes == 8) return Intrinsic("llvm.x86.avx2.permd", {a, picks});
  return Intrinsic(
      a.lanes() == 16 ? "llvm.x86.avx512.permvar.si.512" : "llvm.x86.avx512.permvar.di.512",
      {a, picks});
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
  const Value units = Recut(a, target.lanes == 16 ? kS64 : target.lanes == 8 ? kS32 : kU8);
  const Value table = ShuffleTable(a.code(), lanes, units.lanes());
  const Value picks = Load(Advance(table, kU8, MaskBits(mask) * units.lanes()), kU8, units.lanes());
  if (target.lanes > 4) return Recut(PermuteRegister(units, Cast(picks, units.type())), a.type());
  const char* name = IsArm(target) ? "llvm.aarch64.neon.tbl1" : "llvm.x86.ssse3.pshuf.b.128";
  return Recut(Intrinsic(name, {units, picks}), a.type());
}

// A register of the table takes a shuffle and a blend, and a gather at least that for two lanes.
bool IsSmallTable(const Target& target, Scalar type, int64_t size, int lookups) {
  if (target.lanes < 8 || ByteWidth(type) < 4 || ByteWidth(type) > target.lanes / 2) return false;
  const int64_t lanes = 4 * target.lanes / ByteWidth(type);
  return size <= lanes * std::min<int64_t>(lanes, lookups) / 2;
}

Value LookUp(Value table, Scalar type, int size, Value offsets) {
  Code& code = table.code();
  const Scalar bits = SignedScalar(ByteWidth(type));
  const int lanes = 4 * code.target().lanes / ByteWidth(type);
  Values found;
  for (int first = 0; first < offsets.lanes(); first += lanes) {
    const int count = std::min(lanes, offsets.lanes() - first);
    const Value picks = Cast(Widen(LaneRange(offsets, first, count), lanes), bits);
    Value elements;
    for (int start = 0; start < size; start += lanes) {
      const Value part =
          Load(Advance(table, bits, code.Index(start)), bits, std::min(lanes, size - start));
      const Value picked =
          part.lanes() == 1 ? Splat(part, lanes) : PermuteRegister(Widen(part, lanes), picks);
      elements = elements ? Select(picks >= start, picked, elements) : picked;
    }
    found.push_back(LaneRange(elements, 0, count));
  }
  return Bitcast(Concatenate(found), type);
}

Value CountTrue(Value mask) { return CountOnes(MaskBits(mask)); }

}  // namespace kiln::codegen
