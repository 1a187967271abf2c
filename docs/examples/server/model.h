// One loaded shared library from hlo-compile, with a pool of contexts.
#ifndef KILN_EXAMPLES_SERVER_MODEL_H_
#define KILN_EXAMPLES_SERVER_MODEL_H_

#include <kiln/runtime.h>

#include <cstdio>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "shapes.h"

// The library's programs run on the server's own runtime, so all models share one pool of threads.
class Model {
 public:
  // `source` is a path, or PATH:PROGRAM for a library with several. Throws std::runtime_error.
  explicit Model(const std::string& source);
  Model(const Model&) = delete;
  Model& operator=(const Model&) = delete;

  const kiln_program* program() const { return program_; }

  // From any number of threads. The pool grows to as many contexts as there are calls at once.
  // Throws std::invalid_argument if the model refuses the arguments, as it does a bad index.
  std::vector<Array> Run(std::vector<Array> arguments, const Sizes& sizes);

 private:
  using Context = std::unique_ptr<kiln_context, decltype(&kiln_context_destroy)>;
  Context NewContext() const;
  Context TakeContext();

  // These are destroyed from the last to the first.
  std::shared_ptr<void> library_;
  std::shared_ptr<std::FILE> weights_;
  std::string weights_name_;
  const kiln_program* program_ = nullptr;
  std::mutex mutex_;
  std::vector<Context> idle_;
};

#endif  // KILN_EXAMPLES_SERVER_MODEL_H_
