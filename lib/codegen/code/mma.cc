#include "codegen/code/mma.h"

#include "codegen/code/nvptx.h"
#include "codegen/code/state.h"
#include "ir/dims.h"
#include "ir/status.h"
#include "mlir/Dialect/LLVMIR/LLVMTypes.h"

namespace kiln::codegen::nvptx {
namespace {

using enum Scalar;

// For an intrinsic's operand, whose type no Scalar names.
Value As(Value a, llvm::StringRef cast, mlir::Type type) {
  return Wrap(a.code(), a.code().state().Make(cast, type, {Unwrap(a)}), a.type(), 1);
}

std::string InstructionFor(ElementType left, ElementType right) {
  if (left == ElementType::kF32) return "k8.row.col.tf32";
  if (left == ElementType::kBF16) return "k16.row.col.bf16";
  if (left == ElementType::kF16) return "k16.row.col.f32.f32";
  return Concat("k32.row.col.", Name(left), left == right ? "" : Concat(".", Name(right)));
}

}  // namespace

Values LoadFragments(Value row, bool transposes) {
  const auto shared = mlir::LLVM::LLVMPointerType::get(&row.code().state().context, kSharedSpace);
  return Intrinsic(row.code(),
                   Concat("ldmatrix.sync.aligned.m8n8.x4", transposes ? ".trans" : "", ".b16"),
                   {kU32, kU32, kU32, kU32}, {As(row, "llvm.addrspacecast", shared)});
}

Values MultiplyFragments(ElementType left, ElementType right, const Values& rows,
                         const Values& columns, const Values& sums) {
  Code& code = sums[0].code();
  Values fragments = Join(rows, columns);
  if (left == ElementType::kF16) {
    const auto pair = mlir::VectorType::get({2}, code.state().builder.getF16Type());
    for (Value& fragment : fragments) fragment = As(fragment, "llvm.bitcast", pair);
  }
  return Intrinsic(code, Concat("mma.m16n8", InstructionFor(left, right)),
                   std::vector(sums.size(), sums[0].type()), Join(fragments, sums));
}

Value RoundToTf32(Value a) {
  Values lanes;
  for (int i = 0; i < a.lanes(); ++i)
    lanes.push_back(Bitcast(Intrinsic(a.code(), "f2tf32.rna", {kU32}, {Lane(a, i)})[0], kF32));
  return Concatenate(lanes);
}

}  // namespace kiln::codegen::nvptx
