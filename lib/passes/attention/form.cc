#include "passes/attention/form.h"

#include <algorithm>
#include <utility>

#include "ir/dims.h"
#include "ir/status.h"
#include "ir/steps.h"

namespace kiln {
namespace {

// How many neighbours along a dimension of the result have the same keys and values.
int64_t SharingRows(const AttentionForm& attention, int64_t dim) {
  const int64_t size = attention.root->dims()[dim];
  for (int64_t rows = size; rows > 1; --rows) {
    if (size % rows != 0) continue;
    AffineContext context;
    Index index = context.Variables(attention.root->dims());
    const Affine group = context.Variable(0, size / rows - 1), row = context.Variable(0, rows - 1);
    index[dim] = group * rows + row;
    const Accesses accesses =
        attention.AccessesAt(index, context.Variable(0, attention.depth - 1), context);
    if (std::ranges::none_of(accesses.places(),
                             [&](auto& place) { return DependsOn(place.at, row); }))
      return rows;
  }
  return 1;
}

}  // namespace

Dims AttentionForm::RowOrder() const {
  Dims order = Sequence(0, std::ssize(rows));
  std::ranges::sort(order, {}, [&](int64_t d) { return std::pair(-rows[d], d); });
  return order;
}

Index AttentionForm::ProductIndex(int64_t side, const Index& row, const Affine& key,
                                  const Affine& term) const {
  return TermOf(*product.end, side, product.Follow(scores.Follow(row, key)), term);
}

Index AttentionForm::ValueIndex(Index row, const Affine& key, const Affine& column) const {
  row[width_dim] = column;
  return values.Follow(row, key);
}

Accesses AttentionForm::AccessesAt(const Index& index, const Affine& term,
                                   AffineContext& context) const {
  const Affine key = context.Variable(0, key_count - 1);
  Accesses accesses(context);
  accesses.Add(*keys(), ProductIndex(key_side, index, key, term));
  accesses.Add(*values.end, values.Follow(index, key));
  return accesses;
}

absl::StatusOr<AttentionForm> ReadAttentionForm(const HloComputation& computation) {
  KILN_ASSIGN_OR_RETURN(const Softmax softmax, ReadSoftmax(computation.root()));
  for (Op op : computation.PostOrder()) {
    const bool is_leaf =
        op->is(Opcode::kParameter) || (op->is(Opcode::kConstant) && op->dims().empty());
    const bool is_term = HasIndexMap(*op) && !Reduces(op->opcode());
    if (!is_leaf && !is_term && !softmax.ops.contains(op))
      return Unimplemented("it holds %", op->name());
  }
  const Dims& dims = softmax.root->dims();
  AttentionForm attention = {softmax, Product(InnerDims(*softmax.product.end)),
                             dims[softmax.width_dim]};
  if (attention.depth == 0) return Unimplemented("its queries are empty");
  if (attention.key_count > INT32_MAX)
    return Unimplemented("it has ", attention.key_count, " keys");
  for (int64_t dim = 0; dim < std::ssize(dims); ++dim) {
    const bool is_width = dim == attention.width_dim;
    attention.rows.push_back(is_width ? 1 : SharingRows(attention, dim));
    attention.groups.push_back(is_width ? 1 : dims[dim] / attention.rows.back());
  }
  return attention;
}

std::optional<EndedMask> EndedMask::Of(const HloInstruction& step, const Softmax& softmax) {
  const std::optional<Summary> ends = SummaryOf(step);
  if (!ends) return std::nullopt;
  const auto path = PathBetween(softmax.scores.end, step.callee()->parameter(ends->argument));
  return path ? std::optional(EndedMask{*path, ends->dim}) : std::nullopt;
}

Shape EndedMask::EndsShape() const {
  return {ElementType::kS32, Pick(path.end->dims(), Complement(path.end->shape().rank(), {dim}))};
}

Affine EndedMask::OffsetInEnds(const Softmax& softmax, const Index& row) const {
  Index index = path.Follow(softmax.scores.Follow(row));
  index.erase(index.begin() + dim);
  return Linearize(index, EndsShape().dims());
}

}  // namespace kiln
