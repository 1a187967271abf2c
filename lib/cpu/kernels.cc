#include "cpu/kernels.h"

#include <algorithm>
#include <map>
#include <mutex>
#include <tuple>

#include "absl/strings/ascii.h"
#include "analysis/call_graph.h"
#include "codegen/code/lowering.h"
#include "cpu/emit/kernel.h"
#include "cpu/emit/region.h"
#include "cpu/thresholds.h"
#include "ir/check.h"
#include "ir/dims.h"
#include "ir/status.h"
#include "llvm/Support/Parallel.h"

namespace kiln::cpu {
namespace {

// Such as "kernel.3.add_12": readable in a profile, and free of the module's own punctuation.
std::string SymbolFor(const HloInstruction& fusion, size_t number) {
  std::string name = fusion.name().substr(0, 48);
  std::replace_if(name.begin(), name.end(), [](char c) { return !absl::ascii_isalnum(c); }, '_');
  return absl::StrCat("kernel.", number, ".", name);
}

// The fusions, regions and custom calls that thunks run.
void AddKernelsOf(const HloComputation& computation, std::vector<const HloInstruction*>& all) {
  for (const HloInstruction* op : computation.schedule()) {
    if (op->is(Opcode::kFusion) || (op->is(Opcode::kCustomCall) && !IsCheck(*op)))
      all.push_back(op);
    if (IsRegion(*op)) {
      all.push_back(op);
      AddKernelsOf(*op->callee(1), all);
    } else if (IsControlFlow(*op)) {
      for (const HloComputation* callee : op->callees()) AddKernelsOf(*callee, all);
    }
  }
}

}  // namespace

absl::StatusOr<KernelLibrary> CompileKernels(const HloModule& module, const MemoryPlan& plan,
                                             const KernelRequest& request, const Target& target,
                                             const CallTargets& calls,
                                             const UserPasses& user_passes) {
  KernelLibrary library;
  std::vector<const HloInstruction*> distinct;
  std::vector<std::pair<const HloInstruction*, size_t>> numbered;
  std::map<std::tuple<const HloComputation*, FusionAttrs::Kind, int64_t>, size_t> numbers;
  std::vector<const HloInstruction*> all;
  AddKernelsOf(*module.entry(), all);
  for (const HloInstruction* op : all) {
    if (op->is(Opcode::kCustomCall)) {
      KILN_ASSIGN_OR_RETURN(library.kernels[op], calls.Plan(*op));
      continue;
    }
    const FusionAttrs attrs = op->is(Opcode::kFusion) ? op->attrs<FusionAttrs>() : FusionAttrs{};
    const auto [entry, is_new] =
        numbers.try_emplace({op->callee(), attrs.kind, attrs.rows}, distinct.size());
    if (is_new) distinct.push_back(op);
    numbered.emplace_back(op, entry->second);
  }

  const auto total = static_cast<int64_t>(distinct.size());
  std::vector<Kernel> kernels(total);
  std::vector<absl::StatusOr<std::string>> objects(
      request.one_object ? 1 : std::min(CeilDiv(total, kKernelsPerObject), kMaxObjects));
  std::mutex reporting;
  int64_t done = 0;
  llvm::parallelFor(0, objects.size(), [&](size_t object) {
    Code code(target);
    int64_t count = 0;
    for (size_t i = object; i < distinct.size(); i += objects.size(), ++count) {
      const HloInstruction& op = *distinct[i];
      const std::string symbol = SymbolFor(op, request.first_kernel + i);
      kernels[i] =
          op.is(Opcode::kWhile) ? EmitRegion(code, op, plan, symbol) : EmitKernel(code, op, symbol);
    }
    if (request.sizes_only) return;
    DumpStage dump;
    if (request.dump) {
      dump = [&](std::string_view extension, std::string_view text) {
        const std::lock_guard lock(reporting);
        request.dump(Concat("kernels.", request.first_object + object, ".", extension), text);
      };
    }
    objects[object] = LowerToObject(code, user_passes, dump);
    const std::lock_guard lock(reporting);
    if (request.progress) request.progress(done += count, total);
  });

  library.distinct_kernels = total;
  if (request.sizes_only) objects.clear();
  for (absl::StatusOr<std::string>& object : objects) {
    KILN_RETURN_IF_ERROR(object.status());
    library.objects.push_back(*std::move(object));
  }
  for (const auto& [fusion, number] : numbered) library.kernels[fusion] = kernels[number];
  return library;
}

}  // namespace kiln::cpu
