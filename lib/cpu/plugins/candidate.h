// A chain of ops as plug-ins see it.
#ifndef KILN_CPU_PLUGINS_CANDIDATE_H_
#define KILN_CPU_PLUGINS_CANDIDATE_H_

#include <deque>
#include <memory>
#include <string>
#include <vector>

#include "cpu/machine.h"
#include "kiln/builder.h"
#include "kiln/plugin.h"

namespace kiln::cpu {

class Candidate {
 public:
  static bool CanStartAt(const HloInstruction& op);
  Candidate(Op first, const Machine& machine);
  Candidate(const Candidate&) = delete;
  Candidate& operator=(const Candidate&) = delete;

  const Ops& chain() const { return chain_; }
  const std::vector<kiln_plugin_op>& ops() const { return ops_; }
  // Of the first `count` ops: what they read, and what Kiln's own code would take.
  Ops Inputs(int64_t count) const {
    return {inputs_.begin(), inputs_.begin() + inputs_up_to_[count - 1]};
  }
  double Cycles(int64_t count) const;

  // One line, which equal candidates share.
  std::string Description() const;
  // The chain alone. Its inputs are parameters, or the constants that they are.
  std::unique_ptr<HloModule> AsModule() const;

 private:
  void Add(Op op, const Machine& machine);
  kiln_plugin_array ArrayOf(const Shape& shape, Dims strides);
  kiln_plugin_array Operand(Op x);
  const Dims& Keep(Dims numbers) { return numbers_.emplace_back(std::move(numbers)); }

  Ops chain_, inputs_;
  Dims inputs_up_to_;
  std::vector<kiln_plugin_op> ops_;
  // What `ops_` points to.
  std::deque<Dims> numbers_;
  std::deque<std::vector<kiln_plugin_array>> operands_;
  std::deque<std::vector<kiln_plugin_attribute>> attributes_;
};

}  // namespace kiln::cpu

#endif  // KILN_CPU_PLUGINS_CANDIDATE_H_
