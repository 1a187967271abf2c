// One description for each routine: its operands, results, keys, workspace and Fortran arguments.
// Names are those of LAPACK's documentation. Workspaces are at least its minimum, with room for
// the blocked algorithms.
#include "cpu/calls/lapack.h"

#include <algorithm>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "absl/strings/escaping.h"
#include "cpu/calls/lapack_signature.h"
#include "ir/status.h"

namespace kiln::cpu {
namespace {

using Argument = LapackSignature::Argument;
using enum ElementType;

// The leading dimension of a matrix.
int64_t Lead(int64_t rows) { return std::max<int64_t>(rows, 1); }

// Room to apply a block of reflectors to `n` vectors: a panel, and the block's triangular factor.
int64_t Blocked(int64_t n) { return 32 * n + 65 * 64; }

// The rows and columns of an operand.
std::pair<int64_t, int64_t> Size(const LapackSignature& s, int64_t operand = 0) {
  return {s.OperandDim(operand, 0), s.OperandDim(operand, 1)};
}

// Of the first operand, which should be square.
int64_t Order(const LapackSignature& s) { return std::min(s.OperandDim(0, 0), s.OperandDim(0, 1)); }

Argument Info(LapackSignature& s) { return s.Out(kS32, {}); }

// For the routines that fail only on bad arguments.
Argument IgnoredInfo(LapackSignature& s) { return s.Work(kS32, 1); }

void Potrf(LapackSignature& s) {
  const int64_t n = Order(s);
  s.Pass({s.Letter("uplo", "LU"), n, s.InOut(s.type(), {n, n}), Lead(n), Info(s)});
}

void Getrf(LapackSignature& s) {
  const auto [m, n] = Size(s);
  s.Pass({m, n, s.InOut(s.type(), {m, n}), Lead(m), s.Out(kS32, {std::min(m, n)}), Info(s)});
}

void Trsm(LapackSignature& s) {
  const auto [m, n] = Size(s, 1);
  const char side = s.Letter("side", "LR");
  const int64_t k = side == 'L' ? m : n;
  s.Pass({side, s.Letter("uplo", "LU"), s.Letter("trans_x", "NTC"), s.Letter("diag", "NU"), m, n,
          s.One(), s.In(s.type(), {k, k}), Lead(k), s.InOut(s.type(), {m, n}), Lead(m)});
}

void Geqrf(LapackSignature& s) {
  const auto [m, n] = Size(s);
  const int64_t lwork = Blocked(n);
  s.Pass({m, n, s.InOut(s.type(), {m, n}), Lead(m), s.Out(s.type(), {std::min(m, n)}),
          s.Work(s.type(), lwork), lwork, IgnoredInfo(s)});
}

void Geqp3(LapackSignature& s) {
  const auto [m, n] = Size(s);
  const int64_t lwork = 2 * n + Blocked(n);
  s.Pass({m, n, s.InOut(s.type(), {m, n}), Lead(m), s.InOut(kS32, {n}),
          s.Out(s.type(), {std::min(m, n)}), s.Work(s.type(), lwork), lwork,
          s.IfComplex(s.Work(s.real_type(), 2 * n)), IgnoredInfo(s)});
}

void Orgqr(LapackSignature& s) {
  const auto [m, n] = Size(s);
  const int64_t k = s.OperandDim(1, 0), lwork = Blocked(n);
  s.Pass({m, n, k, s.InOut(s.type(), {m, n}), Lead(m), s.In(s.type(), {k}), s.Work(s.type(), lwork),
          lwork, IgnoredInfo(s)});
  s.Require(m >= n && n >= k, "it needs rows >= columns >= reflectors");
}

// It gets a copy of the reflectors, because it writes to their diagonal while it works.
void Ormqr(LapackSignature& s) {
  const auto [m, n] = Size(s, 2);
  const bool left = s.Integer("left", 0, 1) != 0, transpose = s.Integer("transpose", 0, 1) != 0;
  const char adjoint = s.is_complex() ? 'C' : 'T';
  const int64_t rows = left ? m : n, columns = s.OperandDim(0, 1), k = s.OperandDim(1, 0);
  const int64_t lwork = Blocked(left ? n : m);
  s.Pass({left ? 'L' : 'R', transpose ? adjoint : 'N', m, n, k, s.Copy(s.type(), {rows, columns}),
          Lead(rows), s.In(s.type(), {k}), s.InOut(s.type(), {m, n}), Lead(m),
          s.Work(s.type(), lwork), lwork, IgnoredInfo(s)});
  s.Require(k <= std::min(rows, columns), "it has more reflectors than their matrix holds");
}

void Syevd(LapackSignature& s) {
  const int64_t n = Order(s);
  const char mode = s.Letter("mode", "VN"), uplo = s.Letter("uplo", "LU");
  const int64_t vectors = mode == 'V' ? n * n : 0;
  const int64_t lwork = 6 * n + (s.is_complex() ? 1 : 2) * vectors + Blocked(n);
  const int64_t lrwork = 1 + 5 * n + 2 * vectors, liwork = 3 + 5 * n;
  s.RequireFinite(uplo);
  s.Pass({mode, uplo, n, s.InOut(s.type(), {n, n}), Lead(n), s.Out(s.real_type(), {n}),
          s.Work(s.type(), lwork), lwork, s.IfComplex(s.Work(s.real_type(), lrwork)),
          s.IfComplex(lrwork), s.Work(kS32, liwork), liwork, Info(s)});
}

void Svd(LapackSignature& s, bool divide_and_conquer) {
  const auto [m, n] = Size(s);
  const int64_t k = std::min(m, n), most = std::max(m, n);
  const char mode = s.Letter("mode", "ASN");
  // Mode N computes no vectors, but has results for them in either size.
  const bool full = mode == 'N' ? s.ResultDim(2, 1) != k || s.ResultDim(3, 0) != k : mode == 'A';
  const int64_t u_columns = full ? m : k, vt_rows = full ? n : k;

  const int64_t square = mode == 'N' ? 0 : k * k;
  const int64_t lwork =
      (s.is_complex() ? 2 : 4) * square + 10 * k + most + Blocked(3 * k + (mode == 'A' ? most : 0));
  const int64_t lrwork =
      7 * k + (divide_and_conquer && mode != 'N' ? std::max(5 * square, 2 * (m * n + square)) : 0);
  const Argument jobvt = divide_and_conquer ? Argument() : mode;
  const Argument iwork = divide_and_conquer ? s.Work(kS32, 8 * k) : Argument();
  s.RequireFinite('A');
  s.Pass({mode, jobvt, m, n, s.InOut(s.type(), {m, n}), Lead(m), s.Out(s.real_type(), {k}),
          s.Out(s.type(), {m, u_columns}), Lead(m), s.Out(s.type(), {vt_rows, n}), Lead(vt_rows),
          s.Work(s.type(), lwork), lwork, s.IfComplex(s.Work(s.real_type(), lrwork)), iwork,
          Info(s)});
}

void Gesdd(LapackSignature& s) { Svd(s, /*divide_and_conquer=*/true); }
void Gesvd(LapackSignature& s) { Svd(s, /*divide_and_conquer=*/false); }

// A real matrix's eigenvalues come as real parts and imaginary parts.
std::pair<Argument, Argument> Eigenvalues(LapackSignature& s, int64_t n) {
  return {s.Out(s.type(), {n}), s.is_complex() ? Argument() : s.Out(s.type(), {n})};
}

void Geev(LapackSignature& s) {
  constexpr int kPositionOfWi = 6;
  const int64_t n = Order(s), ldv = Lead(s.is_complex() ? n : 2 * n), lwork = Blocked(3 * n);
  const char jobvl = s.Letter("compute_left", "VN"), jobvr = s.Letter("compute_right", "VN");
  const Argument a = s.Copy(s.type(), {n, n});
  const auto [w, wi] = Eigenvalues(s, n);
  Argument vl = s.Out(s.complex_type(), {n, n}), vr = s.Out(s.complex_type(), {n, n});
  if (!s.is_complex() && jobvl == 'V') s.Unpack(vl, kPositionOfWi);
  if (!s.is_complex() && jobvr == 'V') s.Unpack(vr, kPositionOfWi);
  s.RequireFinite('A');
  s.Pass({jobvl, jobvr, n, a, Lead(n), w, wi, vl, ldv, vr, ldv, s.Work(s.type(), lwork), lwork,
          s.IfComplex(s.Work(s.real_type(), 2 * n)), Info(s)});
}

void Gees(LapackSignature& s) {
  const int64_t n = Order(s), lwork = Blocked(2 * n);
  const Argument a = s.InOut(s.type(), {n, n}), vs = s.Out(s.type(), {n, n});
  const auto [w, wi] = Eigenvalues(s, n);
  const Argument sdim = s.Out(kS32, {});
  const Argument only_for_sorting = int64_t{0};
  s.RequireFinite('A');
  s.Pass({s.Letter("mode", "VN"), s.Letter("sort", "N"), only_for_sorting, n, a, Lead(n), sdim, w,
          wi, vs, Lead(n), s.Work(s.type(), lwork), lwork, s.IfComplex(s.Work(s.real_type(), n)),
          only_for_sorting, Info(s)});
}

void Gehrd(LapackSignature& s) {
  const int64_t n = Order(s), lwork = Blocked(n);
  const Argument a = s.InOut(s.type(), {n, n});
  const int64_t low = s.Integer("low", 1, Lead(n)), high = s.Integer("high", std::min(low, n), n);
  s.Pass({n, low, high, a, Lead(n), s.Out(s.type(), {Lead(n) - 1}), s.Work(s.type(), lwork), lwork,
          Info(s)});
}

void Sytrd(LapackSignature& s) {
  const int64_t n = Order(s), lwork = Blocked(n);
  s.Pass({s.Letter("uplo", "LU"), n, s.InOut(s.type(), {n, n}), Lead(n), s.Out(s.real_type(), {n}),
          s.Out(s.real_type(), {Lead(n) - 1}), s.Out(s.type(), {Lead(n) - 1}),
          s.Work(s.type(), lwork), lwork, Info(s)});
}

// All three diagonals have n elements, of which the lower one's first is unused.
void Gtsv(LapackSignature& s) {
  const int64_t n = s.OperandDim(0, 0), nrhs = s.OperandDim(3, 1);
  const Argument dl = s.InOut(s.type(), {n}, /*skipped=*/1), d = s.InOut(s.type(), {n}),
                 du = s.InOut(s.type(), {n}), b = s.InOut(s.type(), {n, nrhs});
  // The real routines solve for a first column even if there is none.
  s.Pass({n, nrhs, dl, d, du, nrhs == 0 ? s.Work(s.type(), n) : b, Lead(n), Info(s)});
}

// JAX has no such call: it serves generated code, for the eigenvectors of a real tridiagonal
// matrix. Both diagonals have n elements.
void Stedc(LapackSignature& s) {
  const int64_t n = s.OperandDim(0, 0), lwork = 1 + 4 * n + n * n, liwork = 3 + 5 * n;
  s.Require(!s.is_complex(), "it takes only real matrices");
  s.Pass({'I', n, s.InOut(s.type(), {n}), s.Copy(s.type(), {n}), s.Out(s.type(), {n, n}), Lead(n),
          s.Work(s.type(), lwork), lwork, s.Work(kS32, liwork), liwork, Info(s)});
}

struct Routine {
  std::string_view real_name, complex_name;
  void (*describe)(LapackSignature&);
};

#define KILN_ROUTINE(describe, real_name, complex_name) {#real_name, #complex_name, describe},
constexpr Routine kRoutines[] = {KILN_LAPACK_ROUTINES(KILN_ROUTINE)};
#undef KILN_ROUTINE

struct Target {
  int routine;
  ElementType type;
};

std::optional<Target> FindTarget(std::string_view target) {
  constexpr std::pair<std::string_view, ElementType> kPrefixes[] = {
      {"s", kF32}, {"d", kF64}, {"c", kC64}, {"z", kC128}};
  for (int i = 0; i < std::ssize(kRoutines); ++i) {
    for (const auto& [prefix, type] : kPrefixes) {
      const auto name = IsComplex(type) ? kRoutines[i].complex_name : kRoutines[i].real_name;
      if (target == Concat("lapack_", prefix, name, "_ffi")) return Target{i, type};
    }
  }
  return std::nullopt;
}

}  // namespace

absl::StatusOr<LapackPlan> PlanLapackCall(const HloInstruction& call) {
  const std::string& name = call.attrs<CustomCallAttrs>().target;
  const std::optional<Target> target = FindTarget(name);
  if (!target) {
    return Unimplemented("the custom call \"", absl::CEscape(name),
                         "\" is not supported; of LAPACK's, only those of current JAX are");
  }
  const Routine& routine = kRoutines[target->routine];
  const bool takes_diagonals = routine.describe == Gtsv || routine.describe == Stedc;
  LapackSignature signature(call, target->type, /*first_rank=*/takes_diagonals ? 1 : 2);
  routine.describe(signature);
  absl::StatusOr<LapackPlan> plan = signature.Finish(target->routine);
  if (!plan.ok()) return InContext(name, plan.status());
  return plan;
}

}  // namespace kiln::cpu
