#include <algorithm>
#include <utility>

#include "formats/hlo_proto.h"
#include "interpreter/interpreter.h"
#include "ir/status.h"
#include "kiln/backend.h"
#include "kiln/module.h"
#include "service/executable.h"
#include "service/freeze.h"
#include "service/signature.h"

namespace kiln {
namespace {

// Gives a module with dynamic parameters or results the signature that it has when compiled.
absl::Status PadSignature(HloModule& module) {
  if (!module.result_shape().has_dynamic_dims() &&
      !Shape::Tuple(module.parameter_shapes()).has_dynamic_dims())
    return absl::OkStatus();
  return RunPasses(module, {"drop-ordering", "pad-dynamic"});
}

class InterpretedExecutable final : public Executable {
 public:
  explicit InterpretedExecutable(std::unique_ptr<HloModule> module)
      : module_(std::move(module)), signature_(SignatureOf(*module_)) {}

  const Signature& signature() const override { return signature_; }

  absl::Status RunOnBuffers(std::span<void* const> arguments,
                            std::span<void* const> results) override {
    KILN_RETURN_IF_ERROR(CheckBufferCounts(signature_, arguments.size(), results.size()));
    Leaves inputs;
    for (size_t i = 0; i < arguments.size(); ++i) {
      inputs.push_back(Literal::CopyOf(signature_.arguments[i].shape, arguments[i]));
    }
    KILN_ASSIGN_OR_RETURN(const Leaves outputs, kiln::Interpret(*module_, inputs));
    for (size_t i = 0; i < results.size(); ++i) {
      const std::span<const std::byte> bytes = outputs[i].bytes();
      std::copy(bytes.begin(), bytes.end(), static_cast<std::byte*>(results[i]));
    }
    return absl::OkStatus();
  }

 private:
  std::unique_ptr<HloModule> module_;
  Signature signature_;
};

// As the judge of other backends, it optimises nothing.
class InterpreterBackend final : public Backend {
 public:
  absl::Status RunHloPasses(HloModule& module, const CompileOptions& options) const override {
    KILN_RETURN_IF_ERROR(Verify(module));
    KILN_RETURN_IF_ERROR(FreezeWeights(module, options));
    return PadSignature(module);
  }

  absl::StatusOr<std::string> RunBackend(const std::vector<EntryPoint>& entries,
                                         const CompileOptions&) const override {
    std::vector<const HloModule*> modules;
    for (const EntryPoint& entry : entries) {
      if (entry.module == nullptr) return InvalidArgument("an entry point has no module");
      KILN_RETURN_IF_ERROR(Verify(*modules.emplace_back(entry.module)));
    }
    return ToModuleBundle(modules);
  }

  absl::StatusOr<Executables> Load(std::string_view artifact, const RunOptions&) const override {
    KILN_ASSIGN_OR_RETURN(auto modules, ParseModuleBundle(artifact));
    Executables executables;
    for (auto& module : modules) {
      KILN_RETURN_IF_ERROR(PadSignature(*module));
      executables.push_back(std::make_unique<InterpretedExecutable>(std::move(module)));
    }
    return executables;
  }
};

}  // namespace

const Backend& Backend::Interpreter() {
  static const InterpreterBackend backend;
  return backend;
}

absl::StatusOr<std::unique_ptr<Executable>> Executable::Interpret(const HloModule& module) {
  KILN_RETURN_IF_ERROR(Verify(module));
  std::unique_ptr<HloModule> copy = module.Clone();
  KILN_RETURN_IF_ERROR(PadSignature(*copy));
  return std::make_unique<InterpretedExecutable>(std::move(copy));
}

}  // namespace kiln
