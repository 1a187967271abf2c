// Finding the float weights of a computation's layers and embeddings.
#ifndef KILN_PASSES_WEIGHTS_FIND_H_
#define KILN_PASSES_WEIGHTS_FIND_H_

#include <vector>

#include "kiln/builder.h"

namespace kiln {

struct Weight {
  Op value;
  // The constant that it is a view of.
  const HloInstruction* constant;
  // Its dimensions, with those that a scale may span last, and how many elements those hold.
  Dims order;
  int64_t depth, last_depth;
  // By products and lookups, each perhaps through conversions.
  std::vector<HloInstruction::Use> uses;
  // It is an embedding, or of a layer that has no other before it or none after.
  bool is_sensitive = false;
};

// Those of dots and convolutions in the order of their first uses, and then the other embeddings.
// It first frees the weights that a dot repeats for each batch.
std::vector<Weight> FindWeights(HloComputation& computation);

}  // namespace kiln

#endif  // KILN_PASSES_WEIGHTS_FIND_H_
