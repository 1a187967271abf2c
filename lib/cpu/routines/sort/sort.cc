#include "cpu/routines/sort/sort.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <optional>

#include "cpu/routines/sort/kernels.h"
#include "ir/dims.h"
#include "ir/steps.h"

namespace kiln::cpu {
namespace {

using Shapes = std::vector<Shape>;

struct Step {
  SortKernel kernel;  // Without its buffers.
  void (*emit)(Loops&, const SortKernel&, Tasks&);
};

// Nothing unless its working arrays are as LowerSorts makes them.
std::optional<Step> ReadStep(const HloInstruction& op) {
  const std::string_view name = StepName(op);
  const std::optional<SortSpec> spec = name.starts_with("sort_") ? SpecOf(op) : std::nullopt;
  if (!spec) return std::nullopt;
  SortKernel kernel = {.spec = *spec};
  Shapes taken, made = op.shape().Leaves();
  for (size_t i = op.callee()->parameters().size(); i < op.operands().size(); ++i) {
    taken.push_back(op.operands()[i]->shape());
  }
  if (IsLastStep(op)) made.erase(made.begin(), made.begin() + std::ssize(spec->results));
  if (name != kSortColumns && IsLastStep(op) && !taken.empty()) {
    const int64_t count = taken.back().element_count() / 2;
    if (count <= kMostSortRanges && taken.back() == Shape(ElementType::kS32, {2, count})) {
      kernel.ranges = static_cast<int>(count);
      taken.pop_back();
    }
  }
  if (taken.empty() && made.empty()) {
    if (name == kSortRows) return Step{kernel, EmitSortRows};
    if (name == kSortColumns && spec->length <= kLongestColumn)
      return Step{kernel, EmitSortColumns};
    return std::nullopt;
  }

  kernel.buckets = (taken.empty() ? made : taken)[0].element_count() / spec->rows - 2;
  if (kernel.buckets < 2 || !std::has_single_bit<uint64_t>(kernel.buckets) ||
      kernel.buckets * kSamplesPerBucket > spec->length) {
    return std::nullopt;
  }
  const auto [splitters, items, bounds, work] = BucketShapesOf(*spec, kernel.buckets);
  const auto is = [&](std::string_view step, const Shapes& operands, const Shapes& results) {
    return name == step && IsLastStep(op) == (step == kSortFinish) && taken == operands &&
           made == results;
  };
  if (is(kSortSample, {}, {splitters})) return Step{kernel, EmitSortSample};
  if (is(kSortSplit, {splitters}, {items, bounds})) return Step{kernel, EmitSortSplit};
  if (is(kSortFinish, {splitters, items, bounds}, {work})) return Step{kernel, EmitSortFinish};
  return std::nullopt;
}

void EmitStep(Loops& loops, const HloInstruction& op, const std::vector<Buffer>& operands,
              const std::vector<Buffer>& results, Tasks& tasks) {
  auto [kernel, emit] = *ReadStep(op);
  const auto first_operand = operands.begin() + std::ssize(op.callee()->parameters());
  const auto first_result =
      results.begin() + (IsLastStep(op) ? std::ssize(kernel.spec.results) : 0);
  kernel.operands = {operands.begin(), first_operand};
  kernel.working_operands = {first_operand, operands.end()};
  kernel.results = {results.begin(), first_result};
  kernel.working_results = {first_result, results.end()};
  const Dims& dims = kernel.spec.op->operand(0)->dims();
  for (const auto& [d, operand] : kernel.spec.sizes) {
    const Value given = loops.Load(operands[operand], operands[operand].origin);
    const Affine size = loops.Name(AtMost(AtLeast(given, 0), dims[d]), 0, dims[d]);
    if (d == std::ssize(dims) - 1) {
      kernel.length = size;
    } else {
      kernel.row_limits.push_back({Strides(dims)[d] / dims.back(), dims[d], size});
    }
  }
  emit(loops, kernel, tasks);
}

}  // namespace

void EmitSort(Loops& loops, const HloInstruction& op, const Limits& limits,
              const std::vector<Buffer>& operands, const std::vector<Buffer>& results,
              Tasks& tasks) {
  const std::optional<SortSpec> spec = SpecOf(op);
  const Limits rows = OfRuns(limits, op.shape().Leaves()[0].dims().back());
  if (!spec) return EmitMergeSort(loops, op, rows, operands, results, tasks);
  EmitSortRows(loops, {.spec = *spec, .operands = operands, .results = results, .row_limits = rows},
               tasks);
}

Routine SortRoutineFor(const HloInstruction& op) { return ReadStep(op) ? EmitStep : nullptr; }

double SortCycles(const SortSpec& spec) {
  const double level = kSplitByteCycles * ByteWidth(spec.item_type().scalar);
  const double each = KeepsFew(spec) ? kCandidateCycles : level * std::log2(spec.length);
  return static_cast<double>(spec.rows) * (kKernelCycles + static_cast<double>(spec.length) * each);
}

}  // namespace kiln::cpu
