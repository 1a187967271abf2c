// The protocol's element types, and their form in JSON.
#ifndef KILN_EXAMPLES_SERVER_DATATYPES_H_
#define KILN_EXAMPLES_SERVER_DATATYPES_H_

#include <kiln/runtime.h>

#include <nlohmann/json.hpp>

// JSON has no numbers for these, so they are strings.
inline constexpr const char *kNan = "NaN", *kInfinity = "Infinity", *kMinusInfinity = "-Infinity";

struct Datatype {
  const char* name;
  size_t bytes;
  // False if the type cannot hold the value.
  bool (*read)(const nlohmann::json& value, char* element);
  nlohmann::json (*write)(const char* element);
};

// Throws std::runtime_error for a type that the protocol lacks.
const Datatype& DatatypeOf(const kiln_buffer_info& info);

#endif  // KILN_EXAMPLES_SERVER_DATATYPES_H_
