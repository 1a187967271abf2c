#include "cpu/emit/extents.h"

#include <algorithm>
#include <numeric>

#include "analysis/extents.h"
#include "ir/dims.h"
#include "ir/limits.h"

namespace kiln::cpu {
namespace {

int64_t PeriodOf(const Limit& limit) { return limit.stride * limit.count; }

// How many steps of `length` elements cover what is needed of a period.
Affine Steps(const Limit& limit, int64_t length) {
  return (limit.size * limit.stride + (length - 1)) / length;
}

LiveBox Whole(const Dims& dims) {
  return {dims, {dims.begin(), dims.end()}, Sequence(0, std::ssize(dims))};
}

// Starts a dimension at this period, if it lies inside one.
void Split(LiveBox& box, int64_t period) {
  const std::optional<PeriodPlace> place = PlaceOfPeriod(period, box.dims);
  if (!place || place->steps == box.dims[place->dim]) return;
  box.dims[place->dim] /= place->steps;
  box.dims.insert(box.dims.begin() + place->dim + 1, place->steps);
  box.sources.insert(box.sources.begin() + place->dim, box.sources[place->dim]);
}

}  // namespace

Limits LimitsOf(Loops& loops, const HloInstruction& fusion, const std::vector<Buffer>& operands) {
  const auto& extents = fusion.attrs<FusionAttrs>().extents;
  Limits limits;
  for (auto size = operands.end() - std::ssize(extents); const auto& [stride, count] : extents) {
    const Buffer& buffer = *size++;
    if (!buffer.pointer || stride > kMaxExtent / count) continue;
    Code& code = loops.code();
    const Value clamped =
        Min(Max(loops.Load(buffer, buffer.origin), code.Index(0)), code.Index(count));
    limits.push_back({stride, count, loops.Name(clamped, 0, count)});
  }
  return limits;
}

Limits OfRuns(const Limits& limits, int64_t length) {
  Limits runs;
  for (const Limit& limit : limits) {
    if (PeriodOf(limit) <= length || PeriodOf(limit) % length != 0) continue;
    runs.push_back({1, PeriodOf(limit) / length, Steps(limit, length)});
  }
  return runs;
}

Limits Either(Loops& loops, const Limits& a, const Limits& b) {
  Limits both;
  for (const Limit& limit : a) {
    const auto other = std::ranges::find(b, PeriodOf(limit), PeriodOf);
    if (other != b.end())
      both.push_back({1, PeriodOf(limit), loops.Max(Steps(limit, 1), Steps(*other, 1))});
  }
  return both;
}

Portion PortionOf(Loops& loops, const Limits& limits) {
  Portion portion;
  for (const Limit& limit : limits) portion = portion.Times(loops, limit.size, limit.count);
  return portion;
}

bool LiveBox::is_whole() const { return ends == Index(dims.begin(), dims.end()); }

LiveBox LiveBox::Of(const Dims& wanted) const {
  Dims pieces = Sequence(0, std::ssize(dims));
  std::erase_if(pieces, [&](int64_t d) { return !Contains(wanted, sources[d]); });
  return {Pick(dims, pieces), Pick(ends, pieces), Pick(sources, pieces)};
}

LiveBox BoxOf(Loops& loops, const Dims& dims, const Limits& limits) {
  LiveBox box = Whole(dims);
  for (const Limit& limit : limits) Split(box, PeriodOf(limit));
  box.ends = {box.dims.begin(), box.dims.end()};
  for (const Limit& limit : limits) {
    const std::optional<PeriodPlace> place = PlaceOfPeriod(PeriodOf(limit), box.dims);
    if (place && place->steps == box.dims[place->dim])
      box.ends[place->dim] = loops.Min(box.ends[place->dim], Steps(limit, place->stride));
  }
  return box;
}

LiveBox PartOf(Loops& loops, const LiveBox& box, const Part& part, const Dims& dims) {
  const std::optional<Dims> own = RowDims(box.dims, part.count);
  if (!own || box.is_whole()) return Whole(dims);
  const Index origin = IndexInRow(box.dims, part.count, part.index, Index(own->size()));
  LiveBox within = {*own, {}, box.sources};
  for (size_t d = 0; d < own->size(); ++d) {
    within.ends.push_back(box.is_limited(d) ? loops.Clamp(box.ends[d] - origin[d], (*own)[d])
                                            : (*own)[d]);
  }
  return within;
}

Affine CountOf(Loops& loops, const Index& ends) {
  Affine count = 1;
  for (const Affine& end : ends) count = loops.Times(count, end);
  return count;
}

Index PositionOf(Loops& loops, Affine number, const Index& ends) {
  Dims most;
  for (const Affine& end : ends) most.push_back(end.max());
  if (std::ranges::all_of(ends, &Affine::is_constant)) return Delinearize(number, most);
  Index position(ends.size());
  const size_t first = std::ranges::find_if(most, [](int64_t n) { return n > 1; }) - most.begin();
  for (size_t d = ends.size(); d-- > first;) {
    if (most[d] <= 1) continue;
    const Affine outer = d == first ? 0 : loops.Over(number, ends[d]);
    position[d] = loops.Name(loops.Emit(number - loops.Times(outer, ends[d])), 0, most[d] - 1);
    number = outer;
  }
  return position;
}

Affine OffsetOf(Loops& loops, const Affine& number, const LiveBox& box) {
  if (box.is_whole()) return number;
  // A whole dimension goes with the one before it, which saves a division.
  Dims dims = {1};
  Index ends = {1};
  for (size_t d = 0; d < box.dims.size(); ++d) {
    if (box.is_limited(d)) {
      dims.push_back(box.dims[d]);
      ends.push_back(box.ends[d]);
    } else {
      dims.back() *= box.dims[d];
      ends.back() = ends.back() * box.dims[d];
    }
  }
  return loops.Opaque(Linearize(PositionOf(loops, number, ends), dims));
}

}  // namespace kiln::cpu
