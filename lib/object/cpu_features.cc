#include "object/cpu_features.h"

#include <sys/auxv.h>

#include "ir/status.h"

namespace kiln::object {
namespace {

enum Register : uint8_t { kEax, kEbx, kEcx, kEdx };

struct FeatureBit {
  std::string_view name;  // LLVM's.
  int bit;
};

struct FeatureWord {
  uint32_t leaf, subleaf;
  uint32_t reg;
  std::vector<FeatureBit> features;
};

// Only the features whose instructions LLVM may pick for ordinary code. Asking for the others
// (cryptography, system instructions) would refuse machines that can run the program.
std::vector<FeatureWord> X86Features() {
  constexpr int kOsXsave = 27;
  // clang-format off
  return {
      {1, 0, kEcx, {{"sse3", 0}, {"ssse3", 9}, {"fma", 12}, {"sse4.1", 19}, {"sse4.2", 20},
                    {"movbe", 22}, {"popcnt", 23}, {"avx", kOsXsave}, {"avx", 28}, {"f16c", 29},
                    {"amx-tile", kOsXsave}}},
      {7, 0, kEbx, {{"bmi", 3}, {"avx2", 5}, {"bmi2", 8}, {"avx512f", 16}, {"avx512dq", 17},
                    {"avx512ifma", 21}, {"avx512cd", 28}, {"avx512bw", 30}, {"avx512vl", 31}}},
      {7, 0, kEcx, {{"avx512vbmi", 1}, {"avx512vbmi2", 6}, {"gfni", 8}, {"avx512vnni", 11},
                    {"avx512bitalg", 12}, {"avx512vpopcntdq", 14}}},
      {7, 0, kEdx, {{"avx512fp16", 23}, {"amx-bf16", 22}, {"amx-tile", 24}, {"amx-int8", 25}}},
      {7, 1, kEax, {{"avxvnni", 4}, {"avx512bf16", 5}, {"avxifma", 23}}},
      {7, 1, kEdx, {{"avxvnniint8", 4}, {"avxneconvert", 5}, {"avxvnniint16", 10},
                    {"avx10.1", 19}, {"egpr", 21}}},
      {0x80000001, 0, kEcx, {{"sahf", 0}, {"lzcnt", 5}, {"sse4a", 6}, {"xop", 11}, {"fma4", 16},
                             {"tbm", 21}}},
  };
  // clang-format on
}

// The same for AArch64, with the bits of Linux's asm/hwcap.h. sha3 has three-way logic and rotates.
std::vector<FeatureWord> AArch64Features() {
  constexpr uint32_t kLow = 0, kHigh = 1;
  // clang-format off
  return {
      {AT_HWCAP, 0, kLow, {{"sve", 22}, {"fp-armv8", 0}, {"neon", 1}, {"lse", 8}, {"fullfp16", 9},
                           {"fullfp16", 10}, {"rdm", 12}, {"complxnum", 14}, {"rcpc", 15},
                           {"sha3", 17}, {"dotprod", 20}, {"fp16fml", 23}, {"rcpc-immo", 26}}},
      {AT_HWCAP, 0, kHigh, {{"cmpbr", 1}, {"fprcvt", 2}, {"sve2p2", 9}}},
      {AT_HWCAP2, 0, kLow, {{"sve2", 1}, {"fptoint", 8}, {"i8mm", 13}, {"bf16", 14}}},
      {AT_HWCAP2, 0, kHigh, {{"cssc", 2}, {"sve2p1", 4}, {"mops", 11}, {"hbc", 12},
                             {"sve-b16b16", 13}, {"rcpc3", 14}, {"faminmax", 18}}},
  };
  // clang-format on
}

constexpr uint32_t kAvxState = 0x06, kAvx512State = 0xe0, kAmxState = 0x60000;

}  // namespace

RequiredFeatures FeaturesRequiredBy(const codegen::Target& target) {
  const std::string features = target.features + ",";
  auto has = [&](std::string_view name) {
    return features.find(Concat("+", name, ",")) != std::string::npos;
  };
  RequiredFeatures required;
  for (const FeatureWord& word :
       target.triple.starts_with("x86_64") ? X86Features() : AArch64Features()) {
    for (const FeatureBit& feature : word.features) {
      if (!has(feature.name)) continue;
      required.cpuid.push_back({word.leaf, word.subleaf, word.reg, 1u << feature.bit});
      required.names.push_back(feature.name);
    }
  }
  required.xcr0 = (has("avx") ? kAvxState : 0) | (has("avx512f") ? kAvx512State : 0) |
                  (UsesAmx(target) ? kAmxState : 0);
  return required;
}

bool UsesAmx(const codegen::Target& target) {
  return target.features.find("+amx-tile") != std::string::npos;
}

std::string CpuName(const codegen::Target& target) {
  return target.cpu + (UsesAmx(target) ? "+amx" : "");
}

std::string FeaturesWithoutHwcap() {
  std::string features;
  for (const FeatureWord& word : AArch64Features()) {
    const uint64_t bits = getauxval(word.leaf) >> (32 * word.reg);
    for (const FeatureBit& feature : word.features) {
      if ((bits >> feature.bit) % 2 == 0) features += Concat(",-", feature.name);
    }
  }
  return features;
}

}  // namespace kiln::object
