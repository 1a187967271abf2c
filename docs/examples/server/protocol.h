// The bodies of the Open Inference Protocol (KServe v2), with its binary tensor extension.
#ifndef KILN_EXAMPLES_SERVER_PROTOCOL_H_
#define KILN_EXAMPLES_SERVER_PROTOCOL_H_

#include <optional>
#include <string>

#include "model.h"

struct Body {
  std::string bytes;
  // If set, only so many bytes are JSON, and the bytes of tensors follow them.
  std::optional<size_t> json_bytes = std::nullopt;
};

// Throws std::runtime_error if the model has a type that the protocol lacks.
Body ModelMetadata(const std::string& name, const Model& model);

// Throws std::invalid_argument, with the cause, if the request is at fault.
Body Infer(const std::string& name, Model& model, const Body& request);

Body ErrorBody(const std::string& cause);

#endif  // KILN_EXAMPLES_SERVER_PROTOCOL_H_
