#include "formats/fields.h"

#include "absl/strings/match.h"
#include "formats/names.h"
#include "ir/dims.h"
#include "ir/status.h"

namespace kiln {
namespace {

using Fields = std::vector<Field>;
using Names = std::span<const std::string_view>;
using enum Field::Presence;

// In the order of the enums' values.
constexpr std::string_view kDirections[] = {"EQ", "NE", "LT", "LE", "GT", "GE"};
constexpr std::string_view kOrders[] = {"", "TOTALORDER"};
constexpr std::string_view kNaturalOrders[] = {"FLOAT", "SIGNED", "UNSIGNED"};
constexpr std::string_view kTriStates[] = {"TRI_STATE_UNSPECIFIED", "TRI_STATE_TRUE"};
constexpr std::string_view kFalseStates[] = {"TRI_STATE_FALSE"};
constexpr std::string_view kShuffleModes[] = {"rotate"};
constexpr std::string_view kFfts[] = {"FFT", "IFFT", "RFFT", "IRFFT"};
constexpr std::string_view kTransposes[] = {"NO_TRANSPOSE", "TRANSPOSE", "ADJOINT"};
constexpr std::string_view kDistributions[] = {"rng_uniform", "rng_normal"};
constexpr std::string_view kAlgorithms[] = {"rng_default", "rng_three_fry", "rng_philox"};
constexpr std::string_view kApiVersions[] = {
    "API_VERSION_UNSPECIFIED", "API_VERSION_ORIGINAL", "API_VERSION_STATUS_RETURNING",
    "API_VERSION_STATUS_RETURNING_UNIFIED", "API_VERSION_TYPED_FFI"};
constexpr std::string_view kFusionKinds[] = {"kLoop", "kContraction", "kUpdate",
                                             "kSort", "kRow",         "kRoutine"};
constexpr std::string_view kXlaFusionKinds[] = {"kInput", "kOutput", "kCustom"};

template <typename T>
Choice OneOf(Names names, T& value, Names synonyms = {}) {
  const auto index = static_cast<size_t>(value);
  return {names, synonyms, names[index < names.size() ? index : 0],
          [&value](int i) { value = static_cast<T>(i); }};
}

// A field with the same name in both formats.
Field Same(std::string_view name, Field::Value value, Field::Presence presence = kOptional) {
  return {name, name, std::move(value), presence};
}

Fields WithTiling(Tiling& a, Fields fields) {
  return Join(std::move(fields),
              Fields{Same("tiled", &a.tiled), Same("depth_group", &a.depth_group),
                     Same("packed", &a.packed), Same("scale_block", &a.scale_block)});
}

Fields Describe(Opcode, NoAttrs&) { return {}; }
Fields Describe(Opcode, ConstantAttrs&) { return {}; }

Fields Describe(Opcode opcode, IndexAttrs& a) {
  switch (opcode) {
    case Opcode::kParameter:
      return {{"", "parameter_number", &a.index}};
    case Opcode::kIota:
      return {{"iota_dimension", "dimensions", &a.index, kRequired}};
    case Opcode::kGetTupleElement:
      return {{"index", "tuple_index", &a.index, kRequired}};
    default:
      return {Same("dimensions", OneDim{&a.index}, kRequired)};
  }
}

Fields Describe(Opcode opcode, DimsAttrs& a) {
  return {Same(opcode == Opcode::kDynamicSlice ? "dynamic_slice_sizes" : "dimensions", &a.dims,
               opcode == Opcode::kBroadcast ? kShown : kRequired)};
}

Fields Describe(Opcode, CompareAttrs& a) {
  return {{"direction", "comparison_direction", OneOf(kDirections, a.direction), kRequired},
          {"type", "comparison_type", OneOf(kOrders, a.total_order, kNaturalOrders)}};
}

Fields Describe(Opcode, SliceAttrs& a) { return {{"slice", "slice_dimensions", &a, kRequired}}; }

Fields Describe(Opcode, ShuffleAttrs& a) {
  const Choice rotate = {kShuffleModes, {}, kShuffleModes[0], [](int) {}};
  return {Same("dimensions", &a.dims, kRequired),
          {"mode", "", rotate, kRequired},
          {"shifts", "shuffle_mode.rotate.shifts", &a.shifts, kRequired}};
}

Fields Describe(Opcode, PadAttrs& a) {
  return {{"padding", "padding_config.dimensions", &a.padding}};
}

Fields Describe(Opcode, WindowAttrs& a) { return {{"window", "window.dimensions", &a.window}}; }

Fields Describe(Opcode, DotAttrs& a) {
  return WithTiling(a.tiling,
                    {{"lhs_batch_dims", "dot_dimension_numbers.lhs_batch_dimensions", &a.lhs_batch},
                     {"lhs_contracting_dims", "dot_dimension_numbers.lhs_contracting_dimensions",
                      &a.lhs_contracting, kShown},
                     {"rhs_batch_dims", "dot_dimension_numbers.rhs_batch_dimensions", &a.rhs_batch},
                     {"rhs_contracting_dims", "dot_dimension_numbers.rhs_contracting_dimensions",
                      &a.rhs_contracting, kShown}});
}

Fields Describe(Opcode, RaggedDotAttrs& a) {
#define KILN_IN(field) "ragged_dot_dimension_numbers." field
  return {
      {"lhs_batch_dims", KILN_IN("dot_dimension_numbers.lhs_batch_dimensions"), &a.dot.lhs_batch},
      {"lhs_contracting_dims", KILN_IN("dot_dimension_numbers.lhs_contracting_dimensions"),
       &a.dot.lhs_contracting, kShown},
      {"rhs_batch_dims", KILN_IN("dot_dimension_numbers.rhs_batch_dimensions"), &a.dot.rhs_batch},
      {"rhs_contracting_dims", KILN_IN("dot_dimension_numbers.rhs_contracting_dimensions"),
       &a.dot.rhs_contracting, kShown},
      {"lhs_ragged_dims", KILN_IN("lhs_ragged_dimensions"), &a.lhs_ragged, kRequired},
      {"rhs_group_dims", KILN_IN("rhs_group_dimensions"), &a.rhs_group}};
#undef KILN_IN
}

Fields Describe(Opcode, ConvolutionAttrs& a) {
#define KILN_IN(field) "convolution_dimension_numbers." field
  return WithTiling(a.tiling,
                    {{"window", "window.dimensions", &a.window},
                     {"dim_labels", "", &a, kRequired},
                     {"", KILN_IN("input_batch_dimension"), &a.input_batch},
                     {"", KILN_IN("input_feature_dimension"), &a.input_feature},
                     {"", KILN_IN("input_spatial_dimensions"), &a.input_spatial},
                     {"", KILN_IN("kernel_input_feature_dimension"), &a.kernel_input_feature},
                     {"", KILN_IN("kernel_output_feature_dimension"), &a.kernel_output_feature},
                     {"", KILN_IN("kernel_spatial_dimensions"), &a.kernel_spatial},
                     {"", KILN_IN("output_batch_dimension"), &a.output_batch},
                     {"", KILN_IN("output_feature_dimension"), &a.output_feature},
                     {"", KILN_IN("output_spatial_dimensions"), &a.output_spatial},
                     Same("feature_group_count", &a.feature_groups),
                     Same("batch_group_count", &a.batch_groups)});
#undef KILN_IN
}

Fields Describe(Opcode, GatherAttrs& a) {
#define KILN_BOTH(field) field, "gather_dimension_numbers." field
  return {{KILN_BOTH("offset_dims"), &a.offset_dims, kShown},
          {KILN_BOTH("collapsed_slice_dims"), &a.collapsed_slice_dims, kShown},
          {KILN_BOTH("start_index_map"), &a.start_index_map, kRequired},
          {KILN_BOTH("operand_batching_dims"), &a.operand_batching_dims},
          {KILN_BOTH("start_indices_batching_dims"), &a.indices_batching_dims},
          {KILN_BOTH("index_vector_dim"), &a.index_vector_dim, kRequired},
          {"slice_sizes", "gather_slice_sizes", &a.slice_sizes, kRequired},
          Same("indices_are_sorted", &a.indices_are_sorted)};
#undef KILN_BOTH
}

Fields Describe(Opcode, ScatterAttrs& a) {
#define KILN_BOTH(field) field, "scatter_dimension_numbers." field
  return {{KILN_BOTH("update_window_dims"), &a.update_window_dims, kShown},
          {KILN_BOTH("inserted_window_dims"), &a.inserted_window_dims, kShown},
          {KILN_BOTH("scatter_dims_to_operand_dims"), &a.scatter_dims_to_operand_dims, kRequired},
          {KILN_BOTH("input_batching_dims"), &a.operand_batching_dims},
          {KILN_BOTH("scatter_indices_batching_dims"), &a.indices_batching_dims},
          {KILN_BOTH("index_vector_dim"), &a.index_vector_dim, kRequired},
          Same("indices_are_sorted", &a.indices_are_sorted),
          Same("unique_indices", &a.unique_indices)};
#undef KILN_BOTH
}

Fields Describe(Opcode, ReducePrecisionAttrs& a) {
  return {Same("exponent_bits", &a.exponent_bits, kRequired),
          Same("mantissa_bits", &a.mantissa_bits, kRequired)};
}

Fields Describe(Opcode, SortAttrs& a) {
  return {Same("dimensions", OneDim{&a.dimension}, kRequired), Same("is_stable", &a.is_stable)};
}

Fields Describe(Opcode, TopKAttrs& a) {
  return {Same("k", &a.k, kRequired), Same("largest", &a.largest, kShown)};
}

Fields Describe(Opcode, BatchNormAttrs& a) {
  return {Same("epsilon", &a.epsilon, kRequired),
          Same("feature_index", &a.feature_index, kRequired)};
}

Fields Describe(Opcode, FftAttrs& a) {
  return {Same("fft_type", OneOf(kFfts, a.kind), kRequired),
          Same("fft_length", &a.lengths, kRequired)};
}

Fields Describe(Opcode, CholeskyAttrs& a) {
  return {{"lower", "cholesky_options.lower", &a.lower}};
}

Fields Describe(Opcode, TriangularSolveAttrs& a) {
#define KILN_BOTH(field) field, "triangular_solve_options." field
  return {{KILN_BOTH("left_side"), &a.left_side},
          {KILN_BOTH("lower"), &a.lower},
          {KILN_BOTH("unit_diagonal"), &a.unit_diagonal},
          {KILN_BOTH("transpose_a"), OneOf(kTransposes, a.transpose_a), kShown}};
#undef KILN_BOTH
}

Fields Describe(Opcode, RngAttrs& a) {
  return {Same("distribution", OneOf(kDistributions, a.distribution), kRequired)};
}

Fields Describe(Opcode, RngBitGeneratorAttrs& a) {
  return {{"algorithm", "rng_algorithm", OneOf(kAlgorithms, a.algorithm), kRequired}};
}

Fields Describe(Opcode, RngStateAttrs& a) { return {Same("delta", &a.delta, kRequired)}; }

Fields Describe(Opcode, ScanAttrs& a) {
  return {Same("dimensions", OneDim{&a.dimension}, kRequired),
          Same("num_carries", &a.num_carries, kShown),
          Same("is_reverse", &a.is_reverse),
          {"is_associative", "", &a.is_associative},
          {"", "is_associative", OneOf(kTriStates, a.is_associative, kFalseStates)}};
}

Fields Describe(Opcode opcode, CollectiveAttrs& a) {
  if (opcode == Opcode::kCollectivePermute || opcode == Opcode::kCollectivePermuteStart) {
    return {Same("source_target_pairs", &a.source_target_pairs, kRequired)};
  }
  return {Same("replica_groups", &a.replica_groups, kShown), Same("dimensions", &a.dims)};
}

Fields Describe(Opcode, CustomCallAttrs& a) {
  return {Same("custom_call_target", &a.target, kRequired),
          Same("custom_call_has_side_effect", &a.has_side_effect),
          {"api_version", "custom_call_api_version", OneOf(kApiVersions, a.api_version)},
          Same("backend_config", &a.backend_config)};
}

Fields Describe(Opcode, FusionAttrs& a) {
  return {{"kind", "fusion_kind", OneOf(kFusionKinds, a.kind, kXlaFusionKinds), kShown},
          Same("rows", &a.rows),
          Same("in_place", &a.in_place),
          Same("may_overwrite", &a.may_overwrite),
          Same("extents", &a.extents),
          Same("operand_rooms", &a.operand_rooms),
          Same("result_rooms", &a.result_rooms)};
}

}  // namespace

absl::Status Choice::Choose(std::string_view name) const {
  std::string known;
  for (size_t i = 0; i < names.size() + synonyms.size(); ++i) {
    const std::string_view option = i < names.size() ? names[i] : synonyms[i - names.size()];
    if (absl::EqualsIgnoreCase({name.data(), name.size()}, {option.data(), option.size()})) {
      set(i < names.size() ? static_cast<int>(i) : 0);
      return absl::OkStatus();
    }
    known += Concat(known.empty() ? "" : ", ", option);
  }
  return InvalidArgument(Excerpt(name), " is not one of ", known);
}

std::vector<Field> FieldsOf(Opcode opcode, Attrs& attrs) {
  return std::visit([opcode](auto& typed) { return Describe(opcode, typed); }, attrs);
}

}  // namespace kiln
