#include "analysis/sources.h"

#include "analysis/index_map.h"

namespace kiln {

bool IsRearrangement(const HloInstruction& op) {
  return op.is(Opcode::kConvert) || op.is(Opcode::kReshape) || op.is(Opcode::kTranspose) ||
         op.is(Opcode::kReverse) || op.is(Opcode::kSlice);
}

const HloInstruction& SourceOf(const HloInstruction& value) {
  const HloInstruction* source = &value;
  while (IsRearrangement(*source) || source->is(Opcode::kDynamicSlice)) source = source->operand(0);
  return *source;
}

const HloInstruction& BulkOf(const HloInstruction& value) {
  const bool is_source = !HasIndexMap(value) || value.operand_count() == 0;
  const HloInstruction* bulk = is_source ? &value : &BulkOf(*value.operand(0));
  for (int64_t i = 1; IsElementwise(value.opcode()) && i < value.operand_count(); ++i) {
    const HloInstruction& other = BulkOf(*value.operand(i));
    const auto bytes = [](const HloInstruction& x) {
      return HasIndexMap(x) ? 0 : x.shape().byte_size();
    };
    if (bytes(other) > bytes(*bulk)) bulk = &other;
  }
  return *bulk;
}

int64_t OperandWithBulk(const HloInstruction& value) {
  int64_t i = 0;
  while (&BulkOf(*value.operand(i)) != &BulkOf(value)) ++i;
  return i;
}

}  // namespace kiln
