// Only public headers: a user can build each row of the op table.
#include <set>

#include "gtest/gtest.h"
#include "kiln/builder.h"
#include "kiln/formula.h"

namespace kiln {
namespace {

constexpr Opcode kEveryOpcode[] = {
#define KILN_OP(name, ...) Opcode::k##name,
#include "kiln/ops.def"
#undef KILN_OP
};

class EveryOp : public testing::Test {
 protected:
  using enum Opcode;
  static constexpr ElementType kPred = ElementType::kPred, kS8 = ElementType::kS8,
                               kS32 = ElementType::kS32, kU32 = ElementType::kU32,
                               kU64 = ElementType::kU64, kF32 = ElementType::kF32;

  Op Array(ElementType type, const Dims& dims) { return b_.Parameter(Shape(type, dims)); }

  HloComputation* Function(const std::vector<Shape>& parameters,
                           const std::function<formula::Value(const formula::Values&)>& body) {
    return formula::Function({&b_, x_}, "callee", parameters, body);
  }

  void BuildElementwise() {
    b_.Convert(x_, kS32);
    b_.Compare(x_, x_, {Comparison::kLt});
    b_.Select(Array(kPred, {4, 4}), x_, x_);
    b_.Make(kReducePrecision, {x_}, ReducePrecisionAttrs{5, 10});
    b_.Make(kStochasticConvert, Shape(kS8, {4, 4}), {x_, Array(kU32, {4, 4})});
    const std::set<Opcode> above = {kConvert, kCompare, kSelect, kReducePrecision,
                                    kStochasticConvert};
    const std::set<Opcode> on_integers = {kClz,
                                          kNot,
                                          kPopcnt,
                                          kAnd,
                                          kOr,
                                          kXor,
                                          kMulHi,
                                          kShiftLeft,
                                          kShiftRightArithmetic,
                                          kShiftRightLogical};
    for (Opcode opcode : kEveryOpcode) {
      if (!IsElementwise(opcode) || above.contains(opcode)) continue;
      b_.Make(opcode, Ops(*OperandCount(opcode), on_integers.contains(opcode) ? indices_ : x_));
    }
  }

  void BuildMovement() {
    b_.Iota(x_->shape(), 0);
    b_.Make(kBitcast, Shape(kF32, {16}), {x_});
    b_.BitcastConvert(x_, kU32);
    b_.Make(kCopy, {x_});
    b_.Reshape(x_, {2, 8});
    b_.Broadcast(row_, {3, 4}, {1});
    b_.Reverse(x_, {0});
    b_.Make(kShuffle, {x_}, ShuffleAttrs{{0}, {1}});
    b_.Transpose(x_, {1, 0});
    b_.Slice(row_, {{1}, {3}, {1}});
    b_.Pad(row_, zero_, {{1, 1, 0}});
    b_.Concatenate({x_, x_}, 0);
    b_.DynamicUpdateSlice(row_, b_.DynamicSlice(row_, {size_}, {2}), {size_});
    b_.Gather(x_, indices_, {{1}, {0}, {0}, 1, {1, 4}});
    b_.Scatter({x_}, indices_, {x_}, {{1}, {0}, {0}, 1}, add_);
    b_.Make(kGetDimensionSize, {x_}, IndexAttrs{0});
    b_.Make(kSetDimensionSize, {x_, size_}, IndexAttrs{0});
    b_.Make(kMask, {x_, b_.Convert(size_, ElementType::kS64)}, IndexAttrs{0});
    b_.Make(kDynamicReshape, Shape(kF32, {16}).WithDynamic(0), {x_, size_});
  }

  void BuildCombining() {
    const DotAttrs product = {{1}, {0}};
    const Window pairs = {{.size = 2, .stride = 2}};
    b_.Dot(x_, x_, product);
    b_.Make(kRaggedDot, {x_, Array(kF32, {4, 4, 2}), indices_},
            RaggedDotAttrs{{{1}, {1}}, {0}, {0}});
    b_.Make(kScaledDot, {x_, x_, zero_, zero_}, product);
    b_.Convolution(x_, x_, {.input_feature = 1, .kernel_output_feature = 1, .output_feature = 1});
    b_.Reduce({x_}, {zero_}, {0}, add_);
    Op pooled = b_.ReduceWindow({row_}, {zero_}, pairs, add_);
    b_.Make(kSelectAndScatter, {row_, pooled, zero_}, WindowAttrs{pairs}, {less_, add_});
    b_.Make(kMap, {x_, x_}, NoAttrs{}, {add_});
    const auto step = [](const formula::Values& p) {
      return formula::AsResult({p[1], p[0] + p[1]});
    };
    b_.Make(kScan, {row_, zero_}, ScanAttrs{.num_carries = 1},
            {Function({scalar_, scalar_}, step)});
    b_.Sort({x_}, 1, true, less_);
    b_.TopK(x_, 2);
    const BatchNormAttrs norm = {1e-5, 1};
    b_.Make(kBatchNormGrad, {x_, row_, row_, row_, x_}, norm);
    b_.Make(kBatchNormInference, {x_, row_, row_, row_, row_}, norm);
    b_.Make(kBatchNormTraining, {x_, row_, row_}, norm);
    b_.Make(kCholesky, {x_}, CholeskyAttrs{});
    b_.Make(kTriangularSolve, {x_, x_}, TriangularSolveAttrs{});
    b_.Make(kFft, {x_}, FftAttrs{FftAttrs::Kind::kRfft, {4}});
    b_.Make(kRng, x_->shape(), {zero_, zero_}, RngAttrs{});
    Op state = b_.Make(kRngGetAndUpdateState, Shape(kU64, {2}), {}, RngStateAttrs{1});
    b_.Make(kRngBitGenerator, Shape::Tuple({Shape(kU64, {2}), Shape(kU32, {4})}), {state},
            RngBitGeneratorAttrs{});
  }

  void BuildControl() {
    HloComputation* halve = Function({scalar_}, [](const auto& p) { return p[0] / 2; });
    b_.GetTupleElement(b_.Tuple({x_}), 0);
    b_.Call({zero_}, halve);
    b_.Conditional(size_, {zero_}, {halve});
    b_.While(zero_, Function({scalar_}, [](const auto& p) { return p[0] > 1; }), halve);
    b_.Make(kFusion, {zero_}, FusionAttrs{}, {halve});
    b_.Make(kCustomCall, scalar_, {x_}, CustomCallAttrs{.target = "mine"});
    b_.Make(kAddDependency, {x_, b_.Make(kAfterAll, Ops{})});
    b_.Make(kOptBarrier, {b_.Make(kDomain, {x_})});
    b_.Make(kCopyDone, {b_.Make(kCopyStart, {x_})});
    b_.Make(kAsyncDone,
            {b_.Make(kAsyncUpdate, {b_.Make(kAsyncStart, {zero_}, NoAttrs{}, {halve})})});
  }

  void BuildCollectives() {
    const CollectiveAttrs whole, along = {.dims = {0}};
    b_.Make(kPartitionId, Ops{});
    b_.Make(kReplicaId, Ops{});
    for (Opcode opcode : {kAllGather, kAllToAll}) b_.Make(opcode, {x_}, along);
    for (Opcode opcode : {kCollectiveBroadcast, kCollectivePermute}) b_.Make(opcode, {x_}, whole);
    for (Opcode opcode : {kAllReduce, kCollectiveReduce}) b_.Make(opcode, {x_}, whole, {add_});
    b_.Make(kReduceScatter, {x_}, along, {add_});
    b_.Make(kRaggedAllToAll, {x_, x_, indices_, indices_, indices_, indices_}, whole);
    b_.Make(kAllGatherDone, {b_.Make(kAllGatherStart, {x_}, along)});
    b_.Make(kAllReduceDone, {b_.Make(kAllReduceStart, {x_}, whole, {add_})});
    b_.Make(kCollectivePermuteDone, {b_.Make(kCollectivePermuteStart, {x_}, whole)});
  }

  HloModule module_{"every_op"};
  Builder b_{module_, "main"};
  const Shape scalar_{kF32, {}};
  Op x_ = Array(kF32, {4, 4}), row_ = Array(kF32, {4}), zero_ = b_.Full(scalar_, 0);
  Op indices_ = Array(kS32, {4}), size_ = Array(kS32, {});
  HloComputation* add_ = MakeCombiner(module_, kAdd, kF32);
  HloComputation* less_ = Function({scalar_, scalar_}, [](const auto& p) { return p[0] < p[1]; });
};

TEST_F(EveryOp, IsBuiltByThePublicBuilder) {
  BuildElementwise();
  BuildMovement();
  BuildCombining();
  BuildControl();
  BuildCollectives();
  const absl::StatusOr<HloComputation*> entry = b_.Build(x_);
  ASSERT_TRUE(entry.ok()) << entry.status();
  module_.set_entry(*entry);
  EXPECT_EQ(Verify(module_), absl::OkStatus());

  std::set<Opcode> built;
  for (Op op : (*entry)->PostOrder()) built.insert(op->opcode());
  for (Opcode opcode : kEveryOpcode) EXPECT_TRUE(built.contains(opcode)) << Name(opcode);
}

}  // namespace
}  // namespace kiln
