// Loads a program into this process with ORC.
#ifndef KILN_OBJECT_JIT_H_
#define KILN_OBJECT_JIT_H_

#include <memory>

#include "absl/status/statusor.h"
#include "object/artifact.h"

namespace kiln::object {

// A program that is linked for this process.
struct Image {
  std::string object, symbol;
  Weights weights;
  std::vector<std::string> libraries;
  bool lapack = false;
  std::vector<ProgramStep> steps;  // One for each thunk.
};

// The artifact has one program and one target.
absl::StatusOr<Image> LinkImage(Artifact artifact);
// The pointer keeps its code and a copy of its weights alive.
absl::StatusOr<std::shared_ptr<const kiln_program>> LoadIntoProcess(const Image& image);

}  // namespace kiln::object

#endif  // KILN_OBJECT_JIT_H_
