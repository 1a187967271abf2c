#include "cpu/emit/tasks.h"

#include <algorithm>

#include "ir/dims.h"

namespace kiln::cpu {

void Tasks::Add(int64_t count, const std::function<void(const Affine&)>& body) {
  AddRange(count, [&](const Affine& first, const Affine& end) { loops_.For(first, end, body); });
}

void Tasks::AddRange(int64_t count, const std::function<void(const Affine&, const Affine&)>& body) {
  if (!first_) return body(0, count);
  Code& code = loops_.code();
  const auto local = [&](Value task) {
    const Value clamped = Min(Max(task - code.Index(count_), code.Index(0)), code.Index(count));
    return loops_.Name(clamped, 0, count);
  };
  const Affine first = local(first_);
  body(first, local(end_));
  count_ += count;
}

void Tasks::Share(int64_t count, double cycles, const std::function<void(const Affine&)>& body) {
  const int64_t tasks = std::min(count, TasksFor(cycles));
  Add(tasks, [&](const Affine& task) {
    loops_.For(PartStart(task, tasks, count), PartStart(task + 1, tasks, count), body);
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
