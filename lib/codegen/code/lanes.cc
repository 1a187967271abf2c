// Operations across lanes, in the vector dialect.
#include <algorithm>
#include <span>

#include "codegen/code/state.h"
#include "ir/dims.h"
#include "ir/status.h"

namespace kiln::codegen {
namespace {

mlir::Attribute Positions(Value near, llvm::ArrayRef<int64_t> positions) {
  return near.code().state().builder.getDenseI64ArrayAttr(positions);
}

// Joins halves, so that whole registers stay whole.
Value JoinHalves(std::span<const Value> parts) {
  if (parts.size() == 1) return parts[0];
  if (std::all_of(parts.begin(), parts.end(), [](Value part) { return part.lanes() == 1; })) {
    return Make("vector.from_elements", parts[0].type(), static_cast<int>(parts.size()),
                {parts.data(), parts.size()});
  }
  const size_t half = (parts.size() + 1) / 2;
  const Value front = JoinHalves(parts.first(half));
  const Value back = JoinHalves(parts.subspan(half));
  const int lanes = std::max(front.lanes(), back.lanes());
  const Dims picks = Join(Sequence(0, front.lanes()), Sequence(lanes, lanes + back.lanes()));
  const Value wide_front = Widen(front, lanes);
  return Shuffle(wide_front, Widen(back, lanes), picks);
}

}  // namespace

Value Widen(Value a, int lanes) {
  if (a.lanes() == 1 || a.lanes() == lanes) return Splat(a, lanes);
  return Shuffle(a, a, Join(Sequence(0, a.lanes()), Dims(lanes - a.lanes())));
}

Value Splat(Value a, int lanes) {
  if (a.lanes() == lanes) return a;
  KILN_CHECK(a.lanes() == 1);
  return Make("vector.broadcast", a.type(), lanes, {a});
}

Value Lane(Value a, int lane) {
  if (a.lanes() == 1) return a;
  KILN_CHECK(lane >= 0 && lane < a.lanes());
  return Make("vector.extract", a.type(), 1, {a}, {{"static_position", Positions(a, lane)}});
}

Value Shuffle(Value a, Value b, const std::vector<int64_t>& picks) {
  const int lanes = std::max(a.lanes(), b.lanes());
  if (lanes == 1 || picks.size() == 1) {
    Values picked;
    for (int64_t pick : picks) picked.push_back(Lane(pick < lanes ? a : b, pick % lanes));
    return JoinHalves(picked);
  }
  return Make("vector.shuffle", a.type(), static_cast<int>(picks.size()),
              {Splat(a, lanes), Splat(b, lanes)}, {{"mask", Positions(a, picks)}});
}

Value LaneRange(Value a, int first, int count) {
  if (a.lanes() == 1) return Splat(a, count);
  if (count == a.lanes()) return a;
  return Shuffle(a, a, Sequence(first, first + count));
}

Value Concatenate(const Values& parts) { return JoinHalves(parts); }

Value Any(Value mask) {
  return mask.lanes() == 1 ? mask : Make("llvm.intr.vector.reduce.or", Scalar::kBool, 1, {mask});
}

Value All(Value mask) {
  return mask.lanes() == 1 ? mask : Make("llvm.intr.vector.reduce.and", Scalar::kBool, 1, {mask});
}

}  // namespace kiln::codegen
