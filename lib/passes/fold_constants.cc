#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <optional>
#include <utility>
#include <vector>

#include "analysis/sources.h"
#include "analysis/thresholds.h"
#include "interpreter/interpreter.h"
#include "ir/dims.h"
#include "ir/fourier.h"
#include "ir/status.h"
#include "kiln/computation.h"
#include "kiln/rewrite.h"
#include "passes/match.h"
#include "passes/passes.h"

namespace kiln {
namespace {

// How deep a tree of unfolded ops may be for a user of theirs to be folded.
constexpr int kMaxDepth = 8;

double Elements(const Shape& shape) {
  double count = 0;
  for (const Shape& leaf : shape.Leaves()) count += static_cast<double>(leaf.element_count());
  return count;
}

// What it takes to interpret the op once its operands are known. Empty if it is never folded.
std::optional<double> Steps(const HloInstruction& x) {
  auto operand_elements = [&](int64_t i) { return Elements(x.operand(i)->shape()); };
  auto steps_per_call = [&] { return kStepsPerCall * x.callee()->instruction_count(); };
  switch (x.opcode()) {
    case Opcode::kIota:
    case Opcode::kBitcast:
    case Opcode::kBitcastConvert:
    case Opcode::kReshape:
    case Opcode::kBroadcast:
    case Opcode::kReverse:
    case Opcode::kTranspose:
    case Opcode::kSlice:
    case Opcode::kMask:
    case Opcode::kPad:
    case Opcode::kConcatenate:
    case Opcode::kDynamicSlice:
    case Opcode::kDynamicUpdateSlice:
    case Opcode::kGather:
      return Elements(x.shape());
    case Opcode::kDot:
      return Elements(x.shape()) *
             Product(Pick(x.operand(0)->dims(), x.attrs<DotAttrs>().lhs_contracting));
    case Opcode::kConvolution: {
      const int64_t features = x.shape().dim(x.attrs<ConvolutionAttrs>().output_feature);
      return Elements(x.shape()) * operand_elements(1) / std::max<int64_t>(features, 1);
    }
    case Opcode::kFft: {
      double terms = 0;  // The interpreter sums as many as each prime factor of a length.
      for (int64_t length : x.attrs<FftAttrs>().lengths) {
        for (int64_t prime : PrimeFactors(length)) terms += static_cast<double>(prime);
      }
      return Elements(x.shape()) * terms;
    }
    case Opcode::kReduce:
      return Elements(x.shape()) + operand_elements(0) * steps_per_call();
    case Opcode::kScatter:
      return Elements(x.shape()) + operand_elements(x.operand_count() - 1) * steps_per_call();
    case Opcode::kSort:
      return operand_elements(0) * std::log2(operand_elements(0) + 2) * steps_per_call();
    case Opcode::kReduceWindow: {
      double calls = Elements(x.shape());
      for (const WindowDim& dim : x.attrs<WindowAttrs>().window) calls *= dim.size;
      return calls * steps_per_call();
    }
    default:
      return IsElementwise(x.opcode()) ? std::optional(Elements(x.shape())) : std::nullopt;
  }
}

// A callee that loops might never return.
bool CallsOnlyStraightCode(const HloInstruction& instruction) {
  for (const HloComputation* callee : instruction.callees()) {
    for (const HloInstruction* inner : callee->PostOrder()) {
      if (!inner->callees().empty() || HasSideEffect(*inner)) return false;
    }
  }
  return true;
}

// Recursion is bounded by kMaxDepth.
absl::StatusOr<Leaves> Evaluate(const HloInstruction& instruction) {
  if (const auto* constant = instruction.attrs_if<ConstantAttrs>())
    return Leaves{constant->literal};
  std::vector<Leaves> operands;
  for (const HloInstruction* operand : instruction.operands()) {
    KILN_ASSIGN_OR_RETURN(operands.emplace_back(), Evaluate(*operand));
  }
  return InterpretInstruction(instruction, operands);
}

// The size of the constants that go when `instruction` does.
int64_t BytesFreedWith(const HloInstruction& instruction) {
  if (instruction.is(Opcode::kConstant)) return instruction.shape().byte_size();
  int64_t bytes = 0;
  for (int64_t i = 0; i < instruction.operand_count(); ++i) {
    const HloInstruction& operand = *instruction.operand(i);
    if (IsUsedOnlyBy(operand, instruction) && operand.uses().front().operand == i) {
      bytes += BytesFreedWith(operand);
    }
  }
  return bytes;
}

bool RepeatsOneElement(const Literal& literal) {
  const Shape& shape = literal.shape();
  if (shape.element_count() < 2 || IsComplex(shape.type()) || shape.has_dynamic_dims())
    return false;
  const size_t width = ByteWidth(shape.type());
  const std::byte* bytes = literal.bytes().data();
  return std::memcmp(bytes, bytes + width, literal.bytes().size() - width) == 0;
}

// As the correction for an input's zero point does. Left for the call, it would keep the weights
// beside their packed copy.
bool SumsCodes(const HloInstruction& x) {
  if (!x.is(Opcode::kReduce) || CombinerOpcode(*x.callee()) != Opcode::kAdd) return false;
  const HloInstruction* terms = x.operand(0);
  if (terms->is(Opcode::kConvert)) terms = terms->operand(0);
  return IsInteger(x.type()) && terms->is(Opcode::kConstant) && ByteWidth(terms->type()) == 1 &&
         x.shape().byte_size() <= terms->shape().byte_size() / 4;
}

// A value that depends only on constants.
struct Known {
  int depth = 0;
  double steps = 0;
  // Made of iotas and scalars alone.
  bool is_formula = true;
  // Made of a large array of bytes, as a quantised weight is.
  bool has_codes = false;
};

class Folder {
 public:
  absl::StatusOr<bool> Run(HloComputation& computation) {
    bool changed = computation.RemoveDeadInstructions();
    known_.assign(computation.id_limit(), std::nullopt);
    // Replacing an instruction removes only ones that come before it.
    for (Op instruction : computation.PostOrder()) {
      const Known* known = Learn(*instruction);
      if (!known || !ShouldFold(*instruction, *known)) continue;
      KILN_ASSIGN_OR_RETURN(const Leaves values, Evaluate(*instruction));
      Builder builder(computation);
      Ops constants;
      for (const Literal& value : values) constants.push_back(AddConstant(builder, value));
      // Users know a weight by its name.
      const HloInstruction& source = BulkOf(*instruction);
      if (source.is(Opcode::kConstant) && source.shape().element_count() >= kFewestNarrowedWeights)
        constants[0]->set_name(source.name());
      Replace(*instruction,
              instruction->shape().is_tuple() ? builder.Tuple(constants) : constants[0]);
      changed = true;
    }
    return changed;
  }

 private:
  const Known* Learn(const HloInstruction& instruction) {
    known_.resize(instruction.parent().id_limit());
    Known known;
    if (instruction.is(Opcode::kConstant)) {
      known.is_formula = instruction.shape().element_count() == 1;
      known.has_codes = ByteWidth(instruction.type()) == 1 &&
                        instruction.type() != ElementType::kPred &&
                        instruction.shape().element_count() >= kFewestNarrowedWeights / 2;
    } else {
      for (const HloInstruction* operand : instruction.operands()) {
        const std::optional<Known>& input = known_[operand->id()];
        if (!input || input->depth == kMaxDepth) return nullptr;
        known.depth = std::max(known.depth, input->depth + 1);
        known.steps += input->steps;
        known.is_formula &= input->is_formula;
        known.has_codes |= input->has_codes;
      }
      const std::optional<double> steps = Steps(instruction);
      if (!steps || !CallsOnlyStraightCode(instruction)) return nullptr;
      known.steps += *steps;
    }
    if (instruction.shape().has_dynamic_dims()) return nullptr;
    return &known_[instruction.id()].emplace(known);
  }

  // Charges the budgets if the answer is yes.
  bool ShouldFold(const HloInstruction& x, const Known& known) {
    if (const auto* constant = x.attrs_if<ConstantAttrs>())
      return RepeatsOneElement(constant->literal);
    if (x.is(Opcode::kBroadcast) || x.is(Opcode::kIota)) return false;
    const double elements = Elements(x.shape());
    const bool is_index = IsInteger(x.type()) || x.type() == ElementType::kPred;
    if (known.is_formula && is_index && elements > kShortSequence) return false;
    if (elements <= kShortSequence && known.steps <= kShortSequence) return true;

    if (SumsCodes(x)) return true;
    if (known.has_codes && elements >= kFewestNarrowedWeights && x.shape().byte_size() > elements)
      return false;

    const int64_t freed = BytesFreedWith(x);
    const int64_t growth = x.shape().byte_size() - freed;
    const bool is_small = elements <= kSmallElements && growth <= growth_left_;
    if (!is_small && growth > freed / 8) return false;
    const double steps = std::max(0.0, known.steps - kStepsPerByte * freed);
    if (steps > std::min(kStepsPerFold, steps_left_)) return false;
    growth_left_ -= growth;
    steps_left_ -= steps;
    return true;
  }

  Op AddConstant(Builder& builder, const Literal& value) {
    const bool repeats = RepeatsOneElement(value);
    const Shape scalar(value.shape().type(), {});
    Op result = builder.Constant(repeats ? Literal::CopyOf(scalar, value.bytes().data()) : value);
    Learn(*result);
    if (!repeats) return result;
    result = builder.Broadcast(result, value.shape().dims(), {});
    Learn(*result);
    return result;
  }

  std::vector<std::optional<Known>> known_;  // By id.
  int64_t growth_left_ = kGrowthBytes;
  double steps_left_ = kStepsPerModule;
};

}  // namespace

absl::StatusOr<bool> FoldConstants(HloModule& module, const PassOptions&) {
  Folder folder;
  bool any_changed = false;
  for (HloComputation* computation : Computations(module)) {
    KILN_ASSIGN_OR_RETURN(bool changed, folder.Run(*computation));
    any_changed |= changed;
  }
  return any_changed;
}

}  // namespace kiln
