#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_join.h"
#include "formats/hlo_text.h"
#include "formats/names.h"
#include "formats/text/values.h"
#include "formats/writing.h"
#include "ir/status.h"

namespace kiln {
namespace {

constexpr int64_t kMaxUnelidedElements = 16;

std::string Braced(const std::vector<std::string>& items) {
  return Concat("{", absl::StrJoin(items, ", "), "}");
}

std::string BufferText(int64_t number, const ShapeIndex& index, std::string_view more = "") {
  return Concat("(", number, ", ", IntegersText(index), more, ")");
}

class Printer {
 public:
  explicit Printer(const HloTextOptions& options) : options_(options) {}

  std::string Run(const HloModule& module) && {
    PrintHeader(module);
    const std::vector<HloComputation*> computations = Computations(module);
    const std::vector<std::string> names = UniqueNamesOf(computations);
    for (size_t i = 0; i < computations.size(); ++i) {
      computation_names_[computations[i]] = names[i];
      out_ += Concat(computations[i] == module.entry() ? "\nENTRY %" : "\n%", names[i], " {\n");
      PrintBody(*computations[i]);
      out_ += "}\n";
    }
    return std::move(out_);
  }

 private:
  void PrintAttribute(std::string_view key, std::string_view value) {
    out_.append(", ").append(key).append("=").append(value);
  }

  void PrintHeader(const HloModule& module) {
    out_ += "HloModule " + SafeName(module.name());
    if (module.entry() != nullptr && !module.entry()->schedule().empty()) {
      PrintAttribute("is_scheduled", "true");
    }
    std::vector<std::string> aliases, donors;
    for (const InputOutputAliasConfig::Alias& alias : module.alias_config().aliases) {
      aliases.push_back(Concat(IntegersText(alias.result_index), ": ",
                               BufferText(alias.parameter, alias.parameter_index,
                                          alias.must_alias ? ", must-alias" : ", may-alias")));
    }
    for (const InputOutputAliasConfig::Donor& donor : module.alias_config().donors) {
      donors.push_back(BufferText(donor.parameter, donor.parameter_index));
    }
    auto spaced = [](const auto& items) { return Concat("{ ", absl::StrJoin(items, ", "), " }"); };
    if (!aliases.empty()) PrintAttribute("input_output_alias", spaced(aliases));
    if (!donors.empty()) PrintAttribute("buffer_donor", spaced(donors));
    std::vector<std::string> frontend;
    for (const auto& [key, value] : FrontendAttributes(module))
      frontend.push_back(Concat(key, "=", Quoted(value)));
    if (!frontend.empty())
      PrintAttribute("frontend_attributes", Concat("{", absl::StrJoin(frontend, ","), "}"));
    out_ += '\n';
  }

  void PrintBody(const HloComputation& computation) {
    const std::vector<HloInstruction*> order = WritingOrder(computation);
    const std::vector<std::string> names = UniqueNamesOf(order);
    names_.assign(computation.id_limit(), "");
    for (size_t i = 0; i < order.size(); ++i) names_[order[i]->id()] = "%" + names[i];
    for (const HloInstruction* instruction : order) PrintInstruction(*instruction);
  }

  std::string NamesText(const std::vector<HloInstruction*>& instructions) const {
    return absl::StrJoin(instructions, ", ", [&](std::string* out, const HloInstruction* each) {
      *out += names_[each->id()];
    });
  }

  void PrintInstruction(const HloInstruction& instruction) {
    const bool has_layouts = HasLayouts(instruction);
    out_ += Concat(instruction.IsRoot() ? "  ROOT " : "  ", names_[instruction.id()], " = ",
                   has_layouts ? ShapeText(instruction.shape(), ResultLayouts(instruction))
                               : instruction.shape().ToString(),
                   " ", Name(instruction.opcode()), "(");
    PrintOperands(instruction);
    out_ += ')';
    PrintFields(instruction);
    PrintCallees(instruction);
    if (instruction.is(Opcode::kCustomCall)) PrintBufferDemands(instruction);
    if (!instruction.control_predecessors().empty()) {
      PrintAttribute("control-predecessors",
                     Braced({NamesText(instruction.control_predecessors())}));
    }
    if (options_.source_info && instruction.source() != nullptr) PrintSource(*instruction.source());
    out_ += '\n';
  }

  void PrintOperands(const HloInstruction& instruction) {
    if (instruction.is(Opcode::kParameter)) {
      out_ += Concat(instruction.attrs<IndexAttrs>().index);
    } else if (!instruction.is(Opcode::kConstant)) {
      out_ += NamesText(instruction.operands());
    } else if (options_.elide_large_constants &&
               instruction.shape().element_count() > kMaxUnelidedElements) {
      out_ += "{...}";
    } else {
      AppendLiteral(instruction.attrs<ConstantAttrs>().literal, out_);
    }
  }

  void PrintFields(const HloInstruction& instruction) {
    Attrs attrs = instruction.attrs(), defaults = DefaultAttrs(instruction.opcode());
    const std::vector<Field> fields = FieldsOf(instruction.opcode(), attrs);
    const std::vector<Field> default_fields = FieldsOf(instruction.opcode(), defaults);
    for (size_t i = 0; i < fields.size(); ++i) {
      if (fields[i].text_name.empty()) continue;
      const std::string text = ValueText(fields[i].value);
      if (fields[i].presence != Field::Presence::kOptional ||
          text != ValueText(default_fields[i].value)) {
        PrintAttribute(fields[i].text_name, text);
      }
    }
  }

  void PrintCallees(const HloInstruction& instruction) {
    std::vector<std::string> names;
    for (const HloComputation* callee : instruction.callees()) {
      names.push_back("%" + computation_names_[callee]);
    }
    if (names.empty()) return;
    switch (instruction.opcode()) {
      case Opcode::kWhile:
        PrintAttribute("condition", names.back());
        return PrintAttribute("body", names[0]);
      case Opcode::kSelectAndScatter:
        PrintAttribute("select", names[0]);
        return PrintAttribute("scatter", names.back());
      case Opcode::kConditional:
        if (instruction.operand(0)->type() != ElementType::kPred) {
          return PrintAttribute("branch_computations", Braced(names));
        }
        PrintAttribute("true_computation", names[0]);
        return PrintAttribute("false_computation", names.back());
      case Opcode::kCustomCall:
        return PrintAttribute("called_computations", Braced(names));
      case Opcode::kFusion:
      case Opcode::kAsyncStart:
        return PrintAttribute("calls", names[0]);
      default:
        return PrintAttribute("to_apply", names[0]);
    }
  }

  void PrintBufferDemands(const HloInstruction& call) {
    if (HasLayouts(call)) {
      std::vector<std::string> shapes;
      for (int64_t i = 0; i < call.operand_count(); ++i) {
        shapes.push_back(ShapeText(call.operand(i)->shape(), OperandLayouts(call, i)));
      }
      PrintAttribute("operand_layout_constraints", Braced(shapes));
    }
    std::vector<std::string> aliases;
    for (const DraftAlias& alias : OperandAliases(call)) {
      aliases.push_back(IntegersText(alias.result_index) + ": " + BufferText(alias.operand, {}));
    }
    if (!aliases.empty()) PrintAttribute("output_to_operand_aliasing", Braced(aliases));
  }

  void PrintSource(const SourceInfo& source) {
    std::vector<std::string> parts;
    if (!source.op_name.empty()) parts.push_back("op_name=" + Quoted(source.op_name));
    if (!source.file.empty()) {
      parts.push_back(Concat("source_file=", Quoted(source.file), " source_line=", source.line));
    }
    if (!parts.empty()) PrintAttribute("metadata", Braced({absl::StrJoin(parts, " ")}));
  }

  const HloTextOptions& options_;
  std::string out_;
  absl::flat_hash_map<const HloComputation*, std::string> computation_names_;
  std::vector<std::string> names_;  // Of the computation in hand, by id.
};

}  // namespace

std::string ToHloText(const HloModule& module, const HloTextOptions& options) {
  return Printer(options).Run(module);
}

}  // namespace kiln
