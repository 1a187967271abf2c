// Prints a module's buffer assignment without the pass and with it, and checks the pass.
#include <iostream>

#include "kiln/compiler.h"
#include "kiln/runner.h"
#include "tune.h"

using namespace kiln;

namespace {

absl::Status ShowPlan(const HloModule& original, const CompileOptions& options) {
  const std::unique_ptr<HloModule> module = original.Clone();
  const absl::StatusOr<MemoryPlan> plan = PlanMemory(*module, options);
  if (!plan.ok()) return plan.status();

  for (const HloInstruction* op : module->entry()->schedule()) {
    if (!op->is(Opcode::kFusion) && !op->is(Opcode::kCopy)) continue;
    std::cout << "  " << Name(op->opcode()) << " to " << ToString(plan->slices.at(op)[0]) << "\n";
  }
  const std::vector<Shape> results = module->result_shape().Leaves();
  int64_t bytes = plan->arena_bytes + Shape::Tuple(module->parameter_shapes()).byte_size() +
                  module->result_shape().byte_size();
  for (const MemoryPlan::Alias& alias : plan->aliases) bytes -= results[alias.result].byte_size();
  std::cout << "  " << bytes << " bytes in all\n";
  return absl::OkStatus();
}

absl::Status Compare(const std::string& path) {
  const absl::StatusOr<std::unique_ptr<HloModule>> module = LoadModule(path);
  if (!module.ok()) return module.status();
  CompileOptions options;
  std::cout << "without the pass:\n";
  absl::Status status = ShowPlan(**module, options);

  options.passes.push_back(TunePass());
  std::cout << "with it:\n";
  status.Update(ShowPlan(**module, options));
  // The interpreter runs the module as it was.
  status.Update(RunAndCompare(**module, options));
  return status;
}

}  // namespace

int main(int argc, char** argv) {
  const absl::Status status = Compare(argc > 1 ? argv[1] : "cell.hlo");
  std::cout << (status.ok() ? "the results agree" : status.message()) << "\n";
  return status.ok() ? 0 : 1;
}
