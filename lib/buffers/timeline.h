// Numbers the steps of a scheduled module.
#ifndef KILN_BUFFERS_TIMELINE_H_
#define KILN_BUFFERS_TIMELINE_H_

#include <algorithm>
#include <cstdint>
#include <limits>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "kiln/computation.h"

namespace kiln {

// Steps from `begin` to `end`, both included. It starts out empty.
struct Interval {
  int64_t begin = std::numeric_limits<int64_t>::max(), end = -1;

  void Include(const Interval& other) {
    begin = std::min(begin, other.begin);
    end = std::max(end, other.end);
  }
};

// Each fusion, custom call and copy is one step, and so are the start and the end of a computation.
// Control flow takes the steps of its callees, one after another and each once.
//
// Requires: each control-flow callee has one call site.
class Timeline {
 public:
  explicit Timeline(const HloComputation& entry) { Add(entry); }

  const Interval& steps(const HloInstruction& op) const { return steps_.at(&op); }
  const Interval& span(const HloComputation& computation) const { return spans_.at(&computation); }
  // The fusions, custom calls and copies, in order.
  const std::vector<const HloInstruction*>& writers() const { return writers_; }

 private:
  void Add(const HloComputation& computation);

  int64_t next_step_ = 0;
  absl::flat_hash_map<const HloInstruction*, Interval> steps_;
  absl::flat_hash_map<const HloComputation*, Interval> spans_;
  std::vector<const HloInstruction*> writers_;
};

}  // namespace kiln

#endif  // KILN_BUFFERS_TIMELINE_H_
