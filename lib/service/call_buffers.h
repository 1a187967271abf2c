// The buffers of one call, made from arrays of their true shapes.
#ifndef KILN_SERVICE_CALL_BUFFERS_H_
#define KILN_SERVICE_CALL_BUFFERS_H_

#include <cstdint>
#include <vector>

#include "absl/status/statusor.h"
#include "kiln/call_shapes.h"
#include "kiln/literal.h"

namespace kiln {

// How many arguments come before the symbols' own.
size_t ArrayCount(const Signature& signature);
// Such as "f32[batch,4]".
std::string ArgumentShapeText(const Signature& signature, int64_t argument);

// Checks the arguments, with or without the symbols' own after them.
absl::StatusOr<CallShapes> ShapesOfCall(const Signature& signature,
                                        const std::vector<Literal>& arguments);
// The arrays among `arguments`, and then the sizes.
std::vector<Literal> WithSizes(std::vector<Literal> arguments, const CallShapes& shapes);

class CallBuffers {
 public:
  // Which aliased results take the buffer of (a copy of) their argument.
  enum class InPlace : uint8_t { kWhereItMust, kWhereItMay };
  static absl::StatusOr<CallBuffers> For(const Signature& signature,
                                         const std::vector<Literal>& arguments, InPlace in_place);

  const std::vector<void*>& arguments() const { return argument_addresses_; }
  const std::vector<void*>& results() const { return result_addresses_; }
  // In their true shapes.
  std::vector<Literal> ReadResults() const;

 private:
  std::vector<Dims> result_dims_;
  std::vector<Literal> arguments_, results_;
  std::vector<void*> argument_addresses_, result_addresses_;
};

}  // namespace kiln

#endif  // KILN_SERVICE_CALL_BUFFERS_H_
