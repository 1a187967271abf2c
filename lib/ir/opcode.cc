#include "kiln/opcode.h"

#include <iterator>
#include <unordered_map>

namespace kiln {
namespace {

constexpr int kAny = -1;
constexpr unsigned kNone = 0, kElementwise = 1, kCommutative = 2, kExpensive = 4, kSideEffect = 8;

template <typename T>
Attrs MakeDefault() {
  return T{};
}

struct Row {
  std::string_view name;
  int operand_count;
  Attrs (*default_attrs)();
  unsigned traits;
};

constexpr Row kRows[] = {
#define KILN_OP(name, spelling, operand_count, attrs, traits) \
  {spelling, operand_count, MakeDefault<attrs>, traits},
#include "kiln/ops.def"
#undef KILN_OP
};

const Row& RowOf(Opcode opcode) { return kRows[static_cast<int>(opcode)]; }

}  // namespace

std::string_view Name(Opcode opcode) { return RowOf(opcode).name; }

std::optional<Opcode> OpcodeNamed(std::string_view name) {
  static const auto kByName = [] {
    std::unordered_map<std::string_view, Opcode> by_name;
    for (size_t i = 0; i < std::size(kRows); ++i) by_name[kRows[i].name] = static_cast<Opcode>(i);
    return by_name;
  }();
  const auto found = kByName.find(name);
  if (found == kByName.end()) return std::nullopt;
  return found->second;
}

std::optional<int> OperandCount(Opcode opcode) {
  const int count = RowOf(opcode).operand_count;
  if (count == kAny) return std::nullopt;
  return count;
}

Attrs DefaultAttrs(Opcode opcode) { return RowOf(opcode).default_attrs(); }

bool IsElementwise(Opcode opcode) { return (RowOf(opcode).traits & kElementwise) != 0; }
bool IsCommutative(Opcode opcode) { return (RowOf(opcode).traits & kCommutative) != 0; }
bool IsExpensive(Opcode opcode) { return (RowOf(opcode).traits & kExpensive) != 0; }
bool HasSideEffect(Opcode opcode) { return (RowOf(opcode).traits & kSideEffect) != 0; }

}  // namespace kiln
