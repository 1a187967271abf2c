// Integer expressions over loop variables, simplified as they are built.
#ifndef KILN_ANALYSIS_AFFINE_H_
#define KILN_ANALYSIS_AFFINE_H_

#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <vector>

#include "kiln/shape.h"

namespace kiln {

struct Atom;

// A constant plus multiples of atoms. An atom is a variable or a quotient. A remainder is written
// as x - c * (x / c), so that splitting an offset into indices and joining them again cancels.
class Affine {
 public:
  struct Term {
    const Atom* atom;
    int64_t factor;
    bool operator==(const Term&) const = default;
  };

  Affine(int64_t constant = 0) : constant_(constant), min_(constant), max_(constant) {}
  explicit Affine(const Atom* atom);

  // In the order that their atoms were made.
  const std::vector<Term>& terms() const { return terms_; }
  int64_t constant() const { return constant_; }
  bool is_constant() const { return terms_.empty(); }
  // Inclusive bounds.
  int64_t min() const { return min_; }
  int64_t max() const { return max_; }

  // More than 1 if it differs between the lanes of a vector.
  int lanes() const;
  // The terms that differ between lanes, and the rest.
  Affine Varying() const;
  Affine Uniform() const;
  // Its value in each lane, if that depends on nothing but the lane.
  std::optional<Dims> LaneValues() const;
  int QuotientCount() const;
  // The factor of `variable`, which is one atom, outside any quotient.
  int64_t FactorOf(const Affine& variable) const;

  // Equal expressions append equal numbers.
  void AppendKey(Dims& key) const;
  bool operator==(const Affine& other) const {
    return constant_ == other.constant_ && terms_ == other.terms_;
  }

  friend Affine operator+(const Affine& a, const Affine& b);
  friend Affine operator*(const Affine& a, int64_t factor);
  friend Affine operator-(const Affine& a, const Affine& b) { return a + b * -1; }
  // Both round toward minus infinity. The divisor is positive.
  friend Affine operator/(const Affine& a, int64_t divisor);
  friend Affine operator%(const Affine& a, int64_t divisor);

 private:
  Affine(std::vector<Term> terms, int64_t constant);
  Affine Within(int64_t min, int64_t max) const;
  // The terms whose factors `divisor` divides, divided by it, and the rest with the constant.
  std::pair<Affine, Affine> Split(int64_t divisor) const;
  std::optional<int64_t> InLane(int lane) const;

  std::vector<Term> terms_;
  int64_t constant_, min_, max_;
};

class AffineContext;

struct Atom {
  enum class Kind : uint8_t { kVariable, kLane, kQuotient };
  Kind kind;
  AffineContext* context;
  int64_t id;
  // The id of the newest variable in it. Loops are opened outermost first, so this is its depth.
  int64_t depth;
  int64_t min, max;
  int lanes;
  Affine dividend;
  int64_t divisor = 1;
};

// Owns atoms, and must outlive the expressions made from them.
class AffineContext {
 public:
  // A new unknown within inclusive bounds, or the constant if they allow only one. With several
  // lanes, each lane has its own value.
  Affine Variable(int64_t min, int64_t max, int lanes = 1);
  // One new variable for each size, from 0 up to it.
  std::vector<Affine> Variables(const Dims& sizes);
  // 0, 1, 2... across a vector.
  Affine Lane(int lanes);

 private:
  friend Affine operator/(const Affine& a, int64_t divisor);
  Affine Quotient(const Affine& dividend, int64_t divisor);
  const Atom* Add(Atom atom);

  std::deque<Atom> atoms_;
  std::map<Dims, const Atom*> interned_;
};

bool IsContiguous(const Affine& offset);

// A position in an array.
using Index = std::vector<Affine>;

int Lanes(const Index& index);
Dims KeyOf(const Index& index);
// Between a position and its row-major offset.
Affine Linearize(const Index& index, const Dims& dims);
Index Delinearize(const Affine& offset, const Dims& dims);
// The position under `to` of the element that is at `index` under `from`.
Index Reshape(const Index& index, const Dims& from, const Dims& to);

}  // namespace kiln

#endif  // KILN_ANALYSIS_AFFINE_H_
