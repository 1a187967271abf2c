#include "cpu/routines/attention/form.h"

#include <algorithm>

#include "analysis/index_map.h"
#include "cpu/machine.h"
#include "cpu/thresholds.h"
#include "ir/dims.h"
#include "ir/status.h"
#include "ir/steps.h"

namespace kiln::cpu {
namespace {

// All that decides which memory an expression reads.
class Accesses {
 public:
  // Of one key and its value, for the element of the result at `index`.
  Accesses(const Attention& attention, const Index& index, const Affine& depth,
           AffineContext& context)
      : context_(context) {
    const Affine key = context.Variable(0, attention.key_count - 1);
    const Index product = attention.product.Follow(attention.scores.Follow(index, key));
    Add(*attention.keys(), TermOf(*attention.product.end, attention.key_side, product, depth));
    Add(*attention.values.end, attention.values.Follow(index, key));
  }

  bool DependOn(const Affine& variable) const { return DependsOn(places_, variable); }
  bool AreWholeVectors() const {
    return std::ranges::all_of(places_,
                               [](const Affine& x) { return x.lanes() == 1 || IsContiguous(x); });
  }
  int widest_bits() const { return widest_bits_; }

 private:
  void Add(const HloInstruction& op, const Index& index) {
    if (op.operand_count() == 0) {
      places_.push_back(Linearize(index, op.dims()));
      if (places_.back().lanes() > 1) widest_bits_ = std::max(widest_bits_, BitWidth(op.type()));
      return;
    }
    const auto start = [&](const HloInstruction& source, const Index& at, int64_t max) {
      Add(source, at);
      return context_.Variable(0, max, Lanes(at));
    };
    for (const ReadCase& option : CasesAt(op, index, {}, start)) {
      places_ = Join(std::move(places_), option.conditions);
      for (const OperandRead& read : option.reads) Add(*op.operand(read.operand), read.index);
    }
  }

  AffineContext& context_;
  std::vector<Affine> places_;
  int widest_bits_ = 0;
};

// How many neighbours along a dimension of the result have the same keys and values.
int64_t SharingRows(const Attention& attention, int64_t dim) {
  const int64_t size = attention.root->dims()[dim];
  for (int64_t rows = size; rows > 1; --rows) {
    if (size % rows != 0) continue;
    AffineContext context;
    Index index = context.Variables(attention.root->dims());
    const Affine group = context.Variable(0, size / rows - 1), row = context.Variable(0, rows - 1);
    index[dim] = group * rows + row;
    if (!Accesses(attention, index, context.Variable(0, attention.depth - 1), context)
             .DependOn(row))
      return rows;
  }
  return 1;
}

}  // namespace

bool Attention::is_direct() const { return Product(rows) <= kMostDirectRows; }

int64_t Attention::MostChunks() const {
  // Shares can be rounded only once the whole sum is known.
  if (!is_direct() || rounds_shares()) return 1;
  const int64_t wanted = CeilDiv(kAttentionPieces, Product(groups));
  return std::max<int64_t>(std::min(wanted, key_count / kFewestKeysOfPiece) / 2 * 2, 1);
}

Shape Attention::SumsShape() const {
  const int64_t line = kCacheLineBytes / sizeof(float);
  return {ElementType::kF32,
          {MostChunks(), Product(groups), Product(rows), RoundUp(width + 2, line)}};
}

absl::StatusOr<Attention> ReadAttention(const HloComputation& computation) {
  KILN_ASSIGN_OR_RETURN(const Softmax softmax, ReadSoftmax(computation.root()));
  for (Op op : computation.PostOrder()) {
    const bool is_leaf =
        op->is(Opcode::kParameter) || (op->is(Opcode::kConstant) && op->dims().empty());
    const bool is_term = HasIndexMap(*op) && !Reduces(op->opcode());
    if (!is_leaf && !is_term && !softmax.ops.contains(op))
      return Unimplemented("it holds %", op->name());
  }
  const Dims& dims = softmax.root->dims();
  Attention attention = {softmax, Product(InnerDims(*softmax.product.end)),
                         dims[softmax.width_dim]};
  for (int64_t size : {attention.depth, attention.width}) {
    if (size == 0 || size % kHeadAlignment != 0 || size > kWidestHead) {
      return Unimplemented("its heads are ", size, " wide, and not a multiple of ", kHeadAlignment,
                           " up to ", kWidestHead);
    }
  }
  if (attention.key_count < kFewestAttendedKeys || attention.key_count > INT32_MAX)
    return Unimplemented("it has ", attention.key_count, " keys");
  for (int64_t dim = 0; dim < std::ssize(dims); ++dim) {
    const bool is_width = dim == attention.width_dim;
    attention.rows.push_back(is_width ? 1 : SharingRows(attention, dim));
    attention.groups.push_back(is_width ? 1 : dims[dim] / attention.rows.back());
  }
  // That takes a second sweep, which only a few rows can afford.
  if (attention.rounds_shares() && !attention.is_direct())
    return Unimplemented("it rounds the softmax of many queries");
  AffineContext context;
  const auto vector_of = [&](int64_t size) {
    return context.Variable(0, size / kHeadAlignment - 1) * kHeadAlignment +
           context.Lane(kHeadAlignment);
  };
  Index index = context.Variables(dims);
  index[attention.width_dim] = vector_of(attention.width);
  const Accesses accesses(attention, index, vector_of(attention.depth), context);
  if (!accesses.AreWholeVectors())
    return Unimplemented("the elements of a key or a value do not lie together");
  attention.is_narrow = accesses.widest_bits() < 32;
  return attention;
}

std::optional<AttentionStep> ReadAttentionStep(const HloInstruction& op) {
  const std::string_view name = StepName(op);
  if (name != kAttend && name != kMerge) return std::nullopt;
  const HloComputation& work = *op.callee();
  absl::StatusOr<Attention> attention = ReadAttention(work);
  if (!attention.ok()) return std::nullopt;
  AttentionStep step = {*std::move(attention)};
  const Shape sums = step.attention.SumsShape();
  const int64_t arguments = std::ssize(work.parameters());
  std::vector<Shape> wanted, given;
  if (name == kMerge) wanted.push_back(sums);
  if (const std::optional<Summary> ends = SummaryOf(op)) {
    step.mask = PathBetween(step.attention.scores.end, work.parameter(ends->argument));
    step.mask_dim = ends->dim;
    if (!step.mask) return std::nullopt;
    wanted.emplace_back(ElementType::kS32, op.operand(arguments)->dims());
  }
  for (int64_t i = arguments; i < op.operand_count(); ++i) given.push_back(op.operand(i)->shape());
  const bool is_last = name == kMerge || step.attention.MostChunks() == 1;
  const bool fits = given == wanted && IsLastStep(op) == is_last &&
                    op.shape() == Shape::Tuple({is_last ? work.root()->shape() : sums});
  return fits ? std::optional(std::move(step)) : std::nullopt;
}

}  // namespace kiln::cpu
