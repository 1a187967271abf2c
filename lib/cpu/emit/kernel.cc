#include "cpu/emit/kernel.h"

#include <algorithm>
#include <cmath>

#include "cpu/emit/sort.h"
#include "cpu/routines/routines.h"
#include "ir/status.h"

namespace kiln::cpu {
namespace {

void EmitSort(Generator& generator, const HloInstruction& op, const std::vector<Buffer>& results,
              Tasks& tasks) {
  Loops& loops = generator.loops();
  const int64_t count = op.operand(0)->shape().element_count();
  const int64_t length = op.operand(0)->dims().back(), kept = IndexDims(op).back();
  const Value scratch = tasks.Scratch(ElementType::kU8, SortScratchBytes(op)).pointer;
  const double cycles =
      static_cast<double>(count) * (op.is(Opcode::kSort) ? 4 * std::log2(length) : 1);
  tasks.Share(count / length, cycles, [&](const Affine& row) {
    Values from, to;
    for (const HloInstruction* operand : op.operands()) {
      from.push_back(loops.Address(generator.BufferOf(*operand), row * length));
    }
    for (const Buffer& result : results) to.push_back(loops.Address(result, row * kept));
    EmitSortRow(loops.code(), op, from, to, scratch);
  });
}

}  // namespace

void EmitFusion(Loops& loops, const HloInstruction& fusion, const std::vector<Buffer>& operands,
                const std::vector<Buffer>& results, Tasks& tasks) {
  using Kind = FusionAttrs::Kind;
  Generator generator(loops, operands);
  const HloInstruction& root = *fusion.callee()->root();
  switch (fusion.attrs<FusionAttrs>().kind) {
    case Kind::kLoop:
      return EmitFill(generator, WholeFill(root), results, &tasks);
    case Kind::kContraction:
      return EmitContraction(generator, fusion, results[0], tasks);
    case Kind::kUpdate:
      return EmitUpdate(generator, root, results, tasks);
    case Kind::kSort:
      return EmitSort(generator, root, results, tasks);
    case Kind::kRow:
      return EmitRows(loops, fusion, operands, results, tasks);
    case Kind::kRoutine:
      return RoutineFor(root)(loops, root, operands, results, tasks);
  }
}

object::Kernel EmitKernel(Code& code, const HloInstruction& fusion, const std::string& symbol) {
  object::Kernel kernel = {symbol};
  code.Function(symbol, KernelSignature(), [&](const Values& arguments) {
    int64_t slot = 0;
    const auto next_buffer = [&](ElementType type) {
      return Buffer{
          Load(Advance(arguments[0], Scalar::kPointer, code.Index(slot++)), Scalar::kPointer),
          type};
    };
    std::vector<Buffer> operands, results;
    for (const HloInstruction* operand : fusion.operands())
      operands.push_back(next_buffer(operand->type()));
    for (const Shape& leaf : fusion.shape().Leaves()) results.push_back(next_buffer(leaf.type()));

    Loops loops(code);
    Tasks tasks(loops, arguments[1], arguments[2], arguments[3]);
    EmitFusion(loops, fusion, operands, results, tasks);
    kernel.tasks = std::max<int64_t>(tasks.count(), 1);
    kernel.scratch_bytes = tasks.scratch_bytes();
  });
  return kernel;
}

}  // namespace kiln::cpu
