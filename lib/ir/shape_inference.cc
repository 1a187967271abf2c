#include "ir/shape_inference.h"

#include <algorithm>

#include "ir/infer/rules.h"
#include "ir/limits.h"

namespace kiln {
namespace infer {
namespace {

Result SameAsOperand(const OpView& op) { return op.operand(0); }
Result Declared(const OpView& op) { return *op.declared; }
Result Tuple(const OpView& op) { return Shape::Tuple(op.Operands(0, op.count())); }
Result Token(const OpView&) { return Shape::Token(); }
Result DeviceId(const OpView&) { return ScalarOf(ElementType::kU32); }
Result RngState(const OpView&) { return Shape(ElementType::kU64, {2}); }
Result CopyStart(const OpView& op) {
  return Shape::Tuple({op.operand(0), op.operand(0), ScalarOf(ElementType::kU32)});
}

// What is checked before a rule runs.
constexpr unsigned kArrays = 1;         // Every operand is an array.
constexpr unsigned kDeclared = 2;       // The shape is declared.
constexpr unsigned kDeclaredArray = 4;  // The shape is declared, and is an array.
constexpr int kAnyCallees = -1;

struct Rule {
  Result (*infer)(const OpView&);
  unsigned needs = 0;
  int callees = 0;
};

Rule RuleFor(Opcode opcode) {
  using enum Opcode;
  // clang-format off
  switch (opcode) {
    case kParameter:              return {Declared, kDeclared};
    case kConstant:               return {Constant};
    case kIota:                   return {Iota, kDeclaredArray};
    case kConvert:
    case kStochasticConvert:      return {Elementwise, kArrays | kDeclaredArray};
    case kBitcast:                return {Bitcast, kArrays | kDeclaredArray};
    case kBitcastConvert:         return {BitcastConvert, kArrays | kDeclaredArray};
    case kReshape:                return {Reshape, kArrays | kDeclaredArray};
    case kDynamicReshape:         return {DynamicReshape, kArrays | kDeclaredArray};
    case kBroadcast:              return {Broadcast, kArrays | kDeclaredArray};
    case kGetDimensionSize:
    case kSetDimensionSize:       return {DimensionSize, kArrays};
    case kMask:                   return {Mask, kArrays};
    case kReverse:                return {Reverse, kArrays};
    case kShuffle:                return {Shuffle, kArrays};
    case kTranspose:              return {Transpose, kArrays};
    case kSlice:                  return {Slice, kArrays};
    case kPad:                    return {Pad, kArrays};
    case kConcatenate:            return {Concatenate, kArrays};
    case kDynamicSlice:           return {DynamicSlice, kArrays};
    case kDynamicUpdateSlice:     return {DynamicUpdateSlice, kArrays};
    case kGather:                 return {Gather, kArrays};
    case kScatter:                return {Scatter, kArrays, 1};
    case kDot:                    return {Dot, kArrays};
    case kRaggedDot:              return {RaggedDot, kArrays};
    case kScaledDot:              return {ScaledDot, kArrays};
    case kConvolution:            return {Convolution, kArrays};
    case kReduce:                 return {Reduce, kArrays, 1};
    case kReduceWindow:           return {ReduceWindow, kArrays, 1};
    case kSelectAndScatter:       return {SelectAndScatter, kArrays, 2};
    case kMap:                    return {Map, kArrays, 1};
    case kScan:                   return {Scan, kArrays, 1};
    case kSort:                   return {Sort, kArrays, 1};
    case kTopK:                   return {TopK, kArrays};
    case kBatchNormGrad:
    case kBatchNormInference:
    case kBatchNormTraining:      return {BatchNorm, kArrays};
    case kCholesky:               return {Cholesky, kArrays};
    case kTriangularSolve:        return {TriangularSolve, kArrays};
    case kFft:                    return {Fft, kArrays};
    case kRng:                    return {Rng, kArrays | kDeclaredArray};
    case kRngBitGenerator:        return {RngBitGenerator, kArrays | kDeclared};
    case kRngGetAndUpdateState:   return {RngState};
    case kTuple:                  return {Tuple};
    case kGetTupleElement:        return {GetTupleElement};
    case kCall:                   return {Call, 0, 1};
    case kFusion:                 return {Fusion, 0, 1};
    case kCustomCall:             return {CustomCall, kDeclared, kAnyCallees};
    case kConditional:            return {Conditional, 0, kAnyCallees};
    case kWhile:                  return {While, 0, 2};
    case kAfterAll:               return {Token};
    case kAddDependency:          return {AddDependency};
    case kAllReduceDone:
    case kCopy:
    case kDomain:
    case kOptBarrier:             return {SameAsOperand};
    case kCopyStart:              return {CopyStart};
    case kAsyncStart:             return {AsyncStart, 0, 1};
    case kAsyncDone:
    case kAsyncUpdate:            return {Done, 0, kAnyCallees};
    case kAllGatherDone:
    case kCollectivePermuteDone:
    case kCopyDone:               return {Done};
    case kPartitionId:
    case kReplicaId:              return {DeviceId};
    case kAllGather:
    case kAllToAll:
    case kCollectiveBroadcast:
    case kCollectivePermute:      return {Collective, kArrays};
    case kAllReduce:
    case kAllReduceStart:
    case kCollectiveReduce:
    case kReduceScatter:          return {Collective, kArrays, 1};
    case kAllGatherStart:
    case kCollectivePermuteStart: return {CollectiveStart, kArrays};
    case kRaggedAllToAll:         return {RaggedAllToAll, kArrays};
    default:                      break;
  }
  // clang-format on
  KILN_CHECK(IsElementwise(opcode));
  return {Elementwise, kArrays};
}

absl::Status CheckOperands(const OpView& op, const Rule& rule) {
  const std::optional<int> count = OperandCount(op.opcode);
  KILN_REQUIRE(!count || *count == op.count(), Name(op.opcode), " takes ", *count,
               " operands but has ", op.count());
  for (int64_t i = 0; i < op.count(); ++i) {
    const Shape& x = op.operand(i);
    KILN_REQUIRE(x.is_array() || (rule.needs & kArrays) == 0, "operand ", i, " is ", x,
                 " but must be an array");
    // A wide tuple is not walked once for each use: what a rule takes from it is checked later.
    if (x.is_array()) KILN_RETURN_IF_ERROR(CheckShape(x));
  }
  return absl::OkStatus();
}

absl::Status CheckCallees(const OpView& op, const Rule& rule) {
  KILN_REQUIRE(rule.callees == kAnyCallees || rule.callees == std::ssize(op.callees),
               Name(op.opcode), " calls ", rule.callees, " computations but has ",
               std::ssize(op.callees));
  for (const HloComputation* callee : op.callees) {
    KILN_REQUIRE(callee != nullptr && callee->root() != nullptr,
                 "a called computation is missing or has no root");
  }
  return absl::OkStatus();
}

absl::Status CheckDeclared(const OpView& op, const Rule& rule) {
  if (op.declared == nullptr) {
    KILN_REQUIRE((rule.needs & (kDeclared | kDeclaredArray)) == 0, "the shape of ", Name(op.opcode),
                 " cannot be inferred and must be given");
    return absl::OkStatus();
  }
  KILN_RETURN_IF_ERROR(CheckShape(*op.declared));
  KILN_REQUIRE(op.declared->is_array() || (rule.needs & kDeclaredArray) == 0, "the shape is ",
               *op.declared, " but must be an array");
  return absl::OkStatus();
}

absl::Status CheckArray(const Shape& array) {
  KILN_REQUIRE(BitWidth(array.type()) > 0, "unknown element type ",
               static_cast<int64_t>(array.type()));
  KILN_REQUIRE(array.rank() <= kMaxRank, "rank ", array.rank(), " is over the limit of ", kMaxRank);
  int64_t bytes = ByteWidth(array.type());
  for (int64_t size : array.dims()) {
    KILN_REQUIRE(size >= 0, array, " has a negative size");
    const bool overflows = __builtin_mul_overflow(bytes, std::max<int64_t>(size, 1), &bytes);
    KILN_REQUIRE(!overflows && bytes <= kMaxArrayBytes, array, " is too large: the limit is ",
                 kMaxArrayBytes, " bytes");
  }
  return absl::OkStatus();
}

absl::Status CheckNested(const Shape& shape, int64_t depth, int64_t& elements) {
  if (shape.is_array()) return CheckArray(shape);
  KILN_REQUIRE(shape.rank() == 0, "a ", shape.type(), " cannot have dimensions");
  KILN_REQUIRE(shape.is_token() || depth < kMaxTupleDepth, "tuples nest deeper than the limit of ",
               kMaxTupleDepth);
  elements += std::ssize(shape.elements());
  KILN_REQUIRE(elements <= kMaxTupleElements, "a tuple has more than the limit of ",
               kMaxTupleElements, " elements");
  for (const Shape& element : shape.elements()) {
    KILN_RETURN_IF_ERROR(CheckNested(element, depth + 1, elements));
  }
  return absl::OkStatus();
}

}  // namespace
}  // namespace infer

absl::Status CheckShape(const Shape& shape) {
  int64_t elements = 0;
  return infer::CheckNested(shape, 0, elements);
}

bool SameBounds(const Shape& a, const Shape& b) {
  const std::vector<Shape>&as = a.elements(), &bs = b.elements();
  return a.type() == b.type() && a.dims() == b.dims() &&
         (&as == &bs || std::equal(as.begin(), as.end(), bs.begin(), bs.end(), SameBounds));
}

absl::StatusOr<Shape> InferShape(Opcode opcode, const std::vector<HloInstruction*>& operands,
                                 const Attrs& attrs, const std::vector<HloComputation*>& callees,
                                 const Shape* declared) {
  const infer::OpView op{opcode, operands, attrs, callees, declared};
  const infer::Rule rule = infer::RuleFor(opcode);
  KILN_REQUIRE(attrs.index() == DefaultAttrs(opcode).index(), Name(opcode),
               " has the wrong kind of attributes");
  KILN_RETURN_IF_ERROR(infer::CheckOperands(op, rule));
  KILN_RETURN_IF_ERROR(infer::CheckCallees(op, rule));
  KILN_RETURN_IF_ERROR(infer::CheckDeclared(op, rule));
  KILN_ASSIGN_OR_RETURN(Shape inferred, rule.infer(op));
  if (declared != nullptr && SameBounds(*declared, inferred)) return *declared;
  KILN_RETURN_IF_ERROR(CheckShape(inferred));
  KILN_REQUIRE(declared == nullptr, "the shape is declared as ", *declared, " but ", Name(opcode),
               " gives ", inferred);
  return inferred;
}

}  // namespace kiln
