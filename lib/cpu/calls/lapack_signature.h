// Matches a custom call with the arguments of a LAPACK routine.
#ifndef KILN_CPU_CALLS_LAPACK_SIGNATURE_H_
#define KILN_CPU_CALLS_LAPACK_SIGNATURE_H_

#include <cstdint>
#include <initializer_list>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "cpu/calls/lapack.h"
#include "kiln/instruction.h"
#include "runtime/lapack/lapack.h"

namespace kiln::cpu {

// A routine's description takes the call's operands and results in order, stating the shape of each
// without its batch dimensions, and ends with Pass. The first mismatch is kept for Finish.
class LapackSignature {
 public:
  struct Argument {
    Argument() = default;  // Left out of the list.
    Argument(char letter);
    Argument(int64_t integer);

    bool present = false;
    bool fits = true;  // In LAPACK's 32-bit integers.
    kiln_lapack_argument data = {};
  };

  // The first operand has `first_rank` dimensions after those of the batch.
  LapackSignature(const HloInstruction& call, ElementType type, int64_t first_rank);

  ElementType type() const { return type_; }
  ElementType real_type() const;
  ElementType complex_type() const;
  bool is_complex() const { return IsComplex(type_); }

  // A dimension after those of the batch, or 0 if there is none.
  int64_t OperandDim(int64_t operand, int64_t dimension) const;
  int64_t ResultDim(int64_t result, int64_t dimension) const;

  // Keys of the backend config.
  char Letter(std::string_view key, std::string_view allowed);
  int64_t Integer(std::string_view key, int64_t least, int64_t most);

  void Require(bool condition, std::string_view problem);
  // See kiln_lapack_call::finite_part.
  void RequireFinite(char part) { plan_.call.finite_part = part; }

  // See kiln_lapack_kind. InOut's address skips `skipped` elements.
  Argument In(ElementType type, const Dims& dims);
  Argument Copy(ElementType type, const Dims& dims);
  Argument Out(ElementType type, const Dims& dims);
  Argument InOut(ElementType type, const Dims& dims, int64_t skipped = 0);
  Argument Work(ElementType type, int64_t count);
  Argument One() const;
  // Marks `vectors`, an Out, as packed in pairs where the argument at `imaginary_position` says so.
  void Unpack(Argument& vectors, int imaginary_position);

  Argument IfReal(const Argument& argument) const { return is_complex() ? Argument() : argument; }
  Argument IfComplex(const Argument& argument) const {
    return is_complex() ? argument : Argument();
  }

  // The routine's Fortran arguments.
  void Pass(std::initializer_list<Argument> arguments);
  absl::StatusOr<LapackPlan> Finish(int routine);

 private:
  int64_t Dim(const std::vector<Shape>& arrays, int64_t array, int64_t dimension) const;
  // Checks one of `arrays`, and returns its bytes for one item of the batch.
  int64_t Match(std::string_view role, const std::vector<Shape>& arrays, int64_t array,
                const Shape& item);

  const CustomCallAttrs& attrs_;
  ElementType type_;
  std::vector<Shape> operands_, results_;
  Dims batch_;
  int64_t next_operand_ = 0, next_result_ = 0;
  std::vector<BufferPair> updated_;
  LapackPlan plan_;
  absl::Status status_;
};

}  // namespace kiln::cpu

#endif  // KILN_CPU_CALLS_LAPACK_SIGNATURE_H_
