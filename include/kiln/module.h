// A whole program: its computations, its entry, and which results reuse which parameters.
#ifndef KILN_MODULE_H_
#define KILN_MODULE_H_

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "kiln/shape.h"

namespace kiln {

// Opaque outside Kiln.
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

  const std::string& name() const;
  std::vector<Shape> parameter_shapes() const;
  const Shape& result_shape() const;

  InputOutputAliasConfig& alias_config();
  const InputOutputAliasConfig& alias_config() const;

  // Whether compiled code keeps denormals, as PyTorch does. Otherwise it may flush them, as XLA
  // does.
  bool keeps_denormals() const;
  void set_keeps_denormals(bool keeps);

  // Null until it is set.
  HloComputation* entry() const;
  void set_entry(HloComputation* entry);

  // A deep copy that shares only the bytes of constants.
  std::unique_ptr<HloModule> Clone() const;

 private:
  friend class ModuleEditor;
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace kiln

#endif  // KILN_MODULE_H_
