// The GPU's passes, in order.
#ifndef KILN_GPU_PASSES_PIPELINE_H_
#define KILN_GPU_PASSES_PIPELINE_H_

#include "passes/explain.h"
#include "passes/pipeline.h"
#include "passes/weights/quantize.h"

namespace kiln::gpu {

// They take a canonical module to the form that buffers are planned for. `explain` may be empty.
Pipeline Passes(const Narrowing& narrowing, const Explain& explain);

}  // namespace kiln::gpu

#endif  // KILN_GPU_PASSES_PIPELINE_H_
