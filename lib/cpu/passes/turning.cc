#include "cpu/passes/turning.h"

#include <algorithm>

#include "analysis/extents.h"
#include "ir/dims.h"
#include "ir/sizes/boundary.h"
#include "ir/status.h"
#include "passes/control/rebuild.h"
#include "passes/fusion/demand.h"
#include "passes/fusion/outline.h"
#include "passes/match.h"
#include "passes/weights/known.h"

namespace kiln::cpu {
namespace {

Shape Turned(const Shape& shape, const Dims& order) {
  return {shape.type(), Pick(shape.dims(), order)};
}

// The same update of the array as it is stored.
Op TurnedUpdate(Op update, const Dims& order) {
  HloComputation& body = update->parent();
  const Ops starts(update->operands().begin() + 2, update->operands().end());
  const Ops arrays = {body.parameter(0), AddTranspose(update->operand(1), order)};
  return body.Add(update->opcode(), arrays[0]->shape(), Join(arrays, Pick(starts, order)));
}

// `dims` are those that the extents were of. One that does not lie along one dimension is dropped.
void TurnExtents(HloInstruction& kernel, const Dims& dims, const Dims& order) {
  const Dims strides = Pick(Strides(Pick(dims, order)), InversePermutation(order));
  std::vector<Extent> turned;
  for (const auto& [stride, count, size] : TakeExtents(kernel)) {
    const std::optional<PeriodPlace> place = PlaceOfPeriod(stride * count, dims);
    if (place && stride % place->stride == 0)
      turned.push_back({stride / place->stride * strides[place->dim], count, size});
  }
  SetExtents(kernel, turned);
}

// Those outside which it holds nothing of use.
std::vector<Extent> ExtentsOfResult(const HloInstruction& x) {
  std::vector<Extent> extents;
  for (int64_t d = 0; IsCallOf(x, kSpreadTarget) && d < x.shape().rank(); ++d) {
    if (!x.operand(1 + d)->is(Opcode::kConstant))
      extents.push_back({Strides(x.dims())[d], x.dims()[d], x.operand(1 + d)});
  }
  const auto* fusion = x.attrs_if<FusionAttrs>();
  const auto transposes = [](Op op) { return op->is(Opcode::kTranspose); };
  if (IsLoopKernel(x) || (fusion && fusion->kind == FusionAttrs::Kind::kContraction &&
                          std::ranges::none_of(x.callee()->PostOrder(), transposes))) {
    for (auto size = x.operands().end() - std::ssize(fusion->extents);
         const auto& [stride, count] : fusion->extents)
      extents.push_back({stride, count, *size++});
  }
  return extents;
}

}  // namespace

bool IsLoopKernel(const HloInstruction& op) {
  return op.is(Opcode::kFusion) && op.attrs<FusionAttrs>().kind == FusionAttrs::Kind::kLoop;
}

bool IsUpdateKernel(const HloInstruction& op) {
  return op.is(Opcode::kFusion) && op.callee()->root()->is(Opcode::kDynamicUpdateSlice);
}

Op AddTranspose(Op x, const Dims& order) {
  return x->parent().Add(Opcode::kTranspose, Turned(x->shape(), order), {x}, DimsAttrs{order});
}

Op AddTransposingKernel(Op x, const Dims& order) {
  Op transpose = AddTranspose(x, order);
  transpose->set_name("turned");
  transpose->set_source(x->source());
  Op kernel = Outline({transpose}, [](auto&) { return false; }, {.kind = FusionAttrs::Kind::kLoop});
  x->parent().Remove(transpose);
  SetExtents(*kernel, ExtentsOfResult(*x));
  TurnExtents(*kernel, x->dims(), order);
  return kernel;
}

void CopyTurned(const HloComputation& original, const Turns& turns, HloComputation& body) {
  Ops arguments;
  for (const HloInstruction* parameter : original.parameters()) {
    const Dims& order = turns[arguments.size()];
    arguments.push_back(order.empty()
                            ? body.AddParameter(parameter->shape())
                            : AddTranspose(body.AddParameter(Turned(parameter->shape(), order)),
                                           InversePermutation(order)));
  }
  Op root = body.AddInlined(original, arguments);
  if (const Dims& order = turns.back(); !order.empty())
    root = root->is(Opcode::kDynamicUpdateSlice) ? TurnedUpdate(root, order)
                                                 : AddTranspose(root, order);
  body.set_root(root);
  body.RemoveDeadInstructions();
}

void TurnKernel(HloInstruction& kernel, const Turns& turns) {
  if (std::ranges::all_of(turns, &Dims::empty)) return;
  HloComputation* body = kernel.parent().module().AddComputation("fused");
  CopyTurned(*kernel.callee(), turns, *body);
  const Op root = kernel.callee()->root();
  const Dims dims = (IsUpdateKernel(kernel) ? root->operand(1) : root)->dims();
  kernel.set_callee(0, body);
  if (!turns.back().empty()) TurnExtents(kernel, dims, turns.back());
  kernel.set_shape(body->root()->shape());
}

void TurnConstant(Op constant, const Dims& order) {
  Builder b(constant->parent());
  const absl::StatusOr<Op> turned = Precompute(b, AddTranspose(constant, order));
  KILN_CHECK(turned.ok());
  constant->ReplaceAllUsesWith(*turned);
  RemoveIfUnused(constant);
}

void TurnState(HloInstruction& loop, const std::map<int64_t, Dims>& orders) {
  HloComputation& body = *loop.callee();
  std::vector<Shape> shapes = loop.shape().elements();
  Ops initial = loop.operand(0)->operands();
  for (const auto& [i, order] : orders) {
    shapes[i] = Turned(shapes[i], order);
    initial[i] = AddTransposingKernel(initial[i], order);
  }
  const Shape state = Shape::Tuple(shapes);
  loop.SetOperand(0, loop.parent().Add(Opcode::kTuple, state, initial));
  body.root()->set_shape(state);

  HloComputation* condition = body.module().AddClone(*loop.callee(1));
  loop.set_callee(1, condition);
  for (Op op : condition->PostOrder()) {
    Turns turns;
    for (Op operand : op->operands()) {
      const auto found = orders.find(ParameterElement(*operand).value_or(-1));
      turns.push_back(found == orders.end() ? Dims() : found->second);
    }
    TurnKernel(*op, Join(turns, Turns(1)));
  }
  for (Op tuple : {body.parameter(0), condition->parameter(0), &loop}) {
    tuple->set_shape(state);
    for (const auto& [reader, i] : Reads(tuple)) {
      reader->set_shape(shapes[i]);
      if (tuple != &loop || !orders.contains(i)) continue;
      reader->ReplaceAllUsesWith(AddTransposingKernel(reader, InversePermutation(orders.at(i))));
    }
  }
}

}  // namespace kiln::cpu
