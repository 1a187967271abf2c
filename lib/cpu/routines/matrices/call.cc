#include "cpu/routines/matrices/call.h"

#include <algorithm>
#include <bit>
#include <string_view>
#include <utility>

#include "cpu/thresholds.h"
#include "ir/backend_config.h"
#include "ir/dims.h"
#include "ir/status.h"

namespace kiln::cpu::matrices {
namespace {

constexpr std::string_view kPrefix = "kiln.matrices.";
constexpr std::pair<std::string_view, Algorithm (*)(const Problem&)> kAlgorithms[] = {
    {"apply_reflectors", ApplyReflectors},
    {"cholesky", Cholesky},
    {"eigenvalues", Eigenvalues},
    {"householder_product", HouseholderProduct},
    {"lu", Lu},
    {"qr", Qr},
    {"singular_values", SingularValues},
    {"triangular_solve", TriangularSolve},
    {"tridiagonal_solve", TridiagonalSolve},
    {"tridiagonalise", Tridiagonalise},
};

struct Key {
  std::string_view name;
  int64_t Problem::* field;
  int64_t least, most;
};
constexpr int64_t kMostSize = INT32_MAX, kMostLanes = 64;
constexpr Key kKeys[] = {
    {"complex", &Problem::is_complex, 0, 1},
    {"double", &Problem::is_double, 0, 1},
    {"groups", &Problem::groups, 1, INT64_MAX},
    {"lanes", &Problem::lanes, 1, kMostLanes},
    {"rows", &Problem::rows, 1, kMostSize},
    {"columns", &Problem::columns, 1, kMostSize},
    {"width", &Problem::width, 1, kMostSize},
    {"by_columns", &Problem::by_columns, 0, 1},
    {"count", &Problem::count, 0, kMostSize},
    {"upper", &Problem::is_upper, 0, 1},
    {"transposed", &Problem::is_transposed, 0, 1},
    {"conjugated", &Problem::is_conjugated, 0, 1},
    {"unit_diagonal", &Problem::has_unit_diagonal, 0, 1},
};

double MultiplyAdds(const Problem& p, const Algorithm& algorithm) {
  return (p.is_complex ? 4 : 1) * algorithm.multiply_adds;
}

bool Fits(const MatrixCall& call, const HloInstruction& op) {
  const Problem& p = call.problem;
  const Algorithm algorithm = call.describe(p);
  if (algorithm.phases.empty() || call.phase >= std::ssize(algorithm.phases)) return false;
  const int64_t length = p.by_columns ? p.rows : p.columns;
  if (p.by_columns && (!algorithm.arrays[0].is_transposed || p.width < length)) return false;
  if (p.lanes > 1 && (p.width != length || !std::has_single_bit<uint64_t>(p.lanes))) return false;
  if (!call.is_whole() &&
      (call.stage < 0 || call.stage >= std::ssize(algorithm.phases[call.phase].stages))) {
    return false;
  }
  std::vector<Shape> wanted, given;
  for (const Array& array : algorithm.arrays) {
    if (call.Takes(array)) wanted = Join(wanted, call.ShapesOf(array));
  }
  if (!call.is_whole()) wanted.emplace_back(ElementType::kS32, Dims{});
  for (const HloInstruction* operand : op.operands()) given.push_back(operand->shape());
  return given == wanted && op.shape() == call.ResultShape() &&
         op.attrs<CustomCallAttrs>() == call.Attrs();
}

}  // namespace

bool MatrixCall::Takes(const Array& array) const {
  return !is_whole() || array.role == Array::kIn || array.role == Array::kInOut;
}

bool MatrixCall::Gives(const Array& array) const {
  return array.role != Array::kIn && (!is_whole() || array.role != Array::kWork);
}

std::vector<Shape> MatrixCall::ShapesOf(const Array& array) const {
  const ElementType part = problem.is_double ? ElementType::kF64 : ElementType::kF32;
  const Shape shape(array.kind == Array::kIntegers ? ElementType::kS32 : part,
                    {problem.groups, array.panels, array.rows, array.width, problem.lanes});
  return std::vector<Shape>(array.kind == Array::kNumbers && problem.is_complex ? 2 : 1, shape);
}

Shape MatrixCall::ResultShape() const {
  std::vector<Shape> results;
  for (const Array& array : describe(problem).arrays) {
    if (Gives(array)) results = Join(results, ShapesOf(array));
  }
  return Shape::Tuple(results);
}

CustomCallAttrs MatrixCall::Attrs() const {
  const Algorithm algorithm = describe(problem);
  CustomCallAttrs attrs;
  for (const auto& [name, function] : kAlgorithms) {
    if (function == describe) attrs.target = Concat(kPrefix, name);
  }
  double flops = 2 * MultiplyAdds(problem, algorithm) * problem.groups * problem.lanes;
  std::string config;
  for (const Key& key : kKeys) {
    if (problem.*key.field != key.least)
      config += Concat(key.name, " = ", problem.*key.field, ", ");
  }
  if (!is_whole()) {
    config += Concat("phase = ", phase, ", stage = ", stage, ", ");
    int64_t calls = 0;
    for (const Phase& each : algorithm.phases) calls += each.steps * std::ssize(each.stages);
    flops /= static_cast<double>(calls);
  }
  attrs.backend_config =
      Concat("{", config, "flops = ", static_cast<int64_t>(std::min(flops, 0x1p62)), "}");

  int64_t operand = 0, result = 0;
  for (const Array& array : algorithm.arrays) {
    for (size_t part = 0; part < ShapesOf(array).size(); ++part) {
      if (Takes(array) && Gives(array)) attrs.in_place.push_back({result, operand});
      operand += Takes(array) ? 1 : 0;
      result += Gives(array) ? 1 : 0;
    }
  }
  return attrs;
}

double CyclesPerGroup(const Problem& p, const Algorithm& algorithm, int64_t register_lanes) {
  const int64_t together = p.lanes > 1 ? 1 : std::min(p.width, register_lanes);
  return MultiplyAdds(p, algorithm) / static_cast<double>(together) + kRowCycles * p.rows;
}

std::optional<MatrixCall> AsMatrixCall(const HloInstruction& op) {
  const auto* attrs = op.attrs_if<CustomCallAttrs>();
  if (attrs == nullptr || !attrs->target.starts_with(kPrefix)) return std::nullopt;
  const auto* known = std::ranges::find(kAlgorithms, attrs->target.substr(kPrefix.size()),
                                        [](const auto& each) { return each.first; });
  if (known == std::end(kAlgorithms)) return std::nullopt;
  MatrixCall call = {.describe = known->second,
                     .phase = ConfigInteger(attrs->backend_config, "phase").value_or(-1),
                     .stage = ConfigInteger(attrs->backend_config, "stage").value_or(-1)};
  for (const Key& key : kKeys) {
    const int64_t value = ConfigInteger(attrs->backend_config, key.name).value_or(key.least);
    if (value < key.least || value > key.most) return std::nullopt;
    call.problem.*key.field = value;
  }
  return Fits(call, op) ? std::optional(call) : std::nullopt;
}

}  // namespace kiln::cpu::matrices
