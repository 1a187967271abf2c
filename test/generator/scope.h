// One computation being generated: the values that it has so far, and ways to get operands.
#ifndef KILN_TEST_GENERATOR_SCOPE_H_
#define KILN_TEST_GENERATOR_SCOPE_H_

#include <cstdint>
#include <limits>
#include <string_view>
#include <vector>

#include "generator/generator.h"
#include "generator/random.h"
#include "kiln/builder.h"

namespace kiln::generator {

inline constexpr double kUnbounded = std::numeric_limits<double>::infinity();

// An array. If it holds floats, they are whole numbers of magnitude at most `bound`.
struct Value {
  Op op;
  double bound = kUnbounded;

  ElementType type() const { return op->type(); }
  const Dims& dims() const { return op->dims(); }
  int64_t rank() const { return op->shape().rank(); }
};

// The magnitude up to which arithmetic on whole numbers is exact. Integers have no limit.
double ExactLimit(ElementType type);
// `type`, or f32 if a sum of `terms` ones would not be exact in it.
ElementType TypeForSum(ElementType type, int64_t terms);

// What all computations of a program share.
struct Context {
  Random random;
  Program program;
  ElementType usual_type = ElementType::kF32;
  // Roughly the most elements that an array should have.
  int64_t budget = 0;
  bool aliasing = false;
};

class Scope {
 public:
  // The entry has depth 0, and only it can add parameters as it goes.
  Scope(Context& context, std::string_view name, int depth);

  // Adds `count` random ops.
  void Grow(int count);
  void Keep(Value value);
  HloComputation* Finish(Op root);
  const std::vector<Value>& values() const { return values_; }

  ElementType AnyType();
  // Favours sizes that are next to vector widths, and is sometimes 0 or 1.
  int64_t AnySize(int64_t most);
  Dims AnyDims(int64_t rank, int64_t budget);

  // An earlier value, most likely a recent one.
  Value Any(int64_t least_rank = 0);
  // A value of the given kind, made from an earlier one or new.
  Value Fit(ElementType type, const Dims& dims, double bound = kUnbounded);
  // Integers that are mostly in [0, size), and sometimes far outside.
  Op Indices(ElementType type, const Dims& dims, int64_t size);
  ElementType AnyIndexType();

  // `x` as `type`, with floats brought within `bound`.
  Value Convert(Value x, ElementType type, double bound = kUnbounded);
  // `x` without negative zeros.
  Op WithPlainZeros(Value x);
  Op Full(Op like, double value) { return b.Full(like->shape(), value); }
  Op Scalar(ElementType type, double value) { return b.Constant(Literal::Scalar(type, value)); }
  HloComputation* Combiner(Opcode opcode, ElementType type);

  Context& context;
  Random& random;
  const int depth;
  Builder b;

 private:
  Value Fresh(ElementType type, const Dims& dims, double bound);
  Value Refold(Value x, const Dims& dims);
  Value Tame(Value x, double bound);

  std::vector<Value> values_;
};

// Each adds one op, or a small pattern of ops, and keeps the results.
void AddArithmetic(Scope& s);
void AddUnary(Scope& s);
void AddRounding(Scope& s);
void AddSelect(Scope& s);
void AddConvert(Scope& s);
void AddBitcast(Scope& s);
void AddComplex(Scope& s);

void AddBroadcast(Scope& s);
void AddReshape(Scope& s);
void AddTranspose(Scope& s);
void AddReverse(Scope& s);
void AddSlice(Scope& s);
void AddPad(Scope& s);
void AddConcatenate(Scope& s);
void AddDynamicSlice(Scope& s);
void AddDynamicUpdateSlice(Scope& s);
void AddGather(Scope& s);
void AddScatter(Scope& s);

void AddReduce(Scope& s);
void AddArgMax(Scope& s);
void AddPickingFold(Scope& s);
void AddComposingFold(Scope& s);
void AddNanSearch(Scope& s);
void AddRowPattern(Scope& s);
void AddReduceWindow(Scope& s);
void AddSelectAndScatter(Scope& s);
void AddSort(Scope& s);
void AddTopK(Scope& s);
void AddDot(Scope& s);
void AddConvolution(Scope& s);

void AddWhile(Scope& s);
void AddConditional(Scope& s);
void AddCall(Scope& s);

WindowDim AnyWindowDim(Random& random);

// `x` with a random block of it replaced.
Value Updated(Scope& s, Value x);

// A result that nothing else may use, because it is rounded or not finite.
struct Inexact {
  Op op;
  Tolerance tolerance;
};
Inexact AnyInexact(Scope& s);

}  // namespace kiln::generator

#endif  // KILN_TEST_GENERATOR_SCOPE_H_
