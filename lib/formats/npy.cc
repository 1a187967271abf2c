#include "formats/npy.h"

#include <algorithm>
#include <cstring>

#include "formats/layout.h"
#include "formats/mistaken.h"
#include "formats/names.h"
#include "formats/text/scanner.h"
#include "ir/dims.h"
#include "ir/float_format.h"
#include "ir/shape_inference.h"
#include "ir/status.h"

namespace kiln {
namespace {

using enum ElementType;

constexpr std::string_view kMagic = "\x93NUMPY";

// NumPy's code for each of its own types: a kind and a width in bytes.
constexpr std::pair<std::string_view, ElementType> kCodes[] = {
    {"b1", kPred}, {"i1", kS8},  {"i2", kS16}, {"i4", kS32},  {"i8", kS64},
    {"u1", kU8},   {"u2", kU16}, {"u4", kU32}, {"u8", kU64},  {"f2", kF16},
    {"f4", kF32},  {"f8", kF64}, {"c8", kC64}, {"c16", kC128}};

// The types of ml_dtypes are saved as so many bytes of "void".
std::string CodeOf(ElementType type) {
  for (const auto& [code, known] : kCodes) {
    if (known == type) return std::string(code);
  }
  return Concat("V", ByteWidth(type));
}

absl::StatusOr<ElementType> TypeOf(std::string_view code, std::optional<ElementType> expected) {
  for (const auto& [known, type] : kCodes) {
    if (known == code) return type;
  }
  // Of the types of ml_dtypes, only float8_e5m2 calls itself a float.
  if (code == "f1") return kF8E5M2;
  if (code != "V1" && code != "V2") return Unimplemented("unsupported dtype ", Excerpt(code));
  if (!expected) return InvalidArgument("dtype ", code, " does not say which type it holds");
  if (CodeOf(*expected) != code) {
    return InvalidArgument("dtype ", code, " cannot hold ", Name(*expected));
  }
  return *expected;
}

struct Header {
  std::string_view code;
  bool big_endian = false, fortran_order = false;
  std::optional<Dims> dims;
};

// {'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }
absl::StatusOr<Header> ParseHeader(std::string_view text) {
  Scanner in(text);
  auto quote = [&] {
    if (!in.Accept("\"")) in.Expect("'");
  };
  Header header;
  for (in.Expect("{"); in.ok() && !in.Accept("}"); in.Accept(",")) {
    quote();
    const std::string_view key = in.Word("a key");
    quote();
    in.Expect(":");
    if (key == "descr") {
      if (in.At('[')) return Unimplemented("a structured dtype is not supported");
      quote();
      header.big_endian = in.Accept(">");
      for (std::string_view order : {"<", "|", "="}) in.Accept(order);
      header.code = in.Word("a dtype");
      if (in.At('[')) return Unimplemented("unsupported dtype ", Excerpt(header.code));
      quote();
    } else if (key == "fortran_order") {
      header.fortran_order = in.AcceptWord("True");
      if (!header.fortran_order) in.Expect("False");
    } else if (key == "shape") {
      header.dims = Dims();
      for (in.Expect("("); in.ok() && !in.Accept(")"); in.Accept(",")) {
        header.dims->push_back(in.Integer());
      }
    } else {
      in.Fail(InvalidArgument("unknown key ", Excerpt(key)));
    }
  }
  if (!in.ok()) return InvalidArgument("bad .npy header: ", in.status().message());
  if (header.code.empty() || !header.dims) return InvalidArgument("the .npy header is incomplete");
  return header;
}

// Removes the header from `bytes`, and returns its dictionary.
absl::StatusOr<std::string_view> TakeHeader(std::string_view& bytes) {
  if (!bytes.starts_with(kMagic))
    return ExplainMistake(bytes, Role::kArray, InvalidArgument("this is not a .npy file"));
  constexpr size_t kLengthAt = kMagic.size() + 2;
  const absl::Status truncated = InvalidArgument("the .npy header is truncated");
  if (bytes.size() < kLengthAt + 4) return truncated;
  const int version = static_cast<uint8_t>(bytes[kMagic.size()]);
  if (version < 1 || version > 3) return Unimplemented("unknown .npy version ", version);
  const size_t length_size = version == 1 ? 2 : 4;
  size_t length = 0;
  std::memcpy(&length, &bytes[kLengthAt], length_size);
  bytes.remove_prefix(kLengthAt + length_size);
  if (length > bytes.size()) return truncated;
  const std::string_view header = bytes.substr(0, length);
  bytes.remove_prefix(length);
  return header;
}

void SwapBytes(Literal& literal) {
  const int width = ByteWidth(RealType(literal.shape().type()));
  const std::span<std::byte> bytes = literal.mutable_bytes();
  for (auto part = bytes.begin(); part != bytes.end(); part += width) {
    std::reverse(part, part + width);
  }
}

}  // namespace

absl::StatusOr<Literal> ParseNpy(std::string_view bytes, std::optional<ElementType> expected) {
  KILN_ASSIGN_OR_RETURN(const std::string_view dictionary, TakeHeader(bytes));
  KILN_ASSIGN_OR_RETURN(const Header header, ParseHeader(dictionary));
  KILN_ASSIGN_OR_RETURN(const ElementType type, TypeOf(header.code, expected));
  const Shape shape(type, *header.dims);
  KILN_RETURN_IF_ERROR(CheckShape(shape));
  if (std::ssize(bytes) != shape.byte_size()) {
    return InvalidArgument(shape.ToString(), " takes ", shape.byte_size(),
                           " bytes, but the file has ", bytes.size());
  }
  Literal literal = Literal::CopyOf(shape, bytes.data());
  if (header.big_endian) SwapBytes(literal);
  ClearUnusedBits(literal);
  return header.fortran_order ? ToRowMajor(literal, Sequence(0, shape.rank())) : literal;
}

absl::StatusOr<Literal> LoadNpy(const std::string& path, std::optional<ElementType> expected) {
  KILN_ASSIGN_OR_RETURN(const FileContents file, ReadInput(path, Role::kArray));
  absl::StatusOr<Literal> literal = ParseNpy(file.bytes, expected);
  KILN_RETURN_IF_ERROR(InFile(path, literal.status()));
  return literal;
}

std::string ToNpy(const Literal& literal) {
  const Shape& shape = literal.shape();
  const std::string code = CodeOf(shape.type());
  const bool has_byte_order = ByteWidth(shape.type()) > 1 && code[0] != 'V';
  std::string dims;
  for (int64_t dim : shape.dims()) dims += Concat(dims.empty() ? "" : ", ", dim);
  std::string header =
      Concat("{'descr': '", has_byte_order ? "<" : "|", code,
             "', 'fortran_order': False, 'shape': (", dims, shape.rank() == 1 ? ",), }" : "), }");
  // Spaces and a newline make the elements start at a multiple of 64.
  constexpr int64_t kPrefixSize = kMagic.size() + 4;
  header.resize(RoundUp(kPrefixSize + std::ssize(header) + 1, 64) - kPrefixSize, ' ');
  header.back() = '\n';

  std::string file(kMagic);
  file += {1, 0, static_cast<char>(header.size() % 256), static_cast<char>(header.size() / 256)};
  file += header;
  file.append(reinterpret_cast<const char*>(literal.bytes().data()), literal.bytes().size());
  return file;
}

}  // namespace kiln
