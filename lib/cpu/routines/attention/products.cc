#include "cpu/routines/attention/products.h"

#include <algorithm>
#include <bit>
#include <numeric>

#include "codegen/code/primitives.h"
#include "codegen/code/transpose.h"
#include "ir/dims.h"

namespace kiln::cpu {
namespace {

int64_t TileRows(const Attention& attention) {
  const int64_t rows = Product(attention.rows);
  return attention.is_direct() ? CeilDiv(rows, CeilDiv(rows, kDirectTileRows)) : kPackedTileRows;
}

// Adds to `sums`, a row at a time, each left factor times each right one. The fewer of them are
// held in registers, and each of the others is made just before its products.
void AddOuterProduct(Values& sums, int64_t rows, const std::function<Value(int64_t)>& left,
                     const std::function<Value(int64_t)>& right) {
  const int64_t columns = std::ssize(sums) / rows;
  const bool holds_left = rows <= columns;
  Values held;
  for (int64_t i = 0; i < std::min(rows, columns); ++i)
    held.push_back(holds_left ? left(i) : right(i));
  for (int64_t j = 0; j < std::max(rows, columns); ++j) {
    const Value passing = holds_left ? right(j) : left(j);
    for (int64_t i = 0; i < std::ssize(held); ++i) {
      Value& sum = sums[holds_left ? i * columns + j : j * columns + i];
      sum = MultiplyAdd(held[i], passing, sum);
    }
  }
}

// Takes as many vectors as they have lanes, and gives one with the sum of each. Pairs are joined as
// soon as they are there, by shuffles that are one instruction on every target.
class LaneSums {
 public:
  void Add(Value vector) {
    for (int joined = 1; (count_ & joined) != 0; joined *= 2) {
      vector = Half(pending_.back(), vector, joined, 0) + Half(pending_.back(), vector, joined, 1);
      pending_.pop_back();
    }
    pending_.push_back(vector);
    ++count_;
  }
  Value sums() const { return pending_[0]; }

 private:
  // `a` and `b` each hold the parts of `joined` sums, in runs of that many lanes.
  static Value Half(Value a, Value b, int joined, int half) {
    constexpr int kPiece = 4;
    Dims picks;
    for (int i = 0; i < a.lanes(); ++i) {
      picks.push_back(joined < kPiece ? i / joined % 2 * a.lanes() + i / kPiece * kPiece +
                                            half * 2 + (joined == 1 ? i % kPiece / 2 : i % 2)
                                      : (i / kPiece * 2 + half) * kPiece + i % kPiece);
    }
    return Shuffle(a, b, picks);
  }

  Values pending_;
  int count_ = 0;
};

}  // namespace

AttentionProducts::AttentionProducts(Loops& loops, const Attention& attention, AttentionRows& rows,
                                     Tasks& tasks)
    : loops_(loops),
      attention_(attention),
      rows_(rows),
      lanes_(rows.lanes()),
      lane_(loops.context().Lane(lanes_)),
      tile_rows_(TileRows(attention)),
      block_keys_(attention.is_direct() ? std::max<int64_t>(kDirectKeys, kSoftmaxVectors * lanes_)
                                        : kPackedKeys) {
  // A quarter of the registers is left for the factors.
  const int64_t most = MachineOf(loops).vector_registers * 3 / 4 / tile_rows_;
  key_vectors_ = std::min<int64_t>(std::bit_floor<uint64_t>(most), lanes_);
  for (value_vectors_ = most; attention.width / lanes_ % value_vectors_ != 0;) --value_vectors_;
  if (attention.is_direct()) return;
  packed_keys_ = tasks.Scratch(ElementType::kF32, block_keys_ * attention.depth);
  packed_values_ = tasks.Scratch(ElementType::kF32, block_keys_ * attention.width);
}

Values AttentionProducts::Zeros(int64_t count) const {
  return Values(count, Splat(loops_.code().Float(Scalar::kF32, 0), lanes_));
}

Affine AttentionProducts::KeyAt(const KeyBlock& block, const Affine& within) {
  return loops_.Min(block.first + within, attention_.key_count - 1);
}

void AttentionProducts::PackKeys(const KeyBlock& block) {
  const int64_t panel = key_vectors_ * lanes_;
  loops_.For(0, (block.count + (panel - 1)) / panel * key_vectors_, [&](const Affine& vector) {
    Index keys;
    for (int i = 0; i < lanes_; ++i) keys.push_back(KeyAt(block, vector * lanes_ + i));
    const Affine place =
        vector / key_vectors_ * (panel * attention_.depth) + vector % key_vectors_ * lanes_ + lane_;
    loops_.For(0, attention_.depth / lanes_, [&](const Affine& step) {
      Values square;
      for (const Affine& key : keys) square.push_back(rows_.Key(block.group, key, step * lanes_));
      for (int i = 0; const Value column : TransposeLanes(square))
        loops_.Store(packed_keys_, place + (step * lanes_ + i++) * panel, column);
    });
  });
}

void AttentionProducts::Prepare(const KeyBlock& block) {
  if (attention_.is_direct()) return;
  PackKeys(block);
  const int64_t panel = value_vectors_ * lanes_;
  loops_.For(0, block.count, [&](const Affine& within) {
    const Affine key = loops_.Name(loops_.Emit(block.first + within), 0, attention_.key_count - 1);
    for (int64_t first = 0; first < attention_.width; first += lanes_) {
      loops_.Store(packed_values_,
                   (within + first / panel * block_keys_) * panel + first % panel + lane_,
                   rows_.ValueOf(block.group, key, first));
    }
  });
}

// Lanes run along the depth, and those of a vector of keys are summed together.
void AttentionProducts::MultiplyKeysDirectly(const KeyBlock& block, const Buffer& queries,
                                             const Buffer& products) {
  const Affine vectors = (block.count + (lanes_ - 1)) / lanes_;
  loops_.For(0, vectors, [&](const Affine& vector) {
    const Affine first = loops_.Name(loops_.Emit(block.first / lanes_ + vector), 0,
                                     (attention_.key_count - 1) / lanes_) *
                         lanes_;
    std::vector<LaneSums> totals(tile_rows_);
    for (int64_t done = 0; done < lanes_; done += key_vectors_) {
      Index keys;
      for (int64_t i = 0; i < key_vectors_; ++i)
        keys.push_back(loops_.Min(first + (done + i), attention_.key_count - 1));
      Values sums = Zeros(tile_rows_ * key_vectors_);
      for (const Affine& key : keys) rows_.PrefetchValue(block.group, key);
      const int64_t steps = attention_.depth / lanes_, unrolled = std::gcd(steps, kDirectUnroll);
      sums = loops_.For(0, steps / unrolled, sums, [&](const Affine& trip, Values next) {
        for (int64_t step = 0; step < unrolled; ++step) {
          const Affine depth = (trip * unrolled + step) * lanes_;
          AddOuterProduct(
              next, tile_rows_,
              [&](int64_t row) {
                return loops_.Load(queries, depth + row * attention_.depth + lane_);
              },
              [&](int64_t key) { return rows_.Key(block.group, keys[key], depth); });
        }
        return next;
      });
      for (size_t i = 0; i < sums.size(); ++i) totals[i / key_vectors_].Add(sums[i]);
    }
    for (int64_t row = 0; row < tile_rows_; ++row)
      loops_.Store(products, vector * lanes_ + row * block_keys_ + lane_, totals[row].sums());
  });
}

void AttentionProducts::MultiplyKeys(const KeyBlock& block, const Buffer& queries,
                                     const Buffer& products) {
  if (attention_.is_direct()) return MultiplyKeysDirectly(block, queries, products);
  const int64_t panel = key_vectors_ * lanes_;
  loops_.For(0, (block.count + (panel - 1)) / panel, [&](const Affine& number) {
    const auto add = [&](const Affine& trip, Values sums) {
      for (int64_t step = 0; step < kDepthUnroll; ++step) {
        const Affine depth = trip * kDepthUnroll + step;
        AddOuterProduct(
            sums, tile_rows_,
            [&](int64_t row) { return loops_.Load(queries, depth + row * attention_.depth); },
            [&](int64_t vector) {
              return loops_.Load(packed_keys_, (number * attention_.depth + depth) * panel +
                                                   vector * lanes_ + lane_);
            });
      }
      return sums;
    };
    const Values sums =
        loops_.For(0, attention_.depth / kDepthUnroll, Zeros(tile_rows_ * key_vectors_), add);
    for (int64_t i = 0; i < std::ssize(sums); ++i) {
      loops_.Store(
          products,
          number * panel + i / key_vectors_ * block_keys_ + i % key_vectors_ * lanes_ + lane_,
          sums[i]);
    }
  });
}

void AttentionProducts::MultiplyValues(const KeyBlock& block, const Buffer& weights,
                                       const Buffer& factors, const Buffer& sums) {
  const int64_t panel = value_vectors_ * lanes_, panels = attention_.width / panel;
  const bool is_direct = attention_.is_direct();
  const auto multiply = [&](const Affine& number) {
    const auto place = [&](int64_t i) {
      return number * panel + i / value_vectors_ * attention_.width + i % value_vectors_ * lanes_ +
             lane_;
    };
    const auto add = [&](const Affine& within, Values next) {
      const Affine key =
          loops_.Name(loops_.Emit(block.first + within), 0, attention_.key_count - 1);
      if (is_direct) {
        const int64_t i = number.constant();
        rows_.PrefetchKey(block.group,
                          loops_.Min(key + block_keys_, loops_.Max(rows_.keys() - 1, 0)),
                          i * attention_.depth / panels, (i + 1) * attention_.depth / panels);
      }
      AddOuterProduct(
          next, tile_rows_,
          [&](int64_t row) { return loops_.Load(weights, within + row * block_keys_); },
          [&](int64_t vector) {
            return is_direct ? rows_.ValueOf(block.group, key, number * panel + vector * lanes_)
                             : loops_.Load(packed_values_, (number * block_keys_ + within) * panel +
                                                               vector * lanes_ + lane_);
          });
      return next;
    };
    Values tile = Zeros(tile_rows_ * value_vectors_);
    const Affine trips = is_direct ? 0 : block.count / kDepthUnroll;
    tile = loops_.For(0, trips, tile, [&](const Affine& trip, Values next) {
      for (int64_t step = 0; step < kDepthUnroll; ++step)
        next = add(trip * kDepthUnroll + step, next);
      return next;
    });
    tile = loops_.For(trips * kDepthUnroll, block.count, tile, add);
    for (int64_t i = 0; i < std::ssize(tile); ++i) {
      const Value factor = loops_.Load(factors, i / value_vectors_);
      loops_.Store(sums, place(i), MultiplyAdd(loops_.Load(sums, place(i)), factor, tile[i]));
    }
  };
  if (!is_direct) return loops_.For(0, panels, multiply);
  for (int64_t number = 0; number < panels; ++number) multiply(number);
}

}  // namespace kiln::cpu
