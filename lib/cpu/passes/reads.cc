#include "cpu/passes/reads.h"

#include <algorithm>
#include <optional>

#include "cpu/cost.h"
#include "cpu/thresholds.h"
#include "cpu/tiles.h"
#include "ir/dims.h"
#include "kiln/computation.h"

namespace kiln::cpu {
namespace {

using Kind = FusionAttrs::Kind;

Kind KindOf(const HloInstruction& fusion) { return fusion.attrs<FusionAttrs>().kind; }

int64_t OperandOf(const Trace::Load& load) { return load.source->attrs<IndexAttrs>().index; }

// Any element of the result that part `row` of a loop or contraction fusion makes.
Index IndexInPart(const HloInstruction& fusion, int64_t rows, const Affine& row,
                  AffineContext& context) {
  const HloInstruction& root = *fusion.callee()->root();
  const HloInstruction& cut =
      KindOf(fusion) == Kind::kContraction ? TiledContractionIn(fusion) : root;
  const Index within = context.Variables(*RowDims(cut.dims(), rows));
  return IndexAfter(cut, IndexInRow(cut.dims(), rows, row, within), root);
}

bool IsInRow(const Affine& offset, const Shape& shape, int64_t rows, const Affine& row) {
  return shape.element_count() % rows == 0 && offset / (shape.element_count() / rows) == row;
}

// For each operand of a row fusion: whether `holds` says so for every stage that reads it.
template <typename Question>
std::vector<bool> InEveryStage(const HloInstruction& fusion, const Question& holds) {
  std::vector<bool> all(fusion.operand_count(), true);
  for (const HloInstruction* stage : fusion.callee()->PostOrder()) {
    if (!stage->is(Opcode::kFusion)) continue;
    const std::vector<bool> answers = holds(*stage);
    for (int64_t i = 0; i < stage->operand_count(); ++i) {
      const HloInstruction& operand = *stage->operand(i);
      if (operand.is(Opcode::kParameter) && !answers[i])
        all[operand.attrs<IndexAttrs>().index] = false;
    }
  }
  return all;
}

}  // namespace

bool DividesInto(const HloInstruction& fusion, int64_t rows) {
  if (!fusion.is(Opcode::kFusion) || !fusion.shape().is_array()) return false;
  if (KindOf(fusion) == Kind::kRow) return fusion.attrs<FusionAttrs>().rows % rows == 0;
  if (KindOf(fusion) == Kind::kLoop) return RowDims(fusion.dims(), rows).has_value();
  if (KindOf(fusion) != Kind::kContraction) return false;
  const HloInstruction& dot = TiledContractionIn(fusion);
  const MatrixSizes sizes = MatrixSizesOf(dot);
  return dot.is(Opcode::kDot) && RowDims(dot.dims(), rows) &&
         sizes.batches * sizes.rows % rows == 0;
}

std::vector<bool> ReadsOwnRow(const HloInstruction& fusion, int64_t rows) {
  const bool divides = DividesInto(fusion, rows);
  std::vector<bool> own(fusion.operand_count(), divides);
  if (!divides || rows == 1) return own;
  if (KindOf(fusion) == Kind::kRow) {
    return InEveryStage(fusion,
                        [&](const HloInstruction& stage) { return ReadsOwnRow(stage, rows); });
  }
  AffineContext context;
  const Affine row = context.Variable(0, rows - 1);
  const Index index = IndexInPart(fusion, rows, row, context);
  for (const Trace::Load& load : LoadsAt(*fusion.callee()->root(), index, context)) {
    if (!IsInRow(load.offset, load.source->shape(), rows, row)) own[OperandOf(load)] = false;
  }
  return own;
}

bool WritesOwnRow(const HloInstruction& fusion, int64_t rows) {
  if (!DividesInto(fusion, rows)) return false;
  if (KindOf(fusion) != Kind::kContraction) return true;
  AffineContext context;
  const Affine row = context.Variable(0, rows - 1);
  return IsInRow(Linearize(IndexInPart(fusion, rows, row, context), fusion.dims()), fusion.shape(),
                 rows, row);
}

int64_t MostUsefulRows(const HloInstruction& fusion) {
  if (KindOf(fusion) == Kind::kRow) return fusion.attrs<FusionAttrs>().rows;
  if (KindOf(fusion) == Kind::kContraction) {
    const MatrixSizes sizes = MatrixSizesOf(TiledContractionIn(fusion));
    return sizes.batches * std::max<int64_t>(sizes.rows / kFewestMatrixRows, 1);
  }
  AffineContext context;
  const Dims& dims = fusion.dims();
  const Index index = context.Variables(dims);
  const int64_t elements = Product(dims);
  int64_t most = elements;
  for (const Trace::Load& load : LoadsAt(*fusion.callee()->root(), index, context)) {
    const int64_t size = load.source->shape().element_count();
    if (2 * size < elements * load.count) continue;
    for (int64_t dim = 0, outer = 1; dim < dims.size(); outer *= dims[dim++]) {
      // Each part would read one short run of every row, as one head does of a key cache.
      const int64_t step = load.offset.FactorOf(index[dim]);
      const auto strides_further = [&](const Affine& other) {
        return load.offset.FactorOf(other) > step;
      };
      if (step > 1 && step < kShortestRunInMemory &&
          load.source->shape().byte_size() > kBytesInMemory && load.count > 1 &&
          std::any_of(index.begin() + dim, index.end(), strides_further)) {
        most =
            std::min(most, outer * std::max<int64_t>(dims[dim] * step / kShortestRunInMemory, 1));
      }
      const bool is_plain = outer * dims[dim] == elements && load.count == 1;
      if (load.offset.FactorOf(index[dim]) != 1 || is_plain) continue;
      most = std::min(most, outer * std::max<int64_t>(dims[dim] / kShortestRun, 1));
    }
  }
  return most;
}

}  // namespace kiln::cpu
