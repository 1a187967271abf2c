// What a kernel asks of the runtime: tasks to share among threads, and scratch memory.
#ifndef KILN_CPU_EMIT_TASKS_H_
#define KILN_CPU_EMIT_TASKS_H_

#include <cstdint>
#include <functional>

#include "cpu/emit/emit.h"

namespace kiln::cpu {

// Part `i` of `total` things dealt into `parts` nearly equal runs starts here.
inline Affine PartStart(const Affine& i, int64_t parts, int64_t total) { return i * total / parts; }

// One of `count` equal parts of a kernel's work.
struct Part {
  int64_t count;
  Affine index;
  // From Tasks::Memo, for what one part leaves to the next.
  Value memo;
};

class Tasks {
 public:
  // The kernel's arguments of these names. Given no range, every task runs.
  Tasks(Loops& loops, Value first_task, Value end_task, Value scratch)
      : loops_(loops), first_(first_task), end_(end_task), scratch_(scratch) {}

  // Adds `count` tasks. Code outside any task runs once for each range of tasks.
  void Add(int64_t count, const std::function<void(const Affine& task)>& body);
  // The same, with one call of `body` for each range, which may be empty.
  void AddRange(int64_t count,
                const std::function<void(const Affine& first, const Affine& end)>& body);
  // Adds tasks that share `count` pieces of work, which take `cycles` together.
  void Share(int64_t count, double cycles, const std::function<void(const Affine& piece)>& body);
  // Memory of the running thread, on a cache line.
  Buffer Scratch(ElementType type, int64_t elements);

  // The address of a kS64 that is -1 from here on. Made outside any task, it passes from each task
  // of a range to the next.
  Value Memo();

  int64_t count() const { return count_; }
  int64_t scratch_bytes() const { return scratch_bytes_; }

 private:
  Loops& loops_;
  Value first_, end_, scratch_;
  int64_t count_ = 0, scratch_bytes_ = 0;
};

}  // namespace kiln::cpu

#endif  // KILN_CPU_EMIT_TASKS_H_
