#include <algorithm>
#include <cmath>
#include <numeric>

#include "generator/scope.h"

namespace kiln::generator {
namespace {

// Makes both operands of a sum of `terms` products small enough for it to be exact.
struct Contraction {
  ElementType operand_type, result_type;
  double operand_bound;
};

Contraction AnyContraction(Scope& s, ElementType type, int64_t terms) {
  if (type == ElementType::kPred) type = ElementType::kS8;
  ElementType result = TypeForSum(type, terms);
  if (BitWidth(type) < 32 && s.random.OneIn(2)) {
    result = IsFloat(type) ? ElementType::kF32 : ElementType::kS32;
  }
  const double bound = std::sqrt(ExactLimit(result) / std::max<int64_t>(terms, 1));
  return {type, result, std::min(std::floor(bound), ExactLimit(type))};
}

}  // namespace

void AddDot(Scope& s) {
  Value x = s.Any(1);
  DotAttrs dot;
  for (int64_t d : s.random.Permutation(x.rank())) {
    if (dot.lhs_contracting.empty() ? !s.random.OneIn(6) : s.random.OneIn(5)) {
      dot.lhs_contracting.push_back(d);
    } else if (s.random.OneIn(3)) {
      dot.lhs_batch.push_back(d);
    }
  }
  const Dims shared = Pick(x.dims(), Join(dot.lhs_batch, dot.lhs_contracting));
  const int64_t terms = Product(Pick(x.dims(), dot.lhs_contracting));
  const int64_t kept = Product(Pick(x.dims(), Complement(x.rank(), dot.lhs_contracting)));
  const int64_t room = 2 * s.context.budget / std::max<int64_t>({kept, Product(shared), 1});
  const Dims sizes = Join(shared, s.AnyDims(s.random.OneOf({0, 1, 1, 1, 1, 2}), room));
  const Dims order = s.random.Permutation(std::ssize(sizes)), places = InversePermutation(order);
  dot.rhs_batch = Pick(places, Sequence(0, std::ssize(dot.lhs_batch)));
  dot.rhs_contracting = Pick(places, Sequence(std::ssize(dot.lhs_batch), std::ssize(shared)));

  const Contraction c = AnyContraction(s, x.type(), terms);
  x = s.Convert(x, c.operand_type, c.operand_bound);
  Value y = s.Fit(c.operand_type, Pick(sizes, order), c.operand_bound);
  if (s.random.OneIn(3)) {
    std::swap(x, y);
    dot = {dot.rhs_contracting, dot.lhs_contracting, dot.rhs_batch, dot.lhs_batch};
  }
  s.Keep({s.b.Dot(x.op, y.op, dot, c.result_type), x.bound * y.bound * terms});
}

void AddConvolution(Scope& s) {
  Value x = s.Any(s.random.OneOf({2, 3, 3, 4, 4, 4}));
  if (x.rank() > 5) return;
  const auto assign = [&](int64_t& first, int64_t& second, Dims& spatial) {
    const Dims last_features = Join(Dims{0, x.rank() - 1}, Sequence(1, x.rank() - 1));
    const Dims order = s.random.OneIn(2) ? s.random.Permutation(x.rank()) : last_features;
    first = order[0];
    second = order[1];
    spatial = Pick(order, Sequence(2, x.rank()));
  };
  ConvolutionAttrs c;
  assign(c.input_batch, c.input_feature, c.input_spatial);
  assign(c.kernel_input_feature, c.kernel_output_feature, c.kernel_spatial);
  assign(c.output_batch, c.output_feature, c.output_spatial);

  const int64_t features = x.dims()[c.input_feature], batch = x.dims()[c.input_batch];
  const auto divisor = [&](int64_t n) {
    return std::max<int64_t>(std::gcd(n, s.random.OneOf<int64_t>({n, n, 2, 3, 4})), 1);
  };
  if (s.random.OneIn(3)) {
    c.feature_groups = divisor(features);
  } else if (s.random.OneIn(5)) {
    c.batch_groups = divisor(batch);
  }
  const int64_t groups = c.feature_groups * c.batch_groups, depth = features / c.feature_groups;
  Dims kernel(x.rank());
  int64_t terms = kernel[c.kernel_input_feature] = depth;
  for (int64_t d : c.kernel_spatial) {
    c.window.push_back(AnyWindowDim(s.random));
    c.window.back().reversed = s.random.OneIn(5);
    terms *= kernel[d] = c.window.back().size;
  }
  const int64_t room = s.context.budget * features / std::max<int64_t>(Product(x.dims()), 1);
  kernel[c.kernel_output_feature] = groups * s.AnySize(std::min<int64_t>(room / groups, 70));
  if (Product(kernel) > 8 * s.context.budget) return;

  const Contraction types = AnyContraction(s, x.type(), terms);
  x = s.Convert(x, types.operand_type, types.operand_bound);
  const Value weights = s.Fit(types.operand_type, kernel, types.operand_bound);
  s.Keep(
      {s.b.Convolution(x.op, weights.op, c, types.result_type), x.bound * weights.bound * terms});
}

}  // namespace kiln::generator
