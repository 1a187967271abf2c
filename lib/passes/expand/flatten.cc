#include "passes/expand/flatten.h"

#include "absl/container/flat_hash_map.h"
#include "ir/dims.h"
#include "ir/status.h"
#include "passes/expand/canonical.h"
#include "passes/expand/expand.h"

namespace kiln {
namespace formula {
namespace {

using enum Opcode;

// Calls within calls can multiply a computation's size at every level.
constexpr int64_t kMaxInlinedInstructions = 200'000;

// Every one-element array of the computation becomes an array of the dimensions `dims`.
class Inliner {
 public:
  Inliner(Builder& builder, Dims dims) : builder_(builder), dims_(std::move(dims)) {}

  absl::StatusOr<Value> Inline(const HloComputation& computation, const Values& arguments) {
    budget_ -= computation.instruction_count();
    if (budget_ < 0) {
      return Unimplemented("a computation applied to scalars grows past the limit of ",
                           kMaxInlinedInstructions, " instructions");
    }
    Values values(computation.id_limit());
    for (const HloInstruction* instruction : computation.PostOrder()) {
      Values operands;
      for (const HloInstruction* x : instruction->operands()) operands.push_back(values[x->id()]);
      KILN_ASSIGN_OR_RETURN(values[instruction->id()], Copy(*instruction, operands, arguments));
    }
    return values[computation.root()->id()];
  }

 private:
  absl::StatusOr<Value> Copy(const HloInstruction& x, const Values& operands,
                             const Values& arguments) {
    if (x.shape().element_count() != 1) return Refuse(x);
    const Shape shape(x.type(), dims_);
    switch (x.opcode()) {
      case kParameter:
        return arguments[x.attrs<IndexAttrs>().index];
      case kConstant: {
        const Literal scalar = x.attrs<ConstantAttrs>().literal.Reinterpret(Shape(x.type(), {}));
        return Broadcast({&builder_, builder_.Constant(scalar)}, dims_);
      }
      case kIota:
        return Full(builder_, shape, 0);
      case kBitcast:
      case kBitcastConvert:
        return BitcastConvert(operands[0], x.type());
      case kBroadcast:
      case kConcatenate:
      case kDynamicSlice:
      case kReshape:
      case kReverse:
      case kSlice:
      case kTranspose:
        return operands[0];
      case kTuple:
        return Tuple(builder_, operands);
      case kGetTupleElement:
        return Element(operands[0], x.attrs<IndexAttrs>().index);
      case kCall:
      case kMap:
        return Inline(*x.callee(), operands);
      case kReduce: {
        const auto middle = operands.begin() + operands.size() / 2;
        return Inline(*x.callee(),
                      Join(Values(middle, operands.end()), Values(operands.begin(), middle)));
      }
      case kConditional:
        return RunAllBranches(x, operands);
      default:
        if (!IsElementwise(x.opcode())) return Refuse(x);
        return Value{&builder_, builder_.Make(x.opcode(), shape, OpsOf(operands), x.attrs())};
    }
  }

  // No elementwise op can fail, so it is safe to run a branch that is not taken.
  absl::StatusOr<Value> RunAllBranches(const HloInstruction& conditional, const Values& operands) {
    const Value selector = operands[0];
    KILN_ASSIGN_OR_RETURN(Value result, Inline(*conditional.callees().back(), {operands.back()}));
    for (size_t i = 0; i + 1 < conditional.callees().size(); ++i) {
      KILN_ASSIGN_OR_RETURN(const Value branch, Inline(*conditional.callee(i), {operands[i + 1]}));
      result = Select(selector.type() == ElementType::kPred ? selector : Equal(selector, i), branch,
                      result);
    }
    return result;
  }

  static absl::Status Refuse(const HloInstruction& x) {
    return At(x, Unimplemented(Name(x.opcode()), " of shape ", x.shape().ToString(),
                               " is not supported in the computation of a reduce, reduce-window, "
                               "scatter or sort; use only elementwise ops on scalars there"));
  }

  Builder& builder_;
  Dims dims_;
  int64_t budget_ = kMaxInlinedInstructions;
};

absl::StatusOr<HloComputation*> Flatten(HloComputation& computation) {
  if (IsFlat(computation)) return &computation;
  Builder builder(computation.module(), computation.name());
  Values parameters;
  for (const HloInstruction* parameter : computation.parameters()) {
    parameters.push_back({&builder, builder.Parameter(parameter->shape(), parameter->name())});
  }
  KILN_ASSIGN_OR_RETURN(const Value root, InlineElementwise(computation, parameters));
  return builder.Build(root.op);
}

}  // namespace

absl::StatusOr<Value> InlineElementwise(const HloComputation& computation,
                                        const Values& arguments) {
  return Inliner(*arguments[0].builder, arguments[0].dims()).Inline(computation, arguments);
}

}  // namespace formula

absl::StatusOr<bool> FlattenScalarComputations(HloModule& module, const PassOptions&) {
  bool changed = false;
  absl::flat_hash_map<const HloComputation*, HloComputation*> flattened;
  for (HloComputation* computation : Computations(module)) {
    for (HloInstruction* instruction : computation->PostOrder()) {
      if (!formula::AppliesToScalars(instruction->opcode())) continue;
      HloComputation*& flat = flattened[instruction->callee()];
      if (flat == nullptr) {
        KILN_ASSIGN_OR_RETURN(flat, formula::Flatten(*instruction->callee()));
      }
      changed |= flat != instruction->callee();
      instruction->set_callee(0, flat);
    }
  }
  return changed;
}

}  // namespace kiln
