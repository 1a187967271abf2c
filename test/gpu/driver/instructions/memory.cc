// Loads, stores, atomics and asynchronous copies.
#include <algorithm>
#include <cstring>

#include "gpu/driver/block.h"
#include "gpu/driver/error.h"
#include "gpu/driver/floats.h"

namespace kiln::stand_in {
namespace {

uint8_t* Touch(const Step& step, const uint64_t* slots, Thread& thread, int bytes) {
  return thread.Touch(step.space, slots[step.slots[0]] + step.offset, bytes, step.access);
}

template <typename T, int kCount>
const Step* Load(const Step& step, uint64_t* slots, Thread& thread) {
  T values[kCount];
  std::memcpy(values, Touch(step, slots, thread, sizeof values), sizeof values);
  for (int i = 0; i < kCount; ++i) slots[step.slots[i + 1]] = ToSlot(values[i]);
  return Continue(step, slots, thread);
}

template <typename T, int kCount>
const Step* Store(const Step& step, uint64_t* slots, Thread& thread) {
  T values[kCount];
  for (int i = 0; i < kCount; ++i) values[i] = slots[step.slots[i + 1]];
  std::memcpy(Touch(step, slots, thread, sizeof values), values, sizeof values);
  return Continue(step, slots, thread);
}

// The step that moves `count` elements, which are in the slots after the address.
Step::Run Transfer(Decoder& d, Type type, int count, bool stores) {
  return WithInteger<true>(d, type, [&]<typename T>(T) -> Step::Run {
    using U = std::make_unsigned_t<T>;
    if (stores) return count == 1 ? Store<U, 1> : count == 2 ? Store<U, 2> : Store<U, 4>;
    return count == 1 ? Load<T, 1> : count == 2 ? Load<T, 2> : Load<T, 4>;
  });
}

// A thread that reads what others may change could be waiting for them.
void EmitYield(Decoder& d) {
  d.Emit({[](const Step&, uint64_t*, Thread& thread) { return thread.block->Yield(thread); }});
}

// Returns whether the access is strong. Its ordering is not modelled, and its scope must hold all
// who can reach it, or it would still race with those of other blocks.
bool TakeSemantics(Decoder& d) {
  if (d.TakeOneOf({"gpu", "sys", "cta", "cluster"}) >= 2 && !d.Has("shared"))
    d.Refuse("the stand-in has no scope below the GPU's");
  return d.TakeOneOf({"volatile", "relaxed", "acquire", "release", "acq_rel"}) >= 0;
}

void TakeCacheHints(Decoder& d) {
  d.TakeOneOf({"ca", "cg", "cs", "lu", "cv", "wb", "wt"});
  d.TakeOneOf({"L2::64B", "L2::128B", "L2::256B"});
}

void DecodeTransfer(Decoder& d, bool stores) {
  const bool strong = TakeSemantics(d);
  TakeCacheHints(d);
  const Type type = d.TakeType();
  const int count = 1 << (1 + d.TakeOneOf({"v2", "v4"}));
  const std::vector<Operand> values = d.Elements(stores);
  d.Expect(values.size() == count && count * type.Bytes() <= 16);
  Step step = d.Addressing(!stores, d.TakeSpace());
  step.run = Transfer(d, type, count, stores);
  step.access = stores                        ? strong ? Access::kStrongWrite : Access::kWrite
                : d.Take("nc") || d.Is("ldu") ? Access::kInvariantRead
                : strong                      ? Access::kStrongRead
                                              : Access::kRead;
  for (int i = 0; i < count; ++i) {
    step.slots[i + 1] = stores ? d.Read(values[i]) : d.Register(values[i]);
  }
  d.Emit(step);
  if (strong && !stores) EmitYield(d);
}

// The sum of f32 flushes denormals, unless it is in shared memory.
Slot AtomicFloatSum(Decoder& d, Type type, Space space, Slot old, Slot value) {
  const Format format = FormatOf(type);
  auto flush = [&](Slot slot) {
    return type.bits == 32 && space != Space::kShared ? Flush(d, slot, format) : slot;
  };
  auto add = [&](int lane) {
    Slot a = Widen(d, flush(Half(d, old, lane)), format);
    Slot b = Widen(d, flush(Half(d, value, lane)), format);
    Slot sum = d.Apply([](double a, double b) { return a + b; }, a, b);
    return flush(Round(d, sum, format, Rounding::kNearest));
  };
  d.Expect(d.Take("add") && d.Take("noftz") == (type.bits == 16));
  Slot low = add(0);
  return type.lanes == 1 ? low : Pair(d, low, add(1));
}

template <typename T>
Slot AtomicUpdate(Decoder& d, Slot old, Slot value) {
  if (d.Take("add")) return d.Apply([](uint64_t a, uint64_t b) { return a + b; }, old, value);
  if (d.Take("and")) return d.Apply([](uint64_t a, uint64_t b) { return a & b; }, old, value);
  if (d.Take("or")) return d.Apply([](uint64_t a, uint64_t b) { return a | b; }, old, value);
  if (d.Take("xor")) return d.Apply([](uint64_t a, uint64_t b) { return a ^ b; }, old, value);
  if (d.Take("min")) return d.Apply([](T a, T b) { return std::min(a, b); }, old, value);
  if (d.Take("max")) return d.Apply([](T a, T b) { return std::max(a, b); }, old, value);
  if (d.Take("inc")) return d.Apply([](T a, T b) { return a >= b ? 0 : a + 1; }, old, value);
  if (d.Take("dec")) return d.Apply([](T a, T b) { return !a || a > b ? b : a - 1; }, old, value);
  if (d.Take("cas"))
    return d.Apply([](T a, T b, T c) { return a == b ? c : a; }, old, value, d.In(3));
  d.Expect(d.Take("exch"));
  return value;
}

// No other thread runs between its load and its store.
void DecodeAtomic(Decoder& d, bool returns) {
  TakeSemantics(d);
  const Type type = d.TakeType();
  Step step = d.Addressing(returns, d.TakeSpace());
  auto transfer = [&](Slot slot, bool stores) {
    step.run = Transfer(d, type, 1, stores);
    step.slots[1] = slot;
    step.access = Access::kStrongWrite;
    d.Emit(step);
  };
  Slot old = d.Temporary(), value = d.In(returns + 1);
  transfer(old, false);
  auto update = [&]<typename T>(T) { return AtomicUpdate<T>(d, old, value); };
  transfer(type.IsFloat() ? AtomicFloatSum(d, type, step.space, old, value)
                          : WithInteger(d, type, update),
           true);
  if (returns) d.Out(old);
  EmitYield(d);
}

// The destination is poison from now until the wait, and counts as written at both times.
// Operands: the destination, the source, the bytes to write and the bytes to read.
const Step* StartCopy(const Step& step, uint64_t* slots, Thread& thread) {
  const uint64_t source = slots[step.slots[1]];
  const uint32_t bytes = slots[step.slots[2]], read = slots[step.slots[3]];
  Require(read <= bytes, "cp.async reads more than it writes", Result::kLaunchFailed);
  Require(read == 0 || source % bytes == 0, "cp.async's source is misaligned",
          Result::kMisalignedAddress);
  Thread::Copy copy = {slots[step.slots[0]] + step.offset, thread.committed_groups, int(bytes)};
  for (uint32_t done = 0, piece = 0; done < read; done += piece) {
    piece = std::bit_floor(read - done);
    std::memcpy(copy.data + done, thread.Touch(Space::kGlobal, source + done, piece, Access::kRead),
                piece);
  }
  Poison(Touch(step, slots, thread, bytes), bytes);
  thread.copies.push_back(copy);
  return &step + 1;
}

const Step* CommitCopies(const Step& step, uint64_t*, Thread& thread) {
  ++thread.committed_groups;
  return &step + 1;
}

const Step* AwaitCopies(const Step& step, uint64_t* slots, Thread& thread) {
  std::erase_if(thread.copies, [&](const Thread::Copy& copy) {
    if (copy.group + slots[step.slots[0]] >= thread.committed_groups) return false;
    std::memcpy(thread.Touch(Space::kShared, copy.address, copy.bytes, Access::kWrite), copy.data,
                copy.bytes);
    return true;
  });
  return &step + 1;
}

void DecodeCopy(Decoder& d) {
  if (d.Take("commit_group")) return d.Emit({CommitCopies});
  if (d.Take("wait_group")) return d.Emit({AwaitCopies, {d.In(0)}});
  if (d.Take("wait_all")) {
    d.Emit({CommitCopies});
    return d.Emit({AwaitCopies, {d.Constant(0)}});
  }
  const uint64_t bytes = d.operand(2).number;
  d.Expect(bytes == 16 || (d.Has("ca") && (bytes == 4 || bytes == 8)));
  d.Expect(d.TakeSpace() == Space::kShared && d.TakeSpace() == Space::kGlobal);
  TakeCacheHints(d);
  Step step = d.Addressing(0, Space::kShared), source = d.Addressing(1, Space::kGlobal);
  step.run = StartCopy;
  step.access = Access::kWrite;
  step.slots[1] = d.Apply([](uint64_t a, uint64_t b) { return a + b; }, source.slots[0],
                          d.Constant(source.offset));
  step.slots[2] = d.In(2);
  step.slots[3] = d.In(d.operand_count() > 3 ? 3 : 2);
  d.Emit(step);
}

}  // namespace

bool DecodeMemory(Decoder& d) {
  if (d.Is("ld") || d.Is("ldu") || d.Is("st")) {
    DecodeTransfer(d, d.Is("st"));
  } else if (d.Is("atom") || d.Is("red")) {
    DecodeAtomic(d, d.Is("atom"));
  } else if (d.Is("cp") && d.Take("async")) {
    DecodeCopy(d);
  } else if (d.Is("fence") || d.Is("membar")) {
    d.TakeOneOf({"cta", "gl"});
    TakeSemantics(d);
    d.Take("sc");
  } else {
    return false;
  }
  return true;
}

}  // namespace kiln::stand_in
