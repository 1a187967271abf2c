// Attention as the computation of a step, which any backend's kernel sees in this way.
#ifndef KILN_PASSES_ATTENTION_FORM_H_
#define KILN_PASSES_ATTENTION_FORM_H_

#include <cstdint>
#include <optional>
#include <string_view>

#include "analysis/accesses.h"
#include "passes/attention/softmax.h"

namespace kiln {

// The step takes the computation's arguments. If one of them is a mask, the next operand is its
// Summary, the KeyEnds.
inline constexpr std::string_view kAttend = "attention";

// A *row* is one query's part of the result, and is named by an index there. The rows that have the
// same keys and values, as grouped heads and the positions of one head do, are a *group*.
struct AttentionForm : Softmax {
  int64_t depth, width;
  // For each dimension of the result: how many groups lie along it, and how many rows of each.
  Dims groups, rows;

  // The dimensions in the order that numbers a group's rows. Those at one position are neighbours.
  Dims RowOrder() const;
  // In one operand of the first dot, and in the values.
  Index ProductIndex(int64_t side, const Index& row, const Affine& key, const Affine& term) const;
  Index ValueIndex(Index row, const Affine& key, const Affine& column) const;
  // Of any one key and its value, for the element of the result at `index`.
  Accesses AccessesAt(const Index& index, const Affine& term, AffineContext& context) const;
};

// Unimplemented, with the reason, if it is anything else.
absl::StatusOr<AttentionForm> ReadAttentionForm(const HloComputation& computation);

// The mask whose KeyEnds a step has.
struct EndedMask {
  // From the scores, and its dimension of keys.
  Path path;
  int64_t dim;

  static std::optional<EndedMask> Of(const HloInstruction& step, const Softmax& softmax);
  Shape EndsShape() const;
  Affine OffsetInEnds(const Softmax& softmax, const Index& row) const;
};

}  // namespace kiln

#endif  // KILN_PASSES_ATTENTION_FORM_H_
