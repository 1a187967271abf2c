// The passes that bring a module to the canonical form, which is all that a backend must handle.
#ifndef KILN_PASSES_EXPAND_EXPAND_H_
#define KILN_PASSES_EXPAND_EXPAND_H_

#include "kiln/pass.h"

namespace kiln {

// The custom call that a sparse product becomes, for the backend to generate. Its operands are the
// values, row starts and columns of a matrix in compressed rows, and a dense matrix. None is empty,
// and its type is real and has 32 or 64 bits. Entries that point outside the arrays count as zero.
inline constexpr char kSparseProduct[] = "kiln.sparse_product";

// Writes rare ops, and rare forms of common ops, in terms of common ones, and removes all computing
// on empty arrays.
//
// Requires: no dynamic dimensions.
absl::StatusOr<bool> ExpandOps(HloModule& module, const PassOptions& options);

// Whether ExpandOps writes custom calls to this target as other ops.
bool ExpandsCustomCall(std::string_view target);

// Computes on complex arrays as pairs of real ones. They remain only as the entry's parameters and
// results and around custom calls, joined to their parts by bitcasts.
//
// Requires: ExpandOps has run.
absl::StatusOr<bool> ExpandComplex(HloModule& module, const PassOptions& options);

// Reduces the computations of reduce, reduce-window, scatter and sort to straight-line code on
// scalars: inlines calls, runs both sides of a conditional, and treats one-element arrays as
// scalars.
//
// Requires: ExpandOps has run.
absl::StatusOr<bool> FlattenScalarComputations(HloModule& module, const PassOptions& options);

// Refuses by name whatever is outside the canonical form:
// - The ops are parameter, constant, iota, the elementwise ops (on operands of equal dimensions,
//   and without complex, real, imag and stochastic-convert), bitcast-convert between equal widths,
//   bitcast, reshape, broadcast, reverse, transpose, slice, pad, concatenate, dynamic-slice and
//   dynamic-update-slice with scalar starts, gather, scatter, dot, convolution, reduce,
//   reduce-window, sort along the last dimension, topk, fft, cholesky and triangular-solve on at
//   least 32 bits, tuple, get-tuple-element, while, conditional, call, custom-call, after-all, and
//   opt-barrier on an array.
// - No dimension is dynamic. Empty arrays are only passed on, as are complex ones but by an fft, a
//   cholesky or a triangular-solve.
// - Computations applied to scalars are flat.
absl::Status CheckCanonicalForm(const HloModule& module);

}  // namespace kiln

#endif  // KILN_PASSES_EXPAND_EXPAND_H_
