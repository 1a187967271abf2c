// A module as a file has it. Each reader fills in a draft, and Assemble makes the IR from it.
#ifndef KILN_FORMATS_DRAFT_H_
#define KILN_FORMATS_DRAFT_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "formats/demands.h"
#include "formats/layout.h"
#include "ir/status.h"
#include "kiln/instruction.h"
#include "kiln/load.h"
#include "kiln/module.h"

namespace kiln {

// The size of a dynamic dimension that has no bound, and whether a shape has such a one.
inline constexpr int64_t kOpen = -1;
bool IsOpen(const Shape& shape);
// The custom call in which JAX asserts something of sizes. Its backend config is the message.
inline constexpr char kShapeAssertion[] = "shape_assertion";

struct DraftAlias {
  ShapeIndex result_index;
  int64_t operand = 0;
  ShapeIndex operand_index;
};

// Instructions and computations refer to each other by their places in the draft's lists. Readers
// keep those in bounds and check shapes and layouts; nothing else is checked yet.
struct DraftInstruction {
  std::string name;
  Position position;
  Opcode opcode{};
  std::optional<LaidOutShape> shape;  // Inferred if absent.
  Attrs attrs;
  Demands demands;
  std::vector<int64_t> operands, control_predecessors, callees;
  std::shared_ptr<const SourceInfo> source;
  // Its last operands hold sizes, as those of StableHLO's dynamic_pad do.
  bool takes_sizes = false;

  // A constant's value: a literal for each leaf of its shape.
  std::vector<Literal> literals;
  // A custom call's demands on its buffers.
  std::optional<std::vector<LaidOutShape>> operand_constraints;
  std::vector<DraftAlias> aliases;
};

struct DraftComputation {
  std::string name;
  std::vector<DraftInstruction> instructions;
  int64_t root = 0;
  std::vector<int64_t> schedule;
};

struct DraftModule {
  std::string name;
  std::vector<DraftComputation> computations;
  int64_t entry = 0;
  InputOutputAliasConfig alias_config;
  bool keeps_denormals = false;
  SymbolicShapes symbolic_shapes;
};

// The frontend attribute of a module that keeps denormals.
inline constexpr char kDenormalsKey[] = "kiln.denormals", kKeepDenormals[] = "keep";

// Takes note of one of a module's frontend attributes. All but Kiln's own are hints.
absl::Status ReadFrontendAttribute(std::string_view key, std::string_view value,
                                   DraftModule& module);

// The tables that an instruction's stack_frame_id leads into. Ids count from 1.
struct StackFrames {
  struct Location {
    int64_t file_id = 0;
    int line = 0;
  };
  std::vector<std::string> files;
  std::vector<Location> locations;
  std::vector<int64_t> frame_location_ids;

  // `source`, with the frame's file and line if there is such a frame. Null if nothing is known.
  std::shared_ptr<const SourceInfo> Complete(SourceInfo source, int64_t frame_id) const;
};

// Orders the draft, removes its layouts, demands, special functions and tuple constants, and
// verifies the result.
absl::StatusOr<std::unique_ptr<HloModule>> Assemble(const DraftModule& draft,
                                                    const LoadOptions& options);

}  // namespace kiln

#endif  // KILN_FORMATS_DRAFT_H_
