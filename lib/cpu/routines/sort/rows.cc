// Sorts whole rows, each in one thread's scratch memory.
#include "codegen/code/permute.h"
#include "codegen/code/primitives.h"
#include "cpu/routines/sort/kernels.h"
#include "ir/dims.h"

namespace kiln::cpu {
namespace {

using enum Scalar;

// Words are scanned this many at a time.
constexpr int kBlock = 32;

int64_t GroupCount(const SortSpec& spec) { return RoundUp(2 * spec.kept, kBlock); }
int64_t ShortestToKeepFew(const SortSpec& spec) { return kRowPerGroup * GroupCount(spec); }

// A leading word that at least `kept` of the row's, and usually few more, do not exceed. The row is
// dealt into groups, and about that many of their minima do not exceed it.
Value BoundOfKept(Code& code, const SortSpec& spec, const SortRow& row, Value minima) {
  const int64_t groups = GroupCount(spec);
  const Scalar type = row.LeadingWords(code.Index(0), 1).type();
  code.For(code.Index(0), code.Index(groups), kBlock, [&](Value group) {
    const Values least =
        code.For(code.Index(0), row.length() - (groups - 1), groups,
                 {Splat(code.Integer(type, -1), kBlock)}, [&](Value i, const Values& so_far) {
                   return Values{Min(so_far[0], row.LeadingWords(group + i, kBlock))};
                 });
    Store(Advance(minima, type, group), least[0]);
  });
  const auto bisect = [&](const Values& bounds) {
    const Value middle = bounds[0] + ((bounds[1] - bounds[0]) >> 1);
    const Value count = code.For(
        code.Index(0), code.Index(groups), kBlock, {code.Index(0)},
        [&](Value i, const Values& sum) {
          return Values{sum[0] + CountTrue(Load(Advance(minima, type, i), type, kBlock) <= middle)};
        })[0];
    const Value is_low = count < spec.kept, is_near = count <= spec.kept + spec.kept / 4;
    return Values{Select(is_low, middle + 1, Select(is_near, middle, bounds[0])),
                  Select(is_low, bounds[1], middle)};
  };
  return code.While(
      {code.Integer(type, 0), code.Integer(type, -1)},
      [&](const Values& bounds) { return bounds[0] < bounds[1]; }, bisect)[1];
}

// Lists the items whose leading words do not exceed `bound`, and returns their number.
Value CollectUpTo(Value bound, const SortSpec& spec, const SortRow& row, Value items) {
  Code& code = bound.code();
  const Scalar type = spec.item_type().scalar;
  const auto collect = [&](Value begin, Value end, int lanes, const Values& before) {
    return code.For(begin, end, lanes, before, [&](Value i, const Values& count) {
      const Value passes = row.LeadingWords(i, lanes) <= bound;
      Store(Advance(items, type, count[0]), Partition(row.Items(i, lanes), passes));
      return Values{count[0] + CountTrue(passes)};
    });
  };
  const Value whole = row.length() - (row.length() & (kBlock - 1));
  const Values count =
      code.For(code.Index(0), whole, kBlock, {code.Index(0)}, [&](Value i, const Values& before) {
        return code.IfElse(
            Any(row.LeadingWords(i, kBlock) <= bound),
            [&] { return collect(i, i + kBlock, PartitionLanes(code.target(), type), before); },
            [&] { return before; });
      });
  return collect(whole, row.length(), 1, count)[0];
}

}  // namespace

bool KeepsFew(const SortSpec& spec) { return ShortestToKeepFew(spec) <= spec.length; }

void EmitSortRows(Loops& loops, const SortKernel& kernel, Tasks& tasks) {
  Code& code = loops.code();
  const SortSpec& spec = kernel.spec;
  const Value items = tasks.Scratch(kernel.item_type(), spec.length + kItemPadding).pointer;
  const Value spare = tasks.Scratch(kernel.item_type(), spec.length + kItemPadding).pointer;
  const LiveBox rows = kernel.Rows(loops);
  const auto sort_row = [&](const Affine& number) {
    SortRow row = kernel.Row(loops, OffsetOf(loops, number, rows));
    row.Measure();
    const auto few = [&] {
      return Values{CollectUpTo(BoundOfKept(code, spec, row, spare), spec, row, items)};
    };
    const auto all = [&] {
      row.StoreItems(items, code.Index(0), row.length());
      return Values{row.length()};
    };
    const Values count = !KeepsFew(spec) ? all()
                         : kernel.length.is_constant()
                             ? few()
                             : code.IfElse(row.length() >= ShortestToKeepFew(spec), few, all);
    row.Finish(items, spare, code.Index(0), count[0], spec.length);
  };
  tasks.Share(CountOf(loops, rows.ends), SortCycles(spec), sort_row, kernel.Work(loops));
}

}  // namespace kiln::cpu
