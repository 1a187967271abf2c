// What a backend tells the code builder of the processor that the code is for.
#ifndef KILN_CODEGEN_TARGET_H_
#define KILN_CODEGEN_TARGET_H_

#include <string>

namespace kiln::codegen {

std::string HostTriple();

struct Target {
  // As LLVM spells them.
  std::string triple = HostTriple(), cpu = "generic", features;
  // How many 32-bit elements a register holds.
  int lanes = 1;
  bool has_fma = false;
  bool has_avx512 = false;
  bool has_f16_conversion = false;
  // Whether one instruction adds four products of bytes into a lane, two of bf16, or two of bytes
  // into half a lane.
  bool has_byte_products = false, has_bf16_products = false, has_byte_pairs = false;
  // Whether a gather instruction beats single loads, for elements of 32 bits and more.
  bool has_fast_gather = false;
  // A GPU has no libm, and its 64-bit integers take several instructions.
  bool is_gpu = false;
};

}  // namespace kiln::codegen

#endif  // KILN_CODEGEN_TARGET_H_
