// Parts of matrices in shared memory, and how a block moves them there.
#ifndef KILN_GPU_EMIT_CONTRACTION_PANEL_H_
#define KILN_GPU_EMIT_CONTRACTION_PANEL_H_

#include <array>
#include <functional>

#include "gpu/emit/team.h"

namespace kiln::gpu {

// An operand's axes are its side, which is the result's rows or columns, and the depth.
inline constexpr int kSide = 0, kDepth = 1;
using Sizes = std::array<int64_t, 2>;
using Position = std::array<Affine, 2>;

// An op of a fusion, seen as a matrix.
struct Matrix {
  const HloInstruction& op;
  Sizes sizes;
  std::function<Index(const Position&)> index;
  // If set, its elements are at hand.
  const HloInstruction* given = nullptr;

  // The axis along which most of what it loads lies together.
  int LoadedAxis(AffineContext& context) const;
  // A *run* is the neighbours that a thread takes as one vector. This is the longest, up to
  // kWidestBytes of `type`, that needs no gather and no mask.
  int RunAlong(int axis, ElementType type, AffineContext& context) const;
};

// A block's part of a matrix, whose sizes are powers of two. It lies along the axis that the matrix
// does, so nothing is transposed on its way in.
class Panel {
 public:
  Panel(Team& team, ElementType type, Sizes sizes, int axis, int copies = 1);

  const Sizes& sizes() const { return sizes_; }
  int axis() const { return axis_; }
  int bytes() const { return ByteWidth(array_.buffer.type); }
  Panel Copy(const Affine& number) const;

  // Elements from `first` on along the axis, as memory has them.
  Value Load(const Position& first, int count) const;
  void Store(const Position& first, Value bits) const;
  Value Address(const Position& position) const;

 private:
  Affine Offset(const Position& position) const;

  Loops& loops_;
  Sizes sizes_;
  int axis_;
  int64_t pitch_;
  Array array_;
  Affine start_;
};

// Deals the runs of a panel to the threads of a block, in rounds.
class Deal {
 public:
  Deal(Team& team, const Panel& panel, int widest);

  int width() const { return width_; }
  int64_t rounds() const { return rounds_; }
  // Where this thread's run starts.
  Position At(const Affine& round) const;
  // It is negative in the spare threads of a small panel, which repeat the runs of others.
  const Affine& has_own() const { return has_own_; }

 private:
  int axis_, width_;
  // The runs of a round along the axis and across it, and the rounds along it.
  int64_t along_, across_, rounds_along_, rounds_;
  Position first_;
  Affine has_own_;
};

// Evaluates an operand into a panel in two halves, so that other work can hide the loads. Past the
// end of the depth it gives zeros, and past the end of the side any of its elements.
class Loader {
 public:
  Loader(Team& team, const Matrix& matrix, const Panel& panel, ElementType type, bool is_tf32);

  // Chooses the part of the side.
  void Aim(const Affine& first_side);
  // This thread's share, in registers.
  Values Fetch(const Affine& first_depth) const;
  void Put(const Values& share, const Affine& copy = 0) const;

 private:
  Value Bits(const HloInstruction& op, const Index& index) const;
  Value Zeros() const;

  Team& team_;
  const Matrix& matrix_;
  const Panel& panel_;
  ElementType type_;
  bool is_tf32_;
  Deal deal_;
  // For each round.
  Index sides_;
};

// A register of type `from`, as a panel of factors holds it.
Value AsFactor(Value value, ElementType from, ElementType type, bool is_tf32);

}  // namespace kiln::gpu

#endif  // KILN_GPU_EMIT_CONTRACTION_PANEL_H_
