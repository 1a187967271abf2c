#include <span>

#include "formats/hlo_proto.h"
#include "formats/proto/messages.h"
#include "formats/writing.h"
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

}  // namespace

absl::StatusOr<std::string> SerializeSnapshot(const HloModule& module, const RecordedRun& run) {
  if (!Fits(run.arguments, Shape::Tuple(module.parameter_shapes())) ||
      (run.results && !Fits(*run.results, module.result_shape()))) {
    return InvalidArgument("a snapshot's arrays must have the shapes that its module declares");
  }
  proto::Snapshot message;
  message.set_execution_platform(kPlatform);
  KILN_ASSIGN_OR_RETURN(*message.mutable_hlo()->mutable_hlo_module(), ToHloProto(module));
  std::span<const Literal> arrays = run.arguments;
  for (const Shape& shape : module.parameter_shapes()) {
    WriteValue(shape, arrays, *message.add_arguments());
  }
  if (run.results)
    WriteValue(module.result_shape(), arrays = *run.results, *message.mutable_result());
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
  RecordedRun run;
  for (int i = 0; i < message.arguments_size(); ++i) {
    KILN_ASSIGN_OR_RETURN(auto leaves, TakeLiterals(*message.mutable_arguments(i), shapes[i]));
    run.arguments.insert(run.arguments.end(), leaves.begin(), leaves.end());
  }
  if (message.has_result()) {
    KILN_ASSIGN_OR_RETURN(run.results,
                          TakeLiterals(*message.mutable_result(), module.result_shape()));
  }
  return run;
}

}  // namespace kiln
