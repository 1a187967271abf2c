// A sample sort, in which threads share one long row. A sample of its items gives the splitters
// between buckets. Each chunk of the row is split into a piece for each bucket, and each bucket
// then collects its pieces and sorts them.
#include <algorithm>
#include <bit>
#include <functional>

#include "codegen/code/permute.h"
#include "codegen/code/primitives.h"
#include "cpu/routines/sort/kernels.h"
#include "ir/dims.h"

namespace kiln::cpu {
namespace {

using enum Scalar;

// A row of splitters has the largest item of each bucket, then the WordScale.
Value SplittersOf(Loops& loops, const SortKernel& kernel, const Buffer& all, const Affine& row) {
  return loops.Address(all, row * (kernel.buckets + 2));
}

SortRow ScaledRow(Loops& loops, const SortKernel& kernel, const Affine& number) {
  const Value splitters = SplittersOf(loops, kernel, kernel.working_operands[0], number);
  const Value scale = loops.code().Index(kernel.buckets);
  SortRow row = kernel.Row(loops, number);
  row.SetScale({Read(splitters, kU64, scale), Read(splitters, kU64, scale + 1)});
  return row;
}

// A row of work has two arrays, in which each bucket has padding of its own.
int64_t WorkLength(const SortSpec& spec, int64_t buckets) {
  return spec.length + buckets * kItemPadding;
}

// A call has 2^levels buckets: as many as LowerSorts would choose for its length, or else one.
struct Buckets {
  Value levels;
  Affine count;
};

Buckets BucketsOf(Loops& loops, const SortKernel& kernel) {
  const Value most = loops.code().Index(std::countr_zero<uint64_t>(kernel.buckets));
  if (kernel.length.is_constant()) return {most, kernel.buckets};
  const Value length = loops.Emit(kernel.length);
  const Value pieces = AsUnsigned(length / Like(length, kShortestPiece) | 1);
  const Value even = AsSigned(Like(pieces, 63) - CountLeadingZeros(pieces)) >> 1;
  const Value levels = Select(length < kShortestSharedRow, Like(most, 0), Min(even, most));
  return {levels, loops.Name(Like(levels, 1) << levels, 1, kernel.buckets)};
}

int64_t LongestChunk(const SortKernel& kernel) {
  const int64_t length = kernel.spec.length, at_bound = CeilDiv(length, kernel.buckets);
  if (kernel.length.is_constant()) return at_bound;
  // With fewer buckets, a row is shorter than 4 * kShortestPiece times their square.
  const int64_t with_fewer = std::max(kShortestSharedRow, 2 * kShortestPiece * kernel.buckets);
  return std::max(at_bound, std::min(length, with_fewer));
}

// A task for each of `each` pieces of each row, or fewer where a call has little of `cycles`.
void AddPieces(Loops& loops, const SortKernel& kernel, Tasks& tasks, const Affine& each,
               double cycles,
               const std::function<void(const Affine& row, const Affine& piece)>& body) {
  const LiveBox rows = kernel.Rows(loops);
  const Affine count = loops.Times(CountOf(loops, rows.ends), each);
  const auto run = [&](const Affine& task) {
    const Affine number = loops.Over(task, each);
    const Affine piece =
        loops.Name(loops.Emit(task - loops.Times(number, each)), 0, each.max() - 1);
    body(OffsetOf(loops, loops.Min(number, kernel.spec.rows - 1), rows), piece);
  };
  if (kernel.length.is_constant()) return tasks.Add(count, run);
  tasks.Share(count, cycles, run, kernel.Work(loops));
}

}  // namespace

BucketShapes BucketShapesOf(const SortSpec& spec, int64_t buckets) {
  const ElementType item = SortKernel{.spec = spec}.item_type();
  return {.splitters = Shape(ElementType::kS64, {spec.rows, buckets + 2}),
          .items = Shape(item, {spec.rows, spec.length}),
          .bounds = Shape(ElementType::kS32, {spec.rows, buckets, buckets + 1}),
          .work = Shape(item, {spec.rows, 2, WorkLength(spec, buckets)})};
}

void EmitSortSample(Loops& loops, const SortKernel& kernel, Tasks& tasks) {
  Code& code = loops.code();
  const SortSpec& spec = kernel.spec;
  const Scalar type = spec.item_type().scalar;
  const Value samples =
      tasks.Scratch(kernel.item_type(), kernel.buckets * kSamplesPerBucket).pointer;
  const Value zero = code.Index(0), buckets = loops.Emit(BucketsOf(loops, kernel).count);
  const Value count = buckets * kSamplesPerBucket, stride = loops.Emit(kernel.length) / count;
  const Value end = Select(buckets > 1, count, zero);
  const auto cycles = static_cast<double>(spec.ItemHoldsKeys() ? 0 : spec.rows * spec.length);
  AddPieces(loops, kernel, tasks, 1, cycles, [&](const Affine& number, const Affine&) {
    SortRow row = kernel.Row(loops, number);
    const Value splitters = SplittersOf(loops, kernel, kernel.working_results[0], number);
    const WordScale scale = row.Measure();
    Write(splitters, code.Index(kernel.buckets), scale.least);
    Write(splitters, code.Index(kernel.buckets + 1), scale.shift);
    code.For(zero, end, 1, [&](Value i) {
      // Scattered, so as not to fall in with a period of the row.
      constexpr int64_t kGoldenRatio = 0x9E3779B9;
      const Value within = ((i * i * kGoldenRatio & UINT32_MAX) * stride) >> 32;
      Write(samples, i, row.Items(i * stride + within, 1));
    });

    // Each sample goes to the bucket of its rank. Ties may leave a bucket without any.
    const Value lowest = code.Index(INT64_MIN);
    code.For(zero, buckets, 1, [&](Value bucket) { Write(splitters, bucket, lowest); });
    code.For(zero, end, 1, [&](Value i) {
      constexpr int kLanes = 32;
      const Value sample = Read(samples, type, i);
      const Value rank = code.For(zero, end, kLanes, {zero}, [&](Value j, const Values& sum) {
        return Values{sum[0] + CountTrue(Read(samples, type, j, kLanes) < sample)};
      })[0];
      const Value bucket = rank / code.Index(kSamplesPerBucket);
      Write(splitters, bucket, Max(Read(splitters, kS64, bucket), Cast(sample, kS64)));
    });
    // Items that may still change places with each other must share a bucket.
    const uint64_t any_index = spec.ItemHoldsKeys() ? 0 : LowBits(spec.index_bits());
    code.For(zero, buckets, 1, {lowest}, [&](Value bucket, const Values& before) {
      const Value splitter = Max(before[0], Read(splitters, kS64, bucket) | any_index);
      Write(splitters, bucket, splitter);
      return Values{splitter};
    });
  });
}

void EmitSortSplit(Loops& loops, const SortKernel& kernel, Tasks& tasks) {
  Code& code = loops.code();
  const SortSpec& spec = kernel.spec;
  const Scalar type = spec.item_type().scalar;
  const int64_t buckets = kernel.buckets;
  const auto [levels, chunks] = BucketsOf(loops, kernel);
  const Value scratch = tasks.Scratch(kernel.item_type(), LongestChunk(kernel)).pointer;
  // For each piece, at its first bucket: in which array it is.
  const Value sides = tasks.Scratch(ElementType::kS64, buckets).pointer;
  const Value zero = code.Index(0), last = loops.Emit(chunks);
  const double cycles = SortCycles(spec) / 4;
  AddPieces(loops, kernel, tasks, chunks, cycles, [&](const Affine& number, const Affine& chunk) {
    const Value begin = loops.Emit(PartStart(loops, chunk, chunks, kernel.length));
    const Value end = loops.Emit(PartStart(loops, chunk + 1, chunks, kernel.length));
    const Value splitters = SplittersOf(loops, kernel, kernel.working_operands[0], number);
    const Value items = loops.Address(kernel.working_results[0], number * spec.length);
    const Value bounds =
        loops.Address(kernel.working_results[1], (number * buckets + chunk) * (buckets + 1));
    const auto bound = [&](Value bucket) { return Cast(Read(bounds, kS32, bucket), kS64); };
    const Quicksort quicksort(spec.item_type(), items, Advance(scratch, type, -begin));

    // Items that change sides at each level end in the first array.
    const Value first_side = levels & 1;
    ScaledRow(loops, kernel, number).StoreItems(quicksort.Array(first_side), begin, end);
    Write(sides, zero, first_side);
    Write(bounds, zero, Cast(begin, kS32));
    Write(bounds, last, Cast(end, kS32));
    code.For(zero, levels, 1, [&](Value level) {
      const Value width = last >> level;
      code.For(zero, code.Index(1) << level, 1, [&](Value piece) {
        const Value first = piece * width, upper = first + (width >> 1);
        const auto [middle, side] =
            quicksort.Split(bound(first), bound(first + width), Read(sides, kS64, first),
                            Cast(Read(splitters, kS64, upper - 1), type));
        Write(bounds, upper, Cast(middle, kS32));
        Write(sides, first, side);
        Write(sides, upper, side);
      });
    });
    code.For(zero, last, 1, [&](Value bucket) {
      code.If(NotEqual(Read(sides, kS64, bucket), 0), [&] {
        CopyItems(quicksort.Array(code.Index(1)), items, type, bound(bucket), bound(bucket + 1));
      });
    });
  });
}

void EmitSortFinish(Loops& loops, const SortKernel& kernel, Tasks& tasks) {
  Code& code = loops.code();
  const SortSpec& spec = kernel.spec;
  const Scalar type = spec.item_type().scalar;
  const int64_t buckets = kernel.buckets, work_length = WorkLength(spec, buckets);
  // Nearly every bucket fits here, which is likelier to be in cache than its part of the work.
  const int64_t room = 2 * spec.length / buckets;
  const Value scratch = tasks.Scratch(kernel.item_type(), 2 * (room + kItemPadding)).pointer;
  const Affine count = BucketsOf(loops, kernel).count;
  const Value zero = code.Index(0), chunks = loops.Emit(count);
  const double cycles = SortCycles(spec);
  AddPieces(loops, kernel, tasks, count, cycles, [&](const Affine& number, const Affine& piece) {
    const Value bucket = loops.Emit(piece);
    const Value pieces = loops.Address(kernel.working_operands[1], number * spec.length);
    const Value bounds =
        loops.Address(kernel.working_operands[2], number * buckets * (buckets + 1));
    const Value work = loops.Address(kernel.working_results[0], number * 2 * work_length);
    const auto bound = [&](Value chunk, Value which) {
      return Cast(Read(bounds, kS32, chunk * (buckets + 1) + which), kS64);
    };
    const Values range =
        code.For(zero, chunks, 1, {zero, zero}, [&](Value chunk, const Values& sums) {
          return Values{sums[0] + bound(chunk, bucket) - bound(chunk, zero),
                        sums[1] + bound(chunk, bucket + 1) - bound(chunk, zero)};
        });
    const Value begin = range[0], end = range[1], fits = end - begin <= room;
    const SortRow row = ScaledRow(loops, kernel, number);
    code.If(row.IsWanted(begin, end), [&] {
      const Value items =
          Select(fits, Advance(scratch, type, -begin), Advance(work, type, bucket * kItemPadding));
      const Value spare = Advance(
          items, type, Select(fits, code.Index(room + kItemPadding), code.Index(work_length)));
      code.For(zero, chunks, 1, {begin}, [&](Value chunk, const Values& place) {
        const Value first = bound(chunk, bucket), last = bound(chunk, bucket + 1);
        CopyItems(pieces, Advance(items, type, place[0] - first), type, first, last);
        return Values{place[0] + last - first};
      });
      row.Finish(items, spare, begin, end, spec.length);
    });
  });
}

}  // namespace kiln::cpu
