// A whole program: its computations, its entry, and which results reuse which parameters.
#ifndef KILN_MODULE_H_
#define KILN_MODULE_H_

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "kiln/abseil.h"
#include "kiln/shape.h"
#include "kiln/sizes.h"

namespace kiln {

class HloComputation;

struct InputOutputAliasConfig {
  // The result's leaf at `result_index` lives in the buffer of a parameter's leaf.
  struct Alias {
    ShapeIndex result_index;
    int64_t parameter = 0;
    ShapeIndex parameter_index;
    bool must_alias = false;
    bool operator==(const Alias&) const = default;
  };
  // A parameter's leaf that the compiler may pair with any result.
  struct Donor {
    int64_t parameter = 0;
    ShapeIndex parameter_index;
    bool operator==(const Donor&) const = default;
  };

  std::vector<Alias> aliases;
  std::vector<Donor> donors;
  bool operator==(const InputOutputAliasConfig&) const = default;
};

class HloModule {
 public:
  explicit HloModule(std::string name);
  HloModule(const HloModule&) = delete;
  HloModule& operator=(const HloModule&) = delete;
  ~HloModule();

  const std::string& name() const { return name_; }
  std::vector<Shape> parameter_shapes() const;
  const Shape& result_shape() const;

  InputOutputAliasConfig& alias_config() { return alias_config_; }
  const InputOutputAliasConfig& alias_config() const { return alias_config_; }

  SymbolicShapes& symbolic_shapes() { return symbolic_shapes_; }
  const SymbolicShapes& symbolic_shapes() const { return symbolic_shapes_; }

  // Whether compiled code keeps denormals, as PyTorch does. Otherwise it may flush them, as XLA
  // does.
  bool keeps_denormals() const { return keeps_denormals_; }
  void set_keeps_denormals(bool keeps) { keeps_denormals_ = keeps; }

  // Null until it is set.
  HloComputation* entry() const { return entry_; }
  void set_entry(HloComputation* entry) { entry_ = entry; }

  HloComputation* AddComputation(std::string_view name);
  // A copy of `original`, from any module. Callees are shared.
  HloComputation* AddClone(const HloComputation& original);
  // Removes what the entry does not reach. Says if it did.
  bool RemoveDeadComputations();

  // A deep copy that shares only the bytes of constants.
  std::unique_ptr<HloModule> Clone() const;

 private:
  std::string name_;
  std::vector<std::unique_ptr<HloComputation>> computations_;
  HloComputation* entry_ = nullptr;
  InputOutputAliasConfig alias_config_;
  SymbolicShapes symbolic_shapes_;
  bool keeps_denormals_ = false;
};

// The computations that the entry reaches, callees first, so the entry is last.
std::vector<HloComputation*> Computations(const HloModule& module);

// Checks all that the rest of Kiln assumes of a module: its structure, every instruction's
// attributes and shape, its limits, its schedules and its alias config. An error names the
// instruction.
absl::Status Verify(const HloModule& module);

}  // namespace kiln

#endif  // KILN_MODULE_H_
