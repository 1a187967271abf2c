// Keeps fusion from making an in-place write wait for a read, which would cost a copy.
#ifndef KILN_PASSES_FUSION_HAZARDS_H_
#define KILN_PASSES_FUSION_HAZARDS_H_

#include <vector>

#include "absl/container/flat_hash_set.h"
#include "kiln/instruction.h"

namespace kiln {

// How many of a kernel root's first operands its kernel takes as arrays of their own: those that an
// update changes, and all of those of a sort or a custom call.
int64_t DirectOperands(const HloInstruction& root);

class Hazards {
 public:
  explicit Hazards(const std::vector<HloInstruction*>& instructions);

  // Whether an update, a loop or a branch may change the bytes of `value`.
  bool IsOverwritten(const HloInstruction& value) const;
  // Whether `op` takes a small part of such a value. Stored, it can run before the write.
  bool MustBeReadEarly(const HloInstruction& op) const;
  // Whether `value`, if fused into `update`, could read what that is changing.
  bool ReadsDestination(const HloInstruction& value, const HloInstruction& update) const;

 private:
  absl::flat_hash_set<const HloInstruction*> overwritten_;
};

}  // namespace kiln

#endif  // KILN_PASSES_FUSION_HAZARDS_H_
