#include "gpu/driver/parser.h"

#include <algorithm>
#include <charconv>
#include <map>
#include <string>
#include <utility>

#include "absl/strings/ascii.h"
#include "gpu/driver/error.h"

namespace kiln::stand_in {
namespace {

class Parser {
 public:
  explicit Parser(std::string_view text) : rest_(text) { Next(); }

  Ptx Module() {
    Ptx ptx;
    Expect(".version");
    std::string_view version = Next();
    ptx.version = Digits(version.substr(0, 1)) * 10 + Digits(version.substr(version.size() - 1));
    Expect(".target");
    if (!token_.starts_with("sm_")) Unexpected();
    ptx.architecture = Digits(Next().substr(3));
    Expect(".address_size");
    Expect("64");
    while (!token_.empty()) {
      if (Accept(".visible") || Accept(".extern") || Accept(".weak")) continue;
      if (token_ == ".entry" || token_ == ".func") {
        ptx.functions.push_back(ParseFunction());
      } else {
        ParseDeclaration(ptx.variables);
      }
    }
    return ptx;
  }

 private:
  static bool IsInWord(char c) {
    return absl::ascii_isalnum(c) || c == '_' || c == '$' || c == '%' || c == '.';
  }

  void SkipBlanks() {
    while (!rest_.empty()) {
      size_t size = absl::ascii_isspace(rest_[0]);
      if (rest_.starts_with("//")) size = rest_.find('\n');
      if (rest_.starts_with("/*")) size = std::min(rest_.find("*/"), rest_.size()) + 2;
      if (size == 0) return;
      size = std::min(size, rest_.size());
      line_ += std::count(rest_.begin(), rest_.begin() + size, '\n');
      rest_.remove_prefix(size);
    }
  }

  // Returns the token that it steps over.
  std::string_view Next() {
    if (token_.empty()) Unexpected();
    SkipBlanks();
    size_t size = 0;
    while (size < rest_.size() && IsInWord(rest_[size])) {
      size += rest_.substr(size + 1, 2) == "::" ? 3 : 1;
    }
    std::string_view token = rest_.substr(0, std::max<size_t>(size, 1));
    rest_.remove_prefix(token.size());
    return std::exchange(token_, token);
  }

  [[noreturn]] void Unexpected() const {
    Fail(Result::kInvalidPtx, "PTX line ", line_, ": cannot parse at '", std::string(token_), "'");
  }
  bool Accept(std::string_view token) { return token_ == token && !Next().empty(); }
  void Expect(std::string_view token) {
    if (!Accept(token)) Unexpected();
  }

  uint64_t Digits(std::string_view text, int base = 10) const {
    uint64_t value = 0;
    auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value, base);
    if (error != std::errc() || end != text.data() + text.size()) Unexpected();
    return value;
  }

  uint64_t Number() {
    bool negative = Accept("-");
    std::string_view text = Next();
    if (text.ends_with('U')) text.remove_suffix(1);
    bool hex = text.size() > 2 && text[0] == '0' && absl::ascii_isalpha(text[1]);
    uint64_t value =
        hex ? Digits(text.substr(2), 16) : Digits(text, text.starts_with('0') ? 8 : 10);
    return negative ? -value : value;
  }

  Operand ParseOperand() {
    Operand operand;
    if (Accept("[")) {
      operand = ParseOperand();
      operand.kind = Operand::kAddress;
      Expect("]");
    } else if (token_ == "{" || token_ == "(") {
      std::string_view close = Next() == "{" ? "}" : ")";
      operand = {.kind = Operand::kList, .elements = ParseOperands(close)};
    } else if (token_ == "-" || (!token_.empty() && absl::ascii_isdigit(token_[0]))) {
      operand.float_bits = token_.starts_with("0f") ? 32 : token_.starts_with("0d") ? 64 : 0;
      operand.number = Number();
    } else {
      operand.negated = Accept("!");
      operand.name = Next();
      if (Accept("+") || token_ == "-") operand.number = Number();
      if (Accept("|")) return {.kind = Operand::kPair, .elements = {operand, ParseOperand()}};
    }
    return operand;
  }

  std::vector<Operand> ParseOperands(std::string_view close) {
    std::vector<Operand> operands;
    while (!Accept(close)) {
      if (!operands.empty()) Expect(",");
      operands.push_back(ParseOperand());
    }
    return operands;
  }

  // What comes before a variable's name. What follows .ptr describes the pointee.
  Variable ParseQualifiers() {
    Variable variable;
    for (bool pointee = false; token_.starts_with('.');) {
      std::string_view word = Next().substr(1);
      uint64_t alignment = word == "align" ? Number() : 0;
      pointee |= word == "ptr";
      if (pointee) continue;
      if (auto space = SpaceNamed(word)) {
        variable.space = *space;
      } else if (auto type = TypeNamed(word)) {
        variable.type = *type;
        alignment = variable.bytes = type->Bytes();
      } else if (word != "align") {
        Unexpected();
      }
      variable.alignment = std::max(variable.alignment, alignment);
    }
    return variable;
  }

  Variable ParseVariable(Variable variable) {
    variable.name = Next();
    if (Accept("<")) {
      variable.numbered = Number();
      Expect(">");
    }
    while (Accept("[")) {
      variable.bytes *= token_ == "]" ? 0 : Number();
      Expect("]");
    }
    if (Accept("=")) {
      bool braced = Accept("{");
      do {
        uint64_t value = Number();
        for (int i = 0; i < variable.type.Bytes(); ++i) variable.initial.push_back(value >> 8 * i);
      } while (braced && Accept(","));
      if (braced) Expect("}");
      if (variable.initial.size() > variable.bytes) Unexpected();
    }
    return variable;
  }

  void ParseDeclaration(std::vector<Variable>& variables) {
    if (!token_.starts_with('.')) Unexpected();
    Variable qualifiers = ParseQualifiers();
    do variables.push_back(ParseVariable(qualifiers));
    while (Accept(","));
    Expect(";");
  }

  std::vector<Variable> ParseParameters() {
    std::vector<Variable> parameters;
    if (!Accept("(")) return parameters;
    while (!Accept(")")) {
      if (!parameters.empty()) Expect(",");
      parameters.push_back(ParseVariable(ParseQualifiers()));
    }
    return parameters;
  }

  Extents ParseExtents() {
    Extents extents = {1, 1, 1};
    int axis = 0;
    do extents[axis++] = Number();
    while (axis < 3 && Accept(","));
    return extents;
  }

  Function ParseFunction() {
    Function function;
    function.is_entry = Next() == ".entry";
    function.results = ParseParameters();
    function.name = Next();
    function.parameters = ParseParameters();
    while (token_.starts_with('.')) {
      if (Accept(".reqntid")) {
        function.required_threads = ParseExtents();
      } else if (Accept(".maxntid")) {
        function.max_threads = ParseExtents();
      } else if (Accept(".minnctapersm") || Accept(".maxnreg")) {
        Number();
      } else {
        Expect(".noreturn");
      }
    }
    if (Accept(";")) return function;
    if (token_ != "{") Unexpected();
    int depth = 0;
    do {
      Statement::Kind kind = function.body.emplace_back(ParseStatement()).kind;
      depth += (kind == Statement::kOpen) - (kind == Statement::kClose);
    } while (depth > 0);
    return function;
  }

  Statement ParseStatement() {
    while (Accept(".pragma")) {
      while (!Accept(";")) Next();
    }
    Statement statement{.line = line_};
    if (Accept("{")) {
      statement.kind = Statement::kOpen;
    } else if (Accept("}")) {
      statement.kind = Statement::kClose;
    } else if (token_.starts_with('.')) {
      statement.kind = Statement::kDeclaration;
      ParseDeclaration(statement.variables);
    } else {
      if (Accept("@")) statement.guard = ParseOperand();
      statement.name = Next();
      if (Accept(":")) {
        statement.kind = Accept(".branchtargets") ? Statement::kTargets : Statement::kLabel;
      }
      if (statement.kind != Statement::kLabel) statement.operands = ParseOperands(";");
    }
    return statement;
  }

  std::string_view rest_, token_ = "start";
  int line_ = 1;
};

template <typename T>
std::optional<T> Find(const std::map<std::string_view, T>& table, std::string_view name) {
  auto found = table.find(name);
  return found == table.end() ? std::nullopt : std::optional(found->second);
}

}  // namespace

std::optional<Type> TypeNamed(std::string_view name) {
  using enum Type::Kind;
  static const std::map<std::string_view, Type> types = {
      {"b8", {kBits, 8}},           {"b16", {kBits, 16}},     {"b32", {kBits, 32}},
      {"b64", {kBits, 64}},         {"u8", {kUnsigned, 8}},   {"u16", {kUnsigned, 16}},
      {"u32", {kUnsigned, 32}},     {"u64", {kUnsigned, 64}}, {"s8", {kSigned, 8}},
      {"s16", {kSigned, 16}},       {"s32", {kSigned, 32}},   {"s64", {kSigned, 64}},
      {"f16", {kFloat, 16}},        {"f32", {kFloat, 32}},    {"f64", {kFloat, 64}},
      {"f16x2", {kFloat, 16, 2}},   {"bf16", {kBfloat, 16}},  {"bf16x2", {kBfloat, 16, 2}},
      {"tf32", {kTensorFloat, 32}}, {"pred", {kPredicate, 1}}};
  return Find(types, name);
}

std::optional<Space> SpaceNamed(std::string_view name) {
  using enum Space;
  static const std::map<std::string_view, Space> spaces = {
      {"global", kGlobal}, {"shared", kShared}, {"shared::cta", kShared}, {"local", kLocal},
      {"const", kConst},   {"param", kParam},   {"reg", kRegister}};
  return Find(spaces, name);
}

Ptx ParsePtx(std::string_view text) { return Parser(text).Module(); }

}  // namespace kiln::stand_in
