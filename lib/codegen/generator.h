// The element generator: evaluates any fused expression for a vector of lanes.
#ifndef KILN_CODEGEN_GENERATOR_H_
#define KILN_CODEGEN_GENERATOR_H_

#include <map>
#include <utility>
#include <vector>

#include "codegen/loops.h"
#include "kiln/computation.h"

namespace kiln::codegen {

class Generator {
 public:
  // `parameters` are the buffers of the fusion's operands.
  Generator(Loops& loops, std::vector<Buffer> parameters)
      : loops_(loops), parameters_(std::move(parameters)) {}
  virtual ~Generator() = default;

  Loops& loops() const { return loops_; }
  Buffer& BufferOf(const HloInstruction& parameter);

  // The element at `index`, or one for each array of a tuple. Each is a scalar if the lanes agree,
  // and otherwise has the lanes of `index`.
  Values Evaluate(const HloInstruction& op, const Index& index);
  Value EvaluateOne(const HloInstruction& op, const Index& index) { return Evaluate(op, index)[0]; }

  // From now on `op` has this value, wherever it is asked for.
  void Give(const HloInstruction& op, Value value) { given_ = {&op, value}; }

  // The integer at `index` of `source`, clamped to [0, max].
  Affine Start(const HloInstruction& source, const Index& index, int64_t max);
  // CasesAt, with the code that finds the start indices.
  std::vector<ReadCase> Cases(const HloInstruction& op, const Index& index, const Index& inner);
  // FindInnerLimits, likewise.
  std::map<int64_t, Affine> InnerEnds(const HloInstruction& op, const Index& index);
  Values Read(const HloInstruction& op, const ReadCase& reads);

  // Where BulkOf `op` has what this element is made from. No condition may lie on the way.
  Value AddressOf(const HloInstruction& op, const Index& index);
  // The elements as memory has them, if only ops that move data lead to them.
  Value Bits(const HloInstruction& op, const Index& index);

  // The backend's choice: up to how many steps of a reducing op's loops are unrolled.
  virtual int64_t UnrolledSteps(const HloInstruction& op, const Index& index) const = 0;

 protected:
  // Evaluate, for an element that is not yet known.
  virtual Values Compute(const HloInstruction& op, const Index& index);

  std::pair<const HloInstruction*, Value> given_;

 private:
  Loops& loops_;
  std::vector<Buffer> parameters_;
  std::map<void*, Affine> starts_;
};

}  // namespace kiln::codegen

#endif  // KILN_CODEGEN_GENERATOR_H_
