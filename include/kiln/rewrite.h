// Applying local rewrite rules to a module.
#ifndef KILN_REWRITE_H_
#define KILN_REWRITE_H_

#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include "kiln/builder.h"
#include "kiln/pass.h"

namespace kiln {

// What a rule builds its replacement with.
class Rewriter : public Builder {
 public:
  Rewriter(HloComputation& computation, const PassOptions& options)
      : Builder(computation), strict_(options.strict_numerics) {}

  // Whether rounding must stay as the program has it.
  bool strict() const { return strict_; }

  // The op of `like`, which gives an array, on other operands and with other dimensions.
  Op Like(const HloInstruction& like, const Ops& operands, const Dims& dims);
  // `element`, an array of one element, repeated.
  Op Repeat(Op element, const Dims& dims);
  Op Integer(ElementType type, int64_t value);

 private:
  bool strict_;
};

struct Rule {
  // What it applies to. Empty: every elementwise op.
  std::optional<Opcode> opcode;
  // Returns a value of the same shape to take the instruction's place, or null to leave it be. What
  // it builds may use the instruction.
  std::function<Op(Rewriter&, HloInstruction&)> apply;
};
using Rules = std::vector<Rule>;

inline constexpr std::nullopt_t kAnyElementwise = std::nullopt;

// Visits each instruction after its operands, applies the first rule that fits, and goes on with
// what that rule built, so rules must come to an end. What a rewrite leaves unused is removed at
// once, so rules can count uses. No rule on arrays sees an operand or result that is empty or has a
// dynamic dimension.
absl::StatusOr<bool> ApplyRules(const Rules& rules,
                                const std::vector<HloComputation*>& computations,
                                const PassOptions& options);

// Redirects the uses of `old` and removes it, along with all that only it needed. Returns the ids
// of what was removed.
std::vector<int64_t> Replace(HloInstruction& old, Op replacement);

}  // namespace kiln

#endif  // KILN_REWRITE_H_
