#include "cpu/calls/lapack_signature.h"

#include <algorithm>
#include <cstring>
#include <optional>
#include <utility>

#include "ir/backend_config.h"
#include "ir/dims.h"
#include "ir/status.h"
#include "kiln/memory_plan.h"

namespace kiln::cpu {
namespace {

using Argument = LapackSignature::Argument;

Argument OfKind(kiln_lapack_kind kind, int64_t bytes) {
  Argument argument;
  argument.present = true;
  argument.data.kind = kind;
  argument.data.bytes = bytes;
  return argument;
}

template <typename T>
Argument Value(T value) {
  Argument argument = OfKind(KILN_LAPACK_VALUE, 0);
  std::memcpy(argument.data.value, &value, sizeof value);
  return argument;
}

bool IsDouble(ElementType type) { return type == ElementType::kF64 || type == ElementType::kC128; }

}  // namespace

Argument::Argument(char letter) : Argument(Value(letter)) {}

Argument::Argument(int64_t integer) : Argument(Value(static_cast<int32_t>(integer))) {
  fits = std::in_range<int32_t>(integer);
}

LapackSignature::LapackSignature(const HloInstruction& call, ElementType type, int64_t first_rank)
    : attrs_(call.attrs<CustomCallAttrs>()), type_(type), results_(call.shape().Leaves()) {
  for (const HloInstruction* operand : call.operands()) operands_.push_back(operand->shape());
  if (!operands_.empty()) {
    batch_ = operands_[0].dims();
    batch_.resize(std::max<int64_t>(0, operands_[0].rank() - first_rank));
  }
}

ElementType LapackSignature::real_type() const {
  return IsDouble(type_) ? ElementType::kF64 : ElementType::kF32;
}

ElementType LapackSignature::complex_type() const {
  return IsDouble(type_) ? ElementType::kC128 : ElementType::kC64;
}

int64_t LapackSignature::Dim(const std::vector<Shape>& arrays, int64_t array,
                             int64_t dimension) const {
  const int64_t position = std::ssize(batch_) + dimension;
  const bool exists = array < std::ssize(arrays) && position < arrays[array].rank();
  return exists ? arrays[array].dim(position) : 0;
}

int64_t LapackSignature::OperandDim(int64_t operand, int64_t dimension) const {
  return Dim(operands_, operand, dimension);
}

int64_t LapackSignature::ResultDim(int64_t result, int64_t dimension) const {
  return Dim(results_, result, dimension);
}

char LapackSignature::Letter(std::string_view key, std::string_view allowed) {
  const std::optional<int64_t> value = ConfigInteger(attrs_.backend_config, key);
  for (char letter : allowed) {
    if (value == letter) return letter;
  }
  Require(false, Concat("backend_config needs ", key, ", the code of a letter in ", allowed));
  return allowed[0];
}

int64_t LapackSignature::Integer(std::string_view key, int64_t least, int64_t most) {
  const std::optional<int64_t> value = ConfigInteger(attrs_.backend_config, key);
  if (value && least <= *value && *value <= most) return *value;
  Require(false, Concat("backend_config needs ", key, ", from ", least, " to ", most));
  return least;
}

void LapackSignature::Require(bool condition, std::string_view problem) {
  if (!condition) status_.Update(InvalidArgument(problem));
}

int64_t LapackSignature::Match(std::string_view role, const std::vector<Shape>& arrays,
                               int64_t array, const Shape& item) {
  const Shape expected(item.type(), Join(batch_, item.dims()));
  const bool exists = array < std::ssize(arrays);
  if (exists && arrays[array] == expected) return item.byte_size();
  Require(false, Concat(role, " ", array, " should be ", expected.ToString(), ", but is ",
                        exists ? arrays[array].ToString() : "missing"));
  return 0;
}

Argument LapackSignature::In(ElementType type, const Dims& dims) {
  Argument in = OfKind(KILN_LAPACK_IN, Match("operand", operands_, next_operand_, {type, dims}));
  in.data.operand = next_operand_++;
  return in;
}

Argument LapackSignature::Copy(ElementType type, const Dims& dims) {
  Argument copy = In(type, dims);
  copy.data.kind = KILN_LAPACK_COPY;
  return copy;
}

Argument LapackSignature::Out(ElementType type, const Dims& dims) {
  Argument out = OfKind(KILN_LAPACK_OUT, Match("result", results_, next_result_, {type, dims}));
  out.data.result = std::ssize(operands_) + next_result_++;
  return out;
}

Argument LapackSignature::InOut(ElementType type, const Dims& dims, int64_t skipped) {
  updated_.push_back({.result = next_result_, .operand = next_operand_});
  Argument both = In(type, dims);
  both.data.kind = KILN_LAPACK_IN_OUT;
  both.data.result = Out(type, dims).data.result;
  both.data.offset = skipped * ByteWidth(type);
  return both;
}

Argument LapackSignature::Work(ElementType type, int64_t count) {
  Argument work = OfKind(KILN_LAPACK_WORK, std::max<int64_t>(count, 1) * ByteWidth(type));
  work.fits = std::in_range<int32_t>(count);
  return work;
}

// The rest of the value is zero, which serves as the imaginary part.
Argument LapackSignature::One() const { return IsDouble(type_) ? Value(1.0) : Value(1.0F); }

void LapackSignature::Unpack(Argument& vectors, int imaginary_position) {
  vectors.data.kind = KILN_LAPACK_EIGENVECTORS;
  plan_.call.imaginary_eigenvalues = imaginary_position;
}

void LapackSignature::Pass(std::initializer_list<Argument> arguments) {
  for (Argument argument : arguments) {
    if (!argument.present) continue;
    Require(argument.fits, "the matrix or its workspace is too large for LAPACK's 32-bit sizes");
    if (argument.data.kind == KILN_LAPACK_WORK || argument.data.kind == KILN_LAPACK_COPY) {
      argument.data.offset = plan_.scratch_bytes;
      plan_.scratch_bytes += RoundUp(argument.data.bytes, kBufferAlignment);
    }
    KILN_CHECK(plan_.call.argument_count < KILN_LAPACK_MAX_ARGUMENTS);
    plan_.call.arguments[plan_.call.argument_count++] = argument.data;
  }
}

absl::StatusOr<LapackPlan> LapackSignature::Finish(int routine) {
  Require(next_operand_ == std::ssize(operands_) && next_result_ == std::ssize(results_),
          Concat("it should have ", next_operand_, " operands and ", next_result_,
                 " results, but has ", operands_.size(), " and ", results_.size()));
  for (const BufferPair& pair : attrs_.in_place) {
    Require(std::count(updated_.begin(), updated_.end(), pair) > 0,
            Concat("result ", pair.result, " cannot share the buffer of operand ", pair.operand));
  }
  KILN_RETURN_IF_ERROR(status_);

  kiln_lapack_call& call = plan_.call;
  call.batch = Product(batch_);
  call.rows = OperandDim(0, 0);
  call.columns = OperandDim(0, 1);
  call.routine = routine;
  call.is_complex = is_complex();
  call.is_double = IsDouble(type_);
  return plan_;
}

}  // namespace kiln::cpu
