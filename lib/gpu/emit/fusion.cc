#include "gpu/emit/fusion.h"

#include "gpu/attention/emit.h"
#include "gpu/emit/contraction/emit.h"
#include "gpu/emit/fill.h"
#include "gpu/emit/scatter.h"
#include "gpu/emit/sorting.h"
#include "ir/status.h"

namespace kiln::gpu {

using Kind = FusionAttrs::Kind;

bool IsFill(const HloInstruction& fusion) {
  return fusion.attrs<FusionAttrs>().kind == Kind::kLoop ||
         fusion.callee()->root()->is(Opcode::kDynamicUpdateSlice);
}

bool RunsInAnyTeam(const HloInstruction& fusion) {
  const Kind kind = fusion.attrs<FusionAttrs>().kind;
  return kind == Kind::kLoop || kind == Kind::kUpdate || kind == Kind::kContraction;
}

absl::Status EmitFusion(Launches& launches, const HloInstruction& fusion) {
  const HloInstruction& root = *fusion.callee()->root();
  if (IsFill(fusion)) {
    const HloInstruction& value = FilledValue(fusion);
    launches.Launch(ThreadsToFill(value),
                    [&](Team& team) { EmitFill(team, FillOf(team, fusion, {IndexDims(value)})); });
    return absl::OkStatus();
  }
  if (root.is(Opcode::kScatter) || fusion.attrs<FusionAttrs>().kind == Kind::kSort) {
    (root.is(Opcode::kScatter) ? EmitScatter : EmitSort)(launches, root);
    return absl::OkStatus();
  }
  if (const std::optional<AttentionStep> step = ReadAttentionStep(root)) {
    EmitAttention(launches, root, *step);
    return absl::OkStatus();
  }
  if (fusion.attrs<FusionAttrs>().kind == Kind::kContraction) {
    EmitContraction(launches, fusion);
    return absl::OkStatus();
  }
  return Unimplemented(Name(root.opcode()), " is not supported on a GPU");
}

}  // namespace kiln::gpu
