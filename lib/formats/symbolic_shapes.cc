#include "formats/symbolic_shapes.h"

#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "formats/names.h"
#include "ir/status.h"

namespace kiln {
namespace {

using Arrays = std::map<int64_t, SymbolicShapes::Array>;

std::pair<std::string, std::string> SplitAt(const std::string& text, const char* separator) {
  std::pair<std::string, std::string> parts = absl::StrSplit(text, absl::MaxSplits(separator, 1));
  absl::StripAsciiWhitespace(&parts.second);
  return parts;
}

void AddClauses(const char* side, const Arrays& arrays, std::vector<std::string>& clauses) {
  const auto append = [](std::string* out, const Size& size) { *out += size.ToString(); };
  for (const auto& [number, array] : arrays) {
    clauses.push_back(Concat(side, " ", number, array.is_padded ? " padded [" : " [",
                             absl::StrJoin(array.dims, ", ", append), "]"));
  }
}

absl::Status ParseSymbol(const std::string& text, std::vector<Size>& symbols) {
  const auto [name, range] = SplitAt(text, " ");
  const auto [first, last] = SplitAt(range, "..");
  int32_t least = 0, most = 0;
  if (!absl::SimpleAtoi(first, &least) || !absl::SimpleAtoi(last, &most) || least < 0 ||
      least >= most) {
    return InvalidArgument("expected a name and a range, as in n 0..32");
  }
  symbols.push_back(Size::Symbol(name, {least, most}));
  return absl::OkStatus();
}

absl::Status ParseArray(const std::string& text, const std::vector<Size>& symbols, Arrays& arrays) {
  auto [word, list] = SplitAt(text, " ");
  SymbolicShapes::Array array = {.is_padded = list.starts_with("padded ")};
  if (array.is_padded) list = SplitAt(list, " ").second;
  int64_t number = 0;
  if (!absl::SimpleAtoi(word, &number) || !list.starts_with('[') || !list.ends_with(']'))
    return InvalidArgument("expected a number and sizes, as in 0 [n, 4]");
  for (size_t start = 1, end = 1, depth = 0; end < list.size(); ++end) {
    depth += (list[end] == '(') - (list[end] == ')');
    if (end + 1 < list.size() && (list[end] != ',' || depth != 0)) continue;
    KILN_ASSIGN_OR_RETURN(array.dims.emplace_back(),
                          Size::Parse(list.substr(start, end - start), symbols));
    start = end + 1;
  }
  if (!arrays.emplace(number, std::move(array)).second) return InvalidArgument("it comes twice");
  return absl::OkStatus();
}

absl::Status ParseClause(const std::string& clause, SymbolicShapes& symbolic) {
  const auto [kind, rest] = SplitAt(clause, " ");
  if (kind == "symbol") return ParseSymbol(rest, symbolic.symbols);
  if (kind == "argument") return ParseArray(rest, symbolic.symbols, symbolic.arguments);
  if (kind == "result") return ParseArray(rest, symbolic.symbols, symbolic.results);
  if (kind != "condition") return InvalidArgument("expected symbol, argument, result or condition");
  KILN_ASSIGN_OR_RETURN(symbolic.conditions.emplace_back(), Size::Parse(rest, symbolic.symbols));
  return absl::OkStatus();
}

}  // namespace

std::string SymbolicShapesText(const SymbolicShapes& symbolic) {
  std::vector<std::string> clauses;
  for (const Size& symbol : symbolic.symbols) {
    const auto [least, most] = symbol.range();
    clauses.push_back(Concat("symbol ", symbol.ToString(), " ", least, "..", most));
  }
  AddClauses("argument", symbolic.arguments, clauses);
  AddClauses("result", symbolic.results, clauses);
  for (const Size& condition : symbolic.conditions)
    clauses.push_back("condition " + condition.ToString());
  return absl::StrJoin(clauses, "; ");
}

absl::StatusOr<SymbolicShapes> ParseSymbolicShapes(std::string_view text) {
  SymbolicShapes symbolic;
  const std::vector<std::string> clauses = absl::StrSplit(std::string(text), ';');
  for (std::string clause : clauses) {
    absl::StripAsciiWhitespace(&clause);
    KILN_RETURN_IF_ERROR(
        InContext(Concat(kSizesKey, ": ", Excerpt(clause)), ParseClause(clause, symbolic)));
  }
  return symbolic;
}

}  // namespace kiln
