// Makes a shared library of passes for --pass-plugin:
//
//   KILN_PASS_PLUGIN(passes) { passes.push_back({.name = "mine", .run = Mine}); }
#ifndef KILN_PASS_PLUGIN_H_
#define KILN_PASS_PLUGIN_H_

#include <vector>

#include "kiln/computation.h"
#include "kiln/pass.h"

namespace kiln {

// The C++ classes keep no binary form, so Kiln refuses a library that has seen them otherwise.
constexpr uint64_t InterfaceDigest() {
  uint64_t digest = 0;
  for (uint64_t size : {sizeof(HloModule), sizeof(HloComputation), sizeof(HloInstruction),
                        sizeof(Attrs), std::variant_size_v<Attrs>, sizeof(Shape), sizeof(Pass)})
    digest = digest * 4099 + size;
#define KILN_OP(name, spelling, operands, attributes, traits) \
  for (char c : spelling) digest = digest * 4099 + sizeof(attributes) + c;
#include "kiln/ops.def"
#undef KILN_OP
  return digest;
}

struct PassPlugin {
  uint64_t interface_digest;
  void (*add)(std::vector<Pass>& passes);
};

}  // namespace kiln

#define KILN_PASS_PLUGIN(passes)                                                            \
  static void KilnAddPasses(std::vector<kiln::Pass>&);                                      \
  extern "C" [[gnu::visibility("default")]] constexpr kiln::PassPlugin kiln_pass_plugin = { \
      kiln::InterfaceDigest(), KilnAddPasses};                                              \
  static void KilnAddPasses(std::vector<kiln::Pass>& passes)

#endif  // KILN_PASS_PLUGIN_H_
