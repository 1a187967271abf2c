#include "analysis/accesses.h"

#include <algorithm>

#include "ir/dims.h"

namespace kiln {

void Accesses::Add(const HloInstruction& op, const Index& index) {
  if (&op == given_ || !seen_.insert(Join(Dims{op.id()}, KeyOf(index))).second) return;
  if (op.operand_count() == 0) return places_.push_back({&op, Linearize(index, op.dims())});
  const auto start = [&](const HloInstruction& source, const Index& at, int64_t max) {
    Add(source, at);
    return context_.Variable(0, max, Lanes(at));
  };
  for (const ReadCase& option : CasesAt(op, index, context_.Variables(InnerDims(op)), start)) {
    for (const Affine& condition : option.conditions) places_.push_back({nullptr, condition});
    for (const OperandRead& read : option.reads) Add(*op.operand(read.operand), read.index);
  }
}

bool Accesses::AreWholeVectors() const {
  return std::ranges::all_of(places_, [](const Place& place) {
    return place.at.lanes() == 1 || (place.array != nullptr && IsContiguous(place.at));
  });
}

}  // namespace kiln
