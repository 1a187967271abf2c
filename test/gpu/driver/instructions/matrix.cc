// mma.sync and ldmatrix, with the fragments of the PTX ISA's "Warp Level Matrix" sections.
//
// A register of a fragment holds neighbours in a row of a matrix of 8 rows and 16 bytes: lane L has
// word L % 4 of row L / 4. The registers of A, and the pairs of C and D, are such matrices that go
// first down and then right. Those of B hold its transpose, and go right.
#include <cmath>
#include <cstring>

#include "gpu/driver/block.h"
#include "gpu/driver/floats.h"

namespace kiln::stand_in {
namespace {

template <Collective kCollective>
const Step* Meet(const Step&, uint64_t*, Thread& thread) {
  return thread.block->MeetInWarp(thread, kCollective, ~0u, /*aligned=*/true);
}

template <Format kFormat>
struct FloatElement {
  using Sum = double;  // The hardware's is at least as wide as f32, in no specified order.
  static constexpr int kBits = kFormat == Format::kTf32 ? 32 : 16;
  static Sum Read(uint64_t bits) { return Widen(bits, kFormat); }
  static Sum ReadSum(uint64_t bits) { return FromSlot<float>(bits); }
  // The ISA leaves the rounding open. Fasi et al. (2021) found that tensor cores truncate.
  static uint64_t Write(Sum sum) {
    const float nearest = sum;
    return Round(sum, Format::kF32) - (std::isfinite(nearest) && std::abs(nearest) > std::abs(sum));
  }
};

template <typename T>
struct ByteElement {
  using Sum = uint32_t;
  static constexpr int kBits = 8;
  static Sum Read(uint64_t bits) { return int32_t{T(bits)}; }
  static Sum ReadSum(uint64_t bits) { return bits; }
  static uint64_t Write(Sum sum) { return sum; }
};

// The list has the registers of D, A, B and C. There are `kSteps` of B, and twice as many of A.
template <typename A, typename B, int kSteps>
void Multiply(Thread* warp, uint32_t) {
  constexpr int kPacked = 32 / A::kBits, kDepth = 4 * kPacked * kSteps;
  const Slot* d = &warp->block->kernel().lists[warp->step->offset];
  const Slot *a = d + 4, *b = a + 2 * kSteps, *c = b + kSteps;
  typename A::Sum lhs[16][kDepth], rhs[kDepth][8], sums[16][8];
  for (int lane = 0; lane < kWarpSize; ++lane) {
    const uint64_t* slots = warp[lane].slots;
    const int group = lane / 4, word = lane % 4;
    for (int step = 0; step < kSteps; ++step) {
      for (int i = 0; i < kPacked; ++i) {
        int k = (4 * step + word) * kPacked + i, shift = i * A::kBits;
        lhs[group][k] = A::Read(slots[a[2 * step]] >> shift);
        lhs[group + 8][k] = A::Read(slots[a[2 * step + 1]] >> shift);
        rhs[k][group] = B::Read(slots[b[step]] >> shift);
      }
    }
    for (int i = 0; i < 4; ++i) sums[group + i / 2 * 8][2 * word + i % 2] = A::ReadSum(slots[c[i]]);
  }
  for (int m = 0; m < 16; ++m) {
    for (int k = 0; k < kDepth; ++k) {
      for (int n = 0; n < 8; ++n) sums[m][n] += lhs[m][k] * rhs[k][n];
    }
  }
  for (int lane = 0; lane < kWarpSize; ++lane) {
    for (int i = 0; i < 4; ++i) {
      warp[lane].slots[d[i]] = A::Write(sums[lane / 4 + i / 2 * 8][lane % 4 * 2 + i % 2]);
    }
  }
}

template <typename A, typename B = A>
void EmitMultiply(Decoder& d, int depth) {
  const size_t steps = depth * A::kBits / 128, sizes[] = {4, 2 * steps, steps, 4};
  d.Expect(steps == 1 || steps == 2);
  std::vector<Slot> list;
  for (int i = 0; i < 4; ++i) {
    d.Expect(d.Elements(i).size() == sizes[i]);
    for (const Operand& each : d.Elements(i))
      list.push_back(i == 0 ? d.Register(each) : d.Read(each));
  }
  d.EmitWithList(steps == 1 ? Meet<Multiply<A, B, 1>> : Meet<Multiply<A, B, 2>>, list);
}

void DecodeMultiply(Decoder& d) {
  const int shape = d.TakeOneOf({"m16n8k4", "m16n8k8", "m16n8k16", "m16n8k32"});
  const Type sum = d.TakeType(), a = d.TakeType(), b = d.TakeType();
  d.Expect(shape >= 0 && d.Take("row") && d.Take("col") && d.TakeType() == sum && sum.bits == 32);
  const int depth = 4 << shape;
  if (sum.IsFloat()) {
    d.Expect(a == b && a.IsFloat());
    if (FormatOf(a) == Format::kF16) return EmitMultiply<FloatElement<Format::kF16>>(d, depth);
    if (FormatOf(a) == Format::kBf16) return EmitMultiply<FloatElement<Format::kBf16>>(d, depth);
    d.Expect(FormatOf(a) == Format::kTf32);
    return EmitMultiply<FloatElement<Format::kTf32>>(d, depth);
  }
  d.Expect(a.bits == 8 && b.bits == 8);
  auto with_left = [&]<typename A>(A) {
    if (b.kind == Type::kSigned) return EmitMultiply<A, ByteElement<int8_t>>(d, depth);
    EmitMultiply<A, ByteElement<uint8_t>>(d, depth);
  };
  a.kind == Type::kSigned ? with_left(ByteElement<int8_t>()) : with_left(ByteElement<uint8_t>());
}

// Each eight lanes give the addresses of a matrix's rows. Operands: the address, the number of
// matrices, and a register for each.
template <bool kTransposes>
void LoadMatrices(Thread* warp, uint32_t) {
  const int count = (*warp)[1];
  uint16_t rows[kWarpSize][8];
  for (int lane = 0; lane < 8 * count; ++lane) {
    Thread& thread = warp[lane];
    uint64_t address = thread[0] + thread.step->offset;
    std::memcpy(rows[lane], thread.Touch(thread.step->space, address, 16, Access::kRead), 16);
  }
  for (int lane = 0; lane < kWarpSize; ++lane) {
    for (int i = 0; i < count; ++i) {
      auto at = [&](int row, int column) -> uint32_t {
        return kTransposes ? rows[8 * i + column][row] : rows[8 * i + row][column];
      };
      warp[lane][2 + i] = at(lane / 4, lane % 4 * 2) | at(lane / 4, lane % 4 * 2 + 1) << 16;
    }
  }
}

void DecodeLoad(Decoder& d) {
  const int size = d.TakeOneOf({"x1", "x2", "x4"});
  const std::vector<Operand> results = d.Elements(0);
  d.Expect(d.Take("m8n8") && d.Take("b16") && size >= 0 && results.size() == 1u << size);
  Step step = d.Addressing(1, d.TakeSpace());
  step.run = d.Take("trans") ? Meet<LoadMatrices<true>> : Meet<LoadMatrices<false>>;
  step.slots[1] = d.Constant(results.size());
  for (size_t i = 0; i < results.size(); ++i) step.slots[2 + i] = d.Register(results[i]);
  d.Emit(step);
}

}  // namespace

bool DecodeMatrix(Decoder& d) {
  if (!d.Is("mma") && !d.Is("ldmatrix")) return false;
  d.Expect(d.Take("sync") && d.Take("aligned"));
  d.Is("mma") ? DecodeMultiply(d) : DecodeLoad(d);
  return true;
}

}  // namespace kiln::stand_in
