// The numbers with which the common passes, the generator and the memory planner trade speed, size
// and compile time. They know no machine.
#ifndef KILN_ANALYSIS_THRESHOLDS_H_
#define KILN_ANALYSIS_THRESHOLDS_H_

#include <cstdint>

namespace kiln {

// CALLS AND LOOPS.
// In instructions. A callee with several callers is copied if it is tiny, or if it is not huge and
// the module's budget covers the copies.
constexpr int64_t kTinyCallee = 32, kHugeCallee = 5'000, kGrowthBudget = 250'000;
// Unrolled, a short loop over large arrays fuses into one pass over them, if a kernel can hold it.
constexpr int64_t kMostTripsToUnroll = 8, kLargestUnrolledSize = 640, kLargeArray = 1024;
// A result of this size may always be hoisted: keeping it through the loop costs a page.
constexpr int64_t kAlwaysHoistedBytes = 4096;
// Fewer trips do not repay the kernels of a cumulative op. The body is followed by recursion.
constexpr int64_t kFewestVectorisedTrips = 64, kLargestVectorisedBody = 1000;
// Beyond this, the arrays of a cumulative op leave the cache, and the loop is as quick.
constexpr int64_t kMostCumulativeTrips = 1 << 14;
// A product of up to this many rows waits for its weights, so those of all trips are joined.
constexpr int64_t kMostRowsOfTrip = 16;
// Fewer trips or weights repay no kernel. A loop's joined products are scratch memory, and are
// wasted on rows that no trip reads.
constexpr int64_t kFewestBatchedTrips = 8, kFewestBatchedWeights = 1024,
                  kMostBatchedBytes = 16 << 20;
constexpr double kRowsPerTrip = 1.5;
// An update is sparse if its array is this many times larger. A scatter's windows are visited
// often.
constexpr int64_t kSparseWindow = 4, kSparseScatter = 16;
// A sum of up to this many pads fuses well. Each more is another test for every element.
constexpr int64_t kMostFusedPads = 8;

// CONSTANT FOLDING.
// Results of up to this many elements are folded even if that makes the module larger, until the
// module has grown by kGrowthBytes.
constexpr int64_t kSmallElements = 1 << 15, kGrowthBytes = 16 << 20;
// Longer integer sequences stay formulas, which later passes can reason about.
constexpr int64_t kShortSequence = 64;
// Work is counted in steps, each about one elementwise op on one element. A fold may take
// kStepsPerFold, and a module kStepsPerModule, plus kStepsPerByte for the constants they consume.
constexpr double kStepsPerFold = 1 << 22, kStepsPerModule = 1 << 25, kStepsPerByte = 4;
// The interpreter takes a reducer's ops one element at a time.
constexpr double kStepsPerCall = 16;

// EXPANSIONS.
// Up to the first order, matrices are worked on by elementwise ops, which fuse with their
// neighbours. So they are up to the second, if there are too few to fill the lanes of a backend's
// own routine.
constexpr int64_t kTinyOrder = 2, kTinyOrderOfFew = 4, kFewMatrices = 2;
// A complex dot this deep may take its larger operand whole. With the other this thin, reading that
// operand is what takes the time.
constexpr int64_t kShortestComplexDepth = 8, kThinComplexSide = 8;
// As many swaps of an LU's rows as one kernel has room for.
constexpr int64_t kMostUnrolledPivots = 32;
// Past this many windows over one element, looking at them all costs more than a scatter.
constexpr int64_t kMaxCoveringWindows = 9;
// A scan up to the first length is cheaper as it is, and up to the second is not worth splitting.
constexpr int64_t kShortScan = 4, kLongestUnsplit = 64;
// Within a block, a scan's work grows as the square of this.
constexpr int64_t kBlockLength = 16;
// From the first size, a moving maximum gains by one more pass, which joins this many narrow ones.
constexpr int64_t kWideWindow = 12, kWindowsJoined = 4;

// NARROW WEIGHTS.
// A weight's formula is followed through the first number of ops, and packing it adds some more.
constexpr int64_t kMostWeightOps = 64, kMostKnownOps = 256;
// A smaller weight takes little time or room. One with a shorter last depth, as an image's first
// layer or a depthwise one has, leaves integer instructions mostly empty.
constexpr int64_t kFewestNarrowedWeights = 4096, kLeastNarrowedDepth = 16;
// An embedding has this many rows, and a stack of biases or of norms has fewer.
constexpr int64_t kFewestTableRows = 256;
// So many 4-bit weights share a scale, which adds half a bit to each.
constexpr int64_t kNibbleGroup = 32;
// Scales are tried that put a group's largest weight up to so many codes from the end of the range.
constexpr int kScaleCandidates = 16;
constexpr float kScaleSpread = 1;

// GROUPED PRODUCTS.
// With fewer groups, masking wastes less than gathering does.
constexpr int64_t kFewestGroups = 4;
// Each group may waste a block, so an average one has several. A taller block is no quicker.
constexpr int64_t kBlocksPerGroup = 3, kTallestGroupBlock = 192;

// MASKED ATTENTION.
// Each chunk is a kernel to compile and packs its keys again, which the keys left out must repay.
constexpr int64_t kFewestQueries = 128, kMostChunks = 4;
constexpr double kMostKept = 0.8;
// Chunks start and end on whole vectors.
constexpr int64_t kKeyAlignment = 32;

// VECTOR CODE.
// Each run of lanes is a copy of the code that it reads through.
constexpr int64_t kMostLaneRuns = 4;
// In simple ops. Skipping this many saves about what a branch costs when it is mispredicted.
constexpr int64_t kOpsWorthSkipping = 40, kOpsOfFunction = 24, kOpsOfQuotient = 8;
// A reduction that keeps its order takes more registers if it has this many steps of them.
constexpr int64_t kStepsToRepayOrder = 8;
// So many registers of accumulators hide the latency of combining, and a run of fewer terms than
// the second number does not repay joining it to the others.
constexpr int64_t kBusyAccumulators = 8, kShortestFoldedRun = 8;

// THE MEMORY PLAN.
// A smaller copy of a loop's state costs no more than the kernels of a longer condition.
constexpr int64_t kLargeCopyBytes = 4096;
// A first-level cache has this many ways, and arrays a multiple of this apart share a few sets.
constexpr int64_t kMostEqualStreams = 8, kRoundBytes = 1024;
// Fitting takes quadratic time, so it gets only the largest buffers and loans, and only as many
// tries as keep the square of their number, over all tries, within a budget.
constexpr int64_t kMaxFitted = 8192, kMaxLoans = 1024, kMaxTries = 64, kFittingBudget = 1 << 26;
// A buffer that stuck out of one try moves forward in the next, but not at once to the front.
constexpr double kPromotion = 1.5;

// SIZES OF A CALL.
// Below this many elements or terms, reading a size takes as long as it could save.
constexpr double kLeastLimitedWork = 512;
// A program's own mask counts as a size along a dimension of more than a few vectors, in an array
// that takes a microsecond. It is followed through this many ops.
constexpr int64_t kFewestLimitedKeys = 96, kLeastMaskedElements = 4096, kMostMaskOps = 64;

}  // namespace kiln

#endif  // KILN_ANALYSIS_THRESHOLDS_H_
