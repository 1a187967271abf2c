#include <algorithm>
#include <map>

#include "cpu/emit/kernel.h"
#include "cpu/emit/tile_plan.h"

namespace kiln::cpu {
namespace {

using Kind = FusionAttrs::Kind;

const FusionAttrs& AttrsOf(const HloInstruction& fusion) { return fusion.attrs<FusionAttrs>(); }

std::vector<HloInstruction*> StagesOf(const HloInstruction& fusion) {
  std::vector<HloInstruction*> stages = fusion.callee()->PostOrder();
  std::erase_if(stages, [](const HloInstruction* op) { return !op->is(Opcode::kFusion); });
  return stages;
}

// Of all `parts` together.
double Cycles(Loops& loops, const HloInstruction& fusion, int64_t parts) {
  double cycles = 0;
  if (AttrsOf(fusion).kind == Kind::kRow) {
    for (const HloInstruction* stage : StagesOf(fusion))
      cycles += Cycles(loops, *stage, AttrsOf(fusion).rows);
    return cycles;
  }
  Generator generator(loops, {});
  if (AttrsOf(fusion).kind == Kind::kContraction) {
    cycles = PlanTiles(generator, TiledContractionIn(fusion), parts).cycles;
  } else {
    const Part part = {parts, loops.context().Variable(0, parts - 1)};
    cycles = TotalCycles(PlanLoops(LimitedFill(loops, *fusion.callee()->root(), {}, part),
                                   loops.context(), MachineOf(loops)));
  }
  return cycles * static_cast<double>(parts);
}

// What a call needs of a row fusion: which of its parts, and how much of its work.
struct Needed {
  Limits parts;
  Portion portion;
};

Needed NeededOf(Loops& loops, const HloInstruction& fusion, const std::vector<Buffer>& operands) {
  std::optional<Needed> all;
  const int64_t rows = AttrsOf(fusion).rows;
  for (const HloInstruction* stage : StagesOf(fusion)) {
    std::vector<Buffer> inputs;
    for (const HloInstruction* x : stage->operands())
      inputs.push_back(x->is(Opcode::kParameter) ? operands[x->attrs<IndexAttrs>().index]
                                                 : Buffer());
    Needed own;
    if (AttrsOf(*stage).kind == Kind::kRow) {
      own = NeededOf(loops, *stage, inputs);
      own.parts = OfRuns(own.parts, AttrsOf(*stage).rows / rows);
    } else {
      const Limits limits = LimitsOf(loops, *stage, inputs);
      own = {OfRuns(limits, stage->shape().element_count() / rows), PortionOf(loops, limits)};
    }
    all = all ? Needed{Either(loops, all->parts, own.parts), all->portion.Least(loops, own.portion)}
              : own;
  }
  return *all;
}

class RowEmitter {
 public:
  RowEmitter(Loops& loops, const HloInstruction& fusion, const std::vector<Buffer>& operands,
             const std::vector<Buffer>& results, Tasks& tasks)
      : loops_(loops), fusion_(fusion), tasks_(tasks), buffers_(fusion.callee()->id_limit()) {
    const HloComputation& body = *fusion.callee();
    for (size_t i = 0; i < operands.size(); ++i) buffers_[body.parameter(i)->id()] = operands[i];
    for (const HloInstruction* stage : StagesOf(fusion)) {
      if (AttrsOf(*stage).kind == Kind::kContraction) memos_[stage] = tasks.Memo();
    }
    const HloInstruction* root = body.root();
    for (size_t i = 0; i < results.size(); ++i) {
      buffers_[(root->is(Opcode::kTuple) ? root->operand(i) : root)->id()] = results[i];
    }
  }

  void EmitRow(const Affine& row) {
    const Part part = {AttrsOf(fusion_).rows, row};
    // A loop that is unrolled emits several rows, and each has temporaries of its own.
    std::vector<Buffer> buffers = buffers_;
    // For each temporary, the uses that are still to come.
    std::vector<int64_t> uses_left(buffers_.size(), -1);
    for (const HloInstruction* stage : StagesOf(fusion_)) {
      std::vector<Buffer> inputs;
      for (const HloInstruction* operand : stage->operands()) {
        inputs.push_back(buffers[operand->id()]);
        --uses_left[operand->id()];
      }
      Buffer& result = buffers[stage->id()];
      if (!result.pointer) {
        const int64_t size = stage->shape().element_count() / part.count;
        result = {Spare(*stage, buffers, uses_left), stage->type(), row * size};
        if (!result.pointer) result.pointer = tasks_.Scratch(stage->type(), size).pointer;
        uses_left[stage->id()] = std::ssize(stage->uses());
      }
      // Equal stages share a body, and must not find each other's values.
      loops_.Forgetting([&] { EmitStage(*stage, inputs, result, part); });
    }
  }

 private:
  // The memory of a temporary that dies in `stage`, if that may write over it.
  static Value Spare(const HloInstruction& stage, const std::vector<Buffer>& buffers,
                     const std::vector<int64_t>& uses_left) {
    for (const BufferPair& pair : AttrsOf(stage).may_overwrite) {
      const int64_t operand = stage.operand(pair.operand)->id();
      if (uses_left[operand] == 0) return buffers[operand].pointer;
    }
    return {};
  }

  void EmitStage(const HloInstruction& stage, const std::vector<Buffer>& inputs,
                 const Buffer& result, const Part& part) {
    Generator generator(loops_, inputs);
    const Limits limits = LimitsOf(loops_, stage, inputs);
    if (AttrsOf(stage).kind == Kind::kLoop)
      return EmitFill(generator, LimitedFill(loops_, *stage.callee()->root(), limits, part),
                      {result});
    if (AttrsOf(stage).kind == Kind::kContraction)
      return EmitContraction(generator, stage, limits, result, tasks_,
                             Part{part.count, part.index, memos_.at(&stage)});
    RowEmitter inner(loops_, stage, inputs, {result}, tasks_);
    const int64_t rows = AttrsOf(stage).rows / part.count;
    const LiveBox all = BoxOf(loops_, {AttrsOf(stage).rows}, NeededOf(loops_, stage, inputs).parts);
    const LiveBox own = PartOf(loops_, all, part, {rows});
    loops_.For(0, CountOf(loops_, own.ends), [&](const Affine& i) {
      inner.EmitRow(part.index * rows + OffsetOf(loops_, i, own));
    });
  }

  Loops& loops_;
  const HloInstruction& fusion_;
  Tasks& tasks_;
  std::vector<Buffer> buffers_;  // Of the operands and results, by instruction.
  std::map<const HloInstruction*, Value> memos_;
};

}  // namespace

void EmitRows(Loops& loops, const HloInstruction& fusion, const std::vector<Buffer>& operands,
              const std::vector<Buffer>& results, Tasks& tasks) {
  RowEmitter emitter(loops, fusion, operands, results, tasks);
  const Needed needed = NeededOf(loops, fusion, operands);
  const LiveBox box = BoxOf(loops, {AttrsOf(fusion).rows}, needed.parts);
  tasks.Share(
      CountOf(loops, box.ends), Cycles(loops, fusion, 1),
      [&](const Affine& i) { emitter.EmitRow(OffsetOf(loops, i, box)); }, needed.portion);
}

}  // namespace kiln::cpu
