// The custom call that the CPU makes every fft of: many transforms along one dimension.
#ifndef KILN_CPU_ROUTINES_FFT_STEP_H_
#define KILN_CPU_ROUTINES_FFT_STEP_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "kiln/instruction.h"

namespace kiln::cpu {

// How real arrays hold a complex one: as one in which the parts alternate, as one for each part, or
// without the imaginary part, which is zero in an operand and unwanted in a result.
enum class ComplexForm : uint8_t { kInterleaved, kApart, kReal };

// Its operands are the arrays of [outer, length, inner] complex terms, and then its tables.
struct FftStep {
  enum class Job : uint8_t {
    // The DFT along `length`.
    kPlain,
    // The first half of a DFT of length * inner terms: kPlain and the twiddle factors, stored as
    // [outer, inner, length].
    kTwiddled,
    // Between the DFT of a real signal's pairs, taken as complex terms, and the length + 1 terms of
    // the signal's own spectrum. `inner` is 1.
    kMirror,
    // kPlain and then kMirror, or for the inverse the other way round.
    kReal,
  };
  Job job = Job::kPlain;
  ElementType type = ElementType::kF32;
  int64_t outer = 1, length = 1, inner = 1;
  bool inverse = false;
  // Of the results.
  int64_t divisor = 1;
  ComplexForm from = ComplexForm::kInterleaved, to = ComplexForm::kInterleaved;

  // Nothing, unless `op` is a well-formed step.
  static std::optional<FftStep> Of(const HloInstruction& op);
  CustomCallAttrs Attrs(bool in_place) const;

  bool mirrors() const { return job == Job::kMirror || job == Job::kReal; }
  int64_t terms_read() const { return length + (mirrors() && inverse ? 1 : 0); }
  int64_t terms_written() const { return length + (mirrors() && !inverse ? 1 : 0); }
  Shape ResultShape() const;

  // Each lane does a transform of its own. They lie across `inner`, or if that is 1 across `outer`,
  // in groups of at most a cache line. The last group overlaps the one before it.
  int64_t across() const { return inner > 1 ? inner : outer; }
  int64_t group_lanes() const;
  int64_t groups() const;
  bool CanRunInPlace() const;
  double Cycles() const;

  // The first table holds the powers of the root of unity of this order, interleaved. kTwiddled has
  // two more: [group, length, part] for each group's first lane, and [length, part, lane] for the
  // rest of the way to each lane.
  int64_t root_order() const { return mirrors() ? 2 * length : length; }
  std::vector<Literal> Tables() const;
};

inline int64_t ArrayCount(ComplexForm form) { return form == ComplexForm::kApart ? 2 : 1; }

// The radices of the stages of a transform, in their order. Those above kLargestLastRadix are
// prime.
Dims Radices(int64_t length);

}  // namespace kiln::cpu

#endif  // KILN_CPU_ROUTINES_FFT_STEP_H_
