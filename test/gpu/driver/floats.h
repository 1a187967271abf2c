// Float formats, rounding, and the steps that bring a narrow float to where the host can compute.
#ifndef KILN_TEST_GPU_DRIVER_FLOATS_H_
#define KILN_TEST_GPU_DRIVER_FLOATS_H_

#include <cstdint>

#include "gpu/driver/decoder.h"

namespace kiln::stand_in {

enum class Format { kF16, kBf16, kTf32, kF32, kF64 };
Format FormatOf(Type type);

// In the order of .rn, .rz, .rm, .rp and .rna.
enum class Rounding { kNearest, kZero, kDown, kUp, kAway };

// The bits of significand * 2^exponent, or of a value. A NaN becomes the canonical one.
uint64_t Round(bool negative, uint64_t significand, int exponent, Format format, Rounding rounding);
uint64_t Round(double value, Format format, Rounding rounding = Rounding::kNearest);
double Widen(uint64_t bits, Format format);

// These emit steps. `Flush` is .ftz, on bits, and `Clamp` takes .sat and .relu, on a double.
Slot Flush(Decoder& d, Slot bits, Format format);
Slot Widen(Decoder& d, Slot bits, Format format);
Slot Clamp(Decoder& d, Slot value, bool saturate, bool relu);
Slot Round(Decoder& d, Slot value, Format format, Rounding rounding);

// The halves of a packed pair.
Slot Half(Decoder& d, Slot pair, int lane);
Slot Pair(Decoder& d, Slot low, Slot high);

}  // namespace kiln::stand_in

#endif  // KILN_TEST_GPU_DRIVER_FLOATS_H_
