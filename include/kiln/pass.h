// A pass: a rewrite of a whole module. Kiln's own are of this type too.
#ifndef KILN_PASS_H_
#define KILN_PASS_H_

#include <functional>
#include <string>

#include "absl/status/statusor.h"
#include "kiln/module.h"

namespace kiln {

struct PassOptions {
  // Rules out the rewrites that change rounding.
  bool strict_numerics = false;
  // Scratch memory has a limit, so rewrites that spend it for speed should hold back.
  bool limits_memory = false;
};

struct Pass {
  // The name has letters, digits, - and _.
  std::string name, summary;
  // Returns whether the module changed. Compilations on several threads may call it at once.
  std::function<absl::StatusOr<bool>(HloModule&, const PassOptions&)> run;
  // Where a pass of your own joins the pipeline. It runs once "before:PASS" first runs, or once
  // "after:PASS" last runs; "with:PASS" runs it after each run, and repeats it as that pass
  // repeats.
  std::string place = "before:default";
  // If set, it is asked first, and refuses a module that the pass cannot take.
  std::function<absl::Status(const HloModule&)> needs = nullptr;
};

}  // namespace kiln

#endif  // KILN_PASS_H_
