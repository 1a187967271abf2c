#include "codegen/code/nvptx.h"

#include "codegen/code/primitives.h"
#include "codegen/code/state.h"
#include "ir/status.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

namespace kiln::codegen::nvptx {
namespace {

namespace LLVM = mlir::LLVM;
using enum Scalar;

// LLVM follows such a cast to give each access its space.
Value Generic(Code& code, mlir::Value pointer) {
  Code::State& s = code.state();
  return Wrap(code, LLVM::AddrSpaceCastOp::create(s.builder, s.location, s.pointer_type, pointer),
              kPointer, 1);
}

mlir::NamedAttribute Alignment(Code& code, Scalar type, int lanes) {
  return {"alignment", code.state().builder.getI64IntegerAttr(int64_t{ByteWidth(type)} * lanes)};
}

LLVM::LLVMFuncOp CurrentFunction(Code& code) {
  return llvm::cast<LLVM::LLVMFuncOp>(code.state().entry->getParentOp());
}

void AddAttribute(Code& code, llvm::StringRef name, int value) {
  mlir::Builder& builder = code.state().builder;
  LLVM::LLVMFuncOp function = CurrentFunction(code);
  llvm::SmallVector<mlir::Attribute> all = {builder.getStrArrayAttr({name, Concat(value)})};
  if (const mlir::ArrayAttr others = function.getPassthroughAttr()) llvm::append_range(all, others);
  function.setPassthroughAttr(builder.getArrayAttr(all));
}

Value Exchange(std::string_view mode, Value value, Value lane) {
  Code& code = value.code();
  const auto exchange = [&](Value word) {
    return Intrinsic(code, Concat("shfl.sync.", mode, ".i32"), {kU32},
                     {code.Integer(kU32, -1), Cast(word, kU32), Cast(lane, kU32),
                      code.Integer(kU32, kWarpLanes - 1)})[0];
  };
  if (value.type() == kBool) return Cast(exchange(value), kBool);
  const Value bits = AsUnsigned(value);
  Value whole = Cast(exchange(bits), bits.type());
  if (bits.type() == kU64) whole = whole | (Cast(exchange(bits >> 32), kU64) << 32);
  return Bitcast(whole, value.type());
}

std::optional<LLVM::AtomicBinOp> AtomicFor(Opcode opcode, bool is_signed) {
  using enum LLVM::AtomicBinOp;
  switch (opcode) {
    case Opcode::kAdd:
      return add;
    case Opcode::kAnd:
      return _and;
    case Opcode::kOr:
      return _or;
    case Opcode::kXor:
      return _xor;
    case Opcode::kMaximum:
      return is_signed ? max : umax;
    case Opcode::kMinimum:
      return is_signed ? min : umin;
    default:
      return std::nullopt;
  }
}

}  // namespace

void Kernel(Code& code, std::string_view name, int threads, const std::vector<Scalar>& parameters,
            const std::function<void(const Values&)>& body) {
  code.Function(name, parameters, body);
  LLVM::LLVMFuncOp function = CurrentFunction(code);
  function.setVisibility_(LLVM::Visibility::Default);
  function.setCConv(LLVM::CConv::PTX_Kernel);
  AddAttribute(code, "nvvm.reqntid", threads);
}

void PreferRegisters(Code& code) { AddAttribute(code, "nvvm.minctasm", 1); }

Values Intrinsic(Code& code, std::string_view name, const std::vector<Scalar>& results,
                 const Values& operands) {
  Code::State& s = code.state();
  llvm::SmallVector<mlir::Value> handles;
  for (Value operand : operands) handles.push_back(Unwrap(operand));
  llvm::SmallVector<mlir::Type> types;
  for (Scalar type : results) types.push_back(s.TypeOf(type));
  const mlir::StringAttr full_name = s.builder.getStringAttr(Concat("llvm.nvvm.", name));
  if (results.empty()) {
    LLVM::CallIntrinsicOp::create(s.builder, s.location, full_name, handles);
    return {};
  }
  const mlir::Type type =
      results.size() == 1 ? types[0] : LLVM::LLVMStructType::getLiteral(&s.context, types);
  const mlir::Value all =
      LLVM::CallIntrinsicOp::create(s.builder, s.location, type, full_name, handles).getResult(0);
  if (results.size() == 1) return {Wrap(code, all, results[0], 1)};
  Values values;
  for (int64_t i = 0; i < std::ssize(results); ++i) {
    values.push_back(
        Wrap(code, LLVM::ExtractValueOp::create(s.builder, s.location, all, i), results[i], 1));
  }
  return values;
}

Value ThreadNumber(Code& code) {
  return Cast(Intrinsic(code, "read.ptx.sreg.tid.x", {kU32}, {})[0], kS64);
}

Value BlockNumber(Code& code) {
  return Cast(Intrinsic(code, "read.ptx.sreg.ctaid.x", {kU32}, {})[0], kS64);
}

Value SharedMemory(Code& code) {
  constexpr llvm::StringRef kName = "shared_memory";
  Code::State& s = code.state();
  auto memory = s.module->lookupSymbol<LLVM::GlobalOp>(kName);
  if (!memory) {
    mlir::OpBuilder at_top = mlir::OpBuilder::atBlockBegin(s.module->getBody());
    memory = LLVM::GlobalOp::create(
        at_top, s.location, LLVM::LLVMArrayType::get(s.builder.getI8Type(), 0),
        /*isConstant=*/false, LLVM::Linkage::External, kName, {}, kWidestBytes, kSharedSpace);
  }
  return Generic(code, LLVM::AddressOfOp::create(s.builder, s.location, memory));
}

Value GlobalPointer(Value address, int64_t alignment) {
  Code::State& s = address.code().state();
  // Clearing bits that are clear tells LLVM so.
  const mlir::Value aligned = Unwrap(address & -alignment);
  const mlir::Type type = LLVM::LLVMPointerType::get(&s.context, kGlobalSpace);
  return Generic(address.code(), LLVM::IntToPtrOp::create(s.builder, s.location, type, aligned));
}

Value LoadAligned(Value pointer, Scalar type, int lanes) {
  return Make("llvm.load", type, lanes, {pointer}, {Alignment(pointer.code(), type, lanes)});
}

void StoreAligned(Value pointer, Value value) {
  pointer.code().state().Do("llvm.store", {Unwrap(value), Unwrap(pointer)},
                            {Alignment(pointer.code(), value.type(), value.lanes())});
}

bool HasAtomic(Opcode opcode) { return AtomicFor(opcode, false).has_value(); }

void Atomic(Opcode opcode, Value pointer, Value value) {
  Code::State& s = pointer.code().state();
  const auto op = AtomicFor(opcode, IsSigned(value.type()));
  KILN_CHECK(op.has_value());
  LLVM::AtomicRMWOp::create(s.builder, s.location, *op, Unwrap(pointer), Unwrap(value),
                            LLVM::AtomicOrdering::monotonic, "device");
}

void Barrier(Code& code) {
  Intrinsic(code, "barrier.cta.sync.aligned.all", {}, {code.Integer(kU32, 0)});
}

Value AnyInBlock(Value condition) {
  Code& code = condition.code();
  return Intrinsic(code, "barrier.cta.red.or.aligned.all", {kBool},
                   {code.Integer(kU32, 0), condition})[0];
}

Value FromLaneAbove(Value value, int distance) {
  return Exchange("down", value, value.code().Index(distance));
}

Value FromOtherLane(Value value, int flipped_bits) {
  return Exchange("bfly", value, value.code().Index(flipped_bits));
}

Value FromLane(Value value, Value lane) { return Exchange("idx", value, lane); }

}  // namespace kiln::codegen::nvptx
