#include "cpu/passes/matrices/packing.h"

#include <algorithm>
#include <bit>

#include "cpu/routines/matrices/call.h"
#include "cpu/thresholds.h"
#include "ir/dims.h"
#include "ir/float_format.h"

namespace kiln::cpu {
namespace {

using formula::Value, formula::Values;
using matrices::Algorithm, matrices::Array, matrices::MatrixCall, matrices::Problem;

// From [groups, lanes, rows, panels, width].
const Dims kPackedOrder = {0, 3, 2, 4, 1};

int64_t PowerOfTwoFor(int64_t count) { return std::bit_ceil(static_cast<uint64_t>(count)); }

int64_t RegisterLanes(const Problem& p, const Machine& machine) {
  return machine.vector_bytes / (p.is_double ? 8 : 4);
}

Value Pack(Value x, const Shape& packed) {
  const Dims dims = Pick(packed.dims(), InversePermutation(kPackedOrder));
  const Dims padded = {dims[0] * dims[1], dims[2], dims[3] * dims[4]};
  for (int64_t d = 0; d < 3; ++d) {
    if (padded[d] > x.dims()[d]) x = PadWithZeros(x, d, 0, padded[d] - x.dims()[d]);
  }
  return Transpose(Reshape(x, dims), kPackedOrder);
}

Value Unpack(Value packed, int64_t batch) {
  const Value x = Transpose(packed, InversePermutation(kPackedOrder));
  const Dims& dims = x.dims();
  return Slice(Reshape(x, {dims[0] * dims[1], dims[2], dims[3] * dims[4]}), 0, 0, batch);
}

Values Invoke(const MatrixCall& call, const Values& operands) {
  return Results(operands[0].With(operands[0].builder->Make(Opcode::kCustomCall, call.ResultShape(),
                                                            OpsOf(operands), call.Attrs())));
}

// `state` has every part of every array.
Values RunPhase(MatrixCall call, const Algorithm& algorithm, const Values& state) {
  const matrices::Phase& phase = algorithm.phases[call.phase];
  const auto step = [&](Value number, Values arrays) {
    for (call.stage = 0; call.stage < std::ssize(phase.stages); ++call.stage) {
      const Values results = Invoke(call, Join(arrays, Values{number}));
      for (const BufferPair& pair : call.Attrs().in_place)
        arrays[pair.operand] = results[pair.result];
    }
    return arrays;
  };
  if (phase.steps > 1) return ForLoop(phase.steps, state, step);
  return step(formula::Zeros(*state[0].builder, Shape(ElementType::kS32, {})), state);
}

// Whether threads should share each matrix, which takes a kernel for each stage of each step.
bool IsShared(const Problem& p, const Algorithm& algorithm, const Machine& machine) {
  const auto has_pieces = [](const matrices::Phase& phase) {
    return std::ranges::any_of(phase.stages, [](const auto& stage) { return stage.pieces > 1; });
  };
  return p.groups < kLargeBatch && std::ranges::any_of(algorithm.phases, has_pieces) &&
         CyclesPerGroup(p, algorithm, RegisterLanes(p, machine)) >= kSharedMatrixCycles;
}

}  // namespace

Batch Batch::Of(Value array, int64_t rows, int64_t columns) {
  const Dims dims = {array.shape().element_count() / (rows * columns), rows, columns};
  if (!IsComplex(array.type())) return {{Reshape(array, dims)}};
  const Value both = Bitcast(array, Shape(RealType(array.type()), Join(array.dims(), Dims{2})));
  return {{Reshape(SliceAt(both, array.rank(), 0), dims),
           Reshape(SliceAt(both, array.rank(), 1), dims)}};
}

Value Batch::As(const Shape& shape) const {
  Values shaped = parts;
  for (Value& part : shaped) part = Reshape(part, shape.dims());
  return shaped.size() == 1 ? shaped[0] : Bitcast(Stack(shaped, shape.rank()), shape);
}

Batch Batch::Transposed() const {
  Batch other = *this;
  for (Value& part : other.parts) part = Transpose(part, {0, 2, 1});
  return other;
}

Batch Batch::Conjugated() const { return parts.size() == 1 ? *this : Batch{{parts[0], -parts[1]}}; }

Batch Batch::Cropped(int64_t rows, int64_t columns) const {
  Batch other = *this;
  for (Value& part : other.parts) part = Slice(Slice(part, 1, 0, rows), 2, 0, columns);
  return other;
}

Problem ProblemFor(const Batch& a, bool is_small, Panels panels, const Machine& machine) {
  Problem p = {.is_complex = a.parts.size() > 1,
               .is_double = a.parts[0].type() == ElementType::kF64,
               .groups = a.size(),
               .rows = a.rows(),
               .columns = a.columns(),
               .width = a.columns()};
  const int64_t lanes = RegisterLanes(p, machine);
  if (is_small && a.size() >= kFewestSideBySide) {
    p.lanes = std::min(lanes, PowerOfTwoFor(a.size()));
    p.groups = CeilDiv(a.size(), p.lanes);
    return p;
  }
  p.width = RoundUp(p.columns, std::min(lanes, PowerOfTwoFor(p.columns)));
  const int64_t widest = kPanelBytes / (ByteWidth(a.parts[0].type()) << p.is_complex);
  if (panels == Panels::kMany && p.width > widest)
    p.width = p.columns >= kFewPanels * widest ? widest : widest / 2;
  return p;
}

std::vector<Batch> Run(Algorithm (*describe)(const Problem&), const Problem& problem,
                       const std::vector<Batch>& inputs, const Machine& machine) {
  const Algorithm algorithm = describe(problem);
  const MatrixCall whole = {describe, problem};
  const bool is_shared = IsShared(problem, algorithm, machine);
  Values values;
  auto input = inputs.begin();
  for (const Array& array : algorithm.arrays) {
    const std::vector<Shape> shapes = whole.ShapesOf(array);
    if (whole.Takes(array)) {
      const Batch stored = array.is_transposed ? input++->Transposed() : *input++;
      for (Value part : stored.parts) values.push_back(Pack(part, shapes[0]));
    } else if (is_shared) {
      for (const Shape& shape : shapes) values.push_back(formula::Zeros(*values[0].builder, shape));
    }
  }
  if (!is_shared) values = Invoke(whole, values);
  for (int64_t phase = 0; is_shared && phase < std::ssize(algorithm.phases); ++phase)
    values = RunPhase({describe, problem, phase}, algorithm, values);

  std::vector<Batch> outputs;
  auto value = values.begin();
  for (const Array& array : algorithm.arrays) {
    if (!is_shared && !whole.Gives(array)) continue;
    Batch output;
    for (size_t i = 0; i < whole.ShapesOf(array).size(); ++i)
      output.parts.push_back(Unpack(*value++, inputs[0].size()));
    if (whole.Gives(array)) outputs.push_back(array.is_transposed ? output.Transposed() : output);
  }
  return outputs;
}

}  // namespace kiln::cpu
