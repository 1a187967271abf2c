#include "analysis/cost.h"

#include <algorithm>

#include "analysis/index_map.h"
#include "ir/dims.h"
#include "kiln/computation.h"

namespace kiln {

double OpCycles(const HloInstruction& instruction) {
  switch (instruction.opcode()) {
    case Opcode::kParameter:
    case Opcode::kConstant:
    case Opcode::kTuple:
    case Opcode::kGetTupleElement:
    case Opcode::kBitcastConvert:
      return 0;
    case Opcode::kPad:
    case Opcode::kConcatenate:
      return 2;
    case Opcode::kReduce:
    case Opcode::kReduceWindow: {
      double cycles = 0;
      for (const HloInstruction* op : instruction.callee()->PostOrder()) cycles += OpCycles(*op);
      return cycles;
    }
    case Opcode::kDivide:
    case Opcode::kSqrt:
      return IsFloat(instruction.type()) ? 5 : 12;
    default:
      if (MovesData(instruction.opcode())) return 0;
      return IsExpensive(instruction.opcode()) ? 12 : 0.5;
  }
}

bool IsCompact(const Affine& offset) {
  const std::optional<Dims> lanes = offset.Varying().LaneValues();
  if (!lanes) return false;
  const auto [low, high] = std::minmax_element(lanes->begin(), lanes->end());
  return *high - *low < 4 * offset.lanes();
}

bool IsContiguous(const Affine& offset) {
  const Affine varying = offset.Varying();
  return varying.terms().size() == 1 && varying.terms()[0].factor == 1 &&
         varying.terms()[0].atom->kind == Atom::Kind::kLane;
}

double AccessCycles(const Affine& offset, int native_lanes) {
  const int lanes = offset.lanes();
  const auto registers = static_cast<double>(CeilDiv(lanes, native_lanes));
  if (lanes == 1 || IsContiguous(offset)) return 0.5 * registers;
  if (IsCompact(offset)) return 4 * registers;
  return 1.5 * lanes + 6 * registers * offset.Varying().QuotientCount();
}

}  // namespace kiln
