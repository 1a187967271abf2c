#include "cpu/routines/sparse_product.h"

#include <algorithm>

#include "codegen/code/primitives.h"
#include "codegen/math/elements.h"
#include "codegen/reduction.h"
#include "ir/dims.h"
#include "passes/expand/expand.h"

namespace kiln::cpu {
namespace {

void Emit(Loops& loops, const HloInstruction& op, const std::vector<Buffer>& operands,
          const std::vector<Buffer>& results, Tasks& tasks) {
  const Buffer &values = operands[0], &starts = operands[1], &columns = operands[2];
  const int64_t entries = op.operand(0)->dims()[0], depth = op.operand(3)->dims()[0];
  const int64_t rows = op.dims()[0], width = op.dims()[1];
  const int lanes = static_cast<int>(
      std::min(width, kMostLoopRegisters * MachineOf(loops).vector_bytes / ByteWidth(op.type())));
  const auto start = [&](const Affine& row) {
    const Value entry = Cast(loops.Load(starts, row), Scalar::kS64);
    return loops.Name(AtMost(AtLeast(entry, 0), entries), 0, entries);
  };
  const auto sum_row = [&](const Affine& row, const Affine& lane) {
    const auto add = [&](const Affine& entry, const Values& sum) {
      const Value column = Cast(Cast(loops.Load(columns, entry), Scalar::kS64), Scalar::kU64);
      const Affine outside = loops.Name(Cast(column >= depth, Scalar::kS64), 0, 1);
      const auto added = [&] {
        const Value dense =
            loops.Load(operands[3], loops.Name(column, 0, depth - 1) * width + lane);
        return Values{AddProduct(sum[0], loops.Load(values, entry), dense)};
      };
      return loops.Where({outside * -1}, added, sum);
    };
    const Value zero = loops.code().Integer(RegisterScalar(op.type()), 0);
    return loops.For(start(row), start(row + 1), {Splat(zero, lane.lanes())}, add)[0];
  };
  const double cycles = kScanCycles * static_cast<double>(entries + rows) *
                        static_cast<double>(CeilDiv(width, loops.native_lanes()));
  tasks.Share(rows, cycles, [&](const Affine& row) {
    loops.ForSteps(0, CeilDiv(width, lanes), width, lanes, [&](const Affine& first, int count) {
      const Affine lane = first + loops.context().Lane(count);
      loops.Store(results[0], row * width + lane, sum_row(row, lane));
    });
  });
}

}  // namespace

Routine SparseProductFor(const HloInstruction& op) {
  const auto* call = op.attrs_if<CustomCallAttrs>();
  if (call == nullptr || call->target != kSparseProduct || !call->in_place.empty() ||
      op.operand_count() != 4 || op.shape().rank() != 2 || op.operand(3)->shape().rank() != 2) {
    return nullptr;
  }
  const auto is = [&](int64_t i, bool has_type, const Dims& dims) {
    return has_type && op.operand(i)->dims() == dims && Product(dims) > 0;
  };
  const Dims entries = {op.operand(0)->shape().element_count()};
  const bool fits =
      BitWidth(op.type()) >= 32 && !IsComplex(op.type()) && op.dims()[0] > 0 &&
      is(0, op.operand(0)->type() == op.type(), entries) &&
      is(1, IsInteger(op.operand(1)->type()), {op.dims()[0] + 1}) &&
      is(2, IsInteger(op.operand(2)->type()), entries) &&
      is(3, op.operand(3)->type() == op.type(), {op.operand(3)->dims()[0], op.dims()[1]});
  return fits ? Emit : nullptr;
}

}  // namespace kiln::cpu
