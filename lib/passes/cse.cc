#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/hash/hash.h"
#include "kiln/computation.h"
#include "passes/passes.h"

namespace kiln {
namespace {

// Of a large constant it reads only samples, spread evenly.
size_t HashBytes(const Literal& literal) {
  constexpr size_t kSamples = 64, kSampleBytes = 256;
  const std::string_view bytes(reinterpret_cast<const char*>(literal.bytes().data()),
                               literal.bytes().size());
  const size_t step = std::max(kSampleBytes, bytes.size() / kSamples);
  size_t hash = 0;
  for (size_t at = 0; at < bytes.size(); at += step)
    hash = absl::HashOf(hash, bytes.substr(at, kSampleBytes));
  return hash;
}

// Covers the attributes in which many users of one value tend to differ.
size_t HashAttrs(const HloInstruction& instruction) {
  if (const auto* attrs = instruction.attrs_if<ConstantAttrs>()) return HashBytes(attrs->literal);
  if (const auto* attrs = instruction.attrs_if<IndexAttrs>()) return absl::HashOf(attrs->index);
  if (const auto* attrs = instruction.attrs_if<SliceAttrs>()) return absl::HashOf(attrs->starts);
  size_t hash = 0;
  if (const auto* attrs = instruction.attrs_if<PadAttrs>()) {
    for (const Padding& padding : attrs->padding) hash = absl::HashOf(hash, padding.low);
  }
  return hash;
}

// An instruction, with numbers that stand for its operands and then its callees.
struct Expression {
  const HloInstruction* instruction;
  std::vector<int64_t> inputs;

  bool operator==(const Expression& other) const {
    const HloInstruction &a = *instruction, &b = *other.instruction;
    return a.opcode() == b.opcode() && inputs == other.inputs && a.shape() == b.shape() &&
           a.attrs() == b.attrs();
  }

  template <typename State>
  friend State AbslHashValue(State state, const Expression& expression) {
    const HloInstruction& x = *expression.instruction;
    return State::combine(std::move(state), x.opcode(), x.type(), x.dims(), HashAttrs(x),
                          expression.inputs);
  }
};

class Merger {
 public:
  explicit Merger(bool merges_instructions) : merges_instructions_(merges_instructions) {}

  // Its callees must have been visited.
  bool Visit(HloComputation& computation) {
    bool changed = false;
    absl::flat_hash_map<Expression, HloInstruction*> seen;
    std::vector<Expression> body;
    std::vector<int64_t> position(computation.id_limit());
    for (HloInstruction* instruction : computation.PostOrder()) {
      Expression expression = Describe(*instruction, position);
      if (merges_instructions_ && !HasSideEffect(*instruction)) {
        const auto [first, is_new] = seen.try_emplace(expression, instruction);
        if (!is_new) {
          instruction->ReplaceAllUsesWith(first->second);
          computation.Remove(instruction);
          changed = true;
          continue;
        }
      }
      position[instruction->id()] = std::ssize(body);
      body.push_back(std::move(expression));
    }
    Body whole = {std::move(body), position[computation.root()->id()]};
    body_numbers_[&computation] =
        bodies_.try_emplace(std::move(whole), bodies_.size()).first->second;
    return changed;
  }

  // Equal computations have equal numbers.
  int64_t NumberOf(const HloComputation* visited) const { return body_numbers_.at(visited); }

 private:
  // A computation's instructions, and the position of its root.
  using Body = std::pair<std::vector<Expression>, int64_t>;

  Expression Describe(const HloInstruction& instruction, const std::vector<int64_t>& position) {
    std::vector<int64_t> inputs;
    for (const HloInstruction* operand : instruction.operands()) {
      inputs.push_back(position[operand->id()]);
    }
    if (IsCommutative(instruction.opcode())) std::sort(inputs.begin(), inputs.end());
    for (const HloComputation* callee : instruction.callees()) {
      inputs.push_back(body_numbers_[callee]);
    }
    return {&instruction, std::move(inputs)};
  }

  bool merges_instructions_;
  absl::flat_hash_map<Body, int64_t> bodies_;
  absl::flat_hash_map<const HloComputation*, int64_t> body_numbers_;
};

}  // namespace

absl::StatusOr<bool> MergeCommonSubexpressions(HloModule& module, const PassOptions&) {
  Merger merger(/*merges_instructions=*/true);
  bool changed = false;
  for (HloComputation* computation : Computations(module)) changed |= merger.Visit(*computation);
  return changed;
}

absl::StatusOr<bool> ShareFusionBodies(HloModule& module, const PassOptions&) {
  Merger merger(/*merges_instructions=*/false);
  absl::flat_hash_map<int64_t, HloComputation*> first;
  for (HloComputation* computation : Computations(module)) {
    merger.Visit(*computation);
    for (HloInstruction* op : computation->PostOrder()) {
      if (!op->is(Opcode::kFusion)) continue;
      op->set_callee(0,
                     first.try_emplace(merger.NumberOf(op->callee()), op->callee()).first->second);
    }
  }
  return module.RemoveDeadComputations();
}

}  // namespace kiln
