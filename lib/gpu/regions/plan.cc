#include "gpu/regions/plan.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "analysis/call_graph.h"
#include "analysis/work.h"
#include "gpu/emit/fill.h"
#include "gpu/emit/fusion.h"
#include "gpu/emit/scatter.h"
#include "gpu/rows.h"
#include "ir/dims.h"

namespace kiln::gpu {
namespace {

bool Computes(const HloInstruction* op) { return op->is(Opcode::kFusion) || op->is(Opcode::kCopy); }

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
  double time = 0;
  for (const HloInstruction* op : steps) {
    if (!Computes(op)) continue;
    const std::vector<Part>& writes = region.instances.steps.at(op).writes;
    const int64_t shares = writes[0].run_bytes > 0 || region.instances.steps.at(op).asks_any
                               ? region.instances.count
                               : 1;
    time += loads.at(op).InTeam(region.threads, static_cast<double>(shares));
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

std::optional<Region> RegionOfLoop(const HloInstruction& loop, const MemoryPlan& plan) {
  const Instructions steps = WithCallees({&loop});
  if (!std::ranges::all_of(steps, CanBeInRegion) || CodeSize(steps) > kMostRegionOps)
    return std::nullopt;
  const Loads loads = LoadsOf(steps);
  // The instances of a vmap are a dimension of every large step.
  std::set<int64_t> counts = {1};
  const auto flops = [&](auto* op) {
    return op->is(Opcode::kFusion) ? loads.at(op).work.flops : -1;
  };
  if (const HloInstruction* heaviest = *std::ranges::max_element(steps, {}, flops);
      Computes(heaviest)) {
    for (int64_t size : DimsOf(*heaviest)) counts.insert(size);
  }
  std::optional<Region> best;
  double best_time = TimeInGraph(steps, loads);
  for (int64_t count : counts) {
    const std::optional<Instances> instances = FindInstances({&loop}, plan, count);
    for (int threads = 1; instances && threads <= kBlockThreads;
         threads = std::max(2 * threads, kWarpLanes)) {
      Region region = {{&loop}, *instances, threads};
      const double alone = TimeInTeam(region, steps, loads);
      const double time =
          alone * std::max(static_cast<double>(count * threads) / kBusyThreads, 1.0);
      if (time >= best_time || (threads == 1 && alone > kMostUnrolledSteps) || !ChooseHomes(region))
        continue;
      best = std::move(region);
      best_time = time;
    }
  }
  return best;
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
  std::optional<Instances> one = FindInstances(ops, plan, 1);
  if (!one) return;
  Region& region = regions.emplace_back(Region{ops, *std::move(one), kWarpLanes});
  for (const auto& [op, load] : LoadsOf(WithCallees(ops))) {
    while (region.threads < std::min<double>(load.parallelism, kBlockThreads)) region.threads *= 2;
  }
  ChooseHomes(region);
}

}  // namespace

std::vector<Region> FindRegions(const HloComputation& computation, const MemoryPlan& plan) {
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
    if (std::optional<Region> loop =
            op->is(Opcode::kWhile) ? RegionOfLoop(*op, plan) : std::nullopt)
      regions.push_back(*std::move(loop));
  }
  AddRun(run, plan, regions);
  return regions;
}

}  // namespace kiln::gpu
