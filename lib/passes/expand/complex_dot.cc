// The smaller operand gets dimensions for the parts, so that real dots do the complex arithmetic.
#include "passes/expand/complex_dot.h"

#include <algorithm>
#include <utility>

#include "analysis/thresholds.h"
#include "ir/dims.h"

namespace kiln::formula {
namespace {

struct Side {
  Value x;
  Dims contracting, batch;

  Dims Free() const { return Complement(x.rank(), Join(contracting, batch)); }
  // `wider` has one more dimension, at `dim`.
  Side With(Value wider, int64_t dim) const {
    Side side = {wider, contracting, batch};
    for (Dims* numbers : {&side.contracting, &side.batch}) {
      for (int64_t& number : *numbers) number += number >= dim ? 1 : 0;
    }
    return side;
  }
};

// The array in which the parts alternate, if they were just split from it.
std::optional<Value> Interleaved(Complex z) {
  Op whole = nullptr;
  for (int64_t i : {0, 1}) {
    Op part = i == 0 ? z.re.op : z.im.op;
    if (!part->is(Opcode::kReshape) || !part->operand(0)->is(Opcode::kSlice)) return std::nullopt;
    Op slice = part->operand(0);
    if (slice->operand(0)->dims() != Join(part->dims(), Dims{2}) ||
        (i == 1 && slice->operand(0) != whole) || slice->attrs<SliceAttrs>().starts.back() != i ||
        slice->dims().back() != 1) {
      return std::nullopt;
    }
    whole = slice->operand(0);
  }
  return z.re.With(whole);
}

class RealDot {
 public:
  RealDot(const Side& large, const Side& small, bool large_is_left)
      : large_(large), small_(small), large_is_left_(large_is_left) {
    const Side &lhs = large_is_left ? large : small, &rhs = large_is_left ? small : large;
    result_ = Apply(Opcode::kDot, {lhs.x, rhs.x},
                    DotAttrs{lhs.contracting, rhs.contracting, lhs.batch, rhs.batch});
  }

  // The results for one index along a free dimension of the small operand.
  Value At(int64_t dim, int64_t index) const {
    const Dims free = small_.Free();
    const int64_t before =
        std::ssize(small_.batch) + (large_is_left_ ? std::ssize(large_.Free()) : 0);
    return SliceAt(result_, before + (std::ranges::find(free, dim) - free.begin()), index);
  }

 private:
  Side large_, small_;
  bool large_is_left_;
  Value result_;
};

}  // namespace

std::optional<Complex> DotInOnePass(Complex lhs, Complex rhs, const DotAttrs& attrs) {
  if (lhs.re.op == nullptr || rhs.re.op == nullptr) return std::nullopt;
  const auto weight = [](Complex z) {
    return std::pair(z.re.shape().element_count(), Interleaved(z).has_value());
  };
  const bool is_left = weight(lhs) >= weight(rhs);
  Side large = {lhs.re, attrs.lhs_contracting, attrs.lhs_batch};
  Side small = {rhs.re, attrs.rhs_contracting, attrs.rhs_batch};
  if (!is_left) std::swap(large, small);
  const Complex w = is_left ? lhs : rhs, z = is_left ? rhs : lhs;
  if (Product(Pick(small.x.dims(), small.contracting)) < kShortestComplexDepth) return std::nullopt;
  const bool is_thin = Product(Pick(small.x.dims(), small.Free())) <= kThinComplexSide;
  const std::optional<Value> whole = Interleaved(w);
  const int64_t last = large.x.rank() - 1;

  if (whole && large.contracting.back() == last) {
    // The parts join the depth: (a, b) . (c, -d) is the real part, and (a, b) . (d, c) the other.
    const int64_t depth = small.contracting.back() + 1;
    const int64_t part = is_thin || depth == small.x.rank() ? 0 : small.x.rank() + 1;
    const Values rows = {Stack({z.re, -z.im}, depth), Stack({z.im, z.re}, depth)};
    small = small.With(rows[0], depth);
    small.contracting.push_back(depth);
    const RealDot product({*whole, Join(large.contracting, Dims{last + 1}), large.batch},
                          small.With(Stack(rows, part), part), is_left);
    return Complex{product.At(part, 0), product.At(part, 1)};
  }
  if (!is_thin) return std::nullopt;
  small = small.With(Stack({z.re, z.im}, 0), 0);
  if (!whole) {
    const RealDot real(large, small, is_left);
    const RealDot imaginary({w.im, large.contracting, large.batch}, small, is_left);
    return Complex{real.At(0, 0) - imaginary.At(0, 1), real.At(0, 1) + imaginary.At(0, 0)};
  }
  const RealDot product({*whole, large.contracting, large.batch}, small, is_left);
  const Value by_real = product.At(0, 0), by_imaginary = product.At(0, 1);
  const int64_t part =
      is_left ? std::ssize(large.batch) + std::ssize(large.Free()) : by_real.rank() - 1;
  return Complex{SliceAt(by_real, part, 0) - SliceAt(by_imaginary, part, 1),
                 SliceAt(by_imaginary, part, 0) + SliceAt(by_real, part, 1)};
}

}  // namespace kiln::formula
