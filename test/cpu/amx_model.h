// A software model of AMX, after Intel's Software Developer's Manual. Where the processor lacks an
// instruction and so raises SIGILL, the model decodes and executes it. Where one that has it would
// fault, the process ends.
#ifndef KILN_TEST_CPU_AMX_MODEL_H_
#define KILN_TEST_CPU_AMX_MODEL_H_

#include <signal.h>
#include <ucontext.h>

#include <array>
#include <atomic>
#include <bit>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>

namespace kiln {

class AmxModel {
 public:
  // Over all threads.
  static inline std::atomic<int64_t> products = 0, configured_threads = 0;

  AmxModel() {
    struct sigaction action = {};
    action.sa_sigaction = Trap;
    action.sa_flags = SA_SIGINFO;
    sigaction(SIGILL, &action, &before_);
  }
  AmxModel(const AmxModel&) = delete;
  AmxModel& operator=(const AmxModel&) = delete;
  ~AmxModel() { sigaction(SIGILL, &before_, nullptr); }

 private:
  using Row = std::array<uint8_t, 64>;
  struct Matrix {
    int rows, row_bytes;
    std::array<Row, 16> data;
  };
  struct State {
    bool is_configured;
    std::array<Matrix, 8> matrices;
  };
  // Of a VEX instruction. `prefix` is none, 66, F3 or F2.
  struct Instruction {
    int prefix, opcode, reg, rm, vvvv;
    bool is_memory, has_sib;
    uint64_t base, scaled_index;
    const uint8_t* next;
  };

  static State& OfThread() {
    static thread_local State state;
    return state;
  }

  static void Require(bool holds, const char* fault) {
    if (holds) return;
    std::fprintf(stderr, "AMX: %s\n", fault);
    std::abort();
  }

  template <typename T>
  static T Read(const void* bytes) {
    T value;
    std::memcpy(&value, bytes, sizeof value);
    return value;
  }

  static Instruction Decode(const greg_t* saved) {
    static constexpr int kSlots[] = {REG_RAX, REG_RCX, REG_RDX, REG_RBX, REG_RSP, REG_RBP,
                                     REG_RSI, REG_RDI, REG_R8,  REG_R9,  REG_R10, REG_R11,
                                     REG_R12, REG_R13, REG_R14, REG_R15};
    const auto* code = std::bit_cast<const uint8_t*>(saved[REG_RIP]);
    Require(code[0] == 0xc4 && (code[1] & 0x1f) == 2 && (code[2] & 0x84) == 0,
            "#UD: not VEX.128.0F38.W0");
    const auto extension = [&](int bit) { return (code[1] >> bit) % 2 == 0 ? 8 : 0; };
    const int mod = code[4] >> 6;
    Instruction op = {.prefix = code[2] & 3,
                      .opcode = code[3],
                      .reg = (code[4] >> 3 & 7) + extension(7),
                      .rm = (code[4] & 7) + extension(5),
                      .vvvv = ~code[2] >> 3 & 15,
                      .is_memory = mod != 3,
                      .has_sib = mod != 3 && (code[4] & 7) == 4,
                      .next = code + 5};
    if (!op.is_memory) return op;
    int base = op.rm;
    if (op.has_sib) {
      const int sib = *op.next++, index = (sib >> 3 & 7) + extension(6);
      base = (sib & 7) + extension(5);
      if (index != 4) op.scaled_index = static_cast<uint64_t>(saved[kSlots[index]]) << (sib >> 6);
    }
    const bool has_base = mod != 0 || base % 8 != 5;
    const int bytes = mod == 1 ? 1 : mod == 2 || !has_base ? 4 : 0;
    op.base = bytes == 1 ? Read<int8_t>(op.next) : bytes == 4 ? Read<int32_t>(op.next) : 0;
    op.next += bytes;
    op.base += has_base ? saved[kSlots[base]] : op.has_sib ? 0 : std::bit_cast<greg_t>(op.next);
    return op;
  }

  static void Release() {
    configured_threads -= OfThread().is_configured;
    OfThread() = {};
  }

  static void Configure(const Row& bytes) {
    Release();
    if (bytes[0] == 0) return;
    Require(bytes[0] == 1, "#GP: no such palette");
    Require(bytes[1] == 0, "the model cannot restart at a row");
    for (int i = 2; i < 64; ++i) {
      const bool is_used = (i >= 16 && i < 32) || (i >= 48 && i < 56);
      Require(is_used || bytes[i] == 0, "#GP: a reserved byte is set");
    }
    for (int i = 0; i < 8; ++i) {
      const int rows = bytes[48 + i], row_bytes = Read<uint16_t>(&bytes[16 + 2 * i]);
      Require(rows <= 16 && row_bytes <= 64, "#GP: a matrix is too large");
      Require((rows == 0) == (row_bytes == 0), "#GP: a matrix has only rows, or only columns");
      OfThread().matrices[i] = {rows, row_bytes};
    }
    OfThread().is_configured = true;
    ++configured_threads;
  }

  static Matrix& Named(int number) {
    Require(OfThread().is_configured, "#UD: not configured");
    Require(number < 8 && OfThread().matrices[number].rows > 0, "#UD: no such matrix");
    Matrix& matrix = OfThread().matrices[number];
    Require(matrix.row_bytes % 4 == 0, "#UD: a row is not made of whole words");
    return matrix;
  }

  static void Move(const Instruction& op, bool stores) {
    Require(op.has_sib, "#UD: no SIB byte");
    Matrix& matrix = Named(op.reg);
    for (int row = 0; row < matrix.rows; ++row) {
      auto* memory = std::bit_cast<uint8_t*>(op.base + row * op.scaled_index);
      uint8_t* held = matrix.data[row].data();
      std::memcpy(stores ? memory : held, stores ? held : memory, matrix.row_bytes);
    }
  }

  static float Flushed(float x) {
    return std::fpclassify(x) == FP_SUBNORMAL ? std::copysign(0.0F, x) : x;
  }

  // Even and odd factors have sums of their own.
  static uint32_t AddBf16(uint32_t sum, const Row& row, const Matrix& right, int column) {
    const auto widened = [](const uint8_t& first) {
      return Flushed(std::bit_cast<float>(uint32_t{Read<uint16_t>(&first)} << 16));
    };
    std::array<float, 2> sums = {};
    for (int k = 0; k < 2 * right.rows; ++k) {
      const float factor = widened(right.data[k / 2][4 * column + k % 2 * 2]);
      sums[k % 2] = Flushed(std::fma(widened(row[size_t{2} * k]), factor, sums[k % 2]));
    }
    return std::bit_cast<uint32_t>(
        Flushed(Flushed(std::bit_cast<float>(sum)) + Flushed(sums[0] + sums[1])));
  }

  // The prefixes are those of TDPBUUD, TDPBUSD, TDPBSUD and TDPBSSD.
  static uint32_t AddBytes(uint32_t sum, const Row& row, const Matrix& right, int column,
                           int prefix) {
    const auto widened = [](int byte, bool is_signed) {
      return is_signed && byte >= 128 ? byte - 256 : byte;
    };
    for (int k = 0; k < 4 * right.rows; ++k) {
      sum += widened(row[k], prefix >= 2) *
             widened(right.data[k / 4][4 * column + k % 4], prefix % 2 == 1);
    }
    return sum;
  }

  static void Multiply(const Instruction& op, bool on_bf16) {
    Require(op.reg != op.rm && op.reg != op.vvvv && op.rm != op.vvvv, "#UD: a matrix twice");
    Matrix &sums = Named(op.reg), &left = Named(op.rm), &right = Named(op.vvvv);
    Require(sums.rows == left.rows && sums.row_bytes == right.row_bytes &&
                left.row_bytes == 4 * right.rows,
            "#UD: the matrices do not fit together");
    for (int m = 0; m < sums.rows; ++m) {
      for (int n = 0; n < sums.row_bytes / 4; ++n) {
        uint8_t* place = &sums.data[m][size_t{4} * n];
        const auto before = Read<uint32_t>(place);
        const uint32_t after = on_bf16 ? AddBf16(before, left.data[m], right, n)
                                       : AddBytes(before, left.data[m], right, n, op.prefix);
        std::memcpy(place, &after, sizeof after);
      }
    }
    ++products;
  }

  static void Trap(int, siginfo_t*, void* context) {
    enum : uint8_t { kNone, k66, kF3, kF2 };
    greg_t* saved = static_cast<ucontext_t*>(context)->uc_mcontext.gregs;
    const Instruction op = Decode(saved);
    const auto is = [&](int prefix, int opcode, bool is_memory) {
      return op.prefix == prefix && op.opcode == opcode && op.is_memory == is_memory;
    };
    if (is(kF3, 0x5c, false) || is(op.prefix, 0x5e, false)) {
      Multiply(op, op.opcode == 0x5c);
    } else if (op.vvvv != 0) {
      Require(false, "#UD: a third operand");
    } else if (is(kNone, 0x49, true) && op.reg == 0) {
      Configure(Read<Row>(std::bit_cast<const void*>(op.base + op.scaled_index)));
    } else if (is(kNone, 0x49, false) && op.reg == 0 && op.rm == 0) {
      Release();
    } else if (is(kF2, 0x49, false) && op.rm == 0) {
      Named(op.reg).data = {};
    } else {
      Require(is(kF2, 0x4b, true) || is(k66, 0x4b, true) || is(kF3, 0x4b, true),
              "#UD: an unknown instruction");
      Move(op, op.prefix == kF3);
    }
    saved[REG_RIP] = std::bit_cast<greg_t>(op.next);
  }

  struct sigaction before_ = {};
};

}  // namespace kiln

#endif  // KILN_TEST_CPU_AMX_MODEL_H_
