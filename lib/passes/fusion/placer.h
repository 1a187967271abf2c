// The walk that every backend's fusion takes, from the results back to the parameters. When it
// reaches an instruction, the backend has heard of every kernel that would compute it.
#ifndef KILN_PASSES_FUSION_PLACER_H_
#define KILN_PASSES_FUSION_PLACER_H_

#include <vector>

#include "passes/fusion/placement.h"

namespace kiln {

class Placer {
 public:
  // `late_parts` must be stored, so that they are read before an update in place.
  Placer(const HloComputation& computation, const InstructionSet& late_parts);
  virtual ~Placer() = default;

  // By instruction id.
  std::vector<Placement> Run(const std::vector<HloInstruction*>& also_stored = {});

 protected:
  struct Facts {
    int64_t position = 0;
    bool needs_memory = false, must_be_copied = false;
    // The last op of the epilogue that it belongs to, and there the contraction.
    const HloInstruction *epilogue = nullptr, *contraction = nullptr;
  };
  const Facts& FactsOf(const HloInstruction& op) const { return facts_[op.id()]; }

  // Hears of each instruction first, operands first.
  virtual void Estimate(const HloInstruction& op) = 0;
  // Whether a kernel of the backend's does the work of this custom call.
  virtual bool IsRoutineCall(const HloInstruction& call) const = 0;
  // Whether the kernels that read it are to compute it, where that is a choice.
  virtual bool ShouldInline(const HloInstruction& op) = 0;
  // Whether it may name bytes of its operand.
  virtual bool CanBeView(const HloInstruction& op) = 0;
  // The kernel of `root` goes through all of `value`, which is that root or an operand of it.
  virtual void ReadWhole(const HloInstruction& root, const HloInstruction& value) = 0;
  // Forgets the reads of `op`, having passed them on to its operands if it is inlined.
  virtual void Settle(const HloInstruction& op, bool is_inlined) = 0;

 private:
  Facts& At(const HloInstruction& op) { return facts_[op.id()]; }
  void ClaimEpilogue(HloInstruction& contraction);
  bool IsInlined(const HloInstruction& op);
  Placement Place(const HloInstruction& op);
  Placement PlaceRoot(const HloInstruction& op);

  const std::vector<HloInstruction*> order_;
  std::vector<Facts> facts_;
};

}  // namespace kiln

#endif  // KILN_PASSES_FUSION_PLACER_H_
