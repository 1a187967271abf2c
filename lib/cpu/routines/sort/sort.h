// Kernels for sort and topk. All are stable.
#ifndef KILN_CPU_ROUTINES_SORT_SORT_H_
#define KILN_CPU_ROUTINES_SORT_SORT_H_

#include <cstdint>
#include <string_view>
#include <vector>

#include "cpu/emit/extents.h"
#include "cpu/routines/routines.h"
#include "cpu/routines/sort/spec.h"

namespace kiln::cpu {

// `op` is a topk, or a sort of the last dimension.
void EmitSort(Loops& loops, const HloInstruction& op, const Limits& limits,
              const std::vector<Buffer>& operands, const std::vector<Buffer>& results,
              Tasks& tasks);

// The steps into which LowerSorts turns one. `ranges` are as SortRow takes them, and optional. The
// last arguments may be run-time sizes: the computation has SizeOfRows, and masks on its rows.
//
// step     what it does                          working operands                  working results
// rows     sorts whole rows                      ranges
// columns  sorts short rows, given transposed
// sample   finds the buckets of long rows                                          splitters
// split    deals each chunk into them            splitters                         items, bounds
// finish   sorts each bucket                     splitters, items, bounds, ranges  work
inline constexpr std::string_view kSortRows = "sort_rows", kSortColumns = "sort_columns",
                                  kSortSample = "sort_sample", kSortSplit = "sort_split",
                                  kSortFinish = "sort_finish";

// Null unless `op` is one of them.
Routine SortRoutineFor(const HloInstruction& op);

// The working arrays of long rows. Each row is cut into as many chunks as there are buckets. A call
// with shorter rows uses fewer.
struct BucketShapes {
  Shape splitters, items, bounds, work;
};
BucketShapes BucketShapesOf(const SortSpec& spec, int64_t buckets);

// Whether the first elements are so few that one pass finds the candidates.
bool KeepsFew(const SortSpec& spec);
// About how long all the rows take.
double SortCycles(const SortSpec& spec);

}  // namespace kiln::cpu

#endif  // KILN_CPU_ROUTINES_SORT_SORT_H_
