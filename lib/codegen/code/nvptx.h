// What code for an NVIDIA GPU needs beyond code.h. Grids and blocks have one dimension.
#ifndef KILN_CODEGEN_CODE_NVPTX_H_
#define KILN_CODEGEN_CODE_NVPTX_H_

#include <functional>
#include <string_view>
#include <vector>

#include "codegen/code/code.h"
#include "kiln/opcode.h"

namespace kiln::codegen::nvptx {

inline constexpr int kWarpLanes = 32;
// The widest access, and the alignment of shared memory.
inline constexpr int kWidestBytes = 16;
// LLVM's numbers for address spaces.
inline constexpr unsigned kGlobalSpace = 1, kSharedSpace = 3;

// Defines a kernel that runs in blocks of exactly this many threads.
void Kernel(Code& code, std::string_view name, int threads, const std::vector<Scalar>& parameters,
            const std::function<void(const Values&)>& body);
// In its body: ptxas shall not spill a few registers to fit one more block on a processor.
void PreferRegisters(Code& code);

// Calls the intrinsic "llvm.nvvm.`name`", which gives scalars of these types.
Values Intrinsic(Code& code, std::string_view name, const std::vector<Scalar>& results,
                 const Values& operands);

// Both are kS64.
Value ThreadNumber(Code& code);
Value BlockNumber(Code& code);

// The start of the block's shared memory, whose size the launch gives.
Value SharedMemory(Code& code);
// The pointer to a kU64 address in global memory that is a multiple of `alignment`.
Value GlobalPointer(Value address, int64_t alignment);
// One access of up to kWidestBytes, at an address that is a multiple of its size.
Value LoadAligned(Value pointer, Scalar type, int lanes);
void StoreAligned(Value pointer, Value value);

// Combines a 32- or 64-bit integer into global memory, in one step for all threads of the device.
bool HasAtomic(Opcode opcode);
void Atomic(Opcode opcode, Value pointer, Value value);

// Every thread of the block must reach these. They then see each other's stores.
void Barrier(Code& code);
Value AnyInBlock(Value condition);

// A scalar as another lane of the warp has it. Every lane must reach these. Past the end of the
// warp, a lane gets its own.
Value FromLaneAbove(Value value, int distance);
Value FromOtherLane(Value value, int flipped_bits);
Value FromLane(Value value, Value lane);

}  // namespace kiln::codegen::nvptx

#endif  // KILN_CODEGEN_CODE_NVPTX_H_
