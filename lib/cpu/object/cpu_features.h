// What the runtime must find in a processor before it runs a program.
#ifndef KILN_CPU_OBJECT_CPU_FEATURES_H_
#define KILN_CPU_OBJECT_CPU_FEATURES_H_

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "cpu/target.h"
#include "runtime/program.h"

namespace kiln::cpu {

struct RequiredFeatures {
  // One bit each, and LLVM's name for it.
  std::vector<kiln_cpuid_bits> cpuid;
  std::vector<std::string_view> names;
  uint32_t xcr0 = 0;
};

RequiredFeatures FeaturesRequiredBy(const Target& target);

// Whether a machine that can run both should run `a`. A target outranks one with part of its
// features.
bool Outranks(const Target& a, const Target& b);

// On an AArch64 host: ",-NAME" for each feature that the runtime would not find there.
std::string FeaturesWithoutHwcap();

}  // namespace kiln::cpu

#endif  // KILN_CPU_OBJECT_CPU_FEATURES_H_
