// Opcodes, and what the op table says of each.
#ifndef KILN_OPCODE_H_
#define KILN_OPCODE_H_

#include <cstdint>
#include <optional>
#include <string_view>

#include "kiln/attributes.h"

namespace kiln {

enum class Opcode : uint8_t {
#define KILN_OP(name, ...) k##name,
#include "kiln/ops.def"
#undef KILN_OP
};

std::string_view Name(Opcode opcode);
std::optional<Opcode> OpcodeNamed(std::string_view name);

// Empty where the count varies.
std::optional<int> OperandCount(Opcode opcode);
// The opcode's kind of attributes, with default values.
Attrs DefaultAttrs(Opcode opcode);

// Each result element depends only on the operands' elements at the same index. The bounds of
// clamp and the predicate of select may also be scalars.
bool IsElementwise(Opcode opcode);
bool IsCommutative(Opcode opcode);
// Elementwise, and many times the cost of an add.
bool IsExpensive(Opcode opcode);
// Every instruction with this opcode has one.
bool HasSideEffect(Opcode opcode);

}  // namespace kiln

#endif  // KILN_OPCODE_H_
