#include "codegen/generator.h"

#include "analysis/inner_limits.h"
#include "analysis/lane_patterns.h"
#include "analysis/sources.h"
#include "codegen/math/elements.h"
#include "codegen/math/elementwise.h"
#include "codegen/reduction.h"
#include "codegen/selects.h"
#include "ir/dims.h"
#include "ir/status.h"

namespace kiln::codegen {
namespace {

// `whole`, but with the lanes of `part` in these places.
Value WithLanes(Value whole, const Dims& places, Value part) {
  Dims spread(whole.lanes()), blend = Sequence(0, whole.lanes());
  for (int64_t i = 0; i < std::ssize(places); ++i) {
    spread[places[i]] = i;
    blend[places[i]] += whole.lanes();
  }
  return Shuffle(whole, part.lanes() == 1 ? part : Shuffle(part, part, spread), blend);
}

}  // namespace

Buffer& Generator::BufferOf(const HloInstruction& parameter) {
  return parameters_[parameter.attrs<IndexAttrs>().index];
}

Values Generator::Evaluate(const HloInstruction& op, const Index& index) {
  if (&op == given_.first) return {given_.second};
  return loops_.Once(&op, KeyOf(index), [&] { return Compute(op, index); });
}

Values Generator::Compute(const HloInstruction& op, const Index& index) {
  switch (op.opcode()) {
    case Opcode::kParameter:
      return {loops_.Load(BufferOf(op), Linearize(index, op.dims()))};
    case Opcode::kConstant:
      return {ElementOf(loops_.code(), op.attrs<ConstantAttrs>().literal, 0)};
    case Opcode::kGetTupleElement:
      return {Evaluate(*op.operand(0), index)[op.attrs<IndexAttrs>().index]};
    case Opcode::kSelect:
      return {EmitSelect(*this, op, index, given_.first)};
    case Opcode::kIota: {
      const Value position = loops_.Emit(index[op.attrs<IndexAttrs>().index]);
      const bool narrow = position.type() == Scalar::kS32;
      return {Convert(position, narrow ? ElementType::kS32 : ElementType::kS64, op.type())};
    }
    default:
      break;
  }
  if (Reduces(op.opcode())) return EmitReduction(*this, op, index);
  const std::vector<ReadCase> cases = Cases(op, index, {});
  if (!MovesData(op.opcode())) return {EmitElementwise(op, Read(op, cases[0]))};

  Values value = {ElementOf(loops_.code(), Literal(Shape(op.type(), {})), 0)};
  for (auto option = cases.rbegin(); option != cases.rend(); ++option) {
    const auto runs = loops_.all_lanes_active() ? LaneRuns(*option) : std::nullopt;
    if (!runs) {
      value = loops_.Where(option->conditions, [&] { return Read(op, *option); }, value);
      continue;
    }
    // Lanes that are known need no mask, and no other lane is computed.
    for (const LaneRun& run : *runs) {
      const auto insert = [&] {
        return Values{WithLanes(Splat(value[0], Lanes(index)), run.lanes, Read(op, run.reads)[0])};
      };
      value = loops_.Where(run.reads.conditions, insert, value);
    }
  }
  return value;
}

std::vector<ReadCase> Generator::Cases(const HloInstruction& op, const Index& index,
                                       const Index& inner) {
  return CasesAt(op, index, inner, [&](const HloInstruction& source, const Index& at, int64_t max) {
    return Start(source, at, max);
  });
}

std::map<int64_t, Affine> Generator::InnerEnds(const HloInstruction& op, const Index& index) {
  return FindInnerLimits(op, index, loops_.context(), std::bind_front(&Generator::Start, this))
      .ends;
}

Values Generator::Read(const HloInstruction& op, const ReadCase& reads) {
  Values values;
  for (const OperandRead& read : reads.reads) {
    values.push_back(EvaluateOne(*op.operand(read.operand), read.index));
  }
  return values;
}

Affine Generator::Start(const HloInstruction& source, const Index& index, int64_t max) {
  if (max == 0) return 0;
  const Values clamped = loops_.Once(&source, Join(KeyOf(index), Dims{max}), [&]() -> Values {
    Code& code = loops_.code();
    Value start = EvaluateOne(source, index);
    if (IsSigned(start.type())) start = Max(start, code.Integer(start.type(), 0));
    const bool narrow = start.lanes() > 1 && ByteWidth(start.type()) < 8 && max < (1 << 30);
    const Scalar type = narrow ? Scalar::kU32 : Scalar::kU64;
    start = Min(Cast(start, type), code.Integer(type, max));
    starts_[start.handle()] = loops_.Name(start, 0, max);
    return {start};
  });
  return starts_.at(clamped[0].handle());
}

Value Generator::AddressOf(const HloInstruction& op, const Index& index) {
  if (op.is(Opcode::kParameter)) return loops_.Address(BufferOf(op), Linearize(index, op.dims()));
  const OperandRead read = Cases(op, index, {})[0].reads[OperandWithBulk(op)];
  return AddressOf(*op.operand(read.operand), read.index);
}

Value Generator::Bits(const HloInstruction& op, const Index& index) {
  if (op.is(Opcode::kParameter)) return loops_.LoadBits(BufferOf(op), Linearize(index, op.dims()));
  const ReadCase only = Cases(op, index, {})[0];
  KILN_CHECK(MovesData(op.opcode()) && only.conditions.empty());
  return Bits(*op.operand(0), only.reads[0].index);
}

}  // namespace kiln::codegen
