// Recognises a softmax between two dots. It follows index maps and not a pattern of ops, so the
// order and the grouping of dimensions do not matter.
#ifndef KILN_PASSES_ATTENTION_SOFTMAX_H_
#define KILN_PASSES_ATTENTION_SOFTMAX_H_

#include <cstdint>
#include <optional>
#include <set>
#include <vector>

#include "absl/status/statusor.h"
#include "analysis/affine.h"
#include "kiln/builder.h"

namespace kiln {

// A way from an op to one of its inputs, as the operand that is taken at each op.
struct Path {
  Op end = nullptr;
  std::vector<HloInstruction::Use> links;

  void Take(int64_t operand);
  // The element of `end` that the first op reads at `index`. A dot reads it at `term`.
  Index Follow(Index index, const Affine& term = 0) const;
};

// A way from `from` to `to` through elementwise ops and views, if all of them lead to one element.
std::optional<Path> PathBetween(Op from, Op to);

bool DependsOn(const Affine& expression, const Affine& variable);
bool DependsOn(const Index& index, const Affine& variable);
// A reshape, transpose, broadcast or static slice.
bool IsStaticView(const HloInstruction& op);
// A conversion to a float that holds more bits.
bool Widens(const HloInstruction& op);
// The element that a dot or a reduce reads of an operand, for one of the terms at `index`.
Index TermOf(const HloInstruction& op, int64_t operand, const Index& index, const Affine& term);

// root = softmax(scores) . values, where the scores are any elementwise function of queries . keys.
struct Softmax {
  // The second dot, or its quotient by the sum. Its `width_dim` comes from the values.
  Op root;
  int64_t width_dim, key_count;
  // From the root, with a key as the term.
  Path values, scores;
  // From the scores to the first dot, and which of its operands has the keys.
  Path product;
  int64_t key_side;
  // Of the scores.
  int64_t key_dim;
  // Masks end the keys at these. With none left, the result is 0 or else NaN.
  std::set<Op> sizes;
  bool is_zero_without_keys = false;
  // The types that the program converts the sum and the quotients to.
  ElementType sum_type = ElementType::kF32, share_type = ElementType::kF32;
  // All from the first dot to the root. Nothing else uses any but the root.
  std::set<Op> ops;

  Op queries() const { return product.end->operand(1 - key_side); }
  Op keys() const { return product.end->operand(key_side); }
  bool rounds_shares() const {
    return sum_type != ElementType::kF32 || share_type != ElementType::kF32;
  }
};

// NotFound if `root` does not end a softmax between two dots. Unimplemented, with the reason, if it
// ends one of another form.
absl::StatusOr<Softmax> ReadSoftmax(Op root);

}  // namespace kiln

#endif  // KILN_PASSES_ATTENTION_SOFTMAX_H_
