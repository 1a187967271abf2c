#include <algorithm>
#include <bit>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "formats/harmless.h"
#include "formats/names.h"
#include "formats/stablehlo/attributes.h"
#include "ir/dims.h"
#include "ir/status.h"

namespace kiln::stablehlo {
namespace {

using Kind = Attribute::Kind;

// More than any op's attribute has.
constexpr int64_t kMostIntegers = 4096;

class AttributeReader final : public AttributeVisitor {
 public:
  AttributeReader(const Operation& op, const File& file) : op_(op), file_(file) {}

  const absl::Status& status() const { return status_; }

  void Integer(Key key, int64_t& value, std::string_view) override {
    Dims values = {value};
    Integers(key, values, "");
    if (values.size() != 1) return Fail(key, InvalidArgument("expected one integer"));
    value = values[0];
  }

  void Float(Key key, float& value) override {
    const Attribute* found = Find(key);
    uint32_t bits = 0;
    if (found != nullptr && found->text.starts_with("0x") &&
        absl::SimpleHexAtoi(found->text, &bits)) {
      value = std::bit_cast<float>(bits);
    } else if (found == nullptr || !absl::SimpleAtof(found->text, &value)) {
      Fail(key, InvalidArgument("expected a number"));
    }
  }

  void Flag(Key key, bool& value) override {
    int64_t number = value ? 1 : 0;
    Integer(key, number, "");
    value = number != 0;
  }

  void Integers(Key key, Dims& values, std::string_view) override {
    const Attribute* found = Find(key);
    if (found == nullptr) return;
    const absl::StatusOr<Dims> read = IntegersOf(*found, file_);
    read.ok() ? void(values = *read) : Fail(key, read.status());
  }

  void Pairs(Key key, Dims& values) override { Integers(key, values, ""); }

  void Choice(Key key, std::string_view, const std::vector<std::string_view>& names,
              int& value) override {
    const Attribute* found = Find(key);
    if (found == nullptr) {
      if (key.generic != "compare_type") Fail(key, InvalidArgument("it is missing"));
      return;
    }
    const auto name = std::ranges::find(names, found->text);
    if (name == names.end())
      return Fail(key, InvalidArgument("unknown value ", Excerpt(found->text)));
    value = static_cast<int>(name - names.begin());
  }

  void Record(Key key, std::string_view, absl::FunctionRef<void()> fields) override {
    Find(key);
    fields();
  }

  void Labels(Key key, std::vector<std::vector<std::string>>& labels) override {
    labels.clear();
    const Attribute* found = Find(key);
    if (found == nullptr) return;
    for (const Attribute& list : found->items) {
      labels.emplace_back();
      for (const Attribute& label : list.items) labels.back().push_back(label.text);
    }
  }

 private:
  const Attribute* Find(Key key) const {
    if (const Attribute* found = op_.attributes.Find(key.generic)) return found;
    if (key.custom.size() != 1)
      return key.custom.empty() ? nullptr : op_.attributes.Find(key.custom);
    return op_.attributes.FindUnnamed(key.custom[0] - '0');
  }

  void Fail(Key key, const absl::Status& error) { status_.Update(InContext(key.generic, error)); }

  const Operation& op_;
  const File& file_;
  absl::Status status_;
};

// Empty if there is none.
std::string TextOf(const Attribute& record, std::string_view key) {
  const Attribute* found = record.Find(key);
  return found != nullptr ? found->text : "";
}

// HLO has a name for each algorithm, made of the same facts. Kiln never sums less exactly than it
// can.
std::string AlgorithmName(const Attribute& algorithm) {
  std::string name = "dot";
  for (const char* key : {"lhs_precision_type", "rhs_precision_type", "accumulation_type"}) {
    const std::string type = TextOf(algorithm, key);
    name += "_" + (type.starts_with("f8") ? "any_f8" : type);
  }
  for (const char* key :
       {"lhs_component_count", "rhs_component_count", "allow_imprecise_accumulation"})
    algorithm.Find(key);
  const std::string products = TextOf(algorithm, "num_primitive_operations");
  return products == "1" ? name : Concat(name, "_x", products);
}

absl::Status ReadAccuracy(const Attribute& accuracy, Demands& demands) {
  Tolerance tolerance;
  for (auto [key, bound] : {std::pair("atol", &tolerance.absolute),
                            {"rtol", &tolerance.relative},
                            {"ulps", &tolerance.ulps}}) {
    const std::string text = TextOf(accuracy, key);
    if (!text.empty() && !absl::SimpleAtod(text, bound))
      return InvalidArgument(key, " is no number: ", Excerpt(text));
  }
  const Attribute* mode = accuracy.Find("mode");
  if (mode == nullptr) return InvalidArgument("it has no mode");
  const auto is = [&](std::string_view name) { return mode->text == name || mode->Find(name); };
  demands.highest_accuracy = is("HIGHEST");
  if (is("TOLERANCE")) demands.tolerance = tolerance;
  if (!demands.empty() || is("DEFAULT")) return absl::OkStatus();
  return Unimplemented("unknown mode ", Excerpt(mode->spelling));
}

}  // namespace

absl::StatusOr<Dims> IntegersOf(const Attribute& attribute, const File& file) {
  Dims values;
  if (attribute.kind == Kind::kDense) {
    KILN_ASSIGN_OR_RETURN(const Literal literal, DenseElements(attribute, file));
    const int64_t count = attribute.shape.element_count();
    const ElementType type = attribute.shape.type();
    if (count > kMostIntegers || IsFloat(type) || IsComplex(type))
      return InvalidArgument("expected a few integers");
    for (int64_t i = 0; i < count; ++i)
      values.push_back(literal.GetInteger(literal.shape().rank() == 0 ? 0 : i));
  } else if (attribute.kind == Kind::kList) {
    for (const Attribute& item : attribute.items) {
      KILN_ASSIGN_OR_RETURN(const Dims inner, IntegersOf(item, file));
      values = Join(std::move(values), inner);
      if (std::ssize(values) > kMostIntegers) return InvalidArgument("expected a few integers");
    }
  } else if (attribute.text == "true" || attribute.text == "false") {
    values.push_back(attribute.text == "true");
  } else if (!absl::SimpleAtoi(attribute.text, &values.emplace_back())) {
    return InvalidArgument("expected an integer, found ", Excerpt(attribute.text));
  }
  return values;
}

absl::StatusOr<Attrs> ReadAttributes(Opcode opcode, const Operation& op,
                                     const std::vector<Shape>& operands, const File& file) {
  Attrs attrs = DefaultAttrs(opcode);
  if (opcode == Opcode::kSort) std::get<SortAttrs>(attrs).dimension = -1;
  if (opcode == Opcode::kConvolution) op.attributes.Find("window");  // It may be empty.
  // Such as e5m10.
  if (const Attribute* format =
          opcode == Opcode::kReducePrecision ? op.attributes.Find("format") : nullptr) {
    const std::vector<std::string> bits = absl::StrSplit(format->text, absl::ByAnyChar("em"));
    auto& precision = std::get<ReducePrecisionAttrs>(attrs);
    if (bits.size() != 3 || !absl::SimpleAtoi(bits[1], &precision.exponent_bits) ||
        !absl::SimpleAtoi(bits[2], &precision.mantissa_bits)) {
      return InvalidArgument("unknown format ", Excerpt(format->text));
    }
  }
  AttributeReader reader(op, file);
  const absl::Status status = VisitAttributes(opcode, attrs, operands, reader);
  KILN_RETURN_IF_ERROR(reader.status());
  KILN_RETURN_IF_ERROR(status);
  return attrs;
}

absl::StatusOr<Demands> ReadDemands(Opcode opcode, const Operation& op) {
  Demands demands;
  for (const char* key : {"precision", "precision_config"}) {
    const Attribute* list = op.attributes.Find(key);
    for (size_t i = 0; list != nullptr && i < list->items.size(); ++i)
      KILN_RETURN_IF_ERROR(CheckPrecision(list->items[i].text));
  }
  if (const Attribute* accuracy = op.attributes.Find("result_accuracy"))
    KILN_RETURN_IF_ERROR(InContext("result_accuracy", ReadAccuracy(*accuracy, demands)));
  if (const Attribute* algorithm =
          opcode == Opcode::kDot ? op.attributes.Find("algorithm") : nullptr)
    demands.algorithm = AlgorithmName(*algorithm);
  if (opcode != Opcode::kCompare) return demands;
  for (const Attribute* type : {op.attributes.Find("compare_type"), op.attributes.FindUnnamed(1)}) {
    if (type != nullptr && type->text == "WEAKORDER") demands.order = "WEAK";
  }
  return demands;
}

absl::Status CheckUnread(std::string_view owner, const Attribute& attributes,
                         const LoadOptions& options) {
  for (const Attribute& item : attributes.items) {
    if (!item.is_read) {
      KILN_RETURN_IF_ERROR(
          SkipAttribute(owner, item.key.empty() ? item.spelling : item.key, options));
    } else if (item.is_record() && !item.items.empty() && !item.items[0].key.empty()) {
      KILN_RETURN_IF_ERROR(CheckUnread(owner, item, options));
    }
  }
  return absl::OkStatus();
}

}  // namespace kiln::stablehlo
