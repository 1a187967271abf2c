// The groups and rows of attention that a call needs, and their elements.
#ifndef KILN_CPU_ROUTINES_ATTENTION_ROWS_H_
#define KILN_CPU_ROUTINES_ATTENTION_ROWS_H_

#include <functional>
#include <vector>

#include "cpu/emit/extents.h"
#include "cpu/routines/attention/form.h"

namespace kiln::cpu {

// A row is named by its index in the result, with 0 for the width. All values are f32.
class AttentionRows {
 public:
  AttentionRows(Loops& loops, const AttentionStep& step, const Limits& limits,
                const std::vector<Buffer>& operands);

  // Of the vectors that run along keys or along a head.
  int lanes() const { return lanes_; }
  const Affine& groups() const { return groups_; }
  const Affine& rows() const { return rows_; }
  // As far as the sizes of the call go.
  const Affine& keys() const { return keys_; }
  // How many chunks those are cut into.
  const Affine& chunks() const { return chunks_; }
  // Of the products at the bounds.
  Portion portion() const;

  // A group's first row, and a row of that group. Those at one position are neighbours.
  Index Group(const Affine& number);
  Index Row(const Index& group, const Affine& number);
  // The row's mask keeps no key from here on.
  Affine KeyEnd(const Index& row);

  // The vector that starts at `first`.
  Value Query(const Index& row, const Affine& first);
  Value Key(const Index& group, const Affine& key, const Affine& first);
  // Requires: the key is below keys().
  Value ValueOf(const Index& group, const Affine& key, const Affine& first);
  // The scores of a vector of `keys`, given their products with the query.
  Value Scores(const Index& row, const Affine& keys, Value products);
  void Store(const Buffer& result, Index row, const Affine& first, Value vector);
  // What a row's weighted values are multiplied by, given the sum of the weights.
  Value Normaliser(Value sum);

  // Each prefetches elements `first` to `end`.
  void PrefetchKey(const Index& group, const Affine& key, int64_t first, int64_t end);
  void PrefetchValue(const Index& group, const Affine& key);

 private:
  Value Vector(const HloInstruction& op, const Index& index);
  void Prefetch(Op op, int64_t first, int64_t end, const std::function<Index(int64_t)>& index_of);

  Loops& loops_;
  const AttentionStep& step_;
  const Attention& attention_;
  const Buffer key_ends_;
  Generator generator_;
  const int lanes_;
  // The dimensions of the result in the order that numbers the rows, and the ends along them.
  Dims row_order_;
  Index group_ends_, row_ends_;
  std::vector<Affine> sizes_;
  Affine groups_, rows_, keys_, chunks_;
};

}  // namespace kiln::cpu

#endif  // KILN_CPU_ROUTINES_ATTENTION_ROWS_H_
