#include "cpu/emit/kernel.h"

#include <algorithm>

#include "cpu/routines/attention/emit.h"
#include "cpu/routines/attention/form.h"
#include "cpu/routines/routines.h"
#include "cpu/routines/sort/sort.h"
#include "ir/limits.h"
#include "ir/status.h"
#include "runtime/program.h"

namespace kiln::cpu {

void EmitFusion(Loops& loops, const HloInstruction& fusion, const std::vector<Buffer>& operands,
                const std::vector<Buffer>& results, Tasks& tasks) {
  using Kind = FusionAttrs::Kind;
  Generator generator(loops, operands);
  const HloInstruction& root = *fusion.callee()->root();
  const Limits limits = LimitsOf(loops, fusion, operands);
  switch (fusion.attrs<FusionAttrs>().kind) {
    case Kind::kLoop:
      return EmitFill(generator, LimitedFill(loops, root, limits), results, &tasks,
                      PortionOf(generator, fusion, limits));
    case Kind::kContraction:
      return EmitContraction(generator, fusion, limits, results[0], tasks);
    case Kind::kUpdate:
      return EmitUpdate(generator, root, limits, results, tasks);
    case Kind::kSort:
      return EmitSort(loops, root, limits, operands, results, tasks);
    case Kind::kRow:
      return EmitRows(loops, fusion, operands, results, tasks);
    case Kind::kRoutine:
      if (IsAttentionStep(root))
        return EmitAttention(loops, root, limits, operands, results, tasks);
      return RoutineFor(root)(loops, root, operands, results, tasks);
  }
}

object::Kernel EmitKernel(Code& code, const HloInstruction& fusion, const std::string& symbol,
                          const Dims& skipped_bytes) {
  object::Kernel kernel = {symbol};
  code.Function(symbol, KernelSignature(), [&](const Values& arguments) {
    int64_t slot = 0;
    const auto next_buffer = [&](ElementType type) {
      const int64_t skipped = skipped_bytes.empty() ? 0 : skipped_bytes[slot];
      const Value pointer =
          Load(Advance(arguments[0], Scalar::kPointer, code.Index(slot++)), Scalar::kPointer);
      return Buffer{Advance(pointer, Scalar::kU8, code.Index(-skipped)), type};
    };
    std::vector<Buffer> operands, results;
    for (const HloInstruction* operand : fusion.operands())
      operands.push_back(next_buffer(operand->type()));
    for (const Shape& leaf : fusion.shape().Leaves()) results.push_back(next_buffer(leaf.type()));

    Loops loops(code);
    const auto& attrs = fusion.attrs<FusionAttrs>();
    for (const auto& [rooms, buffers] :
         {std::pair(&attrs.operand_rooms, &operands), {&attrs.result_rooms, &results}}) {
      for (const auto& [array, room] : *rooms)
        (*buffers)[array].room = loops.Name(loops.Load(operands[room], 0), 0, kMaxArrayBytes);
    }
    Tasks tasks(loops, arguments[1], arguments[2], arguments[3]);
    EmitFusion(loops, fusion, operands, results, tasks);
    kernel.tasks = std::max<int64_t>(tasks.count().max(), 1);
    kernel.counts_tasks = kernel.tasks > 1 && !tasks.count().is_constant();
    if (kernel.counts_tasks) {
      loops.If(Compare(Comparison::kEq, arguments[1], code.Index(KILN_COUNT_TASKS)),
               [&] { Store(arguments[3], loops.Emit(tasks.count())); });
    }
    kernel.scratch_bytes = tasks.scratch_bytes();
  });
  return kernel;
}

}  // namespace kiln::cpu
