// Calls, jump tables, exits, and barriers of the whole block.
#include <cstring>

#include "gpu/driver/block.h"
#include "gpu/driver/decoder.h"
#include "gpu/driver/error.h"

namespace kiln::stand_in {
namespace {

// The operands are the addresses of its parameters.
const Step* SetConditional(const Step& step, uint64_t* slots, Thread& thread) {
  uint64_t handle = 0;
  uint32_t value = 0;
  std::memcpy(&handle, thread.Touch(Space::kParam, slots[step.slots[0]], 8, Access::kRead), 8);
  std::memcpy(&value, thread.Touch(Space::kParam, slots[step.slots[1]], 4, Access::kRead), 4);
  const auto& set = thread.block->surroundings().set_conditional;
  Require(set != nullptr, "cudaGraphSetConditional outside a graph", Result::kLaunchFailed);
  set(handle, value);
  return &step + 1;
}

void DecodeCall(Decoder& d) {
  d.Take("uni");
  const bool returns = d.operand(0).kind == Operand::kList;
  const std::string_view callee = d.operand(returns).name;
  std::vector<Operand> results, arguments;
  if (returns) results = d.Elements(0);
  if (d.operand_count() > returns + 1) arguments = d.Elements(returns + 1);
  if (callee == "cudaGraphSetConditional" && arguments.size() == 2) {
    d.Emit({SetConditional, {d.Read(arguments[0]), d.Read(arguments[1])}});
  } else if (!d.Inline(callee, results, arguments)) {
    d.Refuse(absl::StrCat("nothing defines ", std::string(callee)).c_str());
  }
}

// A jump to each target follows it.
const Step* JumpByIndex(const Step& step, uint64_t* slots, Thread&) {
  uint32_t index = slots[step.slots[0]];
  Require(index < step.offset, "brx.idx is beyond its targets", Result::kLaunchFailed);
  return &step + 1 + index;
}

// Operands: the barrier, the result and the predicate.
enum Reduction { kCount, kAll, kAny };
template <Reduction kReduction>
void Reduce(Thread* threads, uint32_t) {
  int size = threads->block->size(), count = 0;
  for (int i = 0; i < size; ++i) count += FromSlot<bool>(threads[i][2]);
  int result = kReduction == kCount ? count : kReduction == kAll ? count == size : count > 0;
  for (int i = 0; i < size; ++i) threads[i][1] = result;
}

template <Collective kCollective>
const Step* Barrier(const Step& step, uint64_t*, Thread& thread) {
  return thread.block->MeetInBlock(thread, kCollective, /*aligned=*/step.offset);
}

void DecodeBarrier(Decoder& d) {
  d.Take("cta");
  const bool aligned = d.Is("bar") || d.Take("aligned");
  if (d.Take("sync")) return d.Emit({Barrier<nullptr>, {d.In(0)}, aligned});
  const int reduction = d.TakeOneOf({"popc", "and", "or"});
  d.Expect(d.Take("red") && reduction >= 0);
  d.TakeType();
  static constexpr Step::Run kRuns[] = {Barrier<Reduce<kCount>>, Barrier<Reduce<kAll>>,
                                        Barrier<Reduce<kAny>>};
  d.Emit({kRuns[reduction], {d.In(1), d.Register(d.operand(0)), d.In(2)}, aligned});
}

}  // namespace

bool DecodeControl(Decoder& d) {
  if (d.Is("ret")) {
    d.Take("uni");
    d.Branch(Decoder::kEnd);
  } else if (d.Is("exit")) {
    d.Emit({[](const Step&, uint64_t*, Thread& thread) { return thread.block->Exit(thread); }});
  } else if (d.Is("trap")) {
    d.Emit({[](const Step&, uint64_t*, Thread&) -> const Step* {
      Fail(Result::kLaunchFailed, "trap");
    }});
  } else if (d.Is("call")) {
    DecodeCall(d);
  } else if (d.Is("brx") && d.Take("idx")) {
    d.Take("uni");
    const std::vector<Operand>& targets = d.Targets(d.operand(1).name);
    d.Emit({JumpByIndex, {d.In(0)}, int64_t(targets.size())});
    for (const Operand& target : targets) d.Branch(target.name);
  } else if ((d.Is("bar") || d.Is("barrier")) && !d.Has("warp")) {
    DecodeBarrier(d);
  } else {
    return false;
  }
  return true;
}

}  // namespace kiln::stand_in
