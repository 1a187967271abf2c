// How to read a module, how to compile it, and how to run it.
#ifndef KILN_OPTIONS_H_
#define KILN_OPTIONS_H_

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "kiln/pass.h"
#include "kiln/runtime.h"

namespace mlir {
class Operation;
}

namespace kiln {

class NativeBackend;

// Gets a builtin.module of kernels, and may change it.
using MlirHook = std::function<absl::Status(mlir::Operation* module)>;

struct LoadOptions {
  // A module is refused if it has an attribute or field that Kiln does not know, unless it is named
  // here as the error names it.
  std::vector<std::string> ignore_attributes;
};

struct CompileOptions {
  // A C identifier. The compiled program is the symbol NAME_program.
  std::string name = "model";
  // "native" or an LLVM CPU name. Given several with commas between, a context picks the best.
  std::string cpu = "native";
  // An LLVM triple. Empty is the host's.
  std::string target;
  // Rules out the rewrites that change rounding, and keeps denormals.
  bool strict_numerics = false;
  // The most that kiln_program_scratch_bytes may be. Negative: no limit.
  int64_t memory_limit = -1;

  // Safetensors files, or indexes of shards. A parameter that one names becomes a constant.
  std::vector<std::string> weights;
  // If not empty, the file that gets the weights, which the output then lacks.
  std::string external_weights;

  // Leaves out the passes that only optimise the module.
  bool run_backend_only = false;
  // If not empty, a folder that keeps output files for the next compilation of the same input.
  std::string cache;

  // The symbol that serves each custom-call target, where it is not the target's own name.
  std::map<std::string, std::string> custom_calls;
  // Shared libraries that define such symbols.
  std::vector<std::string> link;

  // Shared libraries that implement kiln/plugin.h.
  std::vector<std::string> plugins;
  // "onednn" or a plug-in's name: it gets all that it claims, whatever the cost.
  std::string library;
  // Times oneDNN and the plug-ins against Kiln's own kernels, and takes the fastest.
  bool autotune = false;
  // If not empty, a file of such choices to repeat. `autotune` adds those that it lacks.
  std::string tuning;

  // Passes of your own. Those with one place run in this order.
  std::vector<Pass> passes;
  // By the name of such a pass, a place other than its own.
  std::map<std::string, std::string> places;
  // Shared libraries of such passes (see kiln/pass_plugin.h), or of MLIR's as mlir-opt loads them.
  std::vector<std::string> pass_plugins;
  // MLIR passes for the kernels, in mlir-opt's syntax.
  std::string pass_pipeline;
  // If set, it runs after that pipeline. Calls come from any thread, one at a time.
  MlirHook mlir_hook;

  // If not empty, a folder that gets the program as it is after each step.
  std::string dump_to;
  // If not empty, the file that gets a page about the memory plan and the kernels.
  std::string explain;
  bool verify_each_pass = false;
  // If set, it hears what the compiler is busy with. Calls come from any thread, one at a time.
  std::function<void(std::string_view step)> progress;
  // If set, it hears what the user should know of a good result, such as a library to link.
  std::function<void(std::string_view text)> note;

  // What makes the kernels, for one compilation at a time. Null: the CPU's backend.
  NativeBackend* backend = nullptr;
};

struct RunOptions {
  // How many threads a call may use, the caller's included. 0: one for each CPU.
  int threads = 0;
  // Where a library's external weights are. Empty: at the path that it was compiled with.
  std::string external_weights;
  // If set, the host's own `threads` threads do the work, as in kiln_options.
  kiln_parallel_for parallel_for = nullptr;
  void* parallel_for_user = nullptr;
};

}  // namespace kiln

#endif  // KILN_OPTIONS_H_
