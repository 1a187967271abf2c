// Shapes and literals.
#include <limits>

#include "absl/strings/ascii.h"
#include "formats/proto/messages.h"
#include "formats/refusals.h"
#include "ir/limits.h"
#include "ir/shape_inference.h"
#include "ir/status.h"

namespace kiln {
namespace {

using google::protobuf::FieldDescriptor;
using google::protobuf::RepeatedField;

absl::StatusOr<ElementType> ReadType(proto::PrimitiveType type) {
  if (!proto::PrimitiveType_IsValid(type)) return RefuseElementType(Concat(int{type}));
  const std::string name = absl::AsciiStrToLower(proto::PrimitiveType_Name(type));
  const std::optional<ElementType> known = ElementTypeNamed(name);
  if (!known) return RefuseElementType(name);
  return *known;
}

absl::StatusOr<Shape> ReadArray(const proto::Shape& message, LaidOutShape& result) {
  KILN_ASSIGN_OR_RETURN(const ElementType type, ReadType(message.element_type()));
  const int rank = message.dimensions_size();
  if (rank > kMaxRank) return InvalidArgument("rank ", rank, " is over the limit of ", kMaxRank);
  Shape shape(type, ToDims(message.dimensions()));
  for (int d = 0; d < rank; ++d) {
    if (shape.dim(d) == std::numeric_limits<int64_t>::min()) return RefuseUnboundedDimension();
    if (d < message.is_dynamic_dimension_size() && message.is_dynamic_dimension(d)) {
      shape = shape.WithDynamic(d);
    }
  }
  Dims layout = ToDims(message.layout().minor_to_major());
  if (layout.empty()) layout = RowMajor(rank);
  if (!IsLayout(layout, rank)) {
    return InvalidArgument("the layout must list each of ", rank, " dimensions once");
  }
  result.layouts.push_back(std::move(layout));
  result.is_tiled |= message.layout().tiles_size() > 0;
  return shape;
}

// Protobuf has limited the depth.
absl::StatusOr<Shape> ReadNested(const proto::Shape& message, LaidOutShape& result) {
  if (message.element_type() == proto::TOKEN) return Shape::Token();
  if (message.element_type() != proto::TUPLE) return ReadArray(message, result);
  std::vector<Shape> elements;
  for (const proto::Shape& element : message.tuple_shapes()) {
    KILN_ASSIGN_OR_RETURN(elements.emplace_back(), ReadNested(element, result));
  }
  return Shape::Tuple(std::move(elements));
}

void WriteNested(const Shape& shape, const Dims*& layout, proto::Shape& message) {
  message.set_element_type(static_cast<proto::PrimitiveType>(shape.type()));
  if (shape.is_tuple()) {
    for (const Shape& element : shape.elements()) {
      WriteNested(element, layout, *message.add_tuple_shapes());
    }
  } else if (shape.is_array()) {
    Assign(shape.dims(), message.mutable_dimensions());
    for (int64_t d = 0; d < shape.rank(); ++d)
      message.add_is_dynamic_dimension(shape.is_dynamic(d));
    Assign(*layout++, message.mutable_layout()->mutable_minor_to_major());
  }
}

// Calls `visit` with the list of numbers that holds elements of `type`. Says whether there is one:
// the other types are held in bytes.
template <typename Visitor>
bool VisitNumbers(proto::Literal& message, ElementType type, Visitor visit) {
  // clang-format off
  switch (type) {
    case ElementType::kPred: visit(*message.mutable_preds()); return true;
    case ElementType::kS32:  visit(*message.mutable_s32s());  return true;
    case ElementType::kS64:  visit(*message.mutable_s64s());  return true;
    case ElementType::kU32:  visit(*message.mutable_u32s());  return true;
    case ElementType::kU64:  visit(*message.mutable_u64s());  return true;
    case ElementType::kF32:  visit(*message.mutable_f32s());  return true;
    case ElementType::kF64:  visit(*message.mutable_f64s());  return true;
    case ElementType::kC64:  visit(*message.mutable_c64s());  return true;
    case ElementType::kC128: visit(*message.mutable_c128s()); return true;
    default: return false;
  }
  // clang-format on
}

const FieldDescriptor* BytesField(ElementType type) {
  return proto::Literal::descriptor()->FindFieldByName(Concat(Name(type), "s"));
}

std::span<const std::byte> ElementBytes(proto::Literal& message, ElementType type) {
  std::span<const std::byte> bytes;
  auto view = [&](const auto& list) { bytes = std::as_bytes(std::span(list.data(), list.size())); };
  if (!VisitNumbers(message, type, view)) {
    view(proto::Literal::GetReflection()->GetStringReference(message, BytesField(type), nullptr));
  }
  return bytes;
}

absl::StatusOr<Literal> TakeArray(proto::Literal& message, const Shape& shape) {
  KILN_ASSIGN_OR_RETURN(const LaidOutShape stored, ReadShape(message.shape()));
  if (shape.has_dynamic_dims() || stored.shape.has_dynamic_dims()) return RefuseDynamicConstant();
  if (stored.shape != shape) {
    return InvalidArgument("the literal is ", stored.shape.ToString(), ", not ", shape.ToString());
  }
  const auto owner = std::make_shared<proto::Literal>(std::move(message));
  const std::span<const std::byte> bytes = ElementBytes(*owner, shape.type());
  if (bytes.empty() && shape.byte_size() > 0)
    return InvalidArgument(
        "the constant's value was left out; export the module before XLA optimises it");
  if (std::ssize(bytes) != shape.byte_size()) {
    return InvalidArgument(shape.ToString(), " takes ", shape.byte_size(),
                           " bytes, but the literal has ", bytes.size());
  }
  // A small literal is not worth the message around it.
  constexpr size_t kMinBorrowedBytes = 4096;
  Literal literal = bytes.size() < kMinBorrowedBytes ? Literal::CopyOf(shape, bytes.data())
                                                     : Literal(shape, {owner, bytes.data()});
  ClearUnusedBits(literal);
  return ToRowMajor(literal, stored.layouts[0]);
}

absl::Status TakeLeaves(proto::Literal& message, const Shape& shape, std::vector<Literal>& leaves) {
  if (shape.is_array()) {
    KILN_ASSIGN_OR_RETURN(leaves.emplace_back(), TakeArray(message, shape));
  } else if (shape.is_tuple()) {
    if (message.tuple_literals_size() != std::ssize(shape.elements())) {
      return InvalidArgument("the literal does not have the elements of ", shape.ToString());
    }
    for (int i = 0; i < message.tuple_literals_size(); ++i) {
      KILN_RETURN_IF_ERROR(
          TakeLeaves(*message.mutable_tuple_literals(i), shape.elements()[i], leaves));
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<LaidOutShape> ReadShape(const proto::Shape& message) {
  LaidOutShape result;
  KILN_ASSIGN_OR_RETURN(result.shape, ReadNested(message, result));
  KILN_RETURN_IF_ERROR(CheckShape(result.shape));
  return result;
}

void WriteShape(const Shape& shape, const std::vector<Dims>& layouts, proto::Shape& message) {
  const Dims* next = layouts.data();
  WriteNested(shape, next, message);
}

absl::StatusOr<std::vector<Literal>> TakeLiterals(proto::Literal& message, const Shape& shape) {
  std::vector<Literal> leaves;
  KILN_RETURN_IF_ERROR(TakeLeaves(message, shape, leaves));
  return leaves;
}

void WriteLiteral(const Literal& literal, proto::Literal& message) {
  const Shape& shape = literal.shape();
  WriteShape(shape, {RowMajor(shape.rank())}, *message.mutable_shape());
  auto fill = [&]<typename T>(RepeatedField<T>& list) {
    const std::span<const T> numbers = literal.data<T>();
    list.Add(numbers.begin(), numbers.end());
  };
  if (VisitNumbers(message, shape.type(), fill)) return;
  const std::span<const char> bytes = literal.data<char>();
  proto::Literal::GetReflection()->SetString(&message, BytesField(shape.type()),
                                             std::string(bytes.begin(), bytes.end()));
}

}  // namespace kiln
