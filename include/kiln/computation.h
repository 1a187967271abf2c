// A function: parameters, instructions and a root.
#ifndef KILN_COMPUTATION_H_
#define KILN_COMPUTATION_H_

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "kiln/instruction.h"
#include "kiln/module.h"

namespace kiln {

class HloComputation {
 public:
  HloModule& module() const { return *module_; }
  const std::string& name() const { return name_; }
  HloInstruction* root() const { return root_; }
  void set_root(HloInstruction* root) { root_ = root; }
  // By parameter number.
  const std::vector<HloInstruction*>& parameters() const { return parameters_; }
  HloInstruction* parameter(int64_t i) const { return parameters_[i]; }
  int64_t instruction_count() const { return count_; }
  int64_t id_limit() const { return static_cast<int64_t>(instructions_.size()); }
  // Null if it was removed.
  HloInstruction* WithId(int64_t id) const { return instructions_[id].get(); }

  // Unlike a Builder, checks nothing. A parameter is filed under its number, which the caller keeps
  // in bounds.
  HloInstruction* Add(Opcode opcode, Shape shape, std::vector<HloInstruction*> operands = {},
                      Attrs attrs = NoAttrs{}, std::vector<HloComputation*> callees = {});
  // Takes the next parameter number.
  HloInstruction* AddParameter(Shape shape);
  // A copy of `original`, from any computation, on other operands. Callees are shared.
  HloInstruction* AddClone(const HloInstruction& original, std::vector<HloInstruction*> operands);
  // Copies the body of `callee` with `arguments` for its parameters, and returns its root's copy.
  HloInstruction* AddInlined(const HloComputation& callee,
                             const std::vector<HloInstruction*>& arguments);

  // A use that remains is left null, which Verify refuses. Removing a parameter renumbers the later
  // ones.
  void Remove(HloInstruction* instruction);
  // Removes what neither the root nor a side effect needs, parameters aside. Says if it did.
  bool RemoveDeadInstructions();

  // Every instruction, operands first and otherwise in order of id. It is a snapshot, so a pass
  // may add instructions as it walks.
  std::vector<HloInstruction*> PostOrder() const;

  // The order to run in, or empty if none was chosen. Adding or removing an instruction clears it.
  const std::vector<HloInstruction*>& schedule() const { return schedule_; }
  void set_schedule(std::vector<HloInstruction*> schedule) { schedule_ = std::move(schedule); }

 private:
  friend class HloModule;
  HloComputation(HloModule& module, std::string name);

  HloModule* module_;
  std::string name_;
  std::vector<std::unique_ptr<HloInstruction>> instructions_;  // By id; null once removed.
  int64_t count_ = 0;
  std::vector<HloInstruction*> parameters_;
  HloInstruction* root_ = nullptr;
  std::vector<HloInstruction*> schedule_;
};

// Whether it must run even if nothing uses its result, for its own sake or that of a callee.
bool HasSideEffect(const HloInstruction& instruction);

}  // namespace kiln

#endif  // KILN_COMPUTATION_H_
