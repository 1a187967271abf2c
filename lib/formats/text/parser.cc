#include <algorithm>
#include <map>
#include <optional>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "formats/draft.h"
#include "formats/harmless.h"
#include "formats/hlo_text.h"
#include "formats/refusals.h"
#include "formats/text/values.h"
#include "ir/dims.h"
#include "ir/shape_inference.h"
#include "ir/status.h"

namespace kiln {
namespace {

// Of instructions that are written as operands of others.
constexpr int kMaxOperandDepth = 128;

using Places = absl::flat_hash_map<std::string_view, int64_t>;

// Which of an instruction's callees an attribute names.
std::optional<size_t> CalleeSlot(std::string_view key) {
  for (std::string_view first : {"to_apply", "calls", "body", "select", "true_computation"}) {
    if (key == first) return 0;
  }
  if (key == "condition" || key == "scatter" || key == "false_computation") return 1;
  return std::nullopt;
}

// A sharding over several devices holds, for one, devices=[2,1].
absl::Status CheckSharding(std::string_view text) {
  constexpr std::string_view kKey = "devices=[";
  for (size_t at = text.find(kKey); at != std::string_view::npos; at = text.find(kKey, at + 1)) {
    const size_t end = text.find_first_not_of("1,", at + kKey.size());
    if (end == std::string_view::npos || text[end] != ']' ||
        text.substr(at, end - at).find("11") != std::string_view::npos) {
      return RefuseSeveralDevices("sharding");
    }
  }
  return CheckMeshes(text);
}

class Parser {
 public:
  Parser(std::string_view text, const LoadOptions& options) : in_(text), options_(options) {}

  absl::StatusOr<DraftModule> Run() && {
    module_.name = "module";
    if (in_.AcceptWord("HloModule")) ParseHeader();
    ParseStackFrames();
    do {
      ParseComputation();
    } while (!in_.AtEnd());
    KILN_RETURN_IF_ERROR(in_.status());
    module_.entry = entry_.value_or(std::ssize(module_.computations) - 1);
    return std::move(module_);
  }

 private:
  // Calls `value` for each ", key=".
  void ParseAttributes(absl::FunctionRef<void(std::string_view key)> value) {
    std::vector<std::string_view> seen;
    while (in_.Accept(",")) {
      const Position start = in_.position();
      const std::string_view key = in_.Word("an attribute");
      constexpr size_t kMaxAttributes = 256;
      if (std::find(seen.begin(), seen.end(), key) != seen.end()) {
        in_.FailAt(start, InvalidArgument("attribute ", key, " is given twice"));
      } else if (seen.size() == kMaxAttributes) {
        in_.FailAt(start, InvalidArgument("there are more than ", kMaxAttributes, " attributes"));
      }
      seen.push_back(key);
      in_.Expect("=");
      value(key);
    }
  }

  void Skip(std::string_view owner, std::string_view key) {
    in_.Fail(SkipAttribute(owner, key, options_));
    in_.Raw();
  }

  void ParseHeader() {
    module_.name = in_.Name();
    ParseAttributes([&](std::string_view key) {
      const Position start = in_.position();
      if (key == "is_scheduled") {
        is_scheduled_ = in_.Boolean();
      } else if (key == "input_output_alias") {
        in_.List("{}", [&] { ParseInputOutputAlias(); });
      } else if (key == "buffer_donor") {
        in_.List("{}", [&] {
          auto& donor = module_.alias_config.donors.emplace_back();
          ParseBuffer(donor.parameter, donor.parameter_index);
          in_.Expect(")");
        });
      } else if (key == "num_partitions" || key == "replica_count") {
        in_.FailAt(start, CheckOneDevice(key, in_.Integer()));
      } else if (key == "frontend_attributes") {
        in_.Record([&](std::string_view name) {
          const std::string value = in_.At('"') ? in_.String() : std::string(in_.Raw());
          in_.FailAt(start, ReadFrontendAttribute(name, value, module_));
        });
      } else {
        Skip("module", key);
      }
    });
  }

  // The start of "(2, {0})".
  void ParseBuffer(int64_t& number, ShapeIndex& index) {
    in_.Expect("(");
    number = in_.Integer();
    in_.Expect(",");
    index = in_.Integers();
  }

  // {1}: (2, {0}, may-alias)
  void ParseInputOutputAlias() {
    auto& alias = module_.alias_config.aliases.emplace_back();
    alias.result_index = in_.Integers();
    in_.Expect(":");
    ParseBuffer(alias.parameter, alias.parameter_index);
    if (in_.Accept(",")) {
      alias.must_alias = in_.AcceptWord("must-alias");
      if (!alias.must_alias && !in_.AcceptWord("may-alias"))
        in_.Expected("may-alias or must-alias");
    }
    in_.Expect(")");
  }

  void ParseTable(std::string_view title, absl::FunctionRef<void()> row) {
    if (!in_.AcceptWord(title)) return;
    while (in_.AtDigit()) {
      in_.Integer();
      row();
    }
  }

  void ParseStackFrames() {
    ParseTable("FileNames", [&] { frames_.files.push_back(in_.String()); });
    ParseTable("FunctionNames", [&] { in_.String(); });
    ParseTable("FileLocations", [&] {
      StackFrames::Location& location = frames_.locations.emplace_back();
      in_.Record([&](std::string_view key) {
        const int64_t value = in_.Integer();
        if (key == "file_name_id") location.file_id = value;
        if (key == "line") location.line = static_cast<int>(value);
      });
    });
    ParseTable("StackFrames", [&] {
      int64_t& location_id = frames_.frame_location_ids.emplace_back();
      in_.Record([&](std::string_view key) {
        const int64_t value = in_.Integer();
        if (key == "file_location_id") location_id = value;
      });
    });
  }

  void ParseComputation() {
    const Position start = in_.position();
    const bool is_entry = in_.AcceptWord("ENTRY");
    if (in_.PeekWord().empty() && !in_.At('%')) in_.Expected("a computation");
    const std::string_view name = in_.Name();
    computation_ = {.name = std::string(name)};
    instructions_ = Places();
    elements_.clear();
    if (in_.At('(')) SkipSignature();
    ParseBody();
    ParseAttributes([&](std::string_view key) { Skip("computation", key); });

    const int64_t place = AddComputation(std::move(computation_));
    if (!computations_.emplace(name, place).second) {
      in_.FailAt(start, InvalidArgument("computation ", name, " is defined twice"));
    }
    if (is_entry && std::exchange(entry_, place)) {
      in_.FailAt(start, InvalidArgument("there is a second ENTRY"));
    }
  }

  int64_t AddComputation(DraftComputation computation) {
    if (is_scheduled_) computation.schedule = Sequence(0, std::ssize(computation.instructions));
    module_.computations.push_back(std::move(computation));
    return std::ssize(module_.computations) - 1;
  }

  // (x: f32[], y: f32[]) -> f32[] repeats what the body says.
  void SkipSignature() {
    in_.List("()", [&] {
      in_.Name();
      in_.Expect(":");
      ParseShape(in_);
    });
    in_.Expect("->");
    ParseShape(in_);
  }

  void ParseBody() {
    std::optional<int64_t> root;
    in_.Expect("{");
    do {
      const Position start = in_.position();
      const bool is_root = in_.AcceptWord("ROOT");
      if (in_.PeekWord().empty() && !in_.At('%')) in_.Expected("an instruction");
      const std::string_view name = in_.Name();
      in_.Expect("=");
      const int64_t place = ParseInstruction(name, start, ParseOptionalShape(), 0);
      if (!instructions_.emplace(name, place).second) {
        in_.FailAt(start, InvalidArgument("%", name, " is defined twice"));
      }
      if (is_root && std::exchange(root, place)) {
        in_.FailAt(start, InvalidArgument("there is a second ROOT"));
      }
    } while (in_.ok() && !in_.Accept("}"));
    computation_.root = root.value_or(std::ssize(computation_.instructions) - 1);
  }

  std::optional<LaidOutShape> ParseOptionalShape() {
    if (!AtShape(in_)) return std::nullopt;
    return ParseShape(in_);
  }

  // From the opcode on. An instruction at a depth above 0 is an operand, and has no attributes.
  int64_t ParseInstruction(std::string_view name, Position start, std::optional<LaidOutShape> shape,
                           int depth) {
    DraftInstruction draft{.name = std::string(name), .position = start, .shape = std::move(shape)};
    const bool is_async = ParseOpcode(draft);
    draft.attrs = DefaultAttrs(draft.opcode);
    ParseOperands(draft, depth);

    std::vector<Field> fields = FieldsOf(draft.opcode, draft.attrs);
    if (depth == 0) {
      ParseAttributes([&](std::string_view key) { ParseAttribute(key, fields, draft); });
    }
    for (const Field& field : fields) {
      if (field.presence != Field::Presence::kRequired) continue;
      in_.FailAt(start,
                 InvalidArgument(Name(draft.opcode), " needs the attribute ", field.text_name));
    }
    if (Contains(draft.callees, -1)) {
      in_.FailAt(start, InvalidArgument(Name(draft.opcode), " lacks one of its computations"));
    }
    if (is_async && in_.ok()) WrapInAsyncStart(draft);
    computation_.instructions.push_back(std::move(draft));
    return std::ssize(computation_.instructions) - 1;
  }

  // XLA writes the async-start of a negate as negate-start, and what follows it as negate-update
  // and negate-done. Says whether this is such a start; then the opcode is that of the negate.
  bool ParseOpcode(DraftInstruction& draft) {
    const Position start = in_.position();
    const std::string_view word = in_.Word("an opcode");
    std::optional<Opcode> opcode = OpcodeNamed(word);
    bool is_async = false;
    if (!opcode) {
      const std::string_view stem = word.substr(0, word.rfind('-'));
      const std::string_view suffix = word.substr(stem.size());
      const std::optional<Opcode> wrapped = OpcodeNamed(stem);
      is_async = wrapped && suffix == "-start";
      if (wrapped) opcode = is_async ? wrapped : OpcodeNamed(Concat("async", suffix));
    }
    if (!opcode) in_.FailAt(start, RefuseOpcode(word));
    draft.opcode = opcode.value_or(Opcode::kTuple);
    return is_async;
  }

  // Moves `draft` into a computation of its own, and puts an async-start in its place.
  void WrapInAsyncStart(DraftInstruction& draft) {
    const Shape shape = draft.shape ? draft.shape->shape : Shape();
    if (!shape.is_tuple() || shape.elements().size() < 2 || !shape.elements()[0].is_tuple() ||
        shape.elements()[0].elements().size() != draft.operands.size() || draft.operands.empty()) {
      return in_.FailAt(draft.position, InvalidArgument("expected ((operands), result, ...)"));
    }
    const std::vector<LaidOutShape> parts = ElementsOf(*draft.shape);
    DraftComputation body{.name = draft.name, .root = std::ssize(draft.operands)};
    for (const LaidOutShape& operand : ElementsOf(parts[0])) {
      body.instructions.push_back({.name = "parameter",
                                   .opcode = Opcode::kParameter,
                                   .shape = operand,
                                   .attrs = IndexAttrs{std::ssize(body.instructions)}});
    }
    DraftInstruction& inner = body.instructions.emplace_back(draft);
    inner.shape = parts[1];
    inner.operands = Sequence(0, body.root);
    inner.control_predecessors.clear();
    draft.opcode = Opcode::kAsyncStart;
    draft.attrs = NoAttrs{};
    draft.callees = {AddComputation(std::move(body))};
  }

  void ParseOperands(DraftInstruction& draft, int depth) {
    if (draft.opcode != Opcode::kParameter && draft.opcode != Opcode::kConstant) {
      return in_.List("()", [&] { draft.operands.push_back(ParseOperand(depth + 1)); });
    }
    if (!draft.shape) return in_.FailAt(draft.position, InvalidArgument("the shape is missing"));
    in_.Expect("(");
    if (draft.opcode == Opcode::kParameter) {
      draft.attrs = IndexAttrs{in_.Integer()};
    } else {
      draft.literals = ParseLiterals(in_, draft.shape->shape);
    }
    in_.Expect(")");
  }

  int64_t ParseOperand(int depth) {
    const Position start = in_.position();
    std::optional<LaidOutShape> shape = ParseOptionalShape();
    Scanner ahead = in_;
    const std::string_view name = ahead.Name();
    if (ahead.At('(')) {
      if (depth <= kMaxOperandDepth) return ParseInstruction(name, start, std::move(shape), depth);
      in_.Fail(InvalidArgument("operands nest deeper than the limit of ", kMaxOperandDepth));
    }
    const int64_t place = ParseValueReference();
    if (!in_.ok() || !shape) return place;
    const std::optional<LaidOutShape>& defined = computation_.instructions[place].shape;
    if (defined && !SameBounds(defined->shape, shape->shape)) {
      in_.FailAt(start, InvalidArgument("%", name, " is ", defined->shape.ToString(), ", not ",
                                        shape->shape.ToString()));
    }
    return place;
  }

  // XLA may write a get-tuple-element in place, as in %tuple#1#0.
  int64_t ParseValueReference() {
    int64_t place = ParseReference(instructions_, "%");
    while (in_.ok() && in_.AcceptJoined('#')) {
      const Position start = in_.position();
      const Dims& elements = ElementsAt(place, start);
      const int64_t index = in_.Integer();
      if (index >= 0 && index < std::ssize(elements)) {
        place = elements[index];
      } else {
        in_.FailAt(start, InvalidArgument("the declared shape has no element ", index));
      }
    }
    return place;
  }

  // The first call for a tuple adds a get-tuple-element for each of its elements.
  const Dims& ElementsAt(int64_t tuple, Position start) {
    Dims& places = elements_[tuple];
    if (!places.empty() || !computation_.instructions[tuple].shape) return places;
    for (LaidOutShape& shape : ElementsOf(*computation_.instructions[tuple].shape)) {
      computation_.instructions.push_back({.name = "element",
                                           .position = start,
                                           .opcode = Opcode::kGetTupleElement,
                                           .shape = std::move(shape),
                                           .attrs = IndexAttrs{std::ssize(places)},
                                           .operands = {tuple}});
      places.push_back(std::ssize(computation_.instructions) - 1);
    }
    return places;
  }

  int64_t ParseReference(const Places& places, std::string_view kind) {
    const Position start = in_.position();
    const std::string_view name = in_.Name();
    if (const auto found = places.find(name); found != places.end()) return found->second;
    in_.FailAt(start, InvalidArgument(kind, name, " is not defined before its use"));
    return 0;
  }

  // Takes the field that it reads off the list.
  void ParseAttribute(std::string_view key, std::vector<Field>& fields, DraftInstruction& draft) {
    const Position start = in_.position();
    const auto field = std::find_if(fields.begin(), fields.end(),
                                    [&](const Field& each) { return each.text_name == key; });
    if (!in_.ok()) return;
    if (field != fields.end()) {
      ParseValue(in_, field->value);
      fields.erase(field);
    } else if (const std::optional<size_t> slot = CalleeSlot(key)) {
      draft.callees.resize(std::max(draft.callees.size(), *slot + 1), -1);
      draft.callees[*slot] = ParseReference(computations_, "computation ");
    } else if (key == "branch_computations" || key == "called_computations") {
      in_.List("{}",
               [&] { draft.callees.push_back(ParseReference(computations_, "computation ")); });
    } else if (key == "control-predecessors") {
      in_.List("{}", [&] { draft.control_predecessors.push_back(ParseValueReference()); });
    } else if (key == "operand_layout_constraints") {
      draft.operand_constraints = std::vector<LaidOutShape>();
      in_.List("{}", [&] { draft.operand_constraints->push_back(ParseShape(in_)); });
    } else if (key == "output_to_operand_aliasing") {
      in_.List("{}", [&] { ParseOperandAlias(draft.aliases.emplace_back()); });
    } else if (key == "metadata") {
      draft.source = ParseMetadata();
    } else if (key == "sharding") {
      in_.FailAt(start, CheckSharding(in_.Raw()));
    } else if (key == "order") {
      draft.demands.order = in_.Word("an order");
    } else if (key == "algorithm") {
      const std::string_view name = in_.Word("an algorithm");
      if (name != "unset") draft.demands.algorithm = name;
    } else if (key == "operand_precision") {
      in_.List("{}", [&] { in_.FailAt(start, CheckPrecision(in_.Word("a precision"))); });
    } else if (key == "result_accuracy") {
      ParseAccuracy(draft.demands);
    } else {
      Skip(Name(draft.opcode), key);
    }
  }

  // {mode=highest} or {tolerance={atol=0,rtol=1e-06,ulps=2}}
  void ParseAccuracy(Demands& demands) {
    const auto read_bound = [&](std::string_view key) {
      Tolerance& tolerance = *demands.tolerance;
      double* bound = key == "atol"   ? &tolerance.absolute
                      : key == "rtol" ? &tolerance.relative
                      : key == "ulps" ? &tolerance.ulps
                                      : nullptr;
      if (bound == nullptr) return Skip("result_accuracy", key);
      const std::vector<Literal> number = ParseLiterals(in_, Shape(ElementType::kF64, {}));
      if (in_.ok()) *bound = number[0].GetDouble(0);
    };
    in_.Record([&](std::string_view key) {
      if (key == "tolerance") {
        demands.tolerance.emplace();
        return in_.Record(read_bound);
      }
      if (key != "mode") return Skip("result_accuracy", key);
      demands.highest_accuracy = in_.AcceptWord("highest");
      if (!demands.highest_accuracy && !in_.AcceptWord("default"))
        in_.Expected("default or highest");
    });
  }

  // {1}: (2, {})
  void ParseOperandAlias(DraftAlias& alias) {
    alias.result_index = in_.Integers();
    in_.Expect(":");
    ParseBuffer(alias.operand, alias.operand_index);
    in_.Expect(")");
  }

  std::shared_ptr<const SourceInfo> ParseMetadata() {
    SourceInfo source;
    int64_t frame_id = 0;
    in_.Record([&](std::string_view key) {
      if (key == "op_name") {
        source.op_name = in_.String();
      } else if (key == "source_file") {
        source.file = in_.String();
      } else if (key == "source_line") {
        source.line = static_cast<int>(in_.Integer());
      } else if (key == "stack_frame_id") {
        frame_id = in_.Integer();
      } else {
        in_.Raw();
      }
    });
    return frames_.Complete(std::move(source), frame_id);
  }

  Scanner in_;
  const LoadOptions& options_;
  DraftModule module_;
  bool is_scheduled_ = false;
  StackFrames frames_;
  Places computations_;
  std::optional<int64_t> entry_;
  // The computation in hand.
  DraftComputation computation_;
  Places instructions_;
  std::map<int64_t, Dims> elements_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<HloModule>> ParseHloText(std::string_view text,
                                                        const LoadOptions& options) {
  KILN_ASSIGN_OR_RETURN(const DraftModule draft, Parser(text, options).Run());
  return Assemble(draft, options);
}

}  // namespace kiln
