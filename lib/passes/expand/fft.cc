// FFTs as a few small matrix products (Cooley-Tukey), in O(n log n) for any n.
//
// Signals are real arrays [parts, length, batch]. Part 0 is the real part, and part 1, if there is
// one, the imaginary part. The batch comes last, so every step works on long contiguous vectors.
// Leaving out a part, inputs that are zero or outputs that nobody wants leaves out rows and columns
// of the matrices, which is how real transforms save work.
#include <algorithm>
#include <bit>
#include <cmath>
#include <complex>
#include <numbers>

#include "absl/functional/function_ref.h"
#include "analysis/thresholds.h"
#include "interpreter/ops.h"
#include "ir/dims.h"
#include "ir/float_format.h"
#include "passes/expand/expansions.h"

namespace kiln::formula {
namespace {

using Complex = std::complex<double>;

// The twiddle factors are constants, about as large as one signal.
constexpr int64_t kLargestLength = int64_t{1} << 26;

// The first `outputs` terms of a DFT, of an input that is extended with zeros to `length`.
struct Dft {
  int64_t length, outputs;
  bool inverse;
  int64_t output_parts = 2;

  // The root of unity to the power `k`. Quarter turns are exact.
  Complex Root(int64_t k) const {
    const int64_t quarters = 4 * (k % length);
    Complex root = std::polar(1.0, std::numbers::pi / 2 * (quarters % length) / length);
    for (int64_t i = 0; i < quarters / length; ++i) root = {-root.imag(), root.real()};
    return inverse ? root : std::conj(root);
  }
};

// The factor of `n` nearest to `target`, other than 1 and n; or n if it is prime.
int64_t FactorNear(int64_t n, double target) {
  const auto distance = [&](int64_t factor) { return std::abs(std::log(factor / target)); };
  int64_t best = n;
  for (int64_t factor = 2; factor * factor <= n; ++factor) {
    if (n % factor == 0 && (best == n || distance(factor) < distance(best))) best = factor;
  }
  return best;
}

class FftBuilder {
 public:
  FftBuilder(Builder& builder, ElementType real_type) : b_(builder), type_(real_type) {}

  // `x` is [parts, ...], and the result has its dimensions but for the parts and `axis`.
  Op TransformAlong(Op x, int64_t axis, const Dft& dft) {
    const Dims order = Join(Dims{0, axis}, Complement(x->shape().rank(), {0, axis}));
    Dims dims = Pick(x->dims(), order);
    const int64_t batch = Product(dims) / (dims[0] * dims[1]);
    Op y = Transform(b_.Reshape(b_.Transpose(x, order), {dims[0], dims[1], batch}), dft);
    dims[0] = dft.output_parts;
    dims[1] = dft.outputs;
    return b_.Transpose(b_.Reshape(y, dims), InversePermutation(order));
  }

  // Weighs the first half of a spectrum, along the last dimension, so that it also stands for its
  // mirror image. The terms that are their own mirror image count once, and only their real part.
  Op CountMirrorImage(Op x, int64_t length) {
    const int64_t terms = x->dims().back();
    Op weights = Table({2, terms}, [&](int64_t i) {
      const bool is_own_image = 2 * (i % terms) % length == 0;
      return is_own_image ? static_cast<double>(i < terms) : 2.0;
    });
    return b_.Multiply(x, b_.Broadcast(weights, x->dims(), {0, x->shape().rank() - 1}));
  }

  // Cuts dimension `axis` to `count` elements from `first` on, or extends it with zeros.
  Op Resized(Op x, int64_t axis, int64_t first, int64_t count) {
    const int64_t rank = x->shape().rank(), size = x->dims()[axis];
    if (first == 0 && count == size) return x;
    if (first + count <= size) {
      SliceAttrs slice{Dims(rank, 0), x->dims(), Dims(rank, 1)};
      slice.starts[axis] = first;
      slice.limits[axis] = first + count;
      return b_.Slice(x, slice);
    }
    std::vector<Padding> padding(rank);
    padding[axis] = {-first, first + count - size};
    return b_.Pad(x, b_.Constant(Literal::Scalar(type_, 0)), padding);
  }

 private:
  Op Transform(Op x, const Dft& dft) {
    const int64_t n = dft.length, batch = x->dims()[2];
    const double stages = std::ceil(std::log(n) / std::log(kLargestRadix));
    const int64_t radix = n <= kLargestRadix ? n : FactorNear(n, std::pow(n, 1 / stages));
    if (radix == n && n > kLargestDirectPrime) return Bluestein(x, dft);
    if (radix == n) return Combine(b_.Reshape(x, {x->dims()[0], 1, x->dims()[1], batch}), dft);
    if (radix <= kLargestRadix && n <= kLargestFoldedLength && batch >= kLeastFoldedBatch) {
      return Combine(TransformStrands(x, radix, dft), dft);
    }
    return CombineByTransform(TransformStrands(x, FactorNear(n, std::sqrt(n)), dft), dft);
  }

  // Transforms each of the `count` interleaved strands of `x`. Gives [2, term, strand, batch].
  Op TransformStrands(Op x, int64_t count, const Dft& dft) {
    const int64_t inputs = CeilDiv(x->dims()[1], count), batch = x->dims()[2];
    const int64_t length = dft.length / count;
    Op strands =
        b_.Reshape(Resized(x, 1, 0, inputs * count), {x->dims()[0], inputs, count * batch});
    return b_.Reshape(Transform(strands, {length, length, dft.inverse}), {2, length, count, batch});
  }

  // Output k + terms * q is the sum over strands s of x[k, s] * Root((k + terms * q) * s): one
  // matrix for each k.
  Op Combine(Op x, const Dft& dft) {
    const int64_t parts = x->dims()[0], terms = x->dims()[1], strands = x->dims()[2];
    const int64_t rounds = CeilDiv(dft.outputs, terms);
    const Dims dims = {terms, dft.output_parts, rounds, parts, strands};
    const Dims strides = Strides(dims);
    Op matrices = Table(dims, [&](int64_t i) {
      const auto at = [&](int d) { return i / strides[d] % dims[d]; };
      const Complex root = dft.Root((at(0) + terms * at(2)) * at(4));
      if (at(1) == at(3)) return root.real();
      return at(1) == 1 ? root.imag() : -root.imag();
    });
    return InOrder(b_.Transpose(b_.Dot(matrices, x, {{3, 4}, {0, 2}, {0}, {1}}), {1, 2, 0, 3}),
                   dft);
  }

  // The same as twiddle factors and a DFT across the strands. The terms join its batch, so this
  // suits a small batch.
  Op CombineByTransform(Op x, const Dft& dft) {
    const int64_t terms = x->dims()[1], strands = x->dims()[2], batch = x->dims()[3];
    const int64_t rounds = CeilDiv(dft.outputs, terms);
    Op twiddled = Rotate(b_.Transpose(x, {0, 2, 3, 1}), {1, 3},
                         [&](int64_t i) { return dft.Root((i / terms) * (i % terms)); });
    Op y = Transform(b_.Reshape(twiddled, {2, strands, batch * terms}),
                     {strands, rounds, dft.inverse, dft.output_parts});
    y = b_.Reshape(y, {dft.output_parts, rounds, batch, terms});
    return InOrder(b_.Transpose(y, {0, 1, 3, 2}), dft);
  }

  // From [part, q, k, batch] to the outputs.
  Op InOrder(Op y, const Dft& dft) {
    const Dims& dims = y->dims();
    return Resized(b_.Reshape(y, {dims[0], dims[1] * dims[2], dims[3]}), 1, 0, dft.outputs);
  }

  // Since jk = (j^2 + k^2 - (k - j)^2) / 2, a DFT is a convolution with a chirp, which DFTs of any
  // length of at least 2n - 1 can do.
  Op Bluestein(Op x, const Dft& dft) {
    const int64_t n = dft.length, m = std::bit_ceil<uint64_t>(2 * n - 1);
    const Dft half_turns{2 * n, 0, dft.inverse};
    std::vector<Complex> chirp(n);
    Literal filter(Shape(ElementType::kC128, {m}));
    const std::span<Complex> taps = filter.mutable_data<Complex>();
    for (int64_t j = 0, square = 0; j < n; square = (square + 2 * j + 1) % (2 * n), ++j) {
      chirp[j] = half_turns.Root(square);
      taps[j] = taps[(m - j) % m] = std::conj(chirp[j]) / static_cast<double>(m);
    }
    const Literal response = interpreter::Fft(filter, {.lengths = {m}}, ElementType::kC128);

    const auto chirp_at = [&](int64_t j) { return chirp[j]; };
    x = Transform(Rotate(Resized(x, 0, 0, 2), {1}, chirp_at), {m, m, /*inverse=*/false});
    x = Rotate(x, {1}, [&](int64_t k) { return response.data<Complex>()[k]; });
    x = Rotate(Transform(x, {m, dft.outputs, /*inverse=*/true}), {1}, chirp_at);
    return Resized(x, 0, 0, dft.output_parts);
  }

  // Multiplies `x` by complex factors that vary along the dimensions `along`, in row-major order.
  Op Rotate(Op x, const Dims& along, absl::FunctionRef<Complex(int64_t)> factor) {
    const Dims dims = Pick(x->dims(), along);
    Op cosines = Table(dims, [&](int64_t i) { return factor(i).real(); });
    Op sines = Table(dims, [&](int64_t i) { return factor(i).imag(); });
    Op signs = Table({2}, [](int64_t part) { return part == 0 ? -1.0 : 1.0; });
    Op times_i = b_.Multiply(b_.Reverse(x, {0}), b_.Broadcast(signs, x->dims(), {0}));
    return b_.Add(b_.Multiply(x, b_.Broadcast(cosines, x->dims(), along)),
                  b_.Multiply(times_i, b_.Broadcast(sines, x->dims(), along)));
  }

  Op Table(const Dims& dims, absl::FunctionRef<double(int64_t)> element) {
    Literal table(Shape(type_, dims));
    for (int64_t i = 0, count = Product(dims); i < count; ++i) table.SetDouble(i, element(i));
    return b_.Constant(table);
  }

  Builder& b_;
  ElementType type_;
};

}  // namespace

Expanded ExpandFft(const Site& site) {
  using enum FftAttrs::Kind;
  Builder& b = site.builder;
  const auto& [kind, lengths] = site.attrs<FftAttrs>();
  if (*std::max_element(lengths.begin(), lengths.end()) > kLargestLength) {
    return Unimplemented("an fft_length is over the limit of ", kLargestLength);
  }
  FftBuilder builder(b, RealType(site.shape().type()));

  // [parts, batch, the transformed dimensions...]
  Op operand = site.instruction.operand(0);
  const int64_t count = std::ssize(lengths), first = site.shape().rank() - count;
  const Dims batch = Pick(operand->dims(), Sequence(0, first));
  const Dims dims =
      Join(Dims{1, Product(batch)}, Pick(operand->dims(), Sequence(first, first + count)));
  Op x = b.Reshape(b.Make(Opcode::kReal, {operand}), dims);
  if (kind != kRfft) x = b.Concatenate({x, b.Reshape(b.Make(Opcode::kImag, {operand}), dims)}, 0);

  // The dimension that a real transform halves is the first on the way there and the last back.
  const bool inverse = kind == kIfft || kind == kIrfft;
  for (int64_t step = 0; step < count; ++step) {
    const int64_t i = inverse ? step : count - 1 - step;
    const bool ends_real = kind == kIrfft && i == count - 1;
    if (ends_real) x = builder.CountMirrorImage(x, lengths[i]);
    x = builder.TransformAlong(
        x, 2 + i, {lengths[i], site.shape().dim(first + i), inverse, ends_real ? 1 : 2});
  }
  if (inverse) x = b.Multiply(x, b.Full(x->shape(), 1.0 / Product(lengths)));

  const auto part = [&](int64_t i) {
    return b.Reshape(builder.Resized(x, 0, i, 1), site.shape().dims());
  };
  return Value{&b, kind == kIrfft ? part(0) : b.Make(Opcode::kComplex, {part(0), part(1)})};
}

}  // namespace kiln::formula
