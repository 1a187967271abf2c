// Intel's AMX: eight registers that each hold a matrix, and are named by their numbers.
#ifndef KILN_CODEGEN_CODE_AMX_H_
#define KILN_CODEGEN_CODE_AMX_H_

#include <cstdint>
#include <vector>

#include "codegen/code/code.h"

namespace kiln::codegen::amx {

inline constexpr int kMostRows = 16, kMostRowBytes = 64;

struct Size {
  int rows, row_bytes;
};

// All else must run between these two, on the same thread.
void Configure(Code& code, const std::vector<Size>& registers);
void Release(Code& code);

void Clear(Code& code, int matrix);
// `stride` is the bytes from one row to the next.
void Load(int matrix, Value pointer, int64_t stride);
void Store(int matrix, Value pointer, int64_t stride);

// sums += left * right, where each 32 bits of those two are a group of factors along the depth:
// kS8 or kU8, or the kU16 bits of bf16.
void AddProducts(Code& code, int sums, int left, Scalar left_type, int right, Scalar right_type);

}  // namespace kiln::codegen::amx

#endif  // KILN_CODEGEN_CODE_AMX_H_
