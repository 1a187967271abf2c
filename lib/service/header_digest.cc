#include "service/header_digest.h"

#include "absl/strings/ascii.h"
#include "object/fingerprint.h"

namespace kiln {
namespace {

constexpr std::string_view kOpening = "/* Written by Kiln ";

// Of all but white space, and the marks that a formatter adds when it wraps a comment or a macro.
std::string Digest(std::string_view text) {
  std::string kept(text);
  std::erase_if(kept, [](char c) { return absl::ascii_isspace(c) || c == '*' || c == '\\'; });
  object::Fingerprint digest;
  digest.Add(kept);
  return "(digest " + digest.Hex().substr(0, 8) + ")";
}

bool Opens(std::string_view text, std::string_view next) {
  return text.starts_with(kOpening) && text.substr(kOpening.size()).starts_with(next);
}

// The first release wrote no digest.
bool IsHeader(std::string_view text) { return Opens(text, "(digest ") || Opens(text, "for "); }

bool IsEdited(std::string_view text) {
  return Opens(text, "(digest ") && !Opens(text, Digest(text.substr(text.find(')') + 1)));
}

}  // namespace

std::string WithDigest(std::string_view header) {
  header.remove_prefix(kOpening.size());
  return std::string(kOpening) + Digest(header) + " " + std::string(header);
}

const OutputKind kHeaderOutput = {"a header", IsHeader, IsEdited};

}  // namespace kiln
