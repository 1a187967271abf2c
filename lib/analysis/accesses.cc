#include "analysis/accesses.h"

#include <algorithm>

#include "analysis/reads.h"

namespace kiln {

void Accesses::Add(const HloInstruction& op, const Index& index) {
  for (const Evaluation& read : EvaluationsOf(op, index, context_, given_)) {
    if (read.op->operand_count() == 0)
      places_.push_back({read.op, Linearize(read.index, read.op->dims())});
    for (const Affine& condition : read.conditions) places_.push_back({nullptr, condition});
  }
}

bool Accesses::AreWholeVectors() const {
  return std::ranges::all_of(places_, [](const Place& place) {
    return place.at.lanes() == 1 || (place.array != nullptr && IsContiguous(place.at));
  });
}

}  // namespace kiln
