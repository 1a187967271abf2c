#include "cpu/emit/tasks.h"

#include <algorithm>

#include "ir/dims.h"

namespace kiln::cpu {

Affine PartStart(Loops& loops, const Affine& i, const Affine& parts, const Affine& total) {
  const Affine start = loops.Over(loops.Times(i, total), parts);
  return start.max() <= total.max() ? start : loops.Name(loops.Emit(start), 0, total.max());
}

Portion Portion::Times(Loops& loops, const Affine& part, int64_t whole) const {
  Portion less;
  less.parts_ = loops.Times(parts_, part) / std::max<int64_t>(whole, 1);
  return less;
}

Portion Portion::Least(Loops& loops, const Portion& other) const {
  Portion least;
  least.parts_ = loops.Min(parts_, other.parts_);
  return least;
}

Affine Portion::Tasks(Loops& loops, double cycles) const {
  const int64_t most = TasksFor(cycles);
  if (parts_.is_constant() || most == 1) return most;
  const auto tasks_of = [&](double each) {
    return parts_ * static_cast<int64_t>(std::min(cycles / each * 16, 0x1p40)) / (16 * kWhole);
  };
  const Affine tasks =
      loops.Max(loops.Min(tasks_of(kMinTaskCycles), kFewTasks), tasks_of(kLargeTaskCycles));
  // An odd few would leave one of two threads waiting.
  return loops.Max(loops.Min(tasks, most) / 2 * 2, 1);
}

void Tasks::Add(const Affine& count, const std::function<void(const Affine&)>& body) {
  AddRange(count, [&](const Affine& first, const Affine& end) { loops_.For(first, end, body); });
}

void Tasks::AddRange(const Affine& count,
                     const std::function<void(const Affine&, const Affine&)>& body) {
  if (!first_) return body(0, count);
  Code& code = loops_.code();
  const auto local = [&](Value task) {
    const Value clamped = Min(Max(task - loops_.Emit(count_), code.Index(0)), loops_.Emit(count));
    return loops_.Name(clamped, 0, count.max());
  };
  const Affine first = local(first_);
  body(first, local(end_));
  count_ = count_ + count;
}

void Tasks::Share(const Affine& count, double cycles,
                  const std::function<void(const Affine&)>& body, const Portion& portion) {
  const Affine tasks = loops_.Min(count, portion.Tasks(loops_, cycles));
  Add(tasks, [&](const Affine& task) {
    loops_.For(PartStart(loops_, task, tasks, count), PartStart(loops_, task + 1, tasks, count),
               body);
  });
}

Value Tasks::Memo() {
  const Value memo = loops_.code().Allocate(sizeof(int64_t));
  Store(memo, loops_.code().Index(-1));
  return memo;
}

Buffer Tasks::Scratch(ElementType type, int64_t elements) {
  const Value pointer = Advance(scratch_, Scalar::kU8, loops_.code().Index(scratch_bytes_));
  scratch_bytes_ += RoundUp(elements * ByteWidth(type), kCacheLineBytes);
  return {pointer, type};
}

}  // namespace kiln::cpu
