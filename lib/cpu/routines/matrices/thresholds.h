// The numbers that tune generated linear algebra.
#ifndef KILN_CPU_ROUTINES_MATRICES_THRESHOLDS_H_
#define KILN_CPU_ROUTINES_MATRICES_THRESHOLDS_H_

#include <cstdint>

namespace kiln::cpu::matrices {

// PACKING.
// Up to this many elements, the matrices of all the lanes stay in a near cache together. The
// iterative algorithms wait for square roots and quotients, and gain from lanes for longer.
constexpr int64_t kMostSideBySide = 32 * 32, kMostIteratedSideBySide = 64 * 64;
// Up to this many, an iteration has nothing to do while it waits but a second register of matrices.
constexpr int64_t kMostIteratedInPairs = 12 * 12;
// Fewer matrices than this are quicker one at a time.
constexpr int64_t kFewestSideBySide = 3;
// A panel's width is the depth of its products, but its own factorisation is slow and unshared. So
// one row of it has this many bytes, or half as many if there would be few panels.
constexpr int64_t kPanelBytes = 256, kFewPanels = 8;
// A matrix of few columns, which are this many times as long as its rows, is stored by columns.
constexpr int64_t kFewColumns = 96, kTallness = 2;
// The library gets only the R of a matrix that is this many times as tall as it is wide.
constexpr double kTallnessForQr = 1.3;
// Bisection takes a step for each bit, of this many values together, which few do not repay.
constexpr int64_t kBisectedTogether = 64, kFewestBisected = 16;
// Beyond these orders, OpenBLAS divides and conquers in less time than rotations take.
constexpr int64_t kLargestRotatedEigenproblem = 192, kLargestRotatedSvd = 128;

// TILES.
// A strip that takes an eighth of the registers leaves room for six rows of sums. Eight independent
// sums keep the arithmetic busy.
constexpr int kRegistersPerStrip = 8, kMostTileRows = 8;
// Rows that share the loads of a vector, and registers that hide the latency of a quotient.
constexpr int kRowsTogether = 4, kBisectedRegisters = 4;
// So many rows of a panel fill half of the first-level cache.
constexpr int64_t kSubstitutedRows = 96;

// THREADS.
// Each row waits for a pivot or a norm.
constexpr double kRowCycles = 60;
// A matrix is shared if it takes this many cycles, unless the batch can keep the threads busy.
constexpr double kSharedCycles = 60'000;
constexpr int64_t kLargeBatch = 8;
// The reduction to tridiagonal form meets twice for each row, and adds up a vector for each piece.
constexpr int64_t kRowsPerReductionPiece = 96, kMostReductionPieces = 8;
// What stays with OpenBLAS takes this long for even the least matrix. It has buffers for only so
// many callers at once.
constexpr double kLibraryCallCycles = 2000, kMostLibraryTasks = 32;

// ITERATIONS. A value takes two or three. After the first number, it need only be accurate beside
// the largest; after the second, the matrix has failed.
constexpr int64_t kPatientIterations = 12, kMostIterations = 90;

}  // namespace kiln::cpu::matrices

#endif  // KILN_CPU_ROUTINES_MATRICES_THRESHOLDS_H_
