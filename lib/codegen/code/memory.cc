// Addresses, loads and stores, in the llvm dialect.
#include <limits>

#include "codegen/code/primitives.h"
#include "codegen/code/state.h"
#include "ir/status.h"

namespace kiln::codegen {
namespace {

mlir::Builder& BuilderOf(Value value) { return value.code().state().builder; }

// A pointer for each lane of `offsets`.
Value Addresses(Value pointer, Scalar type, Value offsets) {
  constexpr int32_t kIndexIsAnOperand = std::numeric_limits<int32_t>::min();
  Code::State& s = pointer.code().state();
  return Make("llvm.getelementptr", Scalar::kPointer, offsets.lanes(), {pointer, offsets},
              {{"rawConstantIndices", s.builder.getDenseI32ArrayAttr(kIndexIsAnOperand)},
               {"elem_type", mlir::TypeAttr::get(s.TypeOf(type))}});
}

bool HidesLanes(Value mask) { return mask && KnownInteger(mask) != 1; }

// An address that is always safe to read an element from.
Value SpareMemory(Code& code) {
  Value& spare = code.state().spare_memory;
  if (!spare) spare = code.Allocate(sizeof(int64_t));
  return spare;
}

Value MaskedRead(llvm::StringRef op, Value address, Scalar type, int lanes, Value mask) {
  const Value zero = address.code().Integer(type, 0);
  return Make(op, type, lanes, {address, Splat(mask, lanes), Splat(zero, lanes)},
              {{"alignment", BuilderOf(address).getI32IntegerAttr(ByteWidth(type))}});
}

}  // namespace

Value Advance(Value pointer, Scalar type, Value offset) {
  KILN_CHECK(pointer.type() == Scalar::kPointer && offset.lanes() == 1);
  if (KnownInteger(offset) == 0) return pointer;
  return Addresses(pointer, type, Cast(offset, Scalar::kS64));
}

Value Load(Value pointer, Scalar type, int lanes, Value mask) {
  if (HidesLanes(mask)) return MaskedRead("llvm.intr.masked.load", pointer, type, lanes, mask);
  return Make("llvm.load", type, lanes, {pointer},
              {{"alignment", BuilderOf(pointer).getI64IntegerAttr(ByteWidth(type))}});
}

void Store(Value pointer, Value value) {
  pointer.code().state().Do(
      "llvm.store", {Unwrap(value), Unwrap(pointer)},
      {{"alignment", BuilderOf(pointer).getI64IntegerAttr(ByteWidth(value.type()))}});
}

Value IsSet(Value pointer) {
  const Value byte = Make("llvm.load", Scalar::kU8, 1, {pointer},
                          {{"volatile_", BuilderOf(pointer).getUnitAttr()}});
  return Cast(byte, Scalar::kBool);
}

Value Gather(Value pointer, Scalar type, Value offsets, Value mask) {
  Code& code = pointer.code();
  const int lanes = offsets.lanes();
  if (code.target().has_fast_gather && ByteWidth(type) >= 4) {
    return MaskedRead("llvm.intr.masked.gather", Addresses(pointer, type, offsets), type, lanes,
                      mask ? mask : code.Integer(Scalar::kBool, 1));
  }
  Values elements;
  if (!HidesLanes(mask)) {
    for (int i = 0; i < lanes; ++i) {
      elements.push_back(Load(Advance(pointer, type, Lane(offsets, i)), type));
    }
    return Concatenate(elements);
  }
  // Masked lanes read spare memory, which saves a branch for each lane.
  const Value wanted = Cast(Addresses(pointer, type, offsets), Scalar::kU64);
  const Value addresses = Select(mask, wanted, Cast(SpareMemory(code), Scalar::kU64));
  for (int i = 0; i < lanes; ++i) {
    elements.push_back(Load(Cast(Lane(addresses, i), Scalar::kPointer), type));
  }
  return Select(mask, Concatenate(elements), code.Integer(type, 0));
}

void Scatter(Value pointer, Value offsets, Value value) {
  for (int i = 0; i < offsets.lanes(); ++i) {
    const Value address = Advance(pointer, value.type(), Lane(offsets, i));
    Store(address, Lane(value, i));
  }
}

void Prefetch(Value pointer) {
  constexpr int kRead = 0, kSecondLevel = 2, kData = 1;
  mlir::Builder& builder = BuilderOf(pointer);
  pointer.code().state().Do("llvm.intr.prefetch", {Unwrap(pointer)},
                            {{"rw", builder.getI32IntegerAttr(kRead)},
                             {"hint", builder.getI32IntegerAttr(kSecondLevel)},
                             {"cache", builder.getI32IntegerAttr(kData)}});
}

}  // namespace kiln::codegen
