#include "cpu/passes/attention.h"

#include <algorithm>

#include "analysis/contraction.h"
#include "cpu/routines/attention/form.h"
#include "cpu/thresholds.h"
#include "ir/dims.h"
#include "ir/status.h"
#include "passes/attention/replace.h"

namespace kiln::cpu {
namespace {

// Whether the rows of a group may keep different keys.
bool DiffersByRow(const Attention& attention, const Path& mask) {
  AffineContext context;
  const Index at = context.Variables(attention.root->dims());
  const Index read = mask.Follow(attention.scores.Follow(at));
  return std::ranges::any_of(Sequence(0, std::ssize(at)), [&](int64_t d) {
    return attention.rows[d] > 1 && DependsOn(read, at[d]);
  });
}

// Plain ops run dense attention as quickly, and short attention more so. The steps win where they
// read less: a key once for its group, in its own width, and only by the rows that see it.
bool Gains(const Attention& attention, const std::optional<Path>& mask) {
  if (MatrixSizesOf(*attention.product.end).batches > Product(attention.groups)) return true;
  if (attention.is_direct())
    return attention.is_narrow || (mask && attention.key_count >= kFewestKeysToCut);
  return mask && DiffersByRow(attention, *mask) && attention.key_count >= kFewestKeysToSkip;
}

absl::StatusOr<Op> AddSteps(Builder& b, const FoundAttention& found) {
  KILN_ASSIGN_OR_RETURN(const Attention attention, FitAttention(found.form));
  if (!Gains(attention, found.to_mask)) return Unimplemented("they are as quick for it");
  const Shape& shape = attention.root->shape();
  if (attention.MostChunks() == 1) return found.AddAttend(b, /*is_last=*/true, shape);
  const Op sums = found.AddAttend(b, /*is_last=*/false, attention.SumsShape());
  return found.AddStep(b, kMerge, /*is_last=*/true, shape, {sums}, "");
}

}  // namespace

absl::StatusOr<bool> LowerAttention(HloModule& module, const Explain& explain,
                                    const PassOptions& options) {
  return ReplaceAttention(module, AddSteps, explain, options);
}

}  // namespace kiln::cpu
