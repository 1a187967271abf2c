#include "formats/symbols.h"

#include <algorithm>
#include <limits>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "formats/names.h"
#include "ir/sizes/parse.h"
#include "ir/status.h"

namespace kiln {
namespace {

using Spellings = std::vector<std::string>;

constexpr size_t kMostSymbols = 256;

// The shapes in "args[0].shape = (b, 2*s),kwargs['x'].shape = (b,)".
std::vector<Spellings> ShapesIn(std::string_view message) {
  constexpr std::string_view kStart = ".shape = (";
  std::vector<Spellings> shapes;
  for (size_t at = message.find(kStart); at != message.npos; at = message.find(kStart, at)) {
    Spellings& dims = shapes.emplace_back(1);
    at += kStart.size();
    for (int depth = 0; at < message.size() && (depth > 0 || message[at] != ')'); ++at) {
      depth += message[at] == '(' ? 1 : message[at] == ')' ? -1 : 0;
      depth == 0 && message[at] == ',' ? void(dims.emplace_back())
                                       : void(dims.back() += message[at]);
    }
    if (dims.back().empty()) dims.pop_back();
  }
  return shapes;
}

std::vector<Spellings> AssertedShapes(const DraftComputation& entry) {
  for (const DraftInstruction& instruction : entry.instructions) {
    const auto* call = std::get_if<CustomCallAttrs>(&instruction.attrs);
    if (call != nullptr && call->target == kShapeAssertion) return ShapesIn(call->backend_config);
  }
  return {};
}

// The words that are neither numbers nor functions.
void AddNames(std::string_view size, Spellings& names) {
  for (auto at = size.begin();
       (at = std::find_if(at, size.end(), IsSymbolCharacter)) != size.end();) {
    const auto end = std::find_if_not(at, size.end(), IsSymbolCharacter);
    const std::string word(std::exchange(at, end), end);
    if (!absl::ascii_isdigit(word[0]) && (end == size.end() || *end != '(') &&
        names.size() <= kMostSymbols && std::ranges::count(names, word) == 0)
      names.push_back(word);
  }
}

absl::Status CheckOptions(const Spellings& names, const LoadOptions& options) {
  for (const auto* given : {&options.bounds, &options.sizes}) {
    for (const auto& [name, value] : *given) {
      if (std::ranges::count(names, name) == 0) continue;  // It may be another entry point's.
      if (value < 0 || value > std::numeric_limits<int32_t>::max())
        return InvalidArgument("the symbol ", name, " cannot be ", value);
      if (given == &options.bounds && options.sizes.contains(name))
        return InvalidArgument("the symbol ", name, " has both a bound and a size");
    }
  }
  Spellings open = names;
  std::erase_if(open, [&](const std::string& name) {
    return options.bounds.contains(name) || options.sizes.contains(name);
  });
  if (open.empty()) return absl::OkStatus();
  return InvalidArgument("no bound is given for the symbol", open.size() > 1 ? "s " : " ",
                         absl::StrJoin(open, ", "), "; give the most that a call may need, as in ",
                         "--bound=", open[0], "=32, or fix it, as in --size=", open[0], "=8");
}

}  // namespace

absl::Status CheckSameBounds(const std::vector<Size>& symbols, const LoadOptions& options) {
  for (const Size& symbol : symbols) {
    const std::string name = symbol.ToString();
    const int64_t bound = symbol.range().most;
    if (options.sizes.contains(name) ||
        (options.bounds.contains(name) && options.bounds.at(name) != bound)) {
      return InvalidArgument("the module was saved with the bound ", bound, " for ", Excerpt(name),
                             "; to change that, start again from the export");
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<EntrySizes> FindSymbols(const DraftComputation& entry, const LoadOptions& options) {
  const std::vector<Spellings> asserted = AssertedShapes(entry);
  std::vector<Spellings> spelled;
  Spellings names;
  for (auto next = asserted.begin(); const DraftInstruction& parameter : entry.instructions) {
    if (parameter.opcode != Opcode::kParameter) continue;
    Spellings& dims = spelled.emplace_back();
    if (!parameter.shape || !IsOpen(parameter.shape->shape)) continue;
    const Shape& shape = parameter.shape->shape;
    if (shape.is_tuple()) return Unimplemented("a tuple argument has a dimension with no bound");
    for (int64_t size : shape.dims())
      dims.push_back(size == kOpen ? Concat("arg", spelled.size() - 1, "_dim", dims.size())
                                   : Concat(size));
    if (!asserted.empty() && (next == asserted.end() || next->size() != dims.size()))
      return InvalidArgument("the shape assertions do not describe argument ", spelled.size() - 1);
    for (size_t d = 0; d < dims.size(); ++d) {
      if (!asserted.empty() && shape.dim(d) == kOpen) dims[d] = (*next)[d];
      AddNames(dims[d], names);
    }
    next += asserted.empty() ? 0 : 1;
  }
  if (names.size() > kMostSymbols)
    return Unimplemented("the module has more than ", kMostSymbols, " symbols");
  KILN_RETURN_IF_ERROR(CheckOptions(names, options));

  EntrySizes sizes;
  std::map<std::string, Size> meanings;
  for (const std::string& name : names) {
    meanings[name] = options.sizes.contains(name)
                         ? options.sizes.at(name)
                         : Size::Symbol(name, {0, options.bounds.at(name)});
    if (!meanings[name].constant()) sizes.symbols.push_back(meanings[name]);
  }
  for (const Spellings& dims : spelled) {
    std::vector<Size>& parsed = sizes.parameters.emplace_back();
    for (const std::string& text : dims) {
      const absl::StatusOr<Size> size = ParseSize(text, meanings);
      KILN_RETURN_IF_ERROR(InContext("the size " + Excerpt(text), size.status()));
      parsed.push_back(*size);
    }
  }
  return sizes;
}

}  // namespace kiln
