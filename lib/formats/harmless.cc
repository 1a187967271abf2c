#include "formats/harmless.h"

#include <algorithm>

#include "formats/names.h"
#include "formats/refusals.h"
#include "ir/backend_config.h"
#include "ir/status.h"

namespace kiln {
namespace {

struct Harmless {
  // Empty: any.
  std::string_view owner;
  // With a space before and after each. One that ends in a dot stands for a whole dialect.
  std::string_view names;
};

constexpr Harmless kHarmless[] = {
    // Notes for people and for tools.
    {"",
     " frontend_attributes metadata origin statistics mhlo.frontend_attributes"
     " mhlo.original_value jax.arg_info jax.result_info tf. tf_saved_model. torch. "},
    {"module", " debug_attributes origin_recovery_table "},
    // Where and when to compute. A module for several devices is refused by its count of them.
    {"",
     " async_execution_thread backend_config backend_config_payload cross_program_prefetch_index"
     " execution_thread parameter_replication schedule mhlo.is_same_data_across_replicas"
     " mhlo.memory_kind mhlo.parameter_replication mhlo.sharding sdy. "},
    {"",
     " channel_handle channel_id custom_call_schedule use_global_device_ids "
     "mhlo.execution_thread "},
    {"all-reduce", " mode "},
    {"all-reduce-start", " mode "},
    {"all-to-all", " concat_dimension split_count "},
    {"reduce-scatter", " mode "},
    {"domain", " domain "},
    {"module",
     " alias_passthrough_params allow_spmd_sharding_propagation_to_output"
     " allow_spmd_sharding_propagation_to_parameters mhlo.cross_program_prefetches"
     " mhlo.spmd_output_sharding mhlo.spmd_parameters_shardings mhlo.use_auto_spmd_partitioning "},
    // Layouts and the sharing of buffers, which Kiln chooses itself.
    {"",
     " constrain_layout output_operand_aliasing result_layout xla_shape mhlo.layout_mode"
     " mhlo.xla_shape "},
    {"module",
     " entry_computation_layout mhlo.xla_entry_computation_parameter_layouts"
     " mhlo.xla_entry_computation_parameter_tiles mhlo.xla_entry_computation_result_layout"
     " mhlo.xla_entry_computation_result_tiles "},
    {"argument", " jax.buffer_donor "},
    // Leave to be less exact, which Kiln does not take.
    {"plain-dot", " precision precision_config "},
    {"topk", " is_stable "},
    // What the types, the operands or the syntax say too.
    {"", " jax.const jax.global_constant jax.token jax.uses_shape_polymorphism mhlo.version "},
    {"module", " mhlo.is_dynamic sym_visibility "},
    {"computation", " function_type no_inline sym_visibility "},
    {"call", " composite_attributes is_composite name no_inline version "},
    {"convolution", " conv_kind convolution_kind "},
    {"map", " dimensions "},
    {"prefix-broadcast", " broadcast_sizes "},
    {"reduce", " across "},
    {"reshape", " dimensions inferred_dimension "},
    {"scan", " resultSegmentSizes scan_dim_size "},
    // XLA sets these on every custom call, and no function of Kiln's is told of them.
    {"custom-call", " batch_group_count feature_group_count "},
};

// The keys of the calls that Kiln serves itself, by target. One that ends in _ stands for a family.
constexpr Harmless kCallKeys[] = {
    {"ApproxTopK",
     " aggregate_to_topk is_fallback recall_target reduction_dim reduction_input_size_override "
     "top_k "},
    {"TopK", " is_stable order "},
    {"cpu_csr_sparse_dense_ffi", ""},
    {"cpu_digamma_ffi", ""},
    {"cpu_lgamma_ffi", ""},
    {"cu_lu_pivots_to_permutation", " permutation_size "},
    {"cu_tridiagonal_solve_perturbed", ""},
    {"cusolver_",
     " algorithm compute_uv full_matrices left lower reorder tol transpose transposed "},
    {"cusparse_gtsv2_ffi", ""},
    {"lapack_",
     " compute_left compute_right diag high left low mode side sort trans_x transpose uplo "},
    {"tridiagonal_solve_perturbed_ffi", ""},
};

bool IsAmong(std::string_view name, std::string_view names) {
  const auto has = [&](std::string_view word) {
    return names.find(Concat(" ", word, " ")) != names.npos;
  };
  const size_t dot = name.find('.');
  return name.find(' ') == name.npos &&
         (has(name) || (dot != name.npos && has(name.substr(0, dot + 1))));
}

}  // namespace

absl::Status SkipAttribute(std::string_view owner, std::string_view name,
                           const LoadOptions& options) {
  if (name == "sparsity" || name == "sparsity_config") return RefuseSparsity();
  if (name == "block_scaling_config") return RefuseBlockScaling();
  const auto lists_it = [&](const Harmless& row) {
    return (row.owner.empty() || row.owner == owner) && IsAmong(name, row.names);
  };
  return std::ranges::any_of(kHarmless, lists_it) ? absl::OkStatus() : SkipUnknown(name, options);
}

absl::Status CheckCallKeys(const CustomCallAttrs& call, const LoadOptions& options) {
  for (const auto& [target, keys] : kCallKeys) {
    if (target.ends_with('_') ? !call.target.starts_with(target) : call.target != target) continue;
    for (const std::string& key : ConfigKeys(call.backend_config)) {
      if (!IsAmong(key, keys)) KILN_RETURN_IF_ERROR(SkipUnknown(key, options));
    }
  }
  return absl::OkStatus();
}

absl::Status SkipUnknown(std::string_view name, const LoadOptions& options) {
  if (std::ranges::count(options.ignore_attributes, name) > 0) return absl::OkStatus();
  return Unimplemented("unknown attribute ", Excerpt(name),
                       ", which may change the result; if you know that it does not, name it in "
                       "--ignore-attribute");
}

}  // namespace kiln
