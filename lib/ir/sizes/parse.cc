#include "ir/sizes/parse.h"

#include <algorithm>
#include <charconv>

#include "absl/strings/ascii.h"
#include "ir/sizes/limits.h"
#include "ir/status.h"

namespace kiln {
namespace {

constexpr int kDeepestNesting = 64, kHighestPower = 8;

class Parser {
 public:
  Parser(std::string_view text, const std::map<std::string, Size>& meanings)
      : rest_(text), meanings_(meanings) {}

  std::optional<Size> Whole() {
    const Size size = Sum(0);
    return Accept("") && rest_.empty() && ok_ ? std::optional(size) : std::nullopt;
  }

 private:
  bool Accept(std::string_view token) {
    while (rest_.starts_with(' ')) rest_.remove_prefix(1);
    if (!ok_ || !rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  Size Checked(const Size& size) {
    ok_ &= IsManageable(size);
    return ok_ ? size : 0;
  }

  Size Sum(int depth) {
    ok_ &= depth < kDeepestNesting;
    Size sum;
    for (int sign = Accept("-") ? -1 : 1; sign != 0; sign = Accept("+")   ? 1
                                                            : Accept("-") ? -1
                                                                          : 0) {
      Size product = sign;
      do product = Checked(product * Power(depth));
      while (Accept("*"));
      sum = Checked(sum + product);
    }
    return sum;
  }

  Size Power(int depth) {
    const Size base = Primary(depth);
    const int64_t exponent = Accept("^") ? Primary(depth).constant().value_or(-1) : 1;
    ok_ &= exponent >= 0 && exponent <= kHighestPower;
    Size power = 1;
    for (int64_t i = 0; ok_ && i < exponent; ++i) power = Checked(power * base);
    return power;
  }

  Size Primary(int depth) {
    if (Accept("(")) {
      const Size inner = Sum(depth + 1);
      ok_ &= Accept(")");
      return inner;
    }
    const std::string_view word(rest_.begin(), std::ranges::find_if_not(rest_, IsSymbolCharacter));
    rest_.remove_prefix(word.size());
    if (Accept("(")) return Call(word, depth + 1);
    int64_t number = 0;
    const auto [end, error] = std::from_chars(word.data(), word.data() + word.size(), number);
    if (error == std::errc() && end == word.data() + word.size()) return number;
    const auto symbol = meanings_.find(std::string(word));
    ok_ &= symbol != meanings_.end();
    return ok_ ? symbol->second : 0;
  }

  Size Call(std::string_view name, int depth) {
    const Size a = Sum(depth);
    ok_ &= Accept(",");
    const Size b = Sum(depth);
    ok_ &= Accept(")");
    if (name == "floordiv") return FloorDiv(a, b);
    if (name == "mod") return a - FloorDiv(a, b) * b;
    ok_ &= name == "min" || name == "max";
    return name == "min" ? Min(a, b) : Max(a, b);
  }

  std::string_view rest_;
  const std::map<std::string, Size>& meanings_;
  bool ok_ = true;
};

}  // namespace

bool IsSymbolCharacter(char c) { return absl::ascii_isalnum(c) || c == '_'; }

absl::StatusOr<Size> Size::Parse(std::string_view text, const std::vector<Size>& symbols) {
  std::map<std::string, Size> meanings;
  for (const Size& symbol : symbols) meanings[symbol.ToString()] = symbol;
  return ParseSize(text, meanings);
}

absl::StatusOr<Size> ParseSize(std::string_view text, const std::map<std::string, Size>& meanings) {
  if (const std::optional<Size> size = Parser(text, meanings).Whole()) return *size;
  return InvalidArgument("it is no expression of the known symbols, or too large a one");
}

}  // namespace kiln
