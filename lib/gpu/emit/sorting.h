// Sorts rows of keys, for the ops and for scatter.
#ifndef KILN_GPU_EMIT_SORTING_H_
#define KILN_GPU_EMIT_SORTING_H_

#include <functional>
#include <vector>

#include "gpu/emit/launches.h"

namespace kiln::gpu {

// Keys are as memory has them. A position is where an element starts, and a place where it ends.
struct Sorting {
  int64_t rows, length;
  // Only so many first places of each row are stored.
  int64_t kept;
  std::vector<ElementType> key_types;
  std::function<Values(Team&, const Affine& row, const Affine& position)> keys;
  std::function<Value(const Values& a, const Values& b)> less;
  std::function<void(Team&, const Affine& row, const Affine& place, const Affine& position,
                     const Values& keys)>
      store;
};

// The sort is stable, and gives a permutation whatever `less` says.
void Sort(Launches& launches, const Sorting& sorting);

// A sort or a topk, which is a fusion's root.
void EmitSort(Launches& launches, const HloInstruction& op);

}  // namespace kiln::gpu

#endif  // KILN_GPU_EMIT_SORTING_H_
