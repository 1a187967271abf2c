// What one compilation makes, before it is linked.
#ifndef KILN_OBJECT_ARTIFACT_H_
#define KILN_OBJECT_ARTIFACT_H_

#include <string>
#include <vector>

#include "codegen/target.h"
#include "kiln/signature.h"
#include "object/thunks.h"
#include "object/weights.h"

namespace kiln::object {

// One entry point.
struct Program {
  std::string name;
  Signature signature;
  bool flush_denormals = true;
  // One for each of the artifact's targets.
  std::vector<ThunkTable> tables;

  std::string symbol() const { return name + "_program"; }
};

struct Artifact {
  std::string name;
  // The fastest first.
  std::vector<codegen::Target> targets;
  std::vector<Program> programs;
  std::vector<std::string> kernel_objects;
  Weights weights;
  // If not empty, the weights are left out, and a context looks for them here by default.
  std::string weights_path;

  LinkNeeds Needs() const {
    LinkNeeds all;
    for (const Program& program : programs) all.Add(program.tables[0].needs);
    return all;
  }
};

}  // namespace kiln::object

#endif  // KILN_OBJECT_ARTIFACT_H_
