#include "gpu/emit/fill.h"

#include <algorithm>

#include "gpu/code_size.h"
#include "gpu/rows.h"
#include "ir/dims.h"

namespace kiln::gpu {
namespace {

// How many neighbours a thread takes. LLVM joins their loads and stores where they are aligned.
int64_t WidthOf(const Team& team, const Fill& fill) {
  if (team.kind() != Team::Kind::kGrid || fill.dims.empty()) return 1;
  const HloComputation& body = fill.value.parent();
  const auto is_long = [](const HloInstruction* op) {
    return Product(InnerDims(*op)) > kShortReduction;
  };
  if (UnrolledOpsIn(body) > kMostOpsToWiden || std::ranges::any_of(body.PostOrder(), is_long))
    return 1;
  int64_t width = kWidestBytes / std::max(ByteWidth(team.results()[0].buffer.type), 2);
  while (width > 1 && (fill.dims.back() % width != 0 || Product(fill.dims) < width * kBusyThreads))
    width /= 2;
  return width;
}

}  // namespace

// LLVM could not move a load past a store, and so could not join it with its neighbours.
void Fill::Store(Team& team, const std::vector<Index>& indices) const {
  std::vector<Values> elements;
  for (const Index& index : indices) elements.push_back(team.generator().Evaluate(value, index));
  for (size_t result = 0; result < team.results().size(); ++result) {
    for (size_t i = 0; i < indices.size(); ++i)
      team.Store(team.results()[result], offset(indices[i]), elements[i][result]);
  }
}

const HloInstruction& FilledValue(const HloInstruction& fusion) {
  const HloInstruction& root = *fusion.callee()->root();
  if (root.is(Opcode::kScatter)) return *root.operands().back();
  return root.is(Opcode::kDynamicUpdateSlice) ? *root.operand(1) : root;
}

Fill FillOf(Team& team, const HloInstruction& fusion, const Box& box) {
  const HloInstruction &root = *fusion.callee()->root(), &value = FilledValue(fusion);
  const Dims &dims = IndexDims(value), &whole = IndexDims(root);
  Index start(dims.size());
  for (size_t i = 0; &value != &root && i < dims.size(); ++i)
    start[i] = team.generator().Start(*root.operand(2 + i), {}, whole[i] - dims[i]);
  return {box, value, [start, whole](const Index& index) {
            return Linearize(start, whole) + Linearize(index, whole);
          }};
}

void EmitFill(Team& team, const Fill& fill) {
  if (FillByGroups(team, fill) || FillByTiles(team, fill)) return;
  const int64_t width = WidthOf(team, fill);
  team.ForThreads(Product(fill.dims) / width, [&](const Affine& i) {
    std::vector<Index> indices;
    for (int64_t j = 0; j < width; ++j)
      indices.push_back(fill.At(Delinearize(i * width + j, fill.dims)));
    fill.Store(team, indices);
  });
}

}  // namespace kiln::gpu
