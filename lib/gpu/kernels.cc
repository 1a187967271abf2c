#include "gpu/kernels.h"

#include <map>
#include <set>

#include "analysis/call_graph.h"
#include "gpu/emit/fusion.h"
#include "gpu/regions/emit.h"
#include "ir/dims.h"
#include "ir/status.h"
#include "object/kernel_objects.h"

namespace kiln::gpu {
namespace {

std::vector<BufferSlice> BuffersOf(const HloInstruction& fusion, const MemoryPlan& plan) {
  std::vector<BufferSlice> buffers;
  for (const HloInstruction* operand : fusion.operands())
    buffers.push_back(plan.slices.at(operand)[0]);
  return Join(buffers, plan.slices.at(&fusion));
}

// What gets launches: fusions by themselves, and regions under their first instructions.
struct Kernels {
  Instructions fusions;
  std::map<const HloInstruction*, Region> regions;
  Instructions region_starts;

  void Add(const HloComputation& computation, const MemoryPlan& plan, const Explain& explain) {
    std::set<const HloInstruction*> taken;
    for (Region& region : FindRegions(computation, plan, explain)) {
      taken.insert(region.ops.begin(), region.ops.end());
      region_starts.push_back(region.ops[0]);
      regions.emplace(region_starts.back(), std::move(region));
    }
    for (const HloInstruction* op : computation.schedule()) {
      if (taken.contains(op)) continue;
      if (op->is(Opcode::kFusion)) fusions.push_back(op);
      if (!IsControlFlow(*op)) continue;
      for (const HloComputation* callee : op->callees()) Add(*callee, plan, explain);
    }
  }
};

absl::Status CheckLimits(const object::Launch& launch) {
  if (launch.blocks > kMostBlocks) return Unimplemented("it has too many elements for a GPU");
  if (launch.shared_bytes <= kMostSharedBytes) return absl::OkStatus();
  return Unimplemented("it needs ", launch.shared_bytes, " bytes of a GPU's shared memory, of ",
                       kMostSharedBytes);
}

}  // namespace

absl::StatusOr<object::KernelLibrary> CompileKernels(
    const HloModule& module, const MemoryPlan& plan, const object::KernelRequest& request,
    const Target& target, const codegen::UserPasses& user_passes, const Explain& explain) {
  Kernels kernels;
  kernels.Add(*module.entry(), plan, request.sizes_only ? nullptr : explain);
  Instructions distinct = kernels.region_starts;
  std::map<std::pair<const HloComputation*, Dims>, size_t> numbers;
  std::vector<size_t> number_of;
  for (const HloInstruction* op : kernels.fusions) {
    Dims alignments;
    for (const BufferSlice& slice : BuffersOf(*op, plan)) alignments.push_back(AlignmentOf(slice));
    const auto [entry, is_new] = numbers.try_emplace({op->callee(), alignments}, distinct.size());
    if (is_new) distinct.push_back(op);
    number_of.push_back(entry->second);
  }

  std::vector<object::DeviceWork> work(distinct.size());
  const auto emit = [&](Code& code, int64_t i, int64_t image) -> absl::Status {
    const HloInstruction& op = *distinct[i];
    const std::string symbol = object::KernelSymbol(op, request.first_kernel + i, '_');
    if (kernels.regions.contains(&op)) {
      work[i] = EmitRegion(code, kernels.regions.at(&op), symbol);
    } else {
      Launches launches(code, symbol, BuffersOf(op, plan), &op);
      KILN_RETURN_IF_ERROR(EmitFusion(launches, op));
      work[i] = std::move(launches).Finish();
    }
    for (object::Launch& launch : work[i].launches) {
      launch.image = image;
      KILN_RETURN_IF_ERROR(CheckLimits(launch));
    }
    return absl::OkStatus();
  };
  KILN_ASSIGN_OR_RETURN(std::vector<std::string> texts,
                        object::CompileObjects(distinct, request, target, user_passes, emit));

  object::DeviceCode device = {target.architectures[0]};
  for (std::string& ptx : texts) device.images.push_back({std::move(ptx)});
  for (size_t i = 0; const HloInstruction* start : kernels.region_starts) {
    for (const HloInstruction* op : kernels.regions.at(start).ops) device.work[op] = {};
    device.work[start] = work[i++];
  }
  for (size_t i = 0; const HloInstruction* fusion : kernels.fusions)
    (device.work[fusion] = work[number_of[i++]]).buffers = BuffersOf(*fusion, plan);
  return object::KernelLibrary{.distinct_kernels = std::ssize(distinct),
                               .device = std::move(device)};
}

}  // namespace kiln::gpu
