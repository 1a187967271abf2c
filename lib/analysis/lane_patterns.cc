#include "analysis/lane_patterns.h"

#include <algorithm>
#include <set>

#include "analysis/thresholds.h"
#include "ir/dims.h"

namespace kiln {
namespace {

// `x` with `lane` in the place of the lane's number. None if it has other lanes.
std::optional<Affine> InLanes(const Affine& x, const Affine& lane) {
  if (x.lanes() == 1) return x;
  Affine sum = x.Uniform();
  for (const auto& [atom, factor] : x.terms()) {
    if (atom->lanes == 1) continue;
    if (atom->kind == Atom::Kind::kVariable) return std::nullopt;
    const std::optional<Affine> dividend =
        atom->kind == Atom::Kind::kLane ? lane : InLanes(atom->dividend, lane);
    if (!dividend) return std::nullopt;
    sum = sum + *dividend / atom->divisor * factor;
  }
  return sum;
}

std::vector<Dims> RunsWithStep(const std::vector<bool>& holds, int64_t step) {
  std::vector<Dims> runs;
  for (int64_t first = 0; first < std::ssize(holds); ++first) {
    if (!holds[first] || (first >= step && holds[first - step])) continue;
    runs.emplace_back();
    for (int64_t i = first; i < std::ssize(holds) && holds[i]; i += step) runs.back().push_back(i);
  }
  return runs;
}

std::vector<Dims> FewestRuns(const std::vector<bool>& holds) {
  std::vector<Dims> best = RunsWithStep(holds, 1);
  for (int64_t step = 2; step < std::ssize(holds) && best.size() > 1; ++step) {
    if (std::vector<Dims> runs = RunsWithStep(holds, step); runs.size() < best.size()) best = runs;
  }
  return best;
}

}  // namespace

std::vector<Windows> WindowsOf(const Affine& offset, int register_lanes) {
  const std::optional<Dims> all = offset.Varying().LaneValues();
  if (!all) return {};
  const auto [least, greatest] = std::ranges::minmax(*all);
  const int width = static_cast<int>(std::min<int64_t>(register_lanes, greatest - least + 1));
  std::vector<Windows> registers;
  for (int64_t first = 0; first < std::ssize(*all); first += register_lanes) {
    const int64_t end = std::min<int64_t>(first + register_lanes, std::ssize(*all));
    Windows windows = {.offsets = Pick(*all, Sequence(first, end)), .width = width};
    for (int64_t at : std::set(windows.offsets.begin(), windows.offsets.end())) {
      if (windows.starts.empty() || at >= windows.starts.back() + width)
        windows.starts.push_back(std::min(at, greatest + 1 - width));
    }
    if (2 * std::ssize(windows.starts) > std::max(register_lanes, 8)) return {};
    registers.push_back(std::move(windows));
  }
  return registers;
}

std::optional<std::vector<LaneRun>> LaneRuns(const ReadCase& reads) {
  std::vector<bool> holds;
  Conditions uniform;
  AffineContext* context = nullptr;
  for (const Affine& condition : reads.conditions) {
    if (condition.lanes() == 1) {
      uniform.push_back(condition);
      continue;
    }
    const std::optional<Dims> values = condition.LaneValues();
    if (!values) return std::nullopt;
    context = condition.terms()[0].atom->context;
    holds.resize(values->size(), true);
    for (size_t i = 0; i < holds.size(); ++i) holds[i] = holds[i] && (*values)[i] >= 0;
  }
  const std::vector<Dims> all = FewestRuns(holds);
  if (context == nullptr || std::ssize(all) > kMostLaneRuns) return std::nullopt;

  std::vector<LaneRun> runs;
  for (const Dims& lanes : all) {
    const int64_t step = lanes.size() > 1 ? lanes[1] - lanes[0] : 0;
    const Affine lane = context->Lane(static_cast<int>(lanes.size())) * step + lanes[0];
    LaneRun& run = runs.emplace_back(LaneRun{lanes, {uniform, reads.reads}});
    for (OperandRead& read : run.reads.reads) {
      for (Affine& position : read.index) {
        const std::optional<Affine> narrowed = InLanes(position, lane);
        if (!narrowed) return std::nullopt;
        position = *narrowed;
      }
    }
  }
  return runs;
}

}  // namespace kiln
