#include <algorithm>
#include <map>
#include <span>

#include "formats/hlo_proto.h"
#include "formats/proto/messages.h"
#include "formats/writing.h"
#include "ir/dims.h"
#include "ir/status.h"

namespace kiln {
namespace {

// The format is XLA's. This says which of Kiln's conventions a file follows.
constexpr char kPlatform[] = "kiln 1";

// Takes the leaves of `shape` from the front of `arrays`.
void WriteValue(const Shape& shape, std::span<const Literal>& arrays, proto::Literal& message) {
  if (shape.is_array()) {
    WriteLiteral(arrays.front(), message);
    arrays = arrays.subspan(1);
    return;
  }
  WriteShape(shape, RowMajorLayouts(shape), *message.mutable_shape());
  if (shape.is_token()) return;
  for (const Shape& element : shape.elements()) {
    WriteValue(element, arrays, *message.add_tuple_literals());
  }
}

bool Fits(const std::vector<Literal>& arrays, const Shape& shape) {
  return std::ranges::equal(arrays, shape.Leaves(), {}, &Literal::shape);
}

using SizeValues = std::map<std::string, int64_t>;

// `next` counts the arrays, as the keys of `arrays` do.
Shape ShapeAt(const Shape& bound, const std::map<int64_t, SymbolicShapes::Array>& arrays,
              const SizeValues& values, int64_t& next) {
  if (bound.is_tuple()) {
    std::vector<Shape> elements = bound.elements();
    for (Shape& element : elements) element = ShapeAt(element, arrays, values, next);
    return Shape::Tuple(std::move(elements));
  }
  const auto array = bound.is_array() ? arrays.find(next++) : arrays.end();
  if (array == arrays.end()) return bound;
  Dims dims = bound.dims();
  for (size_t d = 0; d < dims.size(); ++d)
    dims[d] = std::clamp<int64_t>(array->second.dims[d].At(values), 0, dims[d]);
  return {bound.type(), dims};
}

// The parameters, as one tuple, and the result. `sizes` has a scalar for each symbol.
std::pair<Shape, Shape> TrueShapes(const HloModule& module, std::span<const Literal> sizes) {
  const SymbolicShapes& symbolic = module.symbolic_shapes();
  SizeValues values;
  for (size_t i = 0; i < sizes.size(); ++i)
    values[symbolic.symbols[i].ToString()] = sizes[i].GetInteger(0);
  int64_t arguments = 0, results = 0;
  return {ShapeAt(Shape::Tuple(module.parameter_shapes()), symbolic.arguments, values, arguments),
          ShapeAt(module.result_shape(), symbolic.results, values, results)};
}

absl::Status RefuseShapes() {
  return InvalidArgument("a snapshot's arrays must have the shapes that its module declares");
}

}  // namespace

absl::StatusOr<std::string> SerializeSnapshot(const HloModule& module, const RecordedRun& run) {
  KILN_RETURN_IF_ERROR(Verify(module));
  const size_t symbols = module.symbolic_shapes().symbols.size();
  if (run.arguments.size() < symbols) return RefuseShapes();
  const std::span<const Literal> sizes = std::span(run.arguments).last(symbols);
  for (const Literal& size : sizes) {
    if (size.shape() != Shape(ElementType::kS32, {})) return RefuseShapes();
  }
  const auto [parameters, result] = TrueShapes(module, sizes);
  if (!Fits(run.arguments, parameters) || (run.results && !Fits(*run.results, result))) {
    return RefuseShapes();
  }
  proto::Snapshot message;
  message.set_execution_platform(kPlatform);
  KILN_ASSIGN_OR_RETURN(*message.mutable_hlo()->mutable_hlo_module(), ToHloProto(module));
  std::span<const Literal> arrays = run.arguments;
  for (const Shape& shape : parameters.elements()) {
    WriteValue(shape, arrays, *message.add_arguments());
  }
  if (run.results) WriteValue(result, arrays = *run.results, *message.mutable_result());
  return Serialized(message);
}

absl::StatusOr<std::optional<RecordedRun>> ParseSnapshot(std::string_view bytes,
                                                         const HloModule& module) {
  proto::Snapshot message;
  if (!IsHloSnapshot(bytes)) return std::nullopt;
  if (!Parse(bytes, message)) return InvalidArgument("the snapshot's arrays are corrupt");
  if (message.arguments_size() == 0 && !message.has_result()) return std::nullopt;
  const std::vector<Shape> shapes = module.parameter_shapes();
  if (message.arguments_size() != std::ssize(shapes)) {
    return InvalidArgument("the snapshot has ", message.arguments_size(), " arguments for ",
                           shapes.size(), " parameters");
  }
  const auto take = [&](int first, int end,
                        const std::vector<Shape>& of) -> absl::StatusOr<std::vector<Literal>> {
    std::vector<Literal> arrays;
    for (int i = first; i < end; ++i) {
      KILN_ASSIGN_OR_RETURN(const auto leaves, TakeLiterals(*message.mutable_arguments(i), of[i]));
      arrays = Join(std::move(arrays), leaves);
    }
    return arrays;
  };
  const int first_symbol = message.arguments_size() - std::ssize(module.symbolic_shapes().symbols);
  KILN_ASSIGN_OR_RETURN(const auto sizes, take(first_symbol, message.arguments_size(), shapes));
  const auto [parameters, result] = TrueShapes(module, sizes);
  KILN_ASSIGN_OR_RETURN(const auto arrays, take(0, first_symbol, parameters.elements()));
  RecordedRun run = {Join(arrays, sizes)};
  if (message.has_result()) {
    KILN_ASSIGN_OR_RETURN(run.results, TakeLiterals(*message.mutable_result(), result));
  }
  return run;
}

}  // namespace kiln
