#include "passes/control/hoist.h"

#include <algorithm>
#include <cstdint>
#include <optional>
#include <vector>

#include "analysis/call_graph.h"
#include "analysis/thresholds.h"
#include "ir/dims.h"
#include "passes/control/rebuild.h"

namespace kiln {
namespace {

// Whether reading through it costs a user next to nothing.
bool IsView(const HloInstruction& x) {
  switch (x.opcode()) {
    case Opcode::kBitcast:
    case Opcode::kBroadcast:
    case Opcode::kConstant:
    case Opcode::kGetTupleElement:
    case Opcode::kIota:
    case Opcode::kMask:
    case Opcode::kPad:
    case Opcode::kReshape:
    case Opcode::kReverse:
    case Opcode::kSlice:
    case Opcode::kTranspose:
    case Opcode::kTuple:
      return true;
    default:
      return false;
  }
}

// The loop may make no trip, so what is hoisted must be harmless to run and sure to end.
bool MayRunEarly(const HloInstruction& x) {
  return !x.is(Opcode::kParameter) && !x.is(Opcode::kCustomCall) && !x.shape().is_token() &&
         !IsControlFlow(x) && !HasSideEffect(x);
}

// For each instruction of the body by id, if it is invariant: the size of the largest array in
// memory that it is computed from.
std::vector<std::optional<int64_t>> FindInvariants(const HloInstruction& loop, const Ops& body) {
  std::vector<std::optional<int64_t>> source_bytes(loop.callee(0)->id_limit());
  auto is_invariant = [&](Op x) { return source_bytes[x->id()].has_value(); };
  for (Op x : body) {
    const std::optional<int64_t> element = ParameterElement(*x);
    if (x->is(Opcode::kConstant) || (element && IsInvariant(loop, *element))) {
      source_bytes[x->id()] = x->shape().byte_size();
    } else if (std::all_of(x->operands().begin(), x->operands().end(), is_invariant) &&
               MayRunEarly(*x)) {
      int64_t bytes = 0;
      for (Op operand : x->operands()) bytes = std::max(bytes, *source_bytes[operand->id()]);
      source_bytes[x->id()] = bytes;
    }
  }
  return source_bytes;
}

// The last invariant instructions worth hoisting on the way to those that stay in the body.
Ops ChooseHoisted(const HloInstruction& loop, const Ops& body) {
  const std::vector<std::optional<int64_t>> source_bytes = FindInvariants(loop, body);
  std::vector<bool> is_read_inside(source_bytes.size());
  Ops hoisted;
  for (auto it = body.rbegin(); it != body.rend(); ++it) {
    Op x = *it;
    if (const std::optional<int64_t>& bytes = source_bytes[x->id()]) {
      if (!is_read_inside[x->id()] && !x->IsRoot()) continue;
      if (!IsView(*x) && !ParameterElement(*x) &&
          x->shape().byte_size() <= std::max(*bytes, kAlwaysHoistedBytes)) {
        hoisted.push_back(x);
        continue;
      }
    }
    for (Op operand : x->operands()) is_read_inside[operand->id()] = true;
  }
  return hoisted;
}

// Copies `hoisted`, and all that they need, to before the loop.
OuterValues CopyOut(HloInstruction& loop, const Ops& body, const Ops& hoisted) {
  std::vector<bool> is_needed(loop.callee(0)->id_limit());
  for (Op x : hoisted) is_needed[x->id()] = true;
  for (auto it = body.rbegin(); it != body.rend(); ++it) {
    if (!is_needed[(*it)->id()] || ParameterElement(**it)) continue;
    for (Op operand : (*it)->operands()) is_needed[operand->id()] = true;
  }
  Ops copies(is_needed.size());
  for (Op x : body) {
    if (!is_needed[x->id()]) continue;
    Ops operands = x->operands();
    for (Op& operand : operands) operand = copies[operand->id()];
    const std::optional<int64_t> element = ParameterElement(*x);
    copies[x->id()] =
        element ? Element(loop.operand(0), *element) : loop.parent().AddClone(*x, operands);
  }
  OuterValues outer;
  for (Op x : hoisted) outer[x] = copies[x->id()];
  return outer;
}

bool Hoist(HloInstruction& loop) {
  if (!loop.is(Opcode::kWhile)) return false;
  const Ops body = loop.callee(0)->PostOrder();
  const Ops hoisted = ChooseHoisted(loop, body);
  if (hoisted.empty()) return false;
  HoistOutOf(loop, hoisted);
  return true;
}

}  // namespace

void HoistOutOf(HloInstruction& loop, const Ops& hoisted) {
  RebuildWhile(loop, {Sequence(0, ElementCount(loop.shape())),
                      CopyOut(loop, loop.callee(0)->PostOrder(), hoisted)});
}

absl::StatusOr<bool> HoistInvariants(HloModule& module, const PassOptions&) {
  return VisitControlFlow(module, Hoist);
}

}  // namespace kiln
