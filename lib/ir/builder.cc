#include "kiln/builder.h"

#include <algorithm>
#include <utility>

#include "ir/dims.h"
#include "ir/shape_inference.h"
#include "ir/status.h"

namespace kiln {

namespace {

// An op on null fails whatever shape it asks for.
Shape WithDims(Op x, const Dims& dims) { return x != nullptr ? Shape(x->type(), dims) : Shape(); }
Dims DimsOf(Op x) { return x != nullptr ? x->dims() : Dims(); }

}  // namespace

Op Builder::Fail(const absl::Status& status) {
  status_.Update(InContext("building " + computation_->name(), status));
  return nullptr;
}

Op Builder::Checked(Opcode opcode, const Shape* declared, const Ops& operands, Attrs attrs,
                    std::vector<HloComputation*> callees) {
  auto is_own = [&](Op op) { return op != nullptr && &op->parent() == computation_; };
  absl::StatusOr<Shape> shape =
      std::ranges::all_of(operands, is_own)
          ? InferShape(opcode, operands, attrs, callees, declared)
          : InvalidArgument("an operand is null or belongs to another computation");
  if (!shape.ok()) return Fail(InContext(Name(opcode), shape.status()));
  return computation_->Add(opcode, *std::move(shape), operands, std::move(attrs),
                           std::move(callees));
}

Op Builder::WithResultType(Op contraction, std::optional<ElementType> type) {
  if (contraction == nullptr || !type) return contraction;
  const Shape wanted = contraction->shape().WithType(*type);
  const absl::StatusOr<Shape> shape =
      InferShape(contraction->opcode(), contraction->operands(), contraction->attrs(), {}, &wanted);
  if (!shape.ok()) return Fail(shape.status());
  contraction->set_shape(*shape);
  return contraction;
}

Op Builder::Make(Opcode opcode, const Ops& operands, Attrs attrs,
                 std::vector<HloComputation*> callees) {
  return Checked(opcode, nullptr, operands, std::move(attrs), std::move(callees));
}

Op Builder::Make(Opcode opcode, const Shape& shape, const Ops& operands, Attrs attrs,
                 std::vector<HloComputation*> callees) {
  return Checked(opcode, &shape, operands, std::move(attrs), std::move(callees));
}

HloComputation* MakeCombiner(HloModule& module, Opcode opcode, ElementType type) {
  Builder b(module, Name(opcode));
  const Shape scalar(type, {});
  return b.Build(b.Make(opcode, {b.Parameter(scalar), b.Parameter(scalar)})).value_or(nullptr);
}

Builder::Builder(HloModule& module, std::string_view name)
    : computation_(module.AddComputation(name)) {}

Builder::Builder(HloComputation& computation) : computation_(&computation) {}

absl::StatusOr<HloComputation*> Builder::Build(Op root) {
  if (root == nullptr || &root->parent() != computation_) {
    Fail(InvalidArgument("the root is null or from another computation"));
  }
  KILN_RETURN_IF_ERROR(status_);
  computation_->set_root(root);
  return computation_;
}

const Shape& Builder::ShapeOf(Op op) { return op->shape(); }

Op Builder::Parameter(const Shape& shape, std::string_view name) {
  Op parameter =
      Make(Opcode::kParameter, shape, {}, IndexAttrs{std::ssize(computation_->parameters())});
  if (parameter != nullptr && !name.empty()) parameter->set_name(std::string(name));
  return parameter;
}

Op Builder::Constant(const Literal& literal) {
  return Make(Opcode::kConstant, Ops{}, ConstantAttrs{literal});
}

Op Builder::Full(const Shape& shape, double value) {
  if (BitWidth(shape.type()) == 0) {
    return Fail(InvalidArgument("cannot fill ", shape.ToString()));
  }
  Op scalar = Constant(Literal::Scalar(shape.type(), value));
  return shape.rank() == 0 ? scalar : Make(Opcode::kBroadcast, shape, {scalar}, DimsAttrs{});
}

Op Builder::Iota(const Shape& shape, int64_t dimension) {
  return Make(Opcode::kIota, shape, {}, IndexAttrs{dimension});
}

Op Builder::Elementwise(std::string_view opcode, const Ops& operands) {
  const std::optional<Opcode> found = OpcodeNamed(opcode);
  if (!found || !IsElementwise(*found)) {
    return Fail(InvalidArgument(opcode, " is not an elementwise op"));
  }
  return Make(*found, operands);
}

Op Builder::Add(Op a, Op b) { return Make(Opcode::kAdd, {a, b}); }
Op Builder::Subtract(Op a, Op b) { return Make(Opcode::kSubtract, {a, b}); }
Op Builder::Multiply(Op a, Op b) { return Make(Opcode::kMultiply, {a, b}); }
Op Builder::Divide(Op a, Op b) { return Make(Opcode::kDivide, {a, b}); }
Op Builder::Maximum(Op a, Op b) { return Make(Opcode::kMaximum, {a, b}); }
Op Builder::Minimum(Op a, Op b) { return Make(Opcode::kMinimum, {a, b}); }

Op Builder::Compare(Op a, Op b, CompareAttrs attrs) {
  return Make(Opcode::kCompare, Ops{a, b}, attrs);
}

Op Builder::Select(Op predicate, Op on_true, Op on_false) {
  return Make(Opcode::kSelect, {predicate, on_true, on_false});
}

Op Builder::Convert(Op x, ElementType type) {
  return Make(Opcode::kConvert, x != nullptr ? x->shape().WithType(type) : Shape(), {x});
}

Op Builder::BitcastConvert(Op x, ElementType type) {
  Dims dims = DimsOf(x);
  const int from = x != nullptr ? BitWidth(x->type()) : 0, to = BitWidth(type);
  if (to > 0 && from > to) dims.push_back(from / to);
  if (from < to && !dims.empty()) dims.pop_back();
  return Make(Opcode::kBitcastConvert, Shape(type, dims), {x});
}

Op Builder::Broadcast(Op x, const Dims& dims, const Dims& mapping) {
  return Make(Opcode::kBroadcast, WithDims(x, dims), {x}, DimsAttrs{mapping});
}

Op Builder::Reshape(Op x, const Dims& dims) {
  return Make(Opcode::kReshape, WithDims(x, dims), {x});
}

Op Builder::Transpose(Op x, const Dims& permutation) {
  return Make(Opcode::kTranspose, {x}, DimsAttrs{permutation});
}

Op Builder::Reverse(Op x, const Dims& dimensions) {
  return Make(Opcode::kReverse, {x}, DimsAttrs{dimensions});
}

Op Builder::Slice(Op x, SliceAttrs attrs) { return Make(Opcode::kSlice, {x}, std::move(attrs)); }

Op Builder::Pad(Op x, Op value, std::vector<Padding> padding) {
  return Make(Opcode::kPad, {x, value}, PadAttrs{std::move(padding)});
}

Op Builder::Concatenate(const Ops& operands, int64_t dimension) {
  return Make(Opcode::kConcatenate, operands, IndexAttrs{dimension});
}

Op Builder::DynamicSlice(Op x, const Ops& starts, const Dims& sizes) {
  return Make(Opcode::kDynamicSlice, Join(Ops{x}, starts), DimsAttrs{sizes});
}

Op Builder::DynamicUpdateSlice(Op x, Op update, const Ops& starts) {
  return Make(Opcode::kDynamicUpdateSlice, Join(Ops{x, update}, starts));
}

Op Builder::Gather(Op x, Op indices, GatherAttrs attrs) {
  return Make(Opcode::kGather, {x, indices}, std::move(attrs));
}

Op Builder::Scatter(const Ops& operands, Op indices, const Ops& updates, ScatterAttrs attrs,
                    HloComputation* combine) {
  return Make(Opcode::kScatter, Join(operands, Ops{indices}, updates), std::move(attrs), {combine});
}

Op Builder::Dot(Op lhs, Op rhs, DotAttrs attrs, std::optional<ElementType> type) {
  return WithResultType(Make(Opcode::kDot, {lhs, rhs}, std::move(attrs)), type);
}

Op Builder::Convolution(Op input, Op kernel, ConvolutionAttrs attrs,
                        std::optional<ElementType> type) {
  return WithResultType(Make(Opcode::kConvolution, {input, kernel}, std::move(attrs)), type);
}

Op Builder::Reduce(const Ops& operands, const Ops& inits, const Dims& dimensions,
                   HloComputation* combine) {
  return Make(Opcode::kReduce, Join(operands, inits), DimsAttrs{dimensions}, {combine});
}

Op Builder::ReduceWindow(const Ops& operands, const Ops& inits, Window window,
                         HloComputation* combine) {
  return Make(Opcode::kReduceWindow, Join(operands, inits), WindowAttrs{std::move(window)},
              {combine});
}

Op Builder::Sort(const Ops& operands, int64_t dimension, bool is_stable, HloComputation* less) {
  return Make(Opcode::kSort, operands, SortAttrs{dimension, is_stable}, {less});
}

Op Builder::TopK(Op x, int64_t k, bool largest) {
  return Make(Opcode::kTopK, {x}, TopKAttrs{k, largest});
}

Op Builder::Tuple(const Ops& elements) { return Make(Opcode::kTuple, elements); }

Op Builder::GetTupleElement(Op tuple, int64_t index) {
  return Make(Opcode::kGetTupleElement, {tuple}, IndexAttrs{index});
}

Op Builder::Call(const Ops& operands, HloComputation* callee) {
  return Make(Opcode::kCall, operands, NoAttrs{}, {callee});
}

Op Builder::While(Op initial, HloComputation* condition, HloComputation* body) {
  return Make(Opcode::kWhile, {initial}, NoAttrs{}, {body, condition});
}

Op Builder::Conditional(Op selector, const Ops& operands,
                        const std::vector<HloComputation*>& branches) {
  return Make(Opcode::kConditional, Join(Ops{selector}, operands), NoAttrs{}, branches);
}

}  // namespace kiln
