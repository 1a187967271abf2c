// All that decides which memory the elements of an expression read.
#ifndef KILN_ANALYSIS_ACCESSES_H_
#define KILN_ANALYSIS_ACCESSES_H_

#include <vector>

#include "analysis/index_map.h"

namespace kiln {

class Accesses {
 public:
  // An offset into an op that has no operands or, with no array, a condition.
  struct Place {
    const HloInstruction* array;
    Affine at;
  };

  // The elements of `given` need nothing.
  explicit Accesses(AffineContext& context, const HloInstruction* given = nullptr)
      : context_(context), given_(given) {}

  void Add(const HloInstruction& op, const Index& index);

  const std::vector<Place>& places() const { return places_; }
  // Whether the lanes agree in each condition, and read one element of each array or neighbours.
  bool AreWholeVectors() const;

 private:
  AffineContext& context_;
  const HloInstruction* given_;
  std::vector<Place> places_;
};

}  // namespace kiln

#endif  // KILN_ANALYSIS_ACCESSES_H_
