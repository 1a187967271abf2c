#include "ir/sizes/interface.h"

#include <algorithm>
#include <limits>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "ir/infer/rules.h"
#include "ir/sizes/limits.h"
#include "ir/sizes/parse.h"

namespace kiln {
namespace {

using Arrays = std::map<int64_t, SymbolicShapes::Array>;

bool IsName(const std::string& text) {
  return !text.empty() && text.size() <= kLongestSize && !absl::ascii_isdigit(text[0]) &&
         std::ranges::all_of(text, IsSymbolCharacter);
}

absl::Status VerifySymbols(const std::vector<Size>& symbols, const HloComputation& entry) {
  const int64_t first = std::ssize(entry.parameters()) - std::ssize(symbols);
  KILN_REQUIRE(first >= 0, "there are more symbols than parameters");
  std::set<std::string> names;
  for (int64_t i = 0; i < std::ssize(symbols); ++i) {
    const std::string name = symbols[i].ToString();
    KILN_REQUIRE(IsName(name) && symbols[i].Symbols() == std::vector{symbols[i]}, "symbol ", i,
                 " needs a name of letters, digits and underscores, and more than one value");
    KILN_REQUIRE(names.insert(name).second, "two symbols are called ", name);
    const auto [least, most] = symbols[i].range();
    KILN_REQUIRE(least >= 0 && least < most && most <= std::numeric_limits<int32_t>::max(),
                 "the symbol ", name, " cannot be from ", least, " to ", most);
    const Shape& shape = entry.parameter(first + i)->shape();
    KILN_REQUIRE(shape == Shape(ElementType::kS32, {}), "parameter ", first + i,
                 " holds the symbol ", name, ", so it must be s32[], not ", shape);
  }
  return absl::OkStatus();
}

// Files hold sizes as text, and the parser's limits are what keeps the runtime's sums in range.
absl::Status VerifySize(const Size& size, const std::vector<Size>& symbols) {
  for (const Size& symbol : size.Symbols()) {
    const auto known = std::ranges::find(symbols, symbol);
    KILN_REQUIRE(known != symbols.end() && known->range() == symbol.range(),
                 "it has a symbol that is not the module's");
  }
  return size.constant() ? absl::OkStatus() : Size::Parse(size.ToString(), symbols).status();
}

absl::Status VerifyArrays(const char* side, const Arrays& arrays, const std::vector<Shape>& shapes,
                          const std::vector<Size>& symbols) {
  for (const auto& [number, array] : arrays) {
    KILN_REQUIRE(number >= 0 && number < std::ssize(shapes), "there is no array as ", side, " ",
                 number);
    const Shape& shape = shapes[number];
    KILN_REQUIRE(std::ssize(array.dims) == shape.rank(), side, " ", number, " is ", shape,
                 ", but has ", std::ssize(array.dims), " sizes");
    for (int64_t d = 0; d < shape.rank(); ++d) {
      const std::string what = Concat("dimension ", d, " of ", side, " ", number);
      KILN_RETURN_IF_ERROR(InContext(what, VerifySize(array.dims[d], symbols)));
      KILN_REQUIRE(array.dims[d].constant().value_or(shape.dim(d)) == shape.dim(d), what, " is ",
                   shape.dim(d), ", not ", array.dims[d].ToString());
    }
  }
  return absl::OkStatus();
}

bool HasRoom(const std::vector<std::pair<int64_t, int64_t>>& rooms, int64_t array) {
  return std::ranges::count(rooms, array, &std::pair<int64_t, int64_t>::first) > 0;
}

bool IsReadWithinRoom(const HloInstruction& array) {
  return !array.IsRoot() && std::ranges::all_of(array.uses(), [](const HloInstruction::Use& use) {
    return use.user->is(Opcode::kBitcast) ? IsReadWithinRoom(*use.user)
                                          : KeepsToOperandRoom(*use.user, use.operand);
  });
}

bool IsWrittenWithinRoom(const HloInstruction* array) {
  while (array->is(Opcode::kBitcast) && array->operand(0)->uses().size() == 1)
    array = array->operand(0);
  return array->is(Opcode::kGetTupleElement)
             ? KeepsToResultRoom(*array->operand(0), array->attrs<IndexAttrs>().index)
             : KeepsToResultRoom(*array, 0);
}

absl::Status VerifyDenseArrays(const SymbolicShapes& symbolic, const HloComputation& entry) {
  const std::vector<HloInstruction*> arguments = MakersOf(entry.parameters()),
                                     results = MakersOf({entry.root()});
  for (int64_t i = 0; i < std::ssize(arguments); ++i) {
    if (!IsDense(symbolic.arguments, i) || arguments[i]->shape().byte_size() == 0) continue;
    KILN_REQUIRE(IsReadWithinRoom(*arguments[i]), "argument ", i, " is dense, so only a ",
                 kSpreadTarget, " may use it");
  }
  for (int64_t i = 0; i < std::ssize(results); ++i) {
    if (!IsDense(symbolic.results, i) || results[i]->shape().byte_size() == 0) continue;
    const auto returns = [](const auto& use) { return use.user->is(Opcode::kTuple); };
    KILN_REQUIRE(IsWrittenWithinRoom(results[i]) && std::ranges::count(results, results[i]) == 1 &&
                     std::ranges::all_of(results[i]->uses(), returns),
                 "result ", i, " is dense, so it must be a ", kCompactTarget,
                 " that nothing else uses");
  }
  return absl::OkStatus();
}

absl::Status VerifyAliases(const HloModule& module, int64_t array_count) {
  const SymbolicShapes& symbolic = module.symbolic_shapes();
  const Shape parameters = Shape::Tuple(module.parameter_shapes());
  for (const InputOutputAliasConfig::Alias& alias : module.alias_config().aliases) {
    const int64_t result = LeafNumber(module.result_shape(), alias.result_index);
    const int64_t argument =
        LeafNumber(parameters, Join(ShapeIndex{alias.parameter}, alias.parameter_index));
    KILN_REQUIRE(argument < array_count, "argument ", argument, " is the size ",
                 symbolic.symbols[argument - array_count].ToString(), ", so it cannot be aliased");
    const bool is_dense = IsDense(symbolic.arguments, argument);
    KILN_REQUIRE(!is_dense && !IsDense(symbolic.results, result),
                 is_dense ? "argument " : "result ", is_dense ? argument : result,
                 " has only the room that a call's sizes take, so it cannot be aliased; donate "
                 "the argument when you export the module, and it keeps the room of its bound");
  }
  return absl::OkStatus();
}

}  // namespace

std::string SymbolicShapeText(const Arrays& side, int64_t number, const Shape& bound) {
  const auto array = side.find(number);
  if (array == side.end()) return bound.ToString();
  const auto append = [](std::string* out, const Size& size) { *out += size.ToString(); };
  return Concat(Name(bound.type()), "[", absl::StrJoin(array->second.dims, ",", append), "]");
}

int64_t LeafNumber(const Shape& shape, const ShapeIndex& index) {
  int64_t number = 0;
  const Shape* tuple = &shape;
  for (int64_t step : index) {
    for (int64_t i = 0; i < step; ++i) {
      const Shape& element = tuple->elements()[i];
      number += element.is_array() ? 1 : std::ssize(element.Leaves());
    }
    tuple = &tuple->elements()[step];
  }
  return number;
}

std::vector<HloInstruction*> MakersOf(const std::vector<HloInstruction*>& values) {
  std::vector<HloInstruction*> makers;
  for (HloInstruction* op : values) {
    makers = Join(std::move(makers), op->is(Opcode::kTuple)
                                         ? MakersOf(op->operands())
                                         : std::vector(op->shape().Leaves().size(), op));
  }
  return makers;
}

bool KeepsToOperandRoom(const HloInstruction& op, int64_t operand) {
  const auto* fusion = op.attrs_if<FusionAttrs>();
  return fusion != nullptr ? HasRoom(fusion->operand_rooms, operand)
                           : operand == 0 && IsCallOf(op, kSpreadTarget);
}

bool KeepsToResultRoom(const HloInstruction& op, int64_t result) {
  const auto* fusion = op.attrs_if<FusionAttrs>();
  return fusion != nullptr ? HasRoom(fusion->result_rooms, result) : IsCallOf(op, kCompactTarget);
}

absl::Status VerifySpreadOrCompact(const HloInstruction& call) {
  const Shape& shape = call.shape();
  const auto& attrs = call.attrs<CustomCallAttrs>();
  KILN_REQUIRE(shape.is_array() && !shape.has_dynamic_dims() &&
                   call.operand_count() == 1 + shape.rank() && call.operand(0)->shape() == shape,
               "it needs an array of its own static shape, and a size for each dimension");
  for (int64_t d = 0; d < shape.rank(); ++d) {
    const Shape& size = call.operand(1 + d)->shape();
    KILN_REQUIRE(size == Shape(ElementType::kS64, {}), "a size is ", size, ", not s64[]");
  }
  KILN_REQUIRE(call.callees().empty() && attrs.in_place.empty() && attrs.operand_layouts.empty() &&
                   attrs.result_layouts.empty(),
               "it can have no computations, aliases or layouts");
  return absl::OkStatus();
}

absl::Status VerifySymbolicShapes(const HloModule& module) {
  const SymbolicShapes& symbolic = module.symbolic_shapes();
  if (symbolic == SymbolicShapes{}) return absl::OkStatus();
  KILN_REQUIRE(!symbolic.symbols.empty(), "there are no symbols");
  KILN_RETURN_IF_ERROR(VerifySymbols(symbolic.symbols, *module.entry()));
  const Shape parameters = Shape::Tuple(module.parameter_shapes());
  KILN_REQUIRE(!parameters.has_dynamic_dims() && !module.result_shape().has_dynamic_dims(),
               "a module with symbols cannot also take or give <= shapes");
  std::vector<Shape> arrays = parameters.Leaves();
  arrays.resize(arrays.size() - symbolic.symbols.size());
  KILN_RETURN_IF_ERROR(VerifyArrays("argument", symbolic.arguments, arrays, symbolic.symbols));
  KILN_RETURN_IF_ERROR(
      VerifyArrays("result", symbolic.results, module.result_shape().Leaves(), symbolic.symbols));
  for (const Size& condition : symbolic.conditions)
    KILN_RETURN_IF_ERROR(InContext("a condition", VerifySize(condition, symbolic.symbols)));
  KILN_RETURN_IF_ERROR(VerifyAliases(module, std::ssize(arrays)));
  return VerifyDenseArrays(symbolic, *module.entry());
}

}  // namespace kiln
