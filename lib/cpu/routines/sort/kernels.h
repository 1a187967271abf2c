// The emitters among which sort.cc chooses.
#ifndef KILN_CPU_ROUTINES_SORT_KERNELS_H_
#define KILN_CPU_ROUTINES_SORT_KERNELS_H_

#include <cstdint>
#include <vector>

#include "cpu/emit/extents.h"
#include "cpu/routines/sort/row.h"
#include "cpu/routines/sort/sort.h"

namespace kiln::cpu {

struct SortKernel {
  SortSpec spec;
  // Those that the spec knows, and the others in the order that sort.h gives.
  std::vector<Buffer> operands, results, working_operands, working_results;
  int ranges = 0;
  int64_t buckets = 0;
  // What this call has of the rows, and of each one.
  Limits row_limits;
  Affine length = spec.length;

  LiveBox Rows(Loops& loops) const { return BoxOf(loops, {spec.rows}, row_limits); }
  Portion Work(Loops& loops) const {
    return PortionOf(loops, row_limits).Times(loops, length, spec.length);
  }
  SortRow Row(Loops& loops, const Affine& row) const {
    SortRow made(loops, spec, operands, results, row, length);
    if (ranges > 0) made.WantOnly(loops.Address(working_operands.back(), 0), ranges);
    return made;
  }
  ElementType item_type() const {
    return spec.item_type().scalar == Scalar::kS32 ? ElementType::kS32 : ElementType::kS64;
  }
};

void EmitSortRows(Loops& loops, const SortKernel& kernel, Tasks& tasks);
void EmitSortColumns(Loops& loops, const SortKernel& kernel, Tasks& tasks);
void EmitSortSample(Loops& loops, const SortKernel& kernel, Tasks& tasks);
void EmitSortSplit(Loops& loops, const SortKernel& kernel, Tasks& tasks);
void EmitSortFinish(Loops& loops, const SortKernel& kernel, Tasks& tasks);

// For a sort that has no keys. The result is a permutation even if the comparator is inconsistent.
void EmitMergeSort(Loops& loops, const HloInstruction& op, const Limits& row_limits,
                   const std::vector<Buffer>& operands, const std::vector<Buffer>& results,
                   Tasks& tasks);

}  // namespace kiln::cpu

#endif  // KILN_CPU_ROUTINES_SORT_KERNELS_H_
