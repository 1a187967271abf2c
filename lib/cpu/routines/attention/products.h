// The two products of attention, for a tile of rows and a block of keys.
#ifndef KILN_CPU_ROUTINES_ATTENTION_PRODUCTS_H_
#define KILN_CPU_ROUTINES_ATTENTION_PRODUCTS_H_

#include <cstdint>

#include "cpu/routines/attention/rows.h"

namespace kiln::cpu {

// Some keys of a group. `first` is a multiple of the lanes.
struct KeyBlock {
  Index group;
  Affine first, count;
};

// A few rows read keys and values where they lie, and prefetch the next. Many share copies in f32,
// in which the keys are transposed.
class AttentionProducts {
 public:
  AttentionProducts(Loops& loops, const Attention& attention, AttentionRows& rows, Tasks& tasks);

  int64_t tile_rows() const { return tile_rows_; }
  int64_t block_keys() const { return block_keys_; }

  // Comes before the products with the block, or with a first part of it.
  void Prepare(const KeyBlock& block);
  // products[row, key] = queries[row, :] . key. It may fill more of a row than the block has keys.
  void MultiplyKeys(const KeyBlock& block, const Buffer& queries, const Buffer& products);
  // sums[row, :] = sums[row, :] * factors[row] + weights[row, :] . values
  void MultiplyValues(const KeyBlock& block, const Buffer& weights, const Buffer& factors,
                      const Buffer& sums);

 private:
  // Past the last key of all, that key.
  Affine KeyAt(const KeyBlock& block, const Affine& within);
  void PackKeys(const KeyBlock& block);
  void MultiplyKeysDirectly(const KeyBlock& block, const Buffer& queries, const Buffer& products);
  Values Zeros(int64_t count) const;

  Loops& loops_;
  const Attention& attention_;
  AttentionRows& rows_;
  const int lanes_;
  const Affine lane_;
  const int64_t tile_rows_, block_keys_;
  // The vectors in a tile's row, of keys and of a value.
  int64_t key_vectors_, value_vectors_;
  Buffer packed_keys_, packed_values_;
};

}  // namespace kiln::cpu

#endif  // KILN_CPU_ROUTINES_ATTENTION_PRODUCTS_H_
