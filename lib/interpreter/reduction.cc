#include "interpreter/numbers.h"
#include "interpreter/ops.h"
#include "interpreter/positions.h"
#include "interpreter/windows.h"
#include "ir/dims.h"

namespace kiln::interpreter {
namespace {

// Sums are kept wide and rounded once.
ElementType AccumulatorType(ElementType type, const ScalarFunction& combine) {
  const bool rounds = IsFloat(type) || IsComplex(type);
  return rounds && combine.plain_op == Opcode::kAdd ? WideType(type) : type;
}

ScalarFunction Plain(Opcode opcode) {
  return {[opcode](const Leaves& pair) { return Leaves{Arithmetic(opcode, pair)}; }, opcode};
}

// `count` rows of a matrix, from `first` on.
Literal Rows(const Literal& matrix, int64_t first, int64_t count) {
  const int64_t width = matrix.shape().dim(1);
  return ReadBlock({count, width}, matrix, {first * width, {width, 1}});
}

// Combines the rows of `matrix` in pairs, which keeps both the vectors long and a sum accurate.
Literal CombineRows(Literal matrix, Literal accumulator, Opcode opcode) {
  for (int64_t rows = matrix.shape().dim(0); rows > 0; rows /= 2) {
    if (rows % 2 == 1) {
      accumulator = Arithmetic(opcode, {accumulator, Flatten(Rows(matrix, rows - 1, 1))});
    }
    matrix = Arithmetic(opcode, {Rows(matrix, 0, rows / 2), Rows(matrix, rows / 2, rows / 2)});
  }
  return accumulator;
}

// Folds into the elements of `accumulators` at `tap.outputs` those of `arrays` at `tap.inputs`.
void FoldTap(const Tap& tap, const Leaves& arrays, const ScalarFunction& combine,
             Leaves& accumulators) {
  Leaves arguments;
  for (const Literal& accumulator : accumulators) {
    arguments.push_back(Take(accumulator, tap.outputs));
  }
  for (const Literal& array : arrays) arguments.push_back(Take(array, tap.inputs));
  const Leaves combined = combine.apply(arguments);
  for (size_t k = 0; k < combined.size(); ++k) Put(combined[k], tap.outputs, 0, accumulators[k]);
}

// The position in `x` that each window selects, or -1 if it holds only padding.
Positions SelectInWindows(const Literal& x, const Window& window, const ScalarFunction& select) {
  const Dims& dims = x.shape().dims();
  Positions selected(Product(WindowCounts(dims, window)), -1);
  ForEachIndex(WindowSizes(window), [&](const Dims& index) {
    const Tap tap = TapAt(dims, window, index);
    for (size_t i = 0; i < tap.outputs.size(); ++i) {
      if (selected[tap.outputs[i]] < 0) selected[tap.outputs[i]] = tap.inputs[i];
    }
    const Literal keep =
        select.apply({Take(x, Pick(selected, tap.outputs)), Take(x, tap.inputs)})[0];
    for (size_t i = 0; i < tap.outputs.size(); ++i) {
      if (keep.GetInteger(i) == 0) selected[tap.outputs[i]] = tap.inputs[i];
    }
  });
  return selected;
}

}  // namespace

Leaves Reduce(const Leaves& operands, const Dims& dimensions, const ScalarFunction& combine) {
  const int64_t count = std::ssize(operands) / 2;
  const Dims& dims = operands[0].shape().dims();
  const Dims kept = Complement(std::ssize(dims), dimensions);
  const Dims reduced = Complement(std::ssize(dims), kept);
  const int64_t rows = Product(Pick(dims, reduced)), width = Product(Pick(dims, kept));
  Leaves matrices, accumulators;
  for (int64_t k = 0; k < count; ++k) {
    matrices.push_back(Reshape(Transpose(operands[k], Join(reduced, kept)), {rows, width}));
    accumulators.push_back(Broadcast(operands[count + k], {width}));
  }
  if (combine.plain_op) {
    const ElementType type = operands[0].shape().type(), wide = AccumulatorType(type, combine);
    accumulators[0] = Convert(
        CombineRows(Convert(matrices[0], wide), Convert(accumulators[0], wide), *combine.plain_op),
        type);
  } else {
    for (int64_t row = 0; row < rows && width > 0; ++row) {
      for (const Literal& matrix : matrices) accumulators.push_back(Flatten(Rows(matrix, row, 1)));
      accumulators = combine.apply(accumulators);
    }
  }
  for (Literal& result : accumulators) result = Reshape(result, Pick(dims, kept));
  return accumulators;
}

Leaves ReduceWindow(const Leaves& operands, const Window& window, const ScalarFunction& combine) {
  const ElementType type = operands[0].shape().type(), wide = AccumulatorType(type, combine);
  if (wide != type) {
    const Leaves widened = {Convert(operands[0], wide), Convert(operands[1], wide)};
    return {Convert(ReduceWindow(widened, window, Plain(Opcode::kAdd))[0], type)};
  }
  const int64_t count = std::ssize(operands) / 2;
  const Dims& dims = operands[0].shape().dims();
  const Leaves arrays(operands.begin(), operands.begin() + count);
  Leaves results;
  for (int64_t k = 0; k < count; ++k) {
    results.push_back(Broadcast(operands[count + k], WindowCounts(dims, window)));
  }
  ForEachIndex(WindowSizes(window), [&](Dims index) {
    // A running product from the end starts there, or a part of it might overflow.
    for (size_t d = 0; d < window.size() && combine.plain_op == Opcode::kMultiply; ++d) {
      if (window[d].pad_low < window[d].pad_high) index[d] = window[d].size - 1 - index[d];
    }
    FoldTap(TapAt(dims, window, index), arrays, combine, results);
  });
  return results;
}

Literal SelectAndScatter(const Leaves& operands, const Window& window, const ScalarFunction& select,
                         const ScalarFunction& scatter) {
  const Literal &x = operands[0], &source = operands[1];
  const Positions selected = SelectInWindows(x, window, select);
  // Round r holds each element's r-th contribution, so that no round touches an element twice.
  std::vector<Tap> rounds;
  std::vector<int64_t> contributions(x.shape().element_count());
  for (int64_t i = 0; i < std::ssize(selected); ++i) {
    if (selected[i] < 0) continue;
    const int64_t round = contributions[selected[i]]++;
    if (round == std::ssize(rounds)) rounds.emplace_back();
    rounds[round].outputs.push_back(selected[i]);
    rounds[round].inputs.push_back(i);
  }
  Leaves result = {Broadcast(operands[2], x.shape().dims())};
  for (const Tap& round : rounds) FoldTap(round, {source}, scatter, result);
  return result[0];
}

Leaves BatchNorm(const HloInstruction& instruction, const Leaves& operands) {
  const auto& attrs = instruction.attrs<BatchNormAttrs>();
  const ElementType wide = WideType(operands[0].shape().type());
  Leaves in;
  for (const Literal& operand : operands) in.push_back(Convert(operand, wide));
  const Literal &x = in[0], &scale = in[1];
  const Dims others = Complement(x.shape().rank(), {attrs.feature_index});
  const Literal count = Literal::Scalar(wide, Product(Pick(x.shape().dims(), others)));

  const auto op = [](Opcode opcode) {
    return [opcode](const auto&... xs) { return Arithmetic(opcode, {xs...}); };
  };
  const auto add = op(Opcode::kAdd), subtract = op(Opcode::kSubtract);
  const auto multiply = op(Opcode::kMultiply), divide = op(Opcode::kDivide);
  const auto spread = [&](const Literal& per_feature) {
    return Broadcast(per_feature, x.shape().dims(), {attrs.feature_index});
  };
  const auto sum = [&](const Literal& array) {
    return Reduce({array, Literal::Scalar(wide, 0)}, others, Plain(Opcode::kAdd))[0];
  };

  const bool is_training = instruction.is(Opcode::kBatchNormTraining);
  const bool is_grad = instruction.is(Opcode::kBatchNormGrad);
  const Literal mean = is_training ? divide(sum(x), count) : in[is_grad ? 2 : 3];
  const Literal centered = subtract(x, spread(mean));
  const Literal variance =
      is_training ? divide(sum(multiply(centered, centered)), count) : in[is_grad ? 3 : 4];
  const Literal deviation = op(Opcode::kSqrt)(add(variance, Literal::Scalar(wide, attrs.epsilon)));
  const Literal normal = divide(centered, spread(deviation));

  Leaves results;
  if (is_grad) {
    const Literal& grad = in[4];
    const Literal grad_scale = sum(multiply(grad, normal)), grad_offset = sum(grad);
    const Literal correction = add(spread(grad_offset), multiply(normal, spread(grad_scale)));
    const Literal grad_x =
        multiply(subtract(grad, divide(correction, count)), spread(divide(scale, deviation)));
    results = {grad_x, grad_scale, grad_offset};
  } else {
    results = {add(multiply(normal, spread(scale)), spread(in[2])), mean, variance};
  }
  const std::vector<Shape> shapes = instruction.shape().Leaves();
  results.resize(shapes.size());
  for (size_t k = 0; k < shapes.size(); ++k) results[k] = Convert(results[k], shapes[k].type());
  return results;
}

}  // namespace kiln::interpreter
