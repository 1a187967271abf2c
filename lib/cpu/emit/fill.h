// Emits the loops that store a fused expression.
#ifndef KILN_CPU_EMIT_FILL_H_
#define KILN_CPU_EMIT_FILL_H_

#include <vector>

#include "cpu/emit/tasks.h"
#include "cpu/loop_plan.h"

namespace kiln::cpu {

// There is a destination for each array of the value. The work is shared out if `tasks` is given
// and there is enough of it.
void EmitFill(Generator& generator, const Fill& fill, const std::vector<Buffer>& destinations,
              Tasks* tasks = nullptr);

}  // namespace kiln::cpu

#endif  // KILN_CPU_EMIT_FILL_H_
