// What a kernel asks of the runtime: tasks to share among threads, and scratch memory.
#ifndef KILN_CPU_EMIT_TASKS_H_
#define KILN_CPU_EMIT_TASKS_H_

#include <cstdint>
#include <functional>

#include "cpu/emit/emit.h"

namespace kiln::cpu {

// Part `i` of `total` things dealt into `parts` nearly equal runs starts here.
inline Affine PartStart(const Affine& i, int64_t parts, int64_t total) { return i * total / parts; }
Affine PartStart(Loops& loops, const Affine& i, const Affine& parts, const Affine& total);

// One of `count` equal parts of a kernel's work.
struct Part {
  int64_t count;
  Affine index;
  // From Tasks::Memo, for what one part leaves to the next.
  Value memo;
};

// How much of the work at the bounds a call has.
class Portion {
 public:
  // Of this, `part` in `whole`.
  Portion Times(Loops& loops, const Affine& part, int64_t whole) const;
  Portion Least(Loops& loops, const Portion& other) const;
  // TasksFor this portion of `cycles`.
  Affine Tasks(Loops& loops, double cycles) const;

 private:
  static constexpr int64_t kWhole = 1 << 18;
  Affine parts_ = kWhole;
};

class Tasks {
 public:
  // The kernel's arguments of these names. Given no range, every task runs.
  Tasks(Loops& loops, Value first_task, Value end_task, Value scratch)
      : loops_(loops), first_(first_task), end_(end_task), scratch_(scratch) {}

  // Adds `count` tasks. Code outside any task runs once for each range of tasks, and once more with
  // none if the count depends on the call.
  void Add(const Affine& count, const std::function<void(const Affine& task)>& body);
  // The same, with one call of `body` for each range, which may be empty.
  void AddRange(const Affine& count,
                const std::function<void(const Affine& first, const Affine& end)>& body);
  // Adds tasks that share `count` pieces of work, which take a portion of `cycles` together.
  void Share(const Affine& count, double cycles,
             const std::function<void(const Affine& piece)>& body, const Portion& portion = {});
  // Memory of the running thread, on a cache line.
  Buffer Scratch(ElementType type, int64_t elements);

  // The address of a kS64 that is -1 from here on. Made outside any task, it passes from each task
  // of a range to the next.
  Value Memo();

  const Affine& count() const { return count_; }
  int64_t scratch_bytes() const { return scratch_bytes_; }

 private:
  Loops& loops_;
  Value first_, end_, scratch_;
  Affine count_;
  int64_t scratch_bytes_ = 0;
};

}  // namespace kiln::cpu

#endif  // KILN_CPU_EMIT_TASKS_H_
