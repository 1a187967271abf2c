// The CPU's passes, in order.
#ifndef KILN_CPU_PASSES_PIPELINE_H_
#define KILN_CPU_PASSES_PIPELINE_H_

#include "cpu/machine.h"
#include "cpu/passes/attention.h"
#include "passes/pipeline.h"
#include "passes/weights/quantize.h"

namespace kiln::cpu {

// They take a canonical module to the form that buffers are planned for.
Pipeline Passes(const Machine& machine, const Narrowing& narrowing = {},
                const Explain& explain = nullptr);

}  // namespace kiln::cpu

#endif  // KILN_CPU_PASSES_PIPELINE_H_
