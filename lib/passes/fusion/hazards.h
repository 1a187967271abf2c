// Keeps fusion from making an in-place write wait for a read, which would cost a copy.
#ifndef KILN_PASSES_FUSION_HAZARDS_H_
#define KILN_PASSES_FUSION_HAZARDS_H_

#include <functional>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "analysis/ordering.h"
#include "kiln/instruction.h"

namespace kiln {

using InstructionSet = absl::flat_hash_set<const HloInstruction*>;

// How many of a kernel root's first operands its kernel takes as arrays of their own: those that an
// update changes, and all of those of a sort or a custom call.
int64_t DirectOperands(const HloInstruction& root);

// Whether `value`, if fused into `update`, could read what that is changing. A small part that is
// no larger than `value` does not count, since LateParts has that stored instead.
bool ReadsDestination(const HloInstruction& value, const HloInstruction& update);

// Whether `op` is a slice or a gather of at most a quarter of its operand.
bool TakesSmallPart(const HloInstruction& op);

// The writes in place of one computation, before or after fusion.
class Hazards {
 public:
  // Whether an instruction leaves the reading of its operands to its users, as an inlined one does.
  using Defers = std::function<bool(const HloInstruction&)>;

  explicit Hazards(const HloComputation& computation);

  // Whether an update, a loop or a branch may change the bytes of `value`.
  bool IsOverwritten(const HloInstruction& value) const;

  // The small parts of such values whose readers cannot all run before the write. Stored, they can,
  // and then one order grants all the other reads together.
  InstructionSet LateParts(const Defers& defers) const;

  // The computation's precedence, with each kernel before the updates of what it reads, as far as
  // that makes no cycle. Requires: fusion has run.
  Precedence ReadsBeforeUpdates() const;

 private:
  struct Write {
    const HloInstruction *old_value, *writer;
  };
  // All that takes part in one use of a write's old value.
  struct Read {
    std::vector<const HloInstruction*> ops;
    const HloInstruction* writer;
    // The bytes to copy if it comes after the write.
    int64_t cost;
    // No order helps, or none is known to.
    bool is_late;
  };

  void AddReplacements();
  std::vector<Read> ReadsOf(const std::vector<Write>& writes, const Defers& defers) const;
  // Marks those that one order for all of them leaves late.
  void Order(std::vector<Read>& reads) const;

  const HloComputation& computation_;
  // A replacement is a result that takes the buffer of a parameter without being made in it.
  std::vector<Write> updates_, replacements_;
  InstructionSet overwritten_, overwritten_twice_;
};

}  // namespace kiln

#endif  // KILN_PASSES_FUSION_HAZARDS_H_
