#ifndef KILN_GPU_ATTENTION_EMIT_H_
#define KILN_GPU_ATTENTION_EMIT_H_

#include "gpu/attention/step.h"
#include "gpu/emit/launches.h"

namespace kiln::gpu {

// A block takes some rows of a group through the keys that their mask leaves, a few at a time. Each
// row keeps its largest score so far, and its sums are rescaled when that grows, so no score leaves
// shared memory. `call` is the root of the launches' fusion.
void EmitAttention(Launches& launches, const HloInstruction& call, const AttentionStep& step);

}  // namespace kiln::gpu

#endif  // KILN_GPU_ATTENTION_EMIT_H_
