// Checks at run time: custom calls that make a call fail unless a scalar is true.
//
// The operands are a pred[] and any number of s64[], the result is a token, and the backend config
// is the message. Each number takes the place of the next "{}" in it. A check guards no other op,
// so those must still be safe where it fails.
#ifndef KILN_IR_CHECK_H_
#define KILN_IR_CHECK_H_

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "ir/dims.h"
#include "kiln/formula.h"

namespace kiln {

inline constexpr std::string_view kCheckTarget = "kiln.check";

bool IsCheck(const HloInstruction& instruction);
// Such a check has no side effect.
bool AlwaysHolds(const HloInstruction& check);
absl::Status VerifyCheck(const CustomCallAttrs& attrs, const std::vector<Shape>& operands,
                         const Shape& result);

void AddCheck(formula::Value holds, std::string message, const formula::Values& numbers = {});
// What a call that fails a check returns.
absl::Status FailedCheck(std::string_view message, const std::vector<int64_t>& numbers);

// The message of the check on a size that is given for `array`.
std::string SizeMessage(const HloInstruction& array, int64_t dimension, int64_t bound);

}  // namespace kiln

#endif  // KILN_IR_CHECK_H_
