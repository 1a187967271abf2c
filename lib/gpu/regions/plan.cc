#include "gpu/regions/plan.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "analysis/call_graph.h"
#include "analysis/work.h"
#include "gpu/code_size.h"
#include "gpu/emit/fill.h"
#include "gpu/emit/fusion.h"
#include "gpu/emit/scatter.h"
#include "gpu/rows.h"
#include "ir/dims.h"
#include "ir/status.h"

namespace kiln::gpu {
namespace {

bool CanBeInRegion(const HloInstruction* op) {
  if (op->is(Opcode::kFusion)) return RunsInAnyTeam(*op);
  // A slice would be a second name for some bytes of a part.
  return !op->is(Opcode::kCustomCall) && !op->is(Opcode::kSlice);
}

int64_t CodeSize(const Instructions& steps) {
  int64_t ops = 0;
  for (const HloInstruction* op : steps)
    ops += op->is(Opcode::kFusion) ? OpsIn(*op->callee()) : Computes(op);
  return ops;
}

Dims DimsOf(const HloInstruction& step) {
  if (step.is(Opcode::kFusion)) return IndexDims(FilledValue(step));
  return {CeilDiv(step.shape().byte_size(), sizeof(float))};
}

// How many threads could each have work of their own.
double Parallelism(const HloInstruction& step) {
  int64_t most = Product(DimsOf(step));
  if (!step.is(Opcode::kFusion)) return static_cast<double>(most);
  for (const HloInstruction* op : RowsOf(FilledValue(step)).reductions)
    most = std::max(most, Product(IndexDims(*op)) * Product(InnerDims(*op)) / kFewestTerms);
  return static_cast<double>(most);
}

// What a step has to do, with a math function as several ops.
struct Load {
  explicit Load(const HloInstruction& step) : work(WorkOf(step)), parallelism(Parallelism(step)) {
    if (!step.is(Opcode::kFusion)) return;
    for (const HloInstruction* op : step.callee()->PostOrder()) {
      if (IsExpensive(op->opcode()))
        work.flops += kFunctionSteps * static_cast<double>(Product(op->dims()));
    }
    const HloInstruction& root = *step.callee()->root();
    if (root.is(Opcode::kScatter)) turns = static_cast<double>(UpdatesInTurn(root));
    is_tiled = step.attrs<FusionAttrs>().kind == FusionAttrs::Kind::kContraction;
  }

  double InOwnKernel() const {
    const double each = is_tiled ? kTiledStepsPerFlop : kStepsPerFlop;
    return kGridPace.steps_to_start + work.bytes / kGridPace.bytes_per_step +
           each * work.flops / std::min(parallelism, kGridPace.threads);
  }

  // For one of `shares`.
  double InTeam(int threads, double shares) const {
    if (threads == 1) return (work.flops + parallelism) / shares * kLoneStepsPerFlop;
    const double busy = std::clamp<double>(parallelism / turns / shares, 1, threads);
    return kBlockPace.steps_to_start * turns + work.bytes / shares / kBlockPace.bytes_per_step +
           kStepsPerFlop * (work.flops + parallelism) / shares / busy;
  }

  Work work;
  // A team applies so many updates one after another.
  double parallelism, turns = 1;
  bool is_tiled = false;
};

using Loads = std::map<const HloInstruction*, Load>;

Loads LoadsOf(const Instructions& steps) {
  Loads loads;
  for (const HloInstruction* op : steps) {
    if (Computes(op)) loads.emplace(op, *op);
  }
  return loads;
}

// One pass through all the steps, as launches.
double TimeInGraph(const Instructions& steps, const Loads& loads) {
  double time = 0;
  for (const HloInstruction* op : steps) {
    if (Computes(op)) time += loads.at(op).InOwnKernel();
    // A kernel sets the condition, and the graph acts on it.
    if (op->is(Opcode::kWhile) || op->is(Opcode::kConditional))
      time += 2 * kGridPace.steps_to_start;
  }
  return time;
}

// The same for one team.
double TimeInTeam(const Region& region, const Instructions& steps, const Loads& loads) {
  std::set<Part> far;
  for (const auto& [op, step] : region.instances.steps) {
    for (const Part& part : step.writes) {
      if (region.homes.at(part) == Home::kGlobal) far.insert(part);
    }
  }
  double time = 0;
  for (const HloInstruction* op : steps) {
    if (!Computes(op)) continue;
    const InstanceStep& step = region.instances.steps.at(op);
    const bool is_shared_out = step.writes[0].run_bytes > 0 || step.asks_any;
    const double shares = is_shared_out ? static_cast<double>(region.instances.count) : 1;
    time += loads.at(op).InTeam(region.threads, shares);
    // What the loop has stored in global memory comes back slowly, in each round of the threads.
    const auto is_far = [&](const Part& part) { return far.contains(part); };
    const auto updated =
        op->is(Opcode::kFusion) ? std::ssize(op->attrs<FusionAttrs>().in_place) : 0;
    if (std::any_of(step.reads.begin() + updated, step.reads.end(), is_far))
      time += kMemoryLatency *
              std::ceil(loads.at(op).parallelism / shares / region.threads / kRoundsTogether);
  }
  return time;
}

bool IsOneElement(const HloInstruction& step) {
  if (step.is(Opcode::kCopy)) return step.shape().is_array();
  return IsFill(step) && Parallelism(step) == 1 && Product(IndexDims(*step.callee()->root())) == 1;
}

// Keeps what a loop writes near its team, the smallest first. Returns whether that is enough: the
// plan's reuse of memory holds only while all instances are at the same step.
bool ChooseHomes(Region& region) {
  std::set<Part> written, by_whole_team;
  for (const auto& [op, step] : region.instances.steps) {
    for (const Part& part : Join(step.reads, step.writes)) region.homes[part] = Home::kGlobal;
    written.insert(step.writes.begin(), step.writes.end());
    const bool is_scalar = step.writes.size() == 1 && step.writes[0].run_bytes == 0 &&
                           step.writes[0].slice.size <= kWidestBytes &&
                           (step.asks_any || IsOneElement(*op));
    if (!is_scalar) by_whole_team.insert(step.writes.begin(), step.writes.end());
  }
  if (!region.ops[0]->is(Opcode::kWhile)) return true;
  std::set<Part> state;
  for (const auto& [leaf, part] : region.instances.state) state.insert(part);
  std::vector<Part> parts(written.begin(), written.end());
  std::ranges::sort(parts, {},
                    [&](const Part& part) { return std::pair(region.BytesOf(part), part.Key()); });
  int64_t shared_bytes = 0, state_bytes = 0;
  for (const Part& part : parts) {
    const int64_t bytes = region.BytesOf(part);
    bool fits = false;
    if (region.threads == 1) {
      fits = bytes <= kLargestInRegisters &&
             (!state.contains(part) || (state_bytes += bytes) <= kMostStateInRegisters);
    } else {
      fits = (shared_bytes += RoundUp(bytes, kWidestBytes)) <= kMostRegionSharedBytes;
    }
    if (fits) region.homes[part] = by_whole_team.contains(part) ? Home::kTeam : Home::kRegister;
    if (!fits && region.instances.count > 1 && (part.run_bytes == 0 || !state.contains(part)))
      return false;
  }
  return true;
}

// The instances of a vmap are a dimension of every large step.
std::set<int64_t> LikelyCounts(const Instructions& steps, const Loads& loads) {
  const auto flops = [&](auto* op) {
    return op->is(Opcode::kFusion) && !DimsOf(*op).empty() ? loads.at(op).work.flops : -1;
  };
  const HloInstruction* heaviest = *std::ranges::max_element(steps, {}, flops);
  const Dims counts = Join(Dims{1}, Computes(heaviest) ? DimsOf(*heaviest) : Dims());
  return {counts.begin(), counts.end()};
}

// `remark` gets why there is none, or why one full block has all the work.
std::optional<Region> RegionOfLoop(const HloInstruction& loop, const MemoryPlan& plan,
                                   std::string& remark) {
  const Instructions steps = WithCallees({&loop});
  if (const auto misfit = std::ranges::find_if_not(steps, CanBeInRegion); misfit != steps.end()) {
    remark = Concat(NameAndSource(**misfit), " needs a launch of its own");
  } else if (CodeSize(steps) > kMostRegionOps) {
    remark = "it has too many ops for one kernel";
  }
  if (!remark.empty()) return std::nullopt;
  const Loads loads = LoadsOf(steps);
  std::optional<Region> best;
  double best_time = TimeInGraph(steps, loads);
  for (int64_t count : LikelyCounts(steps, loads)) {
    const absl::StatusOr<Instances> instances = FindInstances({&loop}, plan, count);
    remark = instances.ok()
                 ? ""
                 : Concat("it is no ", count, " instances, since ", instances.status().message());
    for (int threads = 1; instances.ok() && threads <= kBlockThreads;
         threads = std::max(2 * threads, kWarpLanes)) {
      Region region = {{&loop}, *instances, threads};
      if (!ChooseHomes(region)) continue;
      const double alone = TimeInTeam(region, steps, loads);
      const double time =
          alone * std::max(static_cast<double>(count * threads) / kBusyThreads, 1.0);
      if (time >= best_time || (threads == 1 && alone > kMostUnrolledSteps)) continue;
      best = std::move(region);
      best_time = time;
    }
  }
  if (best && (best->instances.count > 1 || best->threads < kBlockThreads)) remark.clear();
  if (!best && remark.empty()) remark = "its steps are large enough for that";
  return best;
}

std::string Describe(const std::optional<Region>& region) {
  if (!region) return "launches kernels in each trip";
  const int64_t instances = region->instances.count, threads = region->threads;
  return Concat("is one kernel, with ", threads == 1 ? "one thread" : Concat(threads, " threads"),
                instances == 1 ? "" : Concat(" for each of ", instances, " instances"));
}

// Whether one block does it, through global memory, sooner than launches would.
bool IsSmall(const HloInstruction& op) {
  const Instructions steps = WithCallees({&op});
  const auto is_loop = [](const HloInstruction* step) { return step->is(Opcode::kWhile); };
  if (!std::ranges::all_of(steps, CanBeInRegion) || std::ranges::any_of(steps, is_loop) ||
      CodeSize(steps) > kMostRunOps)
    return false;
  return std::ranges::all_of(LoadsOf(steps), [](const auto& entry) {
    return entry.second.InTeam(kBlockThreads, 1) + kMemoryLatency < entry.second.InOwnKernel();
  });
}

void AddRun(const Instructions& ops, const MemoryPlan& plan, std::vector<Region>& regions) {
  if (ops.empty() || (ops.size() == 1 && !IsControlFlow(*ops[0]))) return;
  Region& region = regions.emplace_back(Region{ops, *FindInstances(ops, plan, 1), kWarpLanes});
  for (const HloInstruction* op : WithCallees(ops)) {
    if (Computes(op))
      region.threads = std::max(region.threads, BlockFor(static_cast<int64_t>(Parallelism(*op))));
  }
  ChooseHomes(region);
}

}  // namespace

std::vector<Region> FindRegions(const HloComputation& computation, const MemoryPlan& plan,
                                const Explain& explain) {
  std::vector<Region> regions;
  Instructions run;
  int64_t run_size = 0;
  for (const HloInstruction* op : computation.schedule()) {
    if (!Computes(op) && !IsControlFlow(*op) && !op->is(Opcode::kCustomCall)) continue;
    const bool is_small = IsSmall(*op);
    const int64_t size = is_small ? CodeSize(WithCallees({op})) : 0;
    if (!is_small || run_size + size > kMostRunOps) {
      AddRun(std::exchange(run, {}), plan, regions);
      run_size = 0;
    }
    if (is_small) run.push_back(op);
    run_size += size;
    if (!op->is(Opcode::kWhile)) continue;
    std::string remark;
    std::optional<Region> loop = RegionOfLoop(*op, plan, remark);
    if (explain)
      explain(Concat("the loop ", NameAndSource(*op), " ", Describe(loop),
                     remark.empty() ? "" : "; ", remark));
    if (loop) regions.push_back(*std::move(loop));
  }
  AddRun(run, plan, regions);
  return regions;
}

}  // namespace kiln::gpu
