// Sorts the indices of a row with the comparator compiled in, then reads each array through them.
#include <bit>
#include <cmath>

#include "codegen/code/primitives.h"
#include "codegen/math/elements.h"
#include "codegen/math/elementwise.h"
#include "cpu/routines/sort/kernels.h"

namespace kiln::cpu {
namespace {

using enum Scalar;
using Precedes = std::function<Value(Value a, Value b)>;

// Merges the runs of `from` that meet at `middle` into `to`, without branches.
void Merge(Value from, Value to, Value begin, Value middle, Value end, const Precedes& precedes) {
  from.code().For(begin, end, 1, {begin, middle}, [&](Value out, const Values& next) {
    const Value left = Read(from, kS64, Min(next[0], middle - 1));
    const Value right = Read(from, kS64, Min(next[1], end - 1));
    const Value take_right = (next[0] >= middle) | ((next[1] < end) & precedes(right, left));
    Write(to, out, Select(take_right, right, left));
    return Values{next[0] + Cast(~take_right, kS64), next[1] + Cast(take_right, kS64)};
  });
}

// Returns whichever of the two arrays has the result.
Value MergeSort(Value indices, Value spare, int64_t count, const Precedes& precedes) {
  Code& code = indices.code();
  const Value size = code.Index(count);
  const Value levels = code.Index(std::bit_width<uint64_t>(count - 1));
  return code.For(code.Index(0), levels, 1, {indices, spare},
                  [&](Value level, const Values& arrays) {
                    const Value run = code.Index(1) << level;
                    code.For(code.Index(0), ((size - 1) >> (level + 1)) + 1, 1, [&](Value pair) {
                      const Value begin = pair << (level + 1);
                      const Value middle = Min(begin + run, size);
                      Merge(arrays[0], arrays[1], begin, middle, Min(middle + run, size), precedes);
                    });
                    return Values{arrays[1], arrays[0]};
                  })[0];
}

}  // namespace

void EmitMergeSort(Loops& loops, const HloInstruction& op, const Limits& row_limits,
                   const std::vector<Buffer>& operands, const std::vector<Buffer>& results,
                   Tasks& tasks) {
  Code& code = loops.code();
  const int64_t count = op.operand(0)->shape().element_count();
  const int64_t length = op.operand(0)->dims().back();
  const Value indices = tasks.Scratch(ElementType::kS64, length).pointer;
  const Value spare = tasks.Scratch(ElementType::kS64, length).pointer;
  const double cycles = static_cast<double>(count) * kMergeCycles * std::log2(length);
  const LiveBox rows = BoxOf(loops, {count / length}, row_limits);
  const auto sort_row = [&](const Affine& number) {
    const Affine row = OffsetOf(loops, number, rows);
    Values from, to;
    for (const Buffer& operand : operands) from.push_back(loops.Address(operand, row * length));
    for (const Buffer& result : results) to.push_back(loops.Address(result, row * length));
    const auto element = [&](size_t array, Value index) {
      return Read(from[array], MemoryScalar(operands[array].type), index);
    };
    code.For(code.Index(0), code.Index(length), 1, [&](Value i) { Write(indices, i, i); });
    const Value order = MergeSort(indices, spare, length, [&](Value a, Value b) {
      Values arguments;
      for (size_t i = 0; i < from.size(); ++i) {
        for (Value index : {a, b})
          arguments.push_back(FromMemory(operands[i].type, element(i, index)));
      }
      return EmitScalarComputation(*op.callee(), arguments)[0];
    });
    code.For(code.Index(0), code.Index(length), 1, [&](Value place) {
      const Value index = Read(order, kS64, place);
      for (size_t i = 0; i < to.size(); ++i) Write(to[i], place, element(i, index));
    });
  };
  tasks.Share(CountOf(loops, rows.ends), cycles, sort_row, PortionOf(loops, row_limits));
}

}  // namespace kiln::cpu
