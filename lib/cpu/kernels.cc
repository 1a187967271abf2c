#include "cpu/kernels.h"

#include <algorithm>
#include <atomic>
#include <map>
#include <mutex>
#include <numeric>

#include "absl/strings/ascii.h"
#include "analysis/call_graph.h"
#include "codegen/code/lowering.h"
#include "cpu/emit/kernel.h"
#include "cpu/emit/region.h"
#include "cpu/kernel_form.h"
#include "cpu/thresholds.h"
#include "ir/check.h"
#include "ir/dims.h"
#include "ir/sizes/interface.h"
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
    if (op->is(Opcode::kFusion) ||
        (op->is(Opcode::kCustomCall) && !IsCheck(*op) && !SpreadsOrCompacts(*op)))
      all.push_back(op);
    if (IsRegion(*op)) {
      all.push_back(op);
      AddKernelsOf(*op->callee(1), all);
    } else if (IsControlFlow(*op)) {
      for (const HloComputation* callee : op->callees()) AddKernelsOf(*callee, all);
    }
  }
}

// The ops that get code of their own, and for every op which of those it runs.
struct Sharing {
  std::vector<const HloInstruction*> distinct;
  absl::flat_hash_map<const HloInstruction*, size_t> number_of;
  // Of each distinct op: whether others run its code at other places of their buffers.
  std::vector<bool> is_moved;
};

Sharing ShareCode(const std::vector<const HloInstruction*>& ops) {
  Sharing sharing;
  std::map<const HloComputation*, std::vector<std::pair<FusionAttrs, size_t>>> by_body;
  absl::flat_hash_map<KernelForm, size_t> by_form;
  for (const HloInstruction* op : ops) {
    const bool is_fusion = op->is(Opcode::kFusion);
    const FusionAttrs attrs = is_fusion ? CodeAttrs(op->attrs<FusionAttrs>()) : FusionAttrs{};
    const size_t next = sharing.distinct.size();
    auto& known = by_body[op->callee()];
    const auto entry = std::ranges::find(known, attrs, &std::pair<FusionAttrs, size_t>::first);
    const bool is_new = entry == known.end();
    size_t& number = (is_new ? known.emplace_back(attrs, next) : *entry).second;
    if (is_new && is_fusion) number = by_form.try_emplace(KernelForm(*op), next).first->second;
    if (number == next) {
      sharing.distinct.push_back(op);
      sharing.is_moved.push_back(false);
    } else if (is_new) {
      sharing.is_moved[number] = true;
    }
    sharing.number_of[op] = number;
  }
  return sharing;
}

// A guess at the time that compiling `op` takes, in plain ops.
int64_t CompileEffort(const HloInstruction& op) {
  int64_t effort = IsExpensive(op.opcode()) ? kOpsOfExpensive : 1;
  if (const auto* fusion = op.attrs_if<FusionAttrs>())
    effort = fusion->kind == FusionAttrs::Kind::kLoop ? kLoopEffort : kAlgorithmEffort;
  for (const HloComputation* callee : op.callees()) {
    for (const HloInstruction* inner : callee->PostOrder()) effort += CompileEffort(*inner);
  }
  return effort;
}

// Deals the kernels into objects, each to the one that has least so far. The slowest come first, so
// that no thread is left alone with one at the end.
std::vector<Dims> DealIntoObjects(const std::vector<const HloInstruction*>& kernels) {
  Dims efforts, order = Sequence(0, std::ssize(kernels));
  for (const HloInstruction* kernel : kernels) efforts.push_back(CompileEffort(*kernel));
  std::ranges::sort(order, {}, [&](int64_t i) { return std::pair(-efforts[i], i); });
  const int64_t worthwhile = CeilDiv(std::reduce(efforts.begin(), efforts.end()), kObjectEffort);
  std::vector<Dims> objects(std::min({worthwhile, std::ssize(kernels), kMaxObjects}));
  Dims loads(objects.size());
  for (int64_t i : order) {
    const auto lightest = std::ranges::min_element(loads);
    *lightest += efforts[i];
    objects[lightest - loads.begin()].push_back(i);
  }
  return objects;
}

}  // namespace

absl::StatusOr<KernelLibrary> CompileKernels(const HloModule& module, const MemoryPlan& plan,
                                             const KernelRequest& request, const Target& target,
                                             const CallTargets& calls,
                                             const UserPasses& user_passes) {
  KernelLibrary library;
  std::vector<const HloInstruction*> all, generated;
  AddKernelsOf(*module.entry(), all);
  for (const HloInstruction* op : all) {
    if (op->is(Opcode::kCustomCall)) {
      KILN_ASSIGN_OR_RETURN(library.kernels[op], calls.Plan(*op));
    } else {
      generated.push_back(op);
    }
  }
  const Sharing sharing = ShareCode(generated);
  const auto skipped_bytes = [&](const HloInstruction& op) {
    return sharing.is_moved[sharing.number_of.at(&op)] ? SkippedBytes(op) : Dims();
  };

  const int64_t total = std::ssize(sharing.distinct);
  const std::vector<Dims> members = request.one_object ? std::vector<Dims>{Sequence(0, total)}
                                                       : DealIntoObjects(sharing.distinct);
  std::vector<Kernel> kernels(total);
  std::vector<absl::StatusOr<std::string>> objects(members.size());
  std::mutex reporting;
  int64_t done = 0;
  std::atomic<size_t> started = 0;
  llvm::parallelFor(0, objects.size(), [&](size_t) {
    const size_t object = started++;
    Code code(target);
    for (int64_t i : members[object]) {
      const HloInstruction& op = *sharing.distinct[i];
      const std::string symbol = SymbolFor(op, request.first_kernel + i);
      kernels[i] = op.is(Opcode::kWhile) ? EmitRegion(code, op, plan, symbol)
                                         : EmitKernel(code, op, symbol, skipped_bytes(op));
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
    if (request.progress) request.progress(done += std::ssize(members[object]), total);
  });

  library.distinct_kernels = total;
  if (request.sizes_only) objects.clear();
  for (absl::StatusOr<std::string>& object : objects) {
    KILN_RETURN_IF_ERROR(object.status());
    library.objects.push_back(*std::move(object));
  }
  for (const HloInstruction* op : generated) {
    Kernel& kernel = library.kernels[op] = kernels[sharing.number_of.at(op)];
    kernel.skipped_bytes = skipped_bytes(*op);
  }
  return library;
}

}  // namespace kiln::cpu
