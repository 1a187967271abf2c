#include "ir/check.h"
#include "ir/infer/rules.h"

namespace kiln::infer {
namespace {

absl::Status CheckBufferPairs(const OpView& op, const std::vector<Shape>& results,
                              const std::vector<BufferPair>& pairs) {
  for (const auto& [result, operand] : pairs) {
    KILN_REQUIRE(
        result >= 0 && result < std::ssize(results) && operand >= 0 && operand < op.count(),
        "result ", result, " cannot share the buffer of operand ", operand, ": there are ",
        std::ssize(results), " results and ", op.count(), " operands");
    const Shape& x = op.operand(operand);
    KILN_REQUIRE(x.is_array() && x.byte_size() == results[result].byte_size(), "result ", result,
                 ", ", results[result], ", cannot share the buffer of operand ", operand, ", ", x);
  }
  return absl::OkStatus();
}

absl::Status CheckInPlace(const OpView& op, const std::vector<Shape>& results,
                          const std::vector<BufferPair>& pairs) {
  KILN_RETURN_IF_ERROR(CheckBufferPairs(op, results, pairs));
  std::vector<bool> result_taken(results.size()), operand_taken(op.count());
  for (const auto& [result, operand] : pairs) {
    KILN_REQUIRE(!result_taken[result] && !operand_taken[operand], "result ", result,
                 " or operand ", operand, " is aliased twice");
    result_taken[result] = operand_taken[operand] = true;
  }
  return absl::OkStatus();
}

absl::Status CheckLayouts(const std::vector<Dims>& layouts, const std::vector<Shape>& shapes) {
  KILN_REQUIRE(layouts.empty() || layouts.size() == shapes.size(), "found ", std::ssize(layouts),
               " layouts for ", std::ssize(shapes), " arrays");
  for (size_t i = 0; i < layouts.size(); ++i) {
    KILN_REQUIRE(std::ssize(layouts[i]) == shapes[i].rank(), "the layout ", layouts[i],
                 " does not suit ", shapes[i]);
    KILN_RETURN_IF_ERROR(CheckDimensions("a layout's dimensions", layouts[i], shapes[i].rank()));
  }
  return absl::OkStatus();
}

}  // namespace

Result Constant(const OpView& op) {
  const Shape& shape = op.attrs<ConstantAttrs>().literal.shape();
  KILN_REQUIRE(shape.is_array(), "a constant is ", shape, " but must be an array");
  return shape;
}

Result GetTupleElement(const OpView& op) {
  const Shape& tuple = op.operand(0);
  const int64_t index = op.attrs<IndexAttrs>().index;
  KILN_REQUIRE(tuple.is_tuple(), "the operand is ", tuple, " but must be a tuple");
  KILN_REQUIRE(index >= 0 && index < std::ssize(tuple.elements()), "index ", index,
               " is out of range for ", tuple);
  return tuple.elements()[index];
}

Result AddDependency(const OpView& op) {
  KILN_RETURN_IF_ERROR(CheckSame("operand 1", op.operand(1), Shape::Token()));
  return op.operand(0);
}

Result Call(const OpView& op) {
  KILN_RETURN_IF_ERROR(CheckParameters(*op.callees[0], op.Operands(0, op.count())));
  return op.callees[0]->root()->shape();
}

Result Fusion(const OpView& op) {
  KILN_ASSIGN_OR_RETURN(Shape shape, Call(op));
  const auto& fusion = op.attrs<FusionAttrs>();
  const std::vector<Shape> results = shape.Leaves();
  KILN_RETURN_IF_ERROR(CheckExtent("the number of rows", fusion.rows, 0));
  KILN_RETURN_IF_ERROR(CheckInPlace(op, results, fusion.in_place));
  KILN_RETURN_IF_ERROR(CheckBufferPairs(op, results, fusion.may_overwrite));
  for (const auto& [rooms, count] : {std::pair(&fusion.operand_rooms, op.count()),
                                     {&fusion.result_rooms, std::ssize(results)}}) {
    for (const auto& [array, room] : *rooms) {
      KILN_REQUIRE(array >= 0 && array < count && room >= 0 && room < op.count(),
                   "a room is out of range");
      KILN_RETURN_IF_ERROR(CheckSame("a room", op.operand(room), ScalarOf(ElementType::kS64)));
    }
  }
  KILN_REQUIRE(fusion.extents.size() <= op.count(), "it has more extents than operands");
  for (int64_t i = op.count() - std::ssize(fusion.extents); auto [stride, count] : fusion.extents) {
    KILN_RETURN_IF_ERROR(CheckExtent("the stride of an extent", stride, 1));
    KILN_RETURN_IF_ERROR(CheckExtent("the count of an extent", count, 1));
    KILN_RETURN_IF_ERROR(CheckSame("a size", op.operand(i++), ScalarOf(ElementType::kS64)));
  }
  return shape;
}

Result CustomCall(const OpView& op) {
  const auto& call = op.attrs<CustomCallAttrs>();
  const std::vector<Shape> results = op.declared->Leaves();
  KILN_RETURN_IF_ERROR(CheckLayouts(call.operand_layouts, op.Operands(0, op.count())));
  KILN_RETURN_IF_ERROR(CheckLayouts(call.result_layouts, results));
  KILN_RETURN_IF_ERROR(CheckInPlace(op, results, call.in_place));
  if (call.target == kCheckTarget)
    KILN_RETURN_IF_ERROR(VerifyCheck(call, op.Operands(0, op.count()), *op.declared));
  return *op.declared;
}

Result Conditional(const OpView& op) {
  const int64_t branches = std::ssize(op.callees);
  KILN_REQUIRE(branches > 0 && op.count() == branches + 1, "found ", op.count(), " operands for ",
               branches, " branches but needs a selector and one operand for each branch");
  const Shape& selector = op.operand(0);
  KILN_REQUIRE(selector == ScalarOf(ElementType::kS32) ||
                   (selector == ScalarOf(ElementType::kPred) && branches == 2),
               "the selector of ", branches, " branches is ", selector,
               " but must be s32[], or pred[] for two");
  const Shape& result = op.callees[0]->root()->shape();
  for (int64_t i = 0; i < branches; ++i) {
    KILN_RETURN_IF_ERROR(CheckSignature(*op.callees[i], {op.operand(i + 1)}, result));
  }
  return result;
}

Result While(const OpView& op) {
  const Shape& state = op.operand(0);
  KILN_RETURN_IF_ERROR(CheckSignature(*op.callees[0], {state}, state));
  KILN_RETURN_IF_ERROR(CheckSignature(*op.callees[1], {state}, ScalarOf(ElementType::kPred)));
  return state;
}

}  // namespace kiln::infer
