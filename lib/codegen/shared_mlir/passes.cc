#include "codegen/shared_mlir/passes.h"

#include <mutex>

#include "absl/strings/ascii.h"
#include "ir/status.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/Diagnostics.h"
#include "mlir/IR/Operation.h"
#include "mlir/InitAllDialects.h"
#include "mlir/InitAllPasses.h"
#include "mlir/Parser/Parser.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Pass/PassRegistry.h"
#include "mlir/Tools/Plugins/PassPlugin.h"

namespace kiln::codegen {
namespace {

// MLIR's registry of passes belongs to the process.
std::recursive_mutex registry_mutex;

absl::Status Parse(const std::string& pipeline, mlir::OpPassManager& passes) {
  std::string errors;
  llvm::raw_string_ostream stream(errors);
  const bool is_anchored = pipeline.starts_with("builtin.module(");
  auto parsed =
      mlir::parsePassPipeline(is_anchored ? pipeline : "builtin.module(" + pipeline + ")", stream);
  if (failed(parsed))
    return InvalidArgument("the pass pipeline is not valid: ", absl::StripAsciiWhitespace(errors));
  passes = std::move(*parsed);
  return absl::OkStatus();
}

absl::Status Run(const std::string& pipeline, mlir::Operation* module) {
  mlir::PassManager passes(module->getContext());
  KILN_RETURN_IF_ERROR(Parse(pipeline, passes));
  std::string errors;
  const mlir::ScopedDiagnosticHandler handler(
      module->getContext(), [&](mlir::Diagnostic& diagnostic) {
        const bool is_error = diagnostic.getSeverity() == mlir::DiagnosticSeverity::Error;
        if (is_error) errors += ": " + diagnostic.str();
        return mlir::success(is_error);
      });
  return succeeded(passes.run(module)) ? absl::OkStatus()
                                       : InvalidArgument("the pass pipeline failed", errors);
}

absl::StatusOr<std::string> Rewrite(const std::string& text, const std::string& pipeline,
                                    const MlirHook& hook) {
  const std::lock_guard one_at_a_time(registry_mutex);
  mlir::MLIRContext context(mlir::MLIRContext::Threading::DISABLED);
  mlir::registerAllDialects(context);
  for (const char* dialect : {"arith", "cf", "llvm", "math", "scf", "vector"})
    context.getOrLoadDialect(dialect);
  const auto module = mlir::parseSourceString<mlir::ModuleOp>(text, &context);
  if (!module) return Internal("the shared MLIR library cannot read a kernel");
  if (!pipeline.empty()) KILN_RETURN_IF_ERROR(Run(pipeline, module.get()));
  if (hook) KILN_RETURN_IF_ERROR(hook(module.get()));
  std::string rewritten;
  llvm::raw_string_ostream stream(rewritten);
  module.get().print(stream, mlir::OpPrintingFlags().printGenericOpForm());
  return rewritten;
}

absl::StatusOr<UserPasses> Load(const std::vector<std::string>& plugins,
                                const std::string& pipeline, const MlirHook& hook) {
  const std::lock_guard lock(registry_mutex);
  for (const std::string& file : plugins) {
    llvm::Expected<mlir::PassPlugin> plugin = mlir::PassPlugin::load(file);
    if (!plugin) return InvalidArgument(llvm::toString(plugin.takeError()));
    plugin->registerPassRegistryCallbacks();
  }
  if (pipeline.empty() && !hook) return UserPasses();
  if (!pipeline.empty()) {
    static std::once_flag once;
    std::call_once(once, mlir::registerAllPasses);
    mlir::OpPassManager unused;
    KILN_RETURN_IF_ERROR(Parse(pipeline, unused));
  }
  return [pipeline, hook](const std::string& text) { return Rewrite(text, pipeline, hook); };
}

}  // namespace
}  // namespace kiln::codegen

decltype(kiln_load_user_passes) kiln_load_user_passes = kiln::codegen::Load;
