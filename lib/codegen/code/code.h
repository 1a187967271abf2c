// A small builder of typed vector code. It makes MLIR, but its users compile no MLIR header.
#ifndef KILN_CODEGEN_CODE_CODE_H_
#define KILN_CODEGEN_CODE_CODE_H_

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "codegen/target.h"
#include "kiln/attributes.h"

namespace kiln::codegen {

// What a register's lane holds.
enum class Scalar : uint8_t {
  kBool,
  kS8,
  kS16,
  kS32,
  kS64,
  kU8,
  kU16,
  kU32,
  kU64,
  kF32,
  kF64,
  kPointer
};
int ByteWidth(Scalar type);
bool IsFloat(Scalar type);
bool IsSigned(Scalar type);

class Code;

// A scalar (one lane) or a vector of any number of lanes. Where an operation mixes the two, the
// scalar is repeated; operands otherwise have equal types and lanes.
class Value {
 public:
  Value() = default;
  Value(Code* code, void* handle, Scalar type, int lanes)
      : code_(code), handle_(handle), type_(type), lanes_(lanes) {}

  explicit operator bool() const { return handle_ != nullptr; }
  Code& code() const { return *code_; }
  void* handle() const { return handle_; }
  Scalar type() const { return type_; }
  int lanes() const { return lanes_; }

 private:
  Code* code_ = nullptr;
  void* handle_ = nullptr;
  Scalar type_ = Scalar::kBool;
  int lanes_ = 1;
};
using Values = std::vector<Value>;

// Machine arithmetic: integers wrap, and shifting by the width or more, or an integer division by
// zero or of the minimum by -1, is undefined. Signedness comes from the type.
Value operator+(Value a, Value b);
Value operator-(Value a, Value b);
Value operator*(Value a, Value b);
Value operator/(Value a, Value b);
Value operator%(Value a, Value b);
Value operator&(Value a, Value b);
Value operator|(Value a, Value b);
Value operator^(Value a, Value b);
Value operator<<(Value a, Value b);
Value operator>>(Value a, Value b);
Value operator-(Value a);
Value operator~(Value a);
// Only kNe is true of a NaN.
Value Compare(Comparison direction, Value a, Value b);
Value Select(Value condition, Value on_true, Value on_false);
// For floats, `b` unless `a` is strictly smaller (or larger), as x86 has it.
Value Min(Value a, Value b);
Value Max(Value a, Value b);
// a * b + c, rounded once if the target has FMA.
Value MultiplyAdd(Value a, Value b, Value c);
// As a C++ cast: a float outside the integer type's range is undefined.
Value Cast(Value a, Scalar type);
// The same bits in each lane, as a type of the same width.
Value Bitcast(Value a, Scalar type);

// Lanes.
Value Splat(Value a, int lanes);  // `a` is a scalar or has these lanes already.
Value Lane(Value a, int lane);
// Picks lanes from `a` followed by `b`, which have equal lanes.
Value Shuffle(Value a, Value b, const std::vector<int64_t>& picks);
Value LaneRange(Value a, int first, int count);
Value Concatenate(const Values& parts);  // Scalars or vectors, of any lanes.
Value Any(Value mask);
Value All(Value mask);

// Memory, which holds no kBool. Offsets are kS64 scalars and count elements; pointers are aligned
// to their element. A `mask`, if given, has the lanes of a vector's access: those outside it touch
// no memory and read as zero.
Value Advance(Value pointer, Scalar type, Value offset);
Value Load(Value pointer, Scalar type, int lanes = 1, Value mask = {});
void Store(Value pointer, Value value);
// Whether a byte that another thread may set is set. It is read anew each time.
Value IsSet(Value pointer);
// `offsets` is a kS32 or kS64 vector.
Value Gather(Value pointer, Scalar type, Value offsets, Value mask = {});
void Scatter(Value pointer, Value offsets, Value value);
// Any address is safe. The line is brought as near as the second-level cache.
void Prefetch(Value pointer);

// One MLIR module of functions. Each has its own context, so threads can build one each.
class Code {
 public:
  // `target` must outlive it.
  explicit Code(const Target& target);
  Code(const Code&) = delete;
  Code& operator=(const Code&) = delete;
  ~Code();

  const Target& target() const;

  // Defines a function that returns nothing, with hidden visibility.
  void Function(std::string_view name, const std::vector<Scalar>& parameters,
                const std::function<void(const Values&)>& body);

  // Scalar constants, usable anywhere in the current function.
  Value Integer(Scalar type, int64_t value);
  Value Float(Scalar type, double value);
  Value Index(int64_t value) { return Integer(Scalar::kS64, value); }
  // A constant vector of an integer type or of kBool.
  Value Integers(Scalar type, const std::vector<int64_t>& lanes);

  // Stack memory, on a cache line, that lasts as long as the current function.
  Value Allocate(int64_t bytes);

  // for (i = begin; i < end; i += step), over kS64. The body maps the carried values to their next
  // ones, which have the same types and lanes. Loops are never unrolled behind the caller's back.
  Values For(Value begin, Value end, int64_t step, const Values& carried,
             const std::function<Values(Value i, const Values& carried)>& body);
  void For(Value begin, Value end, int64_t step, const std::function<void(Value i)>& body);
  Values While(const Values& carried, const std::function<Value(const Values&)>& condition,
               const std::function<Values(const Values&)>& body);
  // The branches give values of equal types. Where one gives a scalar and the other a vector, the
  // scalar is repeated.
  Values IfElse(Value condition, const std::function<Values()>& on_true,
                const std::function<Values()>& on_false);
  void If(Value condition, const std::function<void()>& body);

  // For the files that implement this header.
  struct State;
  State& state() const { return *state_; }

 private:
  std::unique_ptr<State> state_;
};

}  // namespace kiln::codegen

#endif  // KILN_CODEGEN_CODE_CODE_H_
