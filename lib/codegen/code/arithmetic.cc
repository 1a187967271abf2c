// Operations within lanes, in the arith and math dialects.
#include <algorithm>

#include "codegen/code/avx512.h"
#include "codegen/code/primitives.h"
#include "codegen/code/state.h"
#include "ir/status.h"
#include "mlir/Dialect/Arith/IR/Arith.h"

namespace kiln::codegen {
namespace {

using mlir::arith::CmpFPredicate;
using mlir::arith::CmpIPredicate;

Value Unary(llvm::StringRef op, Value a) { return Make(op, a.type(), a.lanes(), {a}); }

Value Binary(llvm::StringRef op, Value a, Value b) {
  KILN_CHECK(a.type() == b.type());
  return MakeLanewise(op, a.type(), {a, b});
}

template <typename T>
T ByKind(Scalar type, T of_float, T of_signed, T of_unsigned) {
  if (IsFloat(type)) return of_float;
  return IsSigned(type) ? of_signed : of_unsigned;
}

int64_t Predicate(Comparison direction, Scalar type) {
  const auto pick = [&](CmpFPredicate f, CmpIPredicate s, CmpIPredicate u) {
    return ByKind(type, static_cast<int64_t>(f), static_cast<int64_t>(s), static_cast<int64_t>(u));
  };
  switch (direction) {
    case Comparison::kEq:
      return pick(CmpFPredicate::OEQ, CmpIPredicate::eq, CmpIPredicate::eq);
    case Comparison::kNe:
      return pick(CmpFPredicate::UNE, CmpIPredicate::ne, CmpIPredicate::ne);
    case Comparison::kLt:
      return pick(CmpFPredicate::OLT, CmpIPredicate::slt, CmpIPredicate::ult);
    case Comparison::kLe:
      return pick(CmpFPredicate::OLE, CmpIPredicate::sle, CmpIPredicate::ule);
    case Comparison::kGt:
      return pick(CmpFPredicate::OGT, CmpIPredicate::sgt, CmpIPredicate::ugt);
    case Comparison::kGe:
      return pick(CmpFPredicate::OGE, CmpIPredicate::sge, CmpIPredicate::uge);
  }
  KILN_UNREACHABLE();
}

// Between two number types that differ in more than their sign.
llvm::StringRef CastOp(Scalar from, Scalar to) {
  const bool narrows = ByteWidth(to) < ByteWidth(from);
  if (IsFloat(from)) {
    return ByKind<llvm::StringRef>(to, narrows ? "arith.truncf" : "arith.extf", "arith.fptosi",
                                   "arith.fptoui");
  }
  if (IsFloat(to)) return IsSigned(from) ? "arith.sitofp" : "arith.uitofp";
  if (narrows) return "arith.trunci";
  return IsSigned(from) ? "arith.extsi" : "arith.extui";
}

bool HasRange(Value a, Value b) {
  return avx512::IsAvailable(a) && std::max(a.lanes(), b.lanes()) > 1;
}

// The float with these bits, unless `a` or `b` is a NaN.
Value NumberOrNan(Value a, Value b, Value bits) {
  return Select(IsNan(a) | IsNan(b), a + b, Bitcast(bits, a.type()));
}

mlir::Type HalfType(Code::State& state, int lanes) {
  mlir::Type half = state.builder.getF16Type();
  return lanes == 1 ? half : mlir::VectorType::get({lanes}, half);
}

}  // namespace

int ByteWidth(Scalar type) {
  switch (type) {
    case Scalar::kBool:
    case Scalar::kS8:
    case Scalar::kU8:
      return 1;
    case Scalar::kS16:
    case Scalar::kU16:
      return 2;
    case Scalar::kS32:
    case Scalar::kU32:
    case Scalar::kF32:
      return 4;
    default:
      return 8;
  }
}

bool IsFloat(Scalar type) { return type == Scalar::kF32 || type == Scalar::kF64; }
bool IsSigned(Scalar type) { return type >= Scalar::kS8 && type <= Scalar::kS64; }

Scalar SignedScalar(int bytes) {
  if (bytes <= 2) return bytes == 1 ? Scalar::kS8 : Scalar::kS16;
  return bytes == 4 ? Scalar::kS32 : Scalar::kS64;
}

Scalar UnsignedScalar(int bytes) {
  if (bytes <= 2) return bytes == 1 ? Scalar::kU8 : Scalar::kU16;
  return bytes == 4 ? Scalar::kU32 : Scalar::kU64;
}

Value operator+(Value a, Value b) {
  return Binary(IsFloat(a.type()) ? "arith.addf" : "arith.addi", a, b);
}
Value operator-(Value a, Value b) {
  return Binary(IsFloat(a.type()) ? "arith.subf" : "arith.subi", a, b);
}
Value operator*(Value a, Value b) {
  return Binary(IsFloat(a.type()) ? "arith.mulf" : "arith.muli", a, b);
}
Value operator/(Value a, Value b) {
  return Binary(ByKind(a.type(), "arith.divf", "arith.divsi", "arith.divui"), a, b);
}
Value operator%(Value a, Value b) {
  return Binary(ByKind(a.type(), "arith.remf", "arith.remsi", "arith.remui"), a, b);
}
Value operator&(Value a, Value b) { return Binary("arith.andi", a, b); }
Value operator|(Value a, Value b) { return Binary("arith.ori", a, b); }
Value operator^(Value a, Value b) { return Binary("arith.xori", a, b); }
Value operator<<(Value a, Value b) { return Binary("arith.shli", a, b); }
Value operator>>(Value a, Value b) {
  return Binary(IsSigned(a.type()) ? "arith.shrsi" : "arith.shrui", a, b);
}
Value operator-(Value a) { return IsFloat(a.type()) ? Unary("arith.negf", a) : Like(a, 0) - a; }
Value operator~(Value a) { return a ^ -1; }

Value Compare(Comparison direction, Value a, Value b) {
  KILN_CHECK(a.type() == b.type());
  mlir::Attribute predicate =
      a.code().state().builder.getI64IntegerAttr(Predicate(direction, a.type()));
  return MakeLanewise(IsFloat(a.type()) ? "arith.cmpf" : "arith.cmpi", Scalar::kBool, {a, b},
                      {{"predicate", predicate}});
}

Value Select(Value condition, Value on_true, Value on_false) {
  KILN_CHECK(condition.type() == Scalar::kBool && on_true.type() == on_false.type());
  return MakeLanewise("arith.select", on_true.type(), {condition, on_true, on_false});
}

Value Min(Value a, Value b) {
  if (IsFloat(a.type())) return Select(a < b, a, b);
  return Binary(IsSigned(a.type()) ? "arith.minsi" : "arith.minui", a, b);
}

Value Max(Value a, Value b) {
  if (IsFloat(a.type())) return Select(a > b, a, b);
  return Binary(IsSigned(a.type()) ? "arith.maxsi" : "arith.maxui", a, b);
}

Value MultiplyAdd(Value a, Value b, Value c) {
  if (!IsFloat(a.type()) || !a.code().target().has_fma) return a * b + c;
  return FusedMultiplyAdd(a, b, c);
}

Value FusedMultiplyAdd(Value a, Value b, Value c) {
  return MakeLanewise("math.fma", a.type(), {a, b, c});
}

Value Cast(Value a, Scalar type) {
  const Scalar from = a.type();
  if (from == type) return a;
  if (type == Scalar::kBool) return NotEqual(a, 0);
  if (from == Scalar::kPointer) return Make("llvm.ptrtoint", type, a.lanes(), {a});
  if (type == Scalar::kPointer) return Make("llvm.inttoptr", type, a.lanes(), {a});
  if (Unwrap(a).getType() == a.code().state().TypeOf(type, a.lanes())) return Bitcast(a, type);
  return Make(CastOp(from, type), type, a.lanes(), {a});
}

Value Bitcast(Value a, Scalar type) {
  KILN_CHECK(ByteWidth(a.type()) == ByteWidth(type));
  const auto either_is = [&](Scalar kind) { return a.type() == kind || type == kind; };
  if (either_is(Scalar::kPointer) || either_is(Scalar::kBool)) return Cast(a, type);
  if (IsFloat(a.type()) == IsFloat(type)) return {&a.code(), a.handle(), type, a.lanes()};
  return Make("arith.bitcast", type, a.lanes(), {a});
}

Value Abs(Value a) { return Unary("math.absf", a); }
Value CopySign(Value magnitude, Value sign) { return Binary("math.copysign", magnitude, sign); }
Value Sqrt(Value a) { return Unary("math.sqrt", a); }
Value Floor(Value a) { return Unary("math.floor", a); }
Value Ceil(Value a) { return Unary("math.ceil", a); }
Value RoundHalfToEven(Value a) { return Unary("math.roundeven", a); }
Value RoundHalfAway(Value a) { return Unary("math.round", a); }

// x86 has no such instruction, and LLVM's sequence is one long chain. Before AVX-512, its own
// maximum gives the second of two zeros, so it is taken both ways, and the signs are joined.
Value Maximum(Value a, Value b) {
  if (!IsX86(a)) return Binary("arith.maximumf", a, b);
  if (HasRange(a, b)) return NumberOrNan(a, b, avx512::MaximumNumber(a, b));
  return NumberOrNan(a, b, AsUnsigned(Max(a, b)) & AsUnsigned(Max(b, a)));
}

Value Minimum(Value a, Value b) {
  if (!IsX86(a)) return Binary("arith.minimumf", a, b);
  if (HasRange(a, b)) return NumberOrNan(a, b, avx512::MinimumNumber(a, b));
  return NumberOrNan(a, b, AsUnsigned(Min(a, b)) | AsUnsigned(Min(b, a)));
}

Value CountLeadingZeros(Value a) { return Unary("math.ctlz", a); }
Value CountOnes(Value a) { return Unary("math.ctpop", a); }

Value MultiplyHigh(Value a, Value b) {
  Code::State& s = a.code().state();
  const int lanes = std::max(a.lanes(), b.lanes());
  const mlir::Value operands[] = {Unwrap(Splat(a, lanes)), Unwrap(Splat(b, lanes))};
  const mlir::Type halves[] = {operands[0].getType(), operands[0].getType()};
  mlir::OperationState op(s.location,
                          IsSigned(a.type()) ? "arith.mulsi_extended" : "arith.mului_extended");
  op.addOperands(operands);
  op.addTypes(halves);
  return Wrap(a.code(), s.builder.create(op)->getResult(1), a.type(), lanes);
}

Value FromHalf(Value bits) {
  Code::State& s = bits.code().state();
  mlir::Value half = s.Make("arith.bitcast", HalfType(s, bits.lanes()), Unwrap(bits));
  mlir::Value wide = s.Make("arith.extf", s.TypeOf(Scalar::kF32, bits.lanes()), half);
  return Wrap(bits.code(), wide, Scalar::kF32, bits.lanes());
}

Value ToHalf(Value a) {
  Code::State& s = a.code().state();
  mlir::Value half = s.Make("arith.truncf", HalfType(s, a.lanes()), Unwrap(a));
  mlir::Value bits = s.Make("arith.bitcast", s.TypeOf(Scalar::kU16, a.lanes()), half);
  return Wrap(a.code(), bits, Scalar::kU16, a.lanes());
}

std::optional<double> KnownFloat(Value a) {
  auto constant = llvm::dyn_cast_if_present<mlir::FloatAttr>(UniformConstant(a));
  if (!constant) return std::nullopt;
  return constant.getValueAsDouble();
}

std::optional<int64_t> KnownInteger(Value a) {
  auto constant = llvm::dyn_cast_if_present<mlir::IntegerAttr>(UniformConstant(a));
  if (!constant) return std::nullopt;
  const llvm::APInt bits = constant.getValue();
  return IsSigned(a.type()) ? bits.getSExtValue() : static_cast<int64_t>(bits.getZExtValue());
}

}  // namespace kiln::codegen
