#include "codegen/code/amx.h"

#include "codegen/code/state.h"
#include "ir/status.h"

namespace kiln::codegen::amx {
namespace {

// These forms of the intrinsics leave the choice of registers, and their sizes, to the caller.
void Do(Code& code, std::string_view instruction, const std::vector<int>& matrices,
        const Values& others = {}) {
  llvm::SmallVector<mlir::Value, 3> operands;
  for (int matrix : matrices) operands.push_back(Unwrap(code.Integer(Scalar::kS8, matrix)));
  for (Value other : others) operands.push_back(Unwrap(other));
  mlir::Builder& builder = code.state().builder;
  const auto count = static_cast<int32_t>(operands.size());
  code.state().Do("llvm.call_intrinsic", operands,
                  {{"intrin", builder.getStringAttr(Concat("llvm.x86.", instruction))},
                   {"operandSegmentSizes", builder.getDenseI32ArrayAttr({count, 0})},
                   {"op_bundle_sizes", builder.getDenseI32ArrayAttr({})}});
}

}  // namespace

void Configure(Code& code, const std::vector<Size>& registers) {
  constexpr int kBytes = 64, kPalette = 0, kRowBytes = 16, kRows = 48;
  std::vector<int64_t> bytes(kBytes);
  bytes[kPalette] = 1;
  for (size_t i = 0; i < registers.size(); ++i) {
    bytes[kRowBytes + 2 * i] = registers[i].row_bytes;
    bytes[kRows + i] = registers[i].rows;
  }
  const Value memory = code.Allocate(kBytes);
  codegen::Store(memory, code.Integers(Scalar::kU8, bytes));
  Do(code, "ldtilecfg", {}, {memory});
}

void Release(Code& code) { Do(code, "tilerelease", {}); }

void Clear(Code& code, int matrix) { Do(code, "tilezero", {matrix}); }

void Load(int matrix, Value pointer, int64_t stride) {
  Do(pointer.code(), "tileloadd64", {matrix}, {pointer, pointer.code().Index(stride)});
}

void Store(int matrix, Value pointer, int64_t stride) {
  Do(pointer.code(), "tilestored64", {matrix}, {pointer, pointer.code().Index(stride)});
}

void AddProducts(Code& code, int sums, int left, Scalar left_type, int right, Scalar right_type) {
  const auto sign = [](Scalar type) { return IsSigned(type) ? "s" : "u"; };
  Do(code,
     left_type == Scalar::kU16 ? "tdpbf16ps"
                               : Concat("tdpb", sign(left_type), sign(right_type), "d"),
     {sums, left, right});
}

}  // namespace kiln::codegen::amx
