#include "formats/stablehlo/calls.h"

#include "formats/refusals.h"
#include "formats/stablehlo/attributes.h"
#include "formats/writing.h"
#include "ir/status.h"

namespace kiln::stablehlo {
namespace {

constexpr int kTypedFfi = 4;

// Empty if there is no such attribute.
const Attribute& Get(const Attribute& all, std::string_view key) {
  static const auto& missing = *new Attribute;
  const Attribute* found = all.Find(key);
  return found != nullptr ? *found : missing;
}

// The op's own syntax has it first, without a key.
std::string NamedOrFirst(const Operation& op, std::string_view key) {
  const Attribute *first = op.attributes.FindUnnamed(0), *named = op.attributes.Find(key);
  return named != nullptr ? named->text : first != nullptr ? first->text : "";
}

absl::StatusOr<int64_t> IntegerOr(const Attribute& attribute, int64_t otherwise, const File& file) {
  KILN_ASSIGN_OR_RETURN(const Dims values, IntegersOf(attribute, file));
  return values.empty() ? otherwise : values[0];
}

// `layouts` has one for each of `shapes`, or none.
absl::StatusOr<std::vector<LaidOutShape>> LayOut(const std::vector<Shape>& shapes,
                                                 const Attribute& layouts, const File& file) {
  if (!layouts.items.empty() && layouts.items.size() != shapes.size())
    return InvalidArgument("it needs one layout for each array");
  std::vector<LaidOutShape> all;
  for (const Shape& shape : shapes) {
    all.push_back({shape, RowMajorLayouts(shape)});
    if (layouts.items.empty() || !shape.is_array()) continue;
    KILN_ASSIGN_OR_RETURN(all.back().layouts[0], IntegersOf(layouts.items[all.size() - 1], file));
    if (!IsLayout(all.back().layouts[0], shape.rank()))
      return InvalidArgument("a layout does not fit ", shape.ToString());
  }
  return all;
}

}  // namespace

std::vector<std::string> CalledSymbols(const Operation& op, Opcode opcode) {
  if (opcode == Opcode::kCall)
    return {NamedOrFirst(op, op.name.ends_with("composite") ? "decomposition" : "callee")};
  std::vector<std::string> symbols;
  for (const Attribute& symbol : Get(op.attributes, "called_computations").items)
    symbols.push_back(symbol.text);
  return symbols;
}

std::string CustomCallTarget(const Operation& op) { return NamedOrFirst(op, "call_target_name"); }

absl::Status ReadCustomCall(const Operation& op, const std::vector<Shape>& operands,
                            const File& file, DraftInstruction& call) {
  auto& attrs = std::get<CustomCallAttrs>(call.attrs);
  attrs.target = CustomCallTarget(op);
  attrs.has_side_effect = Get(op.attributes, "has_side_effect").text == "true";
  const Attribute& config =
      Get(op.attributes,
          op.attributes.Find("mhlo.backend_config") ? "mhlo.backend_config" : "backend_config");
  const bool is_dictionary = config.spelling.starts_with('{');
  attrs.backend_config = is_dictionary ? config.spelling : config.text;
  if (attrs.target == kShapeAssertion)
    attrs.backend_config = Get(op.attributes, "error_message").text;
  KILN_ASSIGN_OR_RETURN(const int64_t version,
                        IntegerOr(Get(op.attributes, "api_version"), 1, file));
  if (version < 0 || version > kTypedFfi)
    return Unimplemented("api_version ", version, " is unknown");
  attrs.api_version = is_dictionary ? kTypedFfi : static_cast<int>(version);

  KILN_ASSIGN_OR_RETURN(call.operand_constraints,
                        LayOut(operands, Get(op.attributes, "operand_layouts"), file));
  const Shape& result = call.shape->shape;
  KILN_ASSIGN_OR_RETURN(const std::vector<LaidOutShape> results,
                        LayOut(result.is_tuple() ? result.elements() : std::vector{result},
                               Get(op.attributes, "result_layouts"), file));
  for (const LaidOutShape& each : results)
    call.shape->layouts.insert(call.shape->layouts.end(), each.layouts.begin(), each.layouts.end());

  for (const Attribute& entry : Get(op.attributes, "output_operand_aliases").items) {
    DraftAlias& alias = call.aliases.emplace_back();
    KILN_ASSIGN_OR_RETURN(alias.result_index, IntegersOf(Get(entry, "output_tuple_indices"), file));
    KILN_ASSIGN_OR_RETURN(alias.operand, IntegerOr(Get(entry, "operand_index"), 0, file));
    KILN_ASSIGN_OR_RETURN(alias.operand_index,
                          IntegersOf(Get(entry, "operand_tuple_indices"), file));
  }
  return absl::OkStatus();
}

absl::Status ReadEntryAttributes(const Operation& module, const Operation& entry, const File& file,
                                 DraftModule& draft) {
  for (const Attribute& each : Get(module.attributes, "mhlo.frontend_attributes").items)
    KILN_RETURN_IF_ERROR(ReadFrontendAttribute(each.key, each.text, draft));
  InputOutputAliasConfig& config = draft.alias_config;
  for (const char* key : {"mhlo.num_partitions", "mhlo.num_replicas"}) {
    KILN_ASSIGN_OR_RETURN(const int64_t count, IntegerOr(Get(module.attributes, key), 1, file));
    KILN_RETURN_IF_ERROR(CheckOneDevice(key, count));
  }
  if (!Get(module.attributes, "mhlo.dynamic_parameter_bindings").items.empty())
    return RefuseParameterBinding();
  const Region& body = entry.regions[0];
  const bool has_one_result = body.operations.back().operands.size() == 1;
  const std::vector<Attribute>& generic = Get(entry.attributes, "arg_attrs").items;
  for (int64_t i = 0; i < std::ssize(body.arguments); ++i) {
    const Attribute& attributes =
        i < std::ssize(generic) ? generic[i] : body.arguments[i].attributes;
    KILN_ASSIGN_OR_RETURN(Dims result, IntegersOf(Get(attributes, "tf.aliasing_output"), file));
    if (!result.empty()) {
      config.aliases.push_back({has_one_result && result[0] == 0 ? Dims{} : result,
                                i,
                                {},
                                Get(attributes, "kiln.must_alias").text == "true"});
    } else if (Get(attributes, "jax.buffer_donor").text == "true") {
      config.donors.push_back({i});
    }
  }
  const Attribute& of_module = Get(module.attributes, "mhlo.input_output_alias");
  if (!config.aliases.empty()) return absl::OkStatus();
  for (const Attribute& listed : of_module.items) {
    const Attribute& parameter = Get(listed, "alias");
    InputOutputAliasConfig::Alias& alias = config.aliases.emplace_back();
    KILN_ASSIGN_OR_RETURN(alias.result_index, IntegersOf(Get(listed, "output_index"), file));
    if (has_one_result && alias.result_index == Dims{0}) alias.result_index.clear();
    KILN_ASSIGN_OR_RETURN(alias.parameter, IntegerOr(Get(parameter, "parameter_number"), 0, file));
    KILN_ASSIGN_OR_RETURN(alias.parameter_index,
                          IntegersOf(Get(parameter, "parameter_index"), file));
    alias.must_alias = Get(parameter, "kind").text == "must_alias";
  }
  return absl::OkStatus();
}

}  // namespace kiln::stablehlo
