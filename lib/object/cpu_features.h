// What the runtime must find in a processor before it runs a program.
#ifndef KILN_OBJECT_CPU_FEATURES_H_
#define KILN_OBJECT_CPU_FEATURES_H_

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "codegen/target.h"
#include "runtime/program.h"

namespace kiln::object {

struct RequiredFeatures {
  // One bit each, and LLVM's name for it.
  std::vector<kiln_cpuid_bits> cpuid;
  std::vector<std::string_view> names;
  uint32_t xcr0 = 0;
};

RequiredFeatures FeaturesRequiredBy(const codegen::Target& target);

// Only if --cpu said so.
bool UsesAmx(const codegen::Target& target);
// As --cpu spells it.
std::string CpuName(const codegen::Target& target);

// On an AArch64 host: ",-NAME" for each feature that the runtime would not find there.
std::string FeaturesWithoutHwcap();

}  // namespace kiln::object

#endif  // KILN_OBJECT_CPU_FEATURES_H_
