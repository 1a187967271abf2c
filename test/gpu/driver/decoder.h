// Turns a kernel's statements into steps. The files of instructions/ say how, family by family.
#ifndef KILN_TEST_GPU_DRIVER_DECODER_H_
#define KILN_TEST_GPU_DRIVER_DECODER_H_

#include <initializer_list>
#include <map>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "gpu/driver/block.h"

namespace kiln::stand_in {

// The addresses of a module's .global and .const variables.
using Globals = std::map<std::string_view, uint64_t>;

// Fails, naming the instruction, if it has a modifier or an operand that nothing took.
Kernel Decode(const Ptx& ptx, const Function& entry, const Globals& globals);

class Decoder {
 public:
  Decoder(const Ptx& ptx, const Function& entry, const Globals& globals);
  Kernel& kernel() { return kernel_; }

  // The instruction. Taking a modifier removes it, and types are taken from the left.
  bool Is(std::string_view opcode) const { return opcode_ == opcode; }
  bool Has(std::string_view modifier) const;
  bool Take(std::string_view modifier);
  // Returns which of them it took, or -1.
  int TakeOneOf(std::initializer_list<std::string_view> modifiers);
  Space TakeSpace();
  Type TakeType();
  bool HasFloatType() const;
  [[noreturn]] void Refuse(const char* why = "the stand-in does not know this form") const;
  void Expect(bool holds) const {
    if (!holds) Refuse();
  }

  // Its operands. `Elements` are those of a list or a pair, or else the operand itself.
  int operand_count() const { return statement_->operands.size(); }
  const Operand& operand(int index);
  std::vector<Operand> Elements(int index);
  Slot In(int index) { return Read(operand(index)); }
  Slot Read(const Operand& operand);
  Slot Register(const Operand& operand);
  Slot Constant(uint64_t bits);
  // The address's base is in the first slot.
  Step Addressing(int index, Space space);

  void Emit(const Step& step);
  void EmitWithList(Step::Run run, const std::vector<Slot>& list);
  Slot Temporary();

  // Emits a step that calls a lambda without captures, and returns the slot of its result. The
  // lambda's signature says how the slots are read.
  template <typename F, typename... Slots>
  Slot Apply(F, Slots... operands) {
    Slot result = Temporary();
    Emit({RunOf<F>(&F::operator(), std::index_sequence_for<Slots...>()), {result, operands...}});
    applied_ = result;
    return result;
  }
  // The same from all the instruction's sources to its destination.
  template <typename F>
  void Compute(F f) {
    [&]<size_t... i>(std::index_sequence<i...>) {
      Out(Apply(f, In(i + 1)...));
    }(IndicesOf(&F::operator()));
  }
  void Out(Slot value) { Assign(operand(0), value); }
  void Assign(const Operand& destination, Slot value);

  // Control.
  void Branch(std::string_view label);
  const std::vector<Operand>& Targets(std::string_view label) const;
  // Decodes the callee in place. Returns false if the module does not define it.
  bool Inline(std::string_view name, const std::vector<Operand>& results,
              const std::vector<Operand>& arguments);
  static constexpr std::string_view kEnd = "the function's end";

 private:
  struct Symbol {
    Slot slot = 0;  // A register, the first of numbered ones, or the constant with an address.
    Space space = Space::kRegister;
    int bits = 64;
    uint32_t numbered = 0;
  };
  struct Scope {
    std::unordered_map<std::string_view, Symbol> symbols;
    std::unordered_map<std::string_view, size_t> labels;
    std::unordered_map<std::string_view, const Statement*> targets;
    std::vector<std::pair<size_t, std::string_view>> branches;
  };

  template <typename F, typename R, typename... A>
  static auto IndicesOf(R (F::*)(A...) const) {
    return std::index_sequence_for<A...>();
  }
  template <typename F, typename R, typename... A, size_t... i>
  static Step::Run RunOf(R (F::*)(A...) const, std::index_sequence<i...>) {
    return [](const Step& step, uint64_t* slots, Thread& thread) {
      slots[step.slots[0]] = ToSlot(F()(FromSlot<A>(slots[step.slots[i + 1]])...));
      return Continue(step, slots, thread);
    };
  }

  Slot AddSlots(uint32_t count, uint64_t bits);
  uint64_t Declare(const Variable& variable);
  Symbol Find(std::string_view name);
  void DecodeBody(const Function& function);
  void DecodeInstruction(const Statement& statement);
  void CloseScope();

  const Ptx& ptx_;
  const Globals& globals_;
  Kernel kernel_;
  std::vector<Scope> scopes_;
  std::unordered_map<uint64_t, Slot> constants_;
  std::vector<Slot> temporaries_;
  Slot dynamic_shared_ = 0;
  uint64_t dynamic_alignment_ = 1;
  int depth_ = 0;

  const Statement* statement_ = nullptr;
  std::string_view opcode_;
  std::vector<std::string_view> modifiers_;
  int used_operands_ = 0;
  size_t used_temporaries_ = 0;
  std::optional<Slot> applied_;  // The result of the last step, if Apply made that.
};

// Each returns whether the instruction is of its family.
bool DecodeControl(Decoder& d);
bool DecodeMemory(Decoder& d);
bool DecodeMove(Decoder& d);
bool DecodeConvert(Decoder& d);
bool DecodeWarp(Decoder& d);
bool DecodeMatrix(Decoder& d);
bool DecodeCompare(Decoder& d);
bool DecodeFloat(Decoder& d);
bool DecodeBits(Decoder& d);
bool DecodeInteger(Decoder& d);

// Calls f(T()) for the integer T with a type's width and sign. Bytes are only for storage.
template <bool kBytes = false, typename F>
auto WithInteger(Decoder& d, Type type, F f) {
  bool is_signed = type.kind == Type::kSigned;
  if constexpr (kBytes) {
    if (type.Bytes() == 1) return is_signed ? f(int8_t()) : f(uint8_t());
  }
  if (type.Bytes() == 2) return is_signed ? f(int16_t()) : f(uint16_t());
  if (type.Bytes() == 4) return is_signed ? f(int32_t()) : f(uint32_t());
  d.Expect(type.Bytes() == 8);
  return is_signed ? f(int64_t()) : f(uint64_t());
}

}  // namespace kiln::stand_in

#endif  // KILN_TEST_GPU_DRIVER_DECODER_H_
