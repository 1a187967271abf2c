#include "gpu/regions/emit.h"

#include <algorithm>
#include <numeric>

#include "gpu/emit/fill.h"
#include "gpu/emit/scatter.h"
#include "gpu/regions/finished.h"
#include "ir/dims.h"

namespace kiln::gpu {
namespace {

// The unsigned type in which a part is copied. Accesses of the elements' own width let LLVM keep a
// part in registers.
ElementType CopyType(const Shape& array, const Part& part) {
  using enum ElementType;
  const int64_t width = std::gcd(ByteWidth(array.type()), part.run_bytes);
  return width >= 8 ? kU64 : width == 4 ? kU32 : width == 2 ? kU16 : kU8;
}

bool IsUsed(const HloInstruction& loop, int64_t leaf) {
  const auto needs = [&](const HloInstruction::Use& use) {
    const auto* element = use.user->attrs_if<IndexAttrs>();
    return element == nullptr || element->index == leaf;
  };
  const auto is_array = [](const Shape& shape) { return shape.is_array(); };
  return loop.IsRoot() || loop.shape().is_array() ||
         !std::ranges::all_of(loop.shape().elements(), is_array) ||
         std::ranges::any_of(loop.uses(), needs);
}

// Where each slice is in the launches' table.
using Table = std::map<Part, int64_t>;

// State that every instance has a copy of. Another may have yet to read its first value, so the
// last waits in scratch for a second launch.
using Parked = std::map<int64_t, Scratch>;

class RegionEmitter {
 public:
  RegionEmitter(Launches& launches, Team& team, const Region& region, const Table& table,
                const Affine& instance)
      : launches_(launches),
        team_(team),
        loops_(team.loops()),
        code_(team.code()),
        region_(region),
        table_(table),
        instance_(instance) {}

  void EmitRun() {
    for (const HloInstruction* op : region_.ops) EmitStep(*op);
  }

  void EmitLoop(const Parked& parked) {
    const HloInstruction& loop = *region_.ops[0];
    if (team_.kind() == Team::Kind::kThread) loops_.UnrollUpTo(kMostUnrolledTrips);
    for (const auto& [part, home] : region_.homes) {
      if (home == Home::kGlobal && std::ssize(table_) > kMostKeptAddresses) continue;
      const int64_t bytes = region_.BytesOf(part);
      pointers_[part] = home == Home::kTeam       ? team_.Shared(ElementType::kU8, bytes).pointer
                        : home == Home::kRegister ? code_.Allocate(bytes)
                                                  : InPlan(part, ElementType::kU8).buffer.pointer;
    }
    Store(trips_ = code_.Allocate(sizeof(uint32_t)), code_.Integer(Scalar::kU32, 0));
    const std::vector<Shape> leaves = loop.shape().Leaves();
    const auto for_state = [&](const auto& move) {
      for (const auto& [leaf, part] : region_.instances.state) {
        const auto home = region_.homes.find(part);
        if (home != region_.homes.end() && home->second != Home::kGlobal)
          move(leaf, part, CopyType(leaves[leaf], part));
      }
    };
    for_state([&](int64_t, const Part& part, ElementType type) {
      Copy(InPlan(part, type), ArrayOf(part, type), part, region_.homes.at(part));
    });
    team_.Sync();
    EmitStep(loop);
    for_state([&](int64_t leaf, const Part& part, ElementType type) {
      if (!IsUsed(loop, leaf)) return;
      if (!parked.contains(leaf))
        return Copy(ArrayOf(part, type), InPlan(part, type), part, Home::kGlobal);
      loops_.If(instance_ * -1, [&] {
        Copy(ArrayOf(part, type), {{launches_.BufferOf(parked.at(leaf)).pointer, type}}, part,
             Home::kGlobal);
      });
    });
  }

 private:
  Array InPlan(const Part& part, ElementType type) const {
    return launches_.ArrayAt(table_.at({part.slice}), type);
  }

  Array ArrayOf(const Part& part, ElementType type) const {
    if (!pointers_.contains(part)) return InPlan(part, type);
    Array array = {{pointers_.at(part), type}};
    if (part.run_bytes > 0 && region_.homes.at(part) != Home::kGlobal) {
      array.instances = region_.instances.count;
      array.run = std::max<int64_t>(part.run_bytes / ByteWidth(type), 1);
    }
    return array;
  }

  // Of this instance's `part`, to an array that has this home.
  void Copy(const Array& from, const Array& to, const Part& part, Home home) {
    const int64_t width = ByteWidth(from.buffer.type), count = region_.BytesOf(part) / width;
    const auto copy = [&](const Affine& i) {
      const Affine offset = part.run_bytes == 0 ? i
                                                : OffsetOfOwn(i, instance_, region_.instances.count,
                                                              part.run_bytes / width);
      team_.Store(to, offset, team_.Load(from, offset));
    };
    if (home != Home::kRegister) return team_.ForThreads(count, copy);
    for (int64_t i = 0; i < count; ++i) copy(i);
  }

  bool Overlap(const Part& a, const Part& b) const {
    const Home home = region_.homes.at(a);
    if (home != Home::kGlobal || region_.homes.at(b) != Home::kGlobal)
      return a == b && home == Home::kTeam;
    const BufferSlice &x = a.slice, &y = b.slice;
    return x.space == y.space && x.index == y.index && x.offset < y.offset + y.size &&
           y.offset < x.offset + x.size;
  }

  // Waits if a step meets one that some thread may still be at.
  void Order(const InstanceStep& step) {
    const auto meet = [&](const std::vector<Part>& some, const std::vector<Part>& others) {
      return std::ranges::find_first_of(
                 some, others, std::bind_front(&RegionEmitter::Overlap, this)) != some.end();
    };
    if (meet(step.reads, written_) || meet(step.writes, written_) || meet(step.writes, read_))
      Settle();
    read_ = Join(std::move(read_), step.reads);
    written_ = Join(std::move(written_), step.writes);
  }

  // Paths part and join only after this.
  void Settle() {
    const auto is_shared = [&](const Part& part) {
      return region_.homes.at(part) != Home::kRegister;
    };
    if (std::ranges::any_of(Join(std::exchange(read_, {}), std::exchange(written_, {})), is_shared))
      team_.Sync();
  }

  void EmitSteps(const HloComputation& computation) {
    for (const HloInstruction* op : computation.schedule()) EmitStep(*op);
  }

  Value Choice(const HloInstruction& op, ElementType type) {
    const InstanceStep& step = region_.instances.steps.at(&op);
    Order(step);
    const Value choice = team_.Load(ArrayOf(step.reads[0], type), 0);
    Settle();
    return choice;
  }

  void EmitStep(const HloInstruction& op) {
    loops_.Forgetting([&] {
      if (op.is(Opcode::kWhile)) return EmitTrips(op);
      if (op.is(Opcode::kConditional))
        return EmitBranches(op, Choice(op, op.operand(0)->type()), 0);
      if (op.is(Opcode::kCall)) return EmitSteps(*op.callee());
      const auto step = region_.instances.steps.find(&op);
      if (step == region_.instances.steps.end()) return;
      Order(step->second);
      if (op.is(Opcode::kCopy)) return EmitCopy(op, step->second);
      team_.Borrowing([&] { EmitFusionStep(op, step->second); });
    });
  }

  void EmitCopy(const HloInstruction& copy, const InstanceStep& step) {
    for (size_t i = 0; const Shape& leaf : copy.shape().Leaves()) {
      const Part &from = step.reads[i], &to = step.writes[i++];
      const ElementType type = CopyType(leaf, to);
      if (from != to) Copy(ArrayOf(from, type), ArrayOf(to, type), to, region_.homes.at(to));
    }
  }

  void EmitFusionStep(const HloInstruction& fusion, const InstanceStep& step) {
    std::vector<Array> operands, results;
    for (const HloInstruction* operand : fusion.operands())
      operands.push_back(ArrayOf(step.reads[operands.size()], operand->type()));
    for (const Shape& leaf : fusion.shape().Leaves())
      results.push_back(ArrayOf(step.writes[results.size()], leaf.type()));
    team_.Bind(operands, results);
    const int64_t count = region_.instances.count;
    const bool is_in_each = region_.homes.at(step.writes[0]) == Home::kRegister;
    if (step.asks_any) {
      const auto answer = [&](const Affine&) {
        team_.Store(results[0], 0,
                    team_.generator().EvaluateOne(*AskedOfAll(fusion, count), {instance_}));
      };
      return is_in_each ? answer(0) : team_.ForThreads(1, answer);
    }
    const Box box = BoxOf(fusion, step.dim, count, instance_);
    const HloInstruction& root = *fusion.callee()->root();
    if (root.is(Opcode::kScatter)) return ScatterInTeam(team_, root, box);
    const Fill fill = FillOf(team_, fusion, box);
    is_in_each ? fill.Store(team_, {fill.corner}) : EmitFill(team_, fill);
  }

  // The flag is far away, so it is read seldom. Once it is seen, the count stays where it is read.
  Value IsCancelled() {
    const Value trips = Load(trips_, Scalar::kU32);
    const auto look = [&] {
      const Value flag = launches_.IsCancelled();
      return Values{team_.kind() == Team::Kind::kThread ? flag : nvptx::AnyInBlock(flag)};
    };
    const Value is_due = Equal(trips & (kTripsBetweenLooks - 1), kTripsBetweenLooks - 1);
    const Value is_set =
        code_.IfElse(is_due, look, [&] { return Values{code_.Integer(Scalar::kBool, 0)}; })[0];
    Store(trips_, Select(is_set, trips, trips + 1));
    return is_set;
  }

  void EmitTrips(const HloInstruction& loop) {
    Settle();
    const auto goes_on = [&](const Values&) {
      Value holds;
      loops_.Forgetting([&] {
        EmitSteps(*loop.callee(1));
        holds = Choice(loop, ElementType::kPred);
      });
      return holds & ~IsCancelled();
    };
    code_.While({}, goes_on, [&](const Values&) {
      EmitSteps(*loop.callee(0));
      Settle();
      return Values{};
    });
  }

  // An index that is out of range takes the last branch.
  void EmitBranches(const HloInstruction& op, Value choice, size_t first) {
    const auto take = [&] {
      EmitSteps(*op.callee(first));
      Settle();
      return Values{};
    };
    if (first + 1 == op.callees().size()) return static_cast<void>(take());
    code_.IfElse(choice.type() == Scalar::kBool ? choice : Equal(choice, first), take, [&] {
      EmitBranches(op, choice, first + 1);
      return Values{};
    });
  }

  Launches& launches_;
  Team& team_;
  Loops& loops_;
  Code& code_;
  const Region& region_;
  const Table& table_;
  const Affine instance_;
  std::map<Part, Value> pointers_;
  Value trips_;
  // Since the last barrier.
  std::vector<Part> read_, written_;
};

}  // namespace

object::DeviceWork EmitRegion(Code& code, const Region& region, const std::string& symbol) {
  Table table;
  std::vector<BufferSlice> buffers;
  for (const auto& [part, home] : region.homes) {
    const auto is_part = [&](const auto& leaf) { return leaf.second == part; };
    const bool is_needed =
        home == Home::kGlobal || std::ranges::any_of(region.instances.state, is_part);
    if (is_needed && table.emplace(Part{part.slice}, buffers.size()).second)
      buffers.push_back(part.slice);
  }
  Launches launches(code, symbol, buffers, nullptr);
  const int64_t count = region.instances.count;
  Parked parked;
  for (const auto& [leaf, part] : region.instances.state) {
    if (count > 1 && part.run_bytes == 0 && IsUsed(*region.ops[0], leaf))
      parked[leaf] = launches.Reserve(ElementType::kU8, part.slice.size);
  }

  const auto emit = [&](Team& team) {
    team.ForInstances(count, [&](const Affine& instance) {
      RegionEmitter emitter(launches, team, region, table, instance);
      region.ops[0]->is(Opcode::kWhile) ? emitter.EmitLoop(parked) : emitter.EmitRun();
    });
  };
  // Lone threads come in small blocks, which spread over more multiprocessors.
  const int lone_threads = count == 1 ? 1 : count < kBusyThreads ? kWarpLanes : 4 * kWarpLanes;
  launches.Launch(region.threads == 1 ? launches.Kernel(lone_threads, emit, Team::Kind::kThread)
                                      : launches.Kernel(region.threads, emit, Team::Kind::kBlock));
  if (!parked.empty()) {
    launches.Launch(kWarpLanes, [&](Team& team) {
      for (const auto& [leaf, scratch] : parked) {
        const Part& part = region.instances.state.at(leaf);
        const Array from = {launches.BufferOf(scratch)},
                    to = launches.ArrayAt(table.at(part), ElementType::kU8);
        team.ForThreadsOfBlock(part.slice.size,
                               [&](const Affine& i) { team.Store(to, i, team.Load(from, i)); });
      }
    });
  }
  return std::move(launches).Finish();
}

}  // namespace kiln::gpu
