#include "gpu/kernels.h"

#include <map>

#include "analysis/call_graph.h"
#include "gpu/emit/fusion.h"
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

void AddKernelsOf(const HloComputation& computation, std::vector<const HloInstruction*>& all) {
  for (const HloInstruction* op : computation.schedule()) {
    if (op->is(Opcode::kFusion)) all.push_back(op);
    if (!IsControlFlow(*op)) continue;
    for (const HloComputation* callee : op->callees()) AddKernelsOf(*callee, all);
  }
}

absl::Status CheckLimits(const object::Launch& launch) {
  if (launch.blocks > kMostBlocks) return Unimplemented("it has too many elements for a GPU");
  if (launch.shared_bytes <= kMostSharedBytes) return absl::OkStatus();
  return Unimplemented("it needs ", launch.shared_bytes, " bytes of a GPU's shared memory, of ",
                       kMostSharedBytes);
}

}  // namespace

absl::StatusOr<object::KernelLibrary> CompileKernels(const HloModule& module,
                                                     const MemoryPlan& plan,
                                                     const object::KernelRequest& request,
                                                     const Target& target,
                                                     const codegen::UserPasses& user_passes) {
  std::vector<const HloInstruction*> all, distinct;
  AddKernelsOf(*module.entry(), all);
  std::map<std::pair<const HloComputation*, Dims>, size_t> numbers;
  std::vector<size_t> number_of;
  for (const HloInstruction* op : all) {
    Dims alignments;
    for (const BufferSlice& slice : BuffersOf(*op, plan)) alignments.push_back(AlignmentOf(slice));
    const auto [entry, is_new] = numbers.try_emplace({op->callee(), alignments}, distinct.size());
    if (is_new) distinct.push_back(op);
    number_of.push_back(entry->second);
  }

  std::vector<object::DeviceWork> work(distinct.size());
  const auto emit = [&](Code& code, int64_t i, int64_t image) -> absl::Status {
    const HloInstruction& op = *distinct[i];
    Launches launches(code, object::KernelSymbol(op, request.first_kernel + i, '_'),
                      BuffersOf(op, plan), &op);
    KILN_RETURN_IF_ERROR(EmitFusion(launches, op));
    work[i] = std::move(launches).Finish();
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
  for (size_t i = 0; i < all.size(); ++i)
    (device.work[all[i]] = work[number_of[i]]).buffers = BuffersOf(*all[i], plan);
  return object::KernelLibrary{.distinct_kernels = std::ssize(distinct),
                               .device = std::move(device)};
}

}  // namespace kiln::gpu
