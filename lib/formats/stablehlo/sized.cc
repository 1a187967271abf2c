#include "formats/stablehlo/sized.h"

#include <algorithm>

#include "formats/draft.h"
#include "formats/stablehlo/attributes.h"
#include "formats/stablehlo/calls.h"

namespace kiln::stablehlo {
namespace {

using enum Opcode;

// By an op's name, or by the target of a custom call.
constexpr std::pair<std::string_view, Opcode> kSizedOps[] = {
    {"dynamic-broadcast-in-dim", kBroadcast},
    {"dynamic-conv", kConvolution},
    {"dynamic-gather", kGather},
    {"dynamic-iota", kIota},
    {"dynamic-pad", kPad},
    {"dynamic-reshape", kReshape},
    {"real-dynamic-slice", kSlice},
    {"stablehlo.dynamic_reduce_window", kReduceWindow},
    {"stablehlo.dynamic_rng_bit_generator", kRngBitGenerator},
    {"stablehlo.dynamic_top_k", kTopK},
    {kShapeAssertion, kCustomCall},
};

bool IsBounded(const Shape& shape) { return shape.has_dynamic_dims() && !IsOpen(shape); }

}  // namespace

std::optional<Opcode> SizedOpcode(const Operation& op, const std::string& name,
                                  const std::vector<Shape>& operands) {
  // HLO has an op of its own for that.
  if (name == "dynamic-reshape" && (std::ranges::any_of(operands, IsBounded) ||
                                    std::ranges::any_of(op.result_shapes, IsBounded)))
    return std::nullopt;
  const bool is_call = name == "custom-call";
  for (const auto& [spelling, opcode] : kSizedOps) {
    if (spelling == (is_call ? CustomCallTarget(op) : name)) return opcode;
  }
  const bool has_shapes = is_call && op.attributes.Find("indices_of_shape_operands") != nullptr;
  return has_shapes ? std::optional(kCustomCall) : std::nullopt;
}

absl::StatusOr<Attrs> ReadSizedAttributes(Opcode opcode, const Operation& op,
                                          const std::vector<Shape>& operands, const File& file) {
  // Hints, and what any custom call has.
  for (const char* key : {"api_version", "has_side_effect", "is_stable",
                          "known_expanding_dimensions", "known_nonexpanding_dimensions"})
    op.attributes.Find(key);
  if (opcode == kConvolution) KILN_RETURN_IF_ERROR(ReadDemands(opcode, op).status());
  const bool has_own = opcode == kBroadcast || opcode == kConvolution || opcode == kGather ||
                       opcode == kIota || opcode == kRngBitGenerator;
  return has_own ? ReadAttributes(opcode, op, operands, file) : DefaultAttrs(opcode);
}

}  // namespace kiln::stablehlo
