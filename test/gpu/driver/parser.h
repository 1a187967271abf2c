// PTX as it is written. The views point into the text.
#ifndef KILN_TEST_GPU_DRIVER_PARSER_H_
#define KILN_TEST_GPU_DRIVER_PARSER_H_

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

namespace kiln::stand_in {

enum class Space : uint8_t { kGeneric, kGlobal, kShared, kLocal, kConst, kParam, kRegister };

struct Type {
  enum Kind { kBits, kUnsigned, kSigned, kFloat, kBfloat, kTensorFloat, kPredicate };
  bool operator==(const Type&) const = default;
  bool IsFloat() const { return kind == kFloat || kind == kBfloat || kind == kTensorFloat; }
  int Bytes() const { return bits * lanes / 8; }

  Kind kind = kBits;
  int bits = 8;
  int lanes = 1;  // 2 for f16x2 and bf16x2.
};

// From a name without its dot.
std::optional<Type> TypeNamed(std::string_view name);
std::optional<Space> SpaceNamed(std::string_view name);

struct Operand {
  // A list is {a, b} or (a, b), and a pair is a|b.
  enum Kind { kValue, kAddress, kList, kPair };
  Kind kind = kValue;
  std::string_view name;  // Empty for a number.
  uint64_t number = 0;    // Its bits, or the offset from the name.
  int float_bits = 0;     // 32 for 0f..., 64 for 0d...
  bool negated = false;
  std::vector<Operand> elements;
};

struct Variable {
  std::string_view name;
  Space space = Space::kRegister;
  Type type;
  uint64_t alignment = 1;
  uint64_t bytes = 0;     // 0 for name[].
  uint32_t numbered = 0;  // N for name<N>.
  std::vector<uint8_t> initial;
};

struct Statement {
  enum Kind { kInstruction, kLabel, kTargets, kDeclaration, kOpen, kClose };
  Kind kind = kInstruction;
  int line = 0;
  std::string_view name;  // An opcode with its modifiers, or a label.
  std::optional<Operand> guard;
  std::vector<Operand> operands;
  std::vector<Variable> variables;
};

using Extents = std::array<uint32_t, 3>;
inline uint64_t Product(const Extents& e) { return uint64_t{e[0]} * e[1] * e[2]; }

struct Function {
  std::string_view name;
  bool is_entry = false;
  std::vector<Variable> results, parameters;
  std::optional<Extents> required_threads, max_threads;
  std::vector<Statement> body;  // With its braces. Empty for a prototype.
};

struct Ptx {
  int version = 0, architecture = 0;  // 84 for 8.4, and 80 for sm_80.
  std::vector<Variable> variables;
  std::vector<Function> functions;
};

Ptx ParsePtx(std::string_view text);

}  // namespace kiln::stand_in

#endif  // KILN_TEST_GPU_DRIVER_PARSER_H_
