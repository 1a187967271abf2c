// Usage: toy-compile MODULE [OUTPUT.o|OUTPUT.so]. With no output, it checks against the
// interpreter.
//
// A second backend, which writes a loop in C for each op. It sees only the backend interface.
#include <cstdlib>
#include <fstream>
#include <iostream>
#include <map>
#include <sstream>

#include "kiln/compiler.h"
#include "kiln/runner.h"
#include "service/native_backend.h"

namespace kiln {
namespace {

const std::map<ElementType, std::string> kTypes = {
    {ElementType::kF32, "float"}, {ElementType::kS32, "int"}, {ElementType::kPred, "_Bool"}};
const std::map<Opcode, std::string> kExpressions = {{Opcode::kAdd, "x0[i] + x1[i]"},
                                                    {Opcode::kSubtract, "x0[i] - x1[i]"},
                                                    {Opcode::kMultiply, "x0[i] * x1[i]"},
                                                    {Opcode::kCompare, "x0[i] < x1[i]"},
                                                    {Opcode::kBroadcast, "x0[0]"}};

bool Computes(const HloInstruction& op) {
  return !op.is(Opcode::kParameter) && !op.is(Opcode::kConstant) && !op.is(Opcode::kTuple) &&
         !op.is(Opcode::kGetTupleElement) && !op.is(Opcode::kWhile);
}

bool IsSupported(const HloInstruction& op) {
  const auto* compare = op.attrs_if<CompareAttrs>();
  if (compare != nullptr && *compare != CompareAttrs{Comparison::kLt}) return false;
  if (op.is(Opcode::kBroadcast) && op.operand(0)->shape().rank() > 0) return false;
  return kExpressions.contains(op.opcode()) && kTypes.contains(op.operand(0)->type());
}

absl::StatusOr<bool> OneKernelForEachOp(HloModule& module, const PassOptions&) {
  for (HloComputation* computation : Computations(module)) {
    for (HloInstruction* op : computation->PostOrder()) {
      if (!Computes(*op)) continue;
      if (!IsSupported(*op)) return At(*op, absl::UnimplementedError("the toy backend lacks it"));
      op->ReplaceAllUsesWith(
          Outline({op}, [](const auto&) { return false; }, {}, op->operand_count()));
    }
    computation->RemoveDeadInstructions();
  }
  return true;
}

// Each element is a task.
void WriteKernel(const HloInstruction& op, const std::string& symbol, std::ostream& c) {
  c << "__attribute__((visibility(\"hidden\"))) void " << symbol
    << "(void* const* buffers, long first, long end, void* scratch) {\n";
  for (int64_t i = 0; i <= op.operand_count(); ++i) {
    const HloInstruction& array = i < op.operand_count() ? *op.operand(i) : op;
    c << kTypes.at(array.type()) << "* x" << i << " = buffers[" << i << "];\n";
  }
  c << "for (long i = first; i < end; ++i) x" << op.operand_count()
    << "[i] = " << kExpressions.at(op.opcode()) << ";\n}\n";
}

class ToyBackend final : public NativeBackend {
 public:
  absl::StatusOr<std::vector<codegen::Target>> Start(const CompileOptions&) override {
    return std::vector<codegen::Target>(1);
  }

  Pipeline Passes() override { return {Pass{"outline", "", OneKernelForEachOp}}; }

  absl::StatusOr<object::KernelLibrary> Kernels(const HloModule& module, const MemoryPlan&,
                                                const object::KernelRequest& request) override {
    object::KernelLibrary library;
    std::ofstream c("toy.c");
    for (const HloComputation* computation : Computations(module)) {
      for (const HloInstruction* op : computation->schedule()) {
        if (!op->is(Opcode::kFusion)) continue;
        const std::string symbol =
            "toy_" + std::to_string(request.first_kernel + library.distinct_kernels++);
        library.kernels[op] = {.symbol = symbol, .tasks = op->shape().element_count()};
        WriteKernel(*op->callee()->root(), symbol, c);
      }
    }
    c.close();
    if (request.sizes_only) return library;
    // NOLINTNEXTLINE(bugprone-command-processor): the command is fixed.
    if (std::system("'" KILN_CC "' -O2 -fPIC -fwrapv -c toy.c") != 0)
      return absl::InternalError("the C compiler failed");
    library.objects.push_back((std::ostringstream() << std::ifstream("toy.o").rdbuf()).str());
    return library;
  }
};

absl::Status Main(const std::string& path, const std::string& output) {
  const auto module = LoadModule(path);
  if (!module.ok()) return module.status();
  ToyBackend backend;
  // Strict, so that no common pass forms a multiply-add.
  const CompileOptions options = {.strict_numerics = true, .backend = &backend};
  if (output.empty()) return RunAndCompare(**module, options);
  return output.ends_with(".o") ? CompileToObject(**module, output, options)
                                : CompileToSharedLibrary(**module, output, options);
}

}  // namespace
}  // namespace kiln

int main(int argc, char** argv) {
  const absl::Status status = kiln::Main(argc > 1 ? argv[1] : "", argc > 2 ? argv[2] : "");
  if (!status.ok()) std::cerr << status.message() << "\n";
  return status.ok() ? 0 : 1;
}
