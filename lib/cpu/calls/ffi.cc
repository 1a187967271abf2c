#include "cpu/calls/ffi.h"

#include <cstddef>
#include <map>

#include "absl/strings/ascii.h"
#include "ir/dims.h"
#include "ir/status.h"
#include "mlir/AsmParser/AsmParser.h"
#include "mlir/IR/BuiltinAttributes.h"
#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/Diagnostics.h"
#include "mlir/IR/MLIRContext.h"
#include "runtime/ffi/ffi.h"

namespace kiln::cpu {
namespace {

// MLIR's parser recurses once for each bracket.
constexpr int kDeepestNesting = 128;
constexpr int64_t kLongestArray = 1 << 26;

// XLA packs the types of less than a byte, which Kiln does not.
absl::StatusOr<XLA_FFI_DataType> FfiType(const std::string& hlo_name) {
#define KILN_TYPE(name)            \
  {                                \
    #name, XLA_FFI_DataType_##name \
  }
  static const auto& types = *new std::map<std::string, XLA_FFI_DataType>{
      KILN_TYPE(PRED),
      KILN_TYPE(S8),
      KILN_TYPE(S16),
      KILN_TYPE(S32),
      KILN_TYPE(S64),
      KILN_TYPE(U8),
      KILN_TYPE(U16),
      KILN_TYPE(U32),
      KILN_TYPE(U64),
      KILN_TYPE(F16),
      KILN_TYPE(BF16),
      KILN_TYPE(F32),
      KILN_TYPE(F64),
      KILN_TYPE(C64),
      KILN_TYPE(C128),
      KILN_TYPE(TOKEN),
      KILN_TYPE(F8E5M2),
      KILN_TYPE(F8E3M4),
      KILN_TYPE(F8E4M3),
      KILN_TYPE(F8E4M3FN),
      KILN_TYPE(F8E4M3B11FNUZ),
      KILN_TYPE(F8E5M2FNUZ),
      KILN_TYPE(F8E4M3FNUZ),
      KILN_TYPE(F8E8M0FNU),
      {"F8E5M3FNU", static_cast<XLA_FFI_DataType>(37)}};  // Older headers lack it.
#undef KILN_TYPE
  const auto found = types.find(absl::AsciiStrToUpper(hlo_name));
  if (found == types.end()) return Unimplemented("an FFI handler cannot be given ", hlo_name);
  return found->second;
}

absl::StatusOr<XLA_FFI_DataType> FfiType(mlir::Type type) {
  if (type.isInteger(1)) return FfiType("pred");
  if (type.isInteger())
    return FfiType(Concat(type.isUnsignedInteger() ? "u" : "s", type.getIntOrFloatBitWidth()));
  std::string name;
  llvm::raw_string_ostream(name) << type;
  return FfiType(name);
}

// With its padding zero, so that the output is the same from run to run.
template <typename T, typename Fill>
int64_t AddRecord(DataObject& object, Fill fill) {
  std::vector<T> record(1);
  fill(record[0]);
  return object.AddArray(record);
}

int64_t AddSpan(DataObject& object, const std::string& text) {
  const int64_t at = object.AddArray<XLA_FFI_ByteSpan>({{nullptr, text.size()}});
  object.PointAtData(at + offsetof(XLA_FFI_ByteSpan, ptr), object.AddString(text));
  return at;
}

std::string BytesOf(const llvm::APInt& value) {
  const uint64_t bits = value.getZExtValue();
  return {reinterpret_cast<const char*>(&bits), (value.getBitWidth() + 7) / 8};
}

struct Encoded {
  XLA_FFI_AttrType kind;
  WriteRecord write;
};

absl::StatusOr<Encoded> Encode(mlir::Attribute attribute);

absl::StatusOr<Encoded> EncodeScalar(mlir::Type element, const llvm::APInt& value) {
  KILN_ASSIGN_OR_RETURN(const XLA_FFI_DataType type, FfiType(element));
  return Encoded{XLA_FFI_AttrType_SCALAR, [type, bytes = BytesOf(value)](DataObject& object) {
                   const int64_t at = AddRecord<XLA_FFI_Scalar>(
                       object, [&](auto& scalar) { scalar.dtype = type; });
                   object.PointAtData(at + offsetof(XLA_FFI_Scalar, value), object.AddBytes(bytes));
                   return at;
                 }};
}

Encoded EncodeArray(XLA_FFI_DataType type, size_t size, std::string bytes) {
  return {XLA_FFI_AttrType_ARRAY, [type, size, bytes = std::move(bytes)](DataObject& object) {
            const int64_t at = AddRecord<XLA_FFI_Array>(object, [&](auto& array) {
              array.dtype = type;
              array.size = size;
            });
            object.PointAtData(at + offsetof(XLA_FFI_Array, data), object.AddBytes(bytes));
            return at;
          }};
}

absl::StatusOr<Encoded> EncodeElements(mlir::DenseIntOrFPElementsAttr dense) {
  KILN_ASSIGN_OR_RETURN(const XLA_FFI_DataType type, FfiType(dense.getElementType()));
  if (dense.size() < 0 || dense.size() > kLongestArray) return InvalidArgument("it is too long");
  std::string bytes;
  if (dense.getElementType().isInteger()) {
    for (const llvm::APInt& value : dense.getValues<llvm::APInt>()) bytes += BytesOf(value);
  } else {
    for (const llvm::APFloat& value : dense.getValues<llvm::APFloat>())
      bytes += BytesOf(value.bitcastToAPInt());
  }
  return EncodeArray(type, dense.size(), std::move(bytes));
}

// MLIR keeps the entries sorted by name, as handlers expect.
absl::StatusOr<Encoded> EncodeDictionary(mlir::DictionaryAttr dictionary) {
  std::vector<std::string> names;
  std::vector<XLA_FFI_AttrType> kinds;
  std::vector<WriteRecord> values;
  for (const mlir::NamedAttribute& entry : dictionary) {
    const absl::StatusOr<Encoded> value = Encode(entry.getValue());
    KILN_RETURN_IF_ERROR(
        InContext("the attribute " + names.emplace_back(entry.getName().str()), value.status()));
    kinds.push_back(value->kind);
    values.push_back(value->write);
  }
  return Encoded{XLA_FFI_AttrType_DICTIONARY, [=](DataObject& object) {
                   const std::vector<void*> slots(names.size());
                   const int64_t name_slots = object.AddArray(slots),
                                 value_slots = object.AddArray(slots);
                   for (size_t i = 0; i < names.size(); ++i) {
                     object.PointAtData(name_slots + i * sizeof(void*), AddSpan(object, names[i]));
                     object.PointAtData(value_slots + i * sizeof(void*), values[i](object));
                   }
                   const int64_t at = object.AddArray<XLA_FFI_Attrs>(
                       {{XLA_FFI_Attrs_STRUCT_SIZE, nullptr, std::ssize(names)}});
                   object.PointAtData(at + offsetof(XLA_FFI_Attrs, types), object.AddArray(kinds));
                   object.PointAtData(at + offsetof(XLA_FFI_Attrs, names), name_slots);
                   object.PointAtData(at + offsetof(XLA_FFI_Attrs, attrs), value_slots);
                   return at;
                 }};
}

absl::StatusOr<Encoded> Encode(mlir::Attribute attribute) {
  if (const auto integer = llvm::dyn_cast<mlir::IntegerAttr>(attribute))
    return EncodeScalar(integer.getType(), integer.getValue());
  if (const auto real = llvm::dyn_cast<mlir::FloatAttr>(attribute))
    return EncodeScalar(real.getType(), real.getValue().bitcastToAPInt());
  if (const auto string = llvm::dyn_cast<mlir::StringAttr>(attribute)) {
    return Encoded{XLA_FFI_AttrType_STRING,
                   [text = string.str()](DataObject& object) { return AddSpan(object, text); }};
  }
  if (const auto array = llvm::dyn_cast<mlir::DenseArrayAttr>(attribute)) {
    KILN_ASSIGN_OR_RETURN(const XLA_FFI_DataType type, FfiType(array.getElementType()));
    return EncodeArray(type, array.size(), {array.getRawData().begin(), array.getRawData().end()});
  }
  if (const auto dense = llvm::dyn_cast<mlir::DenseIntOrFPElementsAttr>(attribute))
    return EncodeElements(dense);
  if (const auto dictionary = llvm::dyn_cast<mlir::DictionaryAttr>(attribute))
    return EncodeDictionary(dictionary);
  return Unimplemented("it is not a number, a string, an array of numbers or a dictionary");
}

// Outside strings, a dictionary of what handlers take has no parentheses or comments.
absl::Status CheckNesting(const std::string& text) {
  int depth = 0;
  bool in_string = false;
  for (size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    if (c == '"') in_string = !in_string;
    if (c == '\\') ++i;
    if (in_string) continue;
    if (c == '(' || c == '/')
      return InvalidArgument("backend_config has an attribute that no handler can take");
    depth += (c == '{' || c == '[' || c == '<') - (c == '}' || c == ']' || c == '>');
    if (depth > kDeepestNesting) return InvalidArgument("backend_config is nested too deeply");
  }
  return absl::OkStatus();
}

absl::StatusOr<Encoded> EncodeConfig(const std::string& config) {
  KILN_RETURN_IF_ERROR(CheckNesting(config));
  mlir::MLIRContext context(mlir::MLIRContext::Threading::DISABLED);
  std::string errors;
  const mlir::ScopedDiagnosticHandler handler(
      &context, [&](mlir::Diagnostic& diagnostic) { errors += ": " + diagnostic.str(); });
  const auto dictionary = llvm::dyn_cast_or_null<mlir::DictionaryAttr>(
      mlir::parseAttribute(config.empty() ? "{}" : config, &context));
  if (!dictionary) return InvalidArgument("backend_config is not an MLIR dictionary", errors);
  return EncodeDictionary(dictionary);
}

// Unlike Shape::Leaves, this keeps tokens.
void Flatten(const Shape& shape, std::vector<Shape>& all) {
  if (!shape.is_tuple()) return all.push_back(shape);
  for (const Shape& element : shape.elements()) Flatten(element, all);
}

}  // namespace

absl::StatusOr<Kernel> PlanFfiCall(const HloInstruction& call, const std::string& handler) {
  std::vector<Shape> shapes;
  for (const HloInstruction* operand : call.operands()) Flatten(operand->shape(), shapes);
  const int64_t operand_count = std::ssize(shapes);
  Flatten(call.shape(), shapes);
  std::vector<kiln_ffi_buffer> buffers;
  for (const Shape& shape : shapes) {
    KILN_ASSIGN_OR_RETURN(const XLA_FFI_DataType type, FfiType(std::string(Name(shape.type()))));
    buffers.push_back({type, shape.rank()});
  }
  KILN_ASSIGN_OR_RETURN(const Encoded attributes,
                        EncodeConfig(call.attrs<CustomCallAttrs>().backend_config));

  const auto write = [=, target = call.attrs<CustomCallAttrs>().target](DataObject& object) {
    const int64_t first = object.AddArray(buffers);
    for (size_t i = 0; i < shapes.size(); ++i) {
      object.PointAtData(first + i * sizeof(kiln_ffi_buffer) + offsetof(kiln_ffi_buffer, dims),
                         object.AddArray(shapes[i].dims()));
    }
    const int64_t at = object.AddArray<kiln_ffi_call>(
        {{.operand_count = operand_count, .result_count = std::ssize(shapes) - operand_count}});
    object.PointAtFunction(at + offsetof(kiln_ffi_call, handler), handler);
    object.PointAtData(at + offsetof(kiln_ffi_call, buffers), first);
    object.PointAtData(at + offsetof(kiln_ffi_call, target), object.AddString(target));
    object.PointAtData(at + offsetof(kiln_ffi_call, attributes), attributes.write(object));
    return at;
  };
  return Kernel{"kiln_call_ffi", write,
                KILN_ERROR_BYTES + std::ssize(shapes) * KILN_FFI_BUFFER_BYTES};
}

std::optional<bool> AnswersAsHandler(void* function) {
  XLA_FFI_Metadata metadata = {.struct_size = XLA_FFI_Metadata_STRUCT_SIZE};
  XLA_FFI_Metadata_Extension question = {
      {XLA_FFI_Metadata_Extension_STRUCT_SIZE, XLA_FFI_Extension_Metadata}, &metadata};
  XLA_FFI_CallFrame frame = {XLA_FFI_CallFrame_STRUCT_SIZE, &question.extension_base,
                             kiln_ffi_api()};
  // A plain function takes two more arguments, and finds null in them.
  using Either = XLA_FFI_Error*(XLA_FFI_CallFrame*, void*, void*);
  return reinterpret_cast<Either*>(function)(&frame, nullptr, nullptr) == nullptr &&
         metadata.api_version.minor_version + metadata.api_version.major_version > 0;
}

}  // namespace kiln::cpu
