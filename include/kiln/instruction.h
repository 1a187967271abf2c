// One operation in a computation's dataflow graph.
#ifndef KILN_INSTRUCTION_H_
#define KILN_INSTRUCTION_H_

#include <cstdint>
#include <memory>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "absl/status/status.h"
#include "kiln/attributes.h"
#include "kiln/opcode.h"
#include "kiln/shape.h"

namespace kiln {

class HloComputation;

// Where in the user's program an instruction came from.
struct SourceInfo {
  std::string op_name, file;
  int line = 0;
};

class HloInstruction {
 public:
  struct Use {
    HloInstruction* user;
    int64_t operand;
  };

  HloInstruction(const HloInstruction&) = delete;
  HloInstruction& operator=(const HloInstruction&) = delete;

  Opcode opcode() const { return opcode_; }
  bool is(Opcode opcode) const { return opcode_ == opcode; }
  const Shape& shape() const { return shape_; }
  ElementType type() const { return shape_.type(); }
  const Dims& dims() const { return shape_.dims(); }
  HloComputation& parent() const { return *parent_; }
  // Unique in the computation, never reused, and below its id_limit(): an index for side tables.
  int64_t id() const { return id_; }
  // A hint that need not be unique: printing makes it so.
  const std::string& name() const { return name_; }

  const std::vector<HloInstruction*>& operands() const { return operands_; }
  HloInstruction* operand(int64_t i) const { return operands_[i]; }
  int64_t operand_count() const { return static_cast<int64_t>(operands_.size()); }
  const std::vector<HloComputation*>& callees() const { return callees_; }
  HloComputation* callee(int64_t i = 0) const { return callees_[i]; }

  // One entry for each operand slot that names this instruction. Being the root is not a use.
  const std::vector<Use>& uses() const { return uses_; }
  // Each user once, in order of id.
  std::vector<HloInstruction*> Users() const;
  bool IsRoot() const;

  // ops.def says which kind an opcode has. Asked for another, attrs_if gives null and the rest
  // throw.
  const Attrs& attrs() const { return attrs_; }
  template <typename T>
  const T& attrs() const {
    return std::get<T>(attrs_);
  }
  template <typename T>
  const T* attrs_if() const {
    return std::get_if<T>(&attrs_);
  }
  template <typename T>
  T& mutable_attrs() {
    return std::get<T>(attrs_);
  }

  // Null if unknown.
  const std::shared_ptr<const SourceInfo>& source() const { return source_; }
  // Kept only so that a module round-trips. Compilation starts by dropping them.
  const std::vector<HloInstruction*>& control_predecessors() const { return control_; }

  void set_name(std::string name) { name_ = std::move(name); }
  void set_shape(Shape shape) { shape_ = std::move(shape); }
  void set_source(std::shared_ptr<const SourceInfo> source) { source_ = std::move(source); }
  void set_callee(int64_t i, HloComputation* callee) { callees_[i] = callee; }
  void set_control_predecessors(std::vector<HloInstruction*> all) { control_ = std::move(all); }
  // Constant time.
  void SetOperand(int64_t i, HloInstruction* operand);
  void SetOperands(std::vector<HloInstruction*> operands);
  // Redirects the root and every use, except those by `replacement` itself. The replacement takes
  // this instruction's source if it has none.
  void ReplaceAllUsesWith(HloInstruction* replacement);

 private:
  friend class HloComputation;
  HloInstruction() = default;

  Opcode opcode_{};
  int64_t id_ = 0;
  HloComputation* parent_ = nullptr;
  Shape shape_;
  std::string name_;
  Attrs attrs_;
  std::vector<HloInstruction*> operands_;
  std::vector<int64_t> use_positions_;  // Where each operand slot stands in that operand's uses.
  std::vector<Use> uses_;
  std::vector<HloComputation*> callees_;
  std::vector<HloInstruction*> control_;
  std::shared_ptr<const SourceInfo> source_;
};

// The same status with "%dot.7 in main: " before its message.
absl::Status At(const HloInstruction& instruction, const absl::Status& status);

}  // namespace kiln

#endif  // KILN_INSTRUCTION_H_
