#include "cpu/passes/coded_weights.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <numeric>

#include "analysis/index_map.h"
#include "analysis/sources.h"
#include "analysis/thresholds.h"
#include "cpu/passes/panels.h"
#include "cpu/passes/scaled_blocks.h"
#include "cpu/thresholds.h"
#include "cpu/tiles.h"
#include "ir/dims.h"
#include "ir/status.h"
#include "kiln/formula.h"
#include "passes/match.h"
#include "passes/weights/known.h"

namespace kiln::cpu {
namespace {

using enum ElementType;
using formula::Value;

// Whether it belongs to the formula, and not to the unpacking of codes.
bool IsInFormula(const HloInstruction& op) {
  const bool widens = op.is(Opcode::kConvert) && IsInteger(op.operand(0)->type()) &&
                      BitWidth(op.operand(0)->type()) < BitWidth(op.type()) &&
                      (IsSigned(op.type()) || !IsSigned(op.operand(0)->type()));
  return IsElementwise(op.opcode()) && (IsFloat(op.type()) || widens || op.is(Opcode::kSubtract));
}

bool IsCode(ElementType type) { return IsInteger(type) || (IsFloat(type) && BitWidth(type) <= 8); }

bool IsRearrangedOrRepeated(const HloInstruction& op) {
  return (IsRearrangement(op) && !op.is(Opcode::kConvert)) || op.is(Opcode::kBroadcast) ||
         op.is(Opcode::kDynamicSlice);
}

// Calls `leaf` for each array in the formula of `op`, with the views that lead from it to `op`, and
// `node` for each op above them, with what its operands gave.
template <typename T>
T Fold(Op op, const Ops& views, const std::function<T(Op, const Ops&)>& leaf,
       const std::function<T(Op, std::vector<T>)>& node) {
  if (IsRearrangedOrRepeated(*op)) return Fold(op->operand(0), Join(Ops{op}, views), leaf, node);
  const auto has_its_dims = [&](Op x) { return x->dims() == op->dims(); };
  if (!IsInFormula(*op) || !std::ranges::all_of(op->operands(), has_its_dims))
    return leaf(op, views);
  std::vector<T> operands;
  for (Op x : op->operands()) operands.push_back(Fold(x, views, leaf, node));
  return node(op, std::move(operands));
}

// What the values of an array in a formula have in common.
struct Survey {
  // Along the depth, and along the columns, they change only at multiples of these.
  int64_t run, column_run;
  // Of integers.
  int64_t least = INT64_MAX, most = INT64_MIN;

  Dims Kept(const HloInstruction& matrices) const {
    return {matrices.dims()[0] / run, matrices.dims()[1], CeilDiv(matrices.dims()[2], column_run)};
  }
};

absl::StatusOr<Survey> SurveyOf(Op matrices) {
  const std::optional<KnownValue> known = KnownValue::Of(matrices);
  KILN_CHECK(known.has_value());
  const Dims& dims = matrices->dims();
  const int64_t width = ByteWidth(matrices->type()), row = dims[2] * width, step = dims[1] * row;
  Survey survey = {dims[0], 0};
  for (int64_t layer = 0; layer < known->layers(); ++layer) {
    KILN_ASSIGN_OR_RETURN(const Literal values, known->At(layer));
    const std::byte* bytes = values.bytes().data();
    for (int64_t d = 1; d < dims[0]; ++d) {
      if (d % survey.run != 0 && std::memcmp(bytes + (d - 1) * step, bytes + d * step, step) != 0)
        survey.run = std::gcd(survey.run, d);
    }
    for (int64_t at = width; survey.column_run != 1 && at < dims[0] * step; at += width) {
      if (std::memcmp(bytes + at - width, bytes + at, width) != 0)
        survey.column_run = std::gcd(survey.column_run, at % row / width);
    }
    if (!IsInteger(matrices->type()) || BitWidth(matrices->type()) > 32) continue;
    // Bytes have few values, and looking at each through the literal would take longer than
    // packing.
    Literal distinct = values;
    if (width == 1) {
      std::array<bool, 256> seen = {};
      for (uint8_t byte : values.data<uint8_t>()) seen[byte] = true;
      distinct = Literal(Shape(matrices->type(), {256}));
      for (int byte = 0; byte < 256; ++byte)
        distinct.mutable_data<uint8_t>()[byte] = seen[byte] ? byte : values.data<uint8_t>()[0];
    }
    for (int64_t i = 0, count = distinct.shape().element_count(); i < count; ++i) {
      survey.least = std::min(survey.least, distinct.GetInteger(i));
      survey.most = std::max(survey.most, distinct.GetInteger(i));
    }
  }
  // A vector of columns must lie within one run.
  if (survey.column_run % (kCacheLineBytes / 4) != 0) survey.column_run = 1;
  if (survey.column_run == 0) survey.column_run = dims[2];
  return survey;
}

// Each byte has the codes of two steps of depth, so that one load gives both.
absl::StatusOr<Op> StoreNibbles(Builder& b, Op panels) {
  const Dims dims = panels->dims();
  Dims pairs = dims;
  pairs[2] /= 2;
  pairs.insert(pairs.begin() + 3, 2);
  const Value both = formula::Reshape({&b, panels}, pairs);
  KILN_ASSIGN_OR_RETURN(const Op bytes,
                        StoreKnown(b, (SliceAt(both, 3, 0) | SliceAt(both, 3, 1) << 4).op));
  const Value each = formula::Broadcast({&b, bytes}, pairs, Complement(std::ssize(pairs), {3}));
  const Value shifts = formula::Iota(b, Shape(kU8, pairs), 3) * 4;
  return Reshape(Convert(each >> shifts, kU4), dims).op;
}

// One weight's formula, with every op at the dimensions of its matrices.
class Formula {
 public:
  Formula(Builder& b, const HloInstruction& contraction) : b_(b), op_(contraction) {
    root_ = Fold<Term>(op_.operand(1), {}, std::bind_front(&Formula::AddLeaf, this),
                       std::bind_front(&Formula::AddNode, this))
                .op;
    status_.Update(b_.status());
  }

  const absl::Status& status() const { return status_; }

  // Of one layer's arrays, if codes took a byte at most.
  int64_t Bytes() const {
    int64_t bytes = 0;
    for (const auto& [op, leaf] : leaves_)
      bytes += Product(leaf.survey.Kept(*op)) * (leaf.HasSpan(256) ? 1 : ByteWidth(op->type()));
    return bytes;
  }

  // What it is as integers and scales, if tiles could multiply by those.
  std::optional<IntegerWeights> AsIntegers() const {
    const Factor factor = FactorOf(*root_);
    const auto codes = leaves_.find(const_cast<Op>(factor.codes));
    if (codes == leaves_.end() || codes->second.value == nullptr || !codes->second.HasSpan(256))
      return std::nullopt;
    if (factor.zero != nullptr && MayWrap(codes->second.survey, *factor.zero)) return std::nullopt;
    IntegerWeights weights = {codes->second.survey.least, codes->second.survey.most,
                              root_->dims()[0]};
    for (const auto& [op, leaf] : leaves_) {
      if (op != codes->first) weights.run = std::gcd(weights.run, leaf.survey.run);
    }
    return weights;
  }

  absl::StatusOr<Op> PackExactly() { return Rebuild(root_); }

  absl::StatusOr<Op> PackIntegers(const Blocks& blocks) {
    const Factor factor = FactorOf(*root_);
    KILN_ASSIGN_OR_RETURN(const Value codes, PackCodes(const_cast<Op>(factor.codes), blocks.codes,
                                                       blocks.offset, blocks.group));
    std::array<Value, 3> parts;
    for (size_t i = 0; const HloInstruction* part : {factor.zero, factor.scale, factor.shift}) {
      if (part != nullptr) {
        KILN_ASSIGN_OR_RETURN(const Op packed, Rebuild(const_cast<Op>(part)));
        parts[i] = formula::Convert({&b_, packed}, kF32);
      }
      ++i;
    }
    auto& [zero, scale, shift] = parts;
    Value x = Convert(codes, kF32);
    if (blocks.offset != 0) zero = zero.op ? zero + blocks.offset : Like(x, blocks.offset);
    if (zero.op != nullptr) x = x - zero;
    if (scale.op != nullptr) x = x * scale;
    return (shift.op != nullptr ? x + shift : x).op;
  }

 private:
  struct Leaf {
    // In the dimensions of the weight. Null if it repeats a scalar.
    Op value;
    Survey survey;

    bool HasSpan(int64_t count) const {
      return survey.least <= survey.most && survey.most - survey.least < count &&
             std::abs(survey.least) < 256;
    }
  };
  struct Term {
    Op op;
    // How many values it is made of.
    int64_t size;
  };

  bool MayWrap(const Survey& codes, const HloInstruction& zero) const {
    if (IsFloat(zero.type())) return false;
    Op x = const_cast<Op>(&zero);
    while (x->is(Opcode::kConvert)) x = x->operand(0);
    if (!leaves_.contains(x) || !leaves_.at(x).HasSpan(256) || !IsSigned(zero.type())) return true;
    const Survey& zeros = leaves_.at(x).survey;
    const double end = std::ldexp(1, BitWidth(zero.type()) - 1);
    return codes.least - zeros.most < -end || codes.most - zeros.least >= end;
  }

  Term AddLeaf(Op x, const Ops& views) {
    if (const Literal* splat = Splat(x)) {
      const Op value = b_.Constant(splat->Reinterpret(Shape(x->type(), {})));
      const MatrixSizes sizes = MatrixSizesOf(op_);
      const Op all = b_.Broadcast(value, {sizes.depth, sizes.batches, sizes.columns}, {});
      Survey& survey = (leaves_[all] = {nullptr, {sizes.depth, sizes.columns}}).survey;
      if (IsInteger(x->type())) survey.least = survey.most = splat->GetInteger(0);
      return {all, 0};
    }
    for (Op view : views) {
      Ops operands = view->operands();
      operands[0] = x;
      x = x->parent().Add(view->opcode(), view->shape().WithType(x->type()), operands,
                          view->attrs());
    }
    const Op matrices = AsMatrices(b_, op_, x);
    const absl::StatusOr<Survey> survey = SurveyOf(matrices);
    status_.Update(survey.status());
    const Leaf& leaf = leaves_[matrices] = {x, survey.value_or(Survey{1, 1})};
    return {matrices, Product(leaf.survey.Kept(*matrices))};
  }

  // The codes come first where they may.
  Term AddNode(Op op, std::vector<Term> terms) {
    if ((IsCommutative(op->opcode()) || op->is(Opcode::kMultiplyAdd)) &&
        terms[1].size > terms[0].size)
      std::swap(terms[0], terms[1]);
    Ops operands;
    for (const Term& term : terms) operands.push_back(term.op);
    return {op->parent().Add(op->opcode(), Shape(op->type(), operands[0]->dims()), operands,
                             op->attrs()),
            std::ranges::max(terms, {}, &Term::size).size};
  }

  int64_t Width() const { return kCacheLineBytes / ByteWidth(op_.type()); }

  // Stores a leaf plus `offset` as `type`, and gives that.
  absl::StatusOr<Value> PackCodes(Op x, ElementType type, int64_t offset, int64_t group) {
    const ElementType own = x->type();
    Value codes = {&b_, x};
    if (offset != 0) codes = Convert(codes, kU8) + FloorMod(offset, 256);
    KILN_ASSIGN_OR_RETURN(const Op view,
                          Pack(b_, Convert(codes, type == kU4 ? kU8 : type).op, Width(), group,
                               type == kU4 ? StoreNibbles : StoreKnown));
    const Value back = Convert(formula::Convert({&b_, view}, kS32) - offset, own);
    RedirectLookups(b_, leaves_.at(x).value, FromMatrices(b_, op_, back.op));
    return Value{&b_, view};
  }

  // Gives its values as `wanted`.
  absl::StatusOr<Value> PackLeaf(Op x, ElementType wanted) {
    const Leaf& leaf = leaves_.at(x);
    if (leaf.value == nullptr) return formula::Convert({&b_, x}, wanted);
    const Dims dims = x->dims();
    const auto& [run, column_run, least, most] = leaf.survey;
    if (run == 1 && column_run == 1 && leaf.HasSpan(256)) {
      const bool takes_nibbles = leaf.HasSpan(16) && dims[0] % 2 == 0;
      const ElementType type = takes_nibbles ? kU4 : least >= -128 && most < 128 ? kS8 : kU8;
      const int64_t offset = type == kS8 || (least >= 0 && most < 1 << BitWidth(type)) ? 0 : -least;
      KILN_ASSIGN_OR_RETURN(Value codes, PackCodes(x, type, offset, 1));
      return Convert(offset != 0 ? Convert(codes, kS32) - offset : codes, wanted);
    }
    const Dims kept = leaf.survey.Kept(*x);
    const Op firsts = b_.Slice(x, {{0, 0, 0}, dims, {run, 1, column_run}});
    KILN_ASSIGN_OR_RETURN(const Op stored,
                          Pack(b_, firsts, column_run > 1 ? 1 : Width(), 1, StoreKnown));
    const Op all = b_.Broadcast(stored, {kept[0], run, kept[1], kept[2], column_run}, {0, 2, 3});
    const Value wide = formula::Reshape({&b_, all}, {dims[0], dims[1], kept[2] * column_run});
    return Convert(Slice(wide, 2, 0, dims[2]), wanted);
  }

  absl::StatusOr<Op> Rebuild(Op x) {
    if (const Op leaf = x->is(Opcode::kConvert) ? x->operand(0) : x; leaves_.contains(leaf)) {
      KILN_ASSIGN_OR_RETURN(const Value view, PackLeaf(leaf, x->type()));
      return view.op;
    }
    Ops operands = x->operands();
    for (Op& operand : operands) {
      KILN_ASSIGN_OR_RETURN(operand, Rebuild(operand));
    }
    return b_.Make(x->opcode(), x->shape(), operands, x->attrs());
  }

  Builder& b_;
  const HloInstruction& op_;
  absl::Status status_;
  // By their matrices.
  std::map<Op, Leaf> leaves_;
  Op root_;
};

}  // namespace

bool IsCoded(Op weight) {
  const std::optional<KnownValue> known = KnownValue::Of(weight);
  if (!IsFloat(weight->type()) || !known) return false;
  // An op that is used twice is followed twice.
  std::map<Op, int64_t> paths;
  int64_t code_bytes = 0, largest = known->layers() * weight->shape().element_count();
  for (Op op : known->ops()) {
    paths[op] = 1;
    for (Op x : IsRearrangedOrRepeated(*op) || IsInFormula(*op) ? op->operands() : Ops())
      paths[op] += paths[x];
    if (paths[op] > kMostWeightOps || Reduces(op->opcode())) return false;
    if (op->is(Opcode::kConstant) && IsCode(op->type())) code_bytes += op->shape().byte_size();
    largest = std::max(largest, op->shape().element_count());
  }
  // A code has a bit at least. What a table or a formula of iotas gives would grow if it were
  // stored.
  const auto is_bulk = [&](Op x, const Ops&) {
    return IsCode(x->type()) && Splat(x) == nullptr &&
           x->shape().element_count() >= weight->shape().element_count();
  };
  const auto any = [](Op, const std::vector<bool>& each) {
    return std::ranges::count(each, true) > 0;
  };
  return std::ssize(known->ops()) <= kMostWeightOps && 8 * code_bytes >= largest &&
         Fold<bool>(weight, {}, is_bulk, any);
}

absl::Status CodedWeights::Lower(Op op, bool rounds_input) {
  const Op weight = op->operand(1);
  const auto* conv = op->attrs_if<ConvolutionAttrs>();
  const bool rounds = rounds_input && op->type() == kF32 &&
                      (conv == nullptr || conv->input_feature == op->shape().rank() - 1);
  Packed& packed = packed_[Join(PackingKey(*op), Dims{rounds, conv != nullptr})];
  if (packed.view == nullptr) {
    Formula formula(b_, *op);
    KILN_RETURN_IF_ERROR(formula.status());
    const KnownValue known = *KnownValue::Of(weight);
    if (known.layers() * formula.Bytes() > kMostPackedGrowth * known.ConstantBytes())
      return absl::OkStatus();
    const std::optional<IntegerWeights> integers = rounds ? formula.AsIntegers() : std::nullopt;
    const std::optional<Blocks> blocks =
        integers ? ChooseBlocks(*op, *integers, machine_) : std::nullopt;
    KILN_ASSIGN_OR_RETURN(const Op matrices,
                          blocks ? formula.PackIntegers(*blocks) : formula.PackExactly());
    packed = {FromMatrices(b_, *op, matrices),
              {true, blocks ? blocks->group : 1, true, blocks ? blocks->length : 0}};
    KILN_RETURN_IF_ERROR(b_.status());
    RedirectLookups(b_, weight, packed.view);
  }
  op->SetOperand(1, packed.view);
  SetTiling(*op, packed.tiling);
  if (packed.tiling.scale_block > 0) RoundInput(b_, *op);
  return b_.status();
}

}  // namespace kiln::cpu
