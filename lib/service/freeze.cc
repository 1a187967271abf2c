#include "service/freeze.h"

#include <algorithm>
#include <map>
#include <optional>
#include <set>
#include <utility>

#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "formats/names.h"
#include "formats/safetensors.h"
#include "ir/sizes/interface.h"
#include "ir/status.h"
#include "kiln/compiler.h"
#include "kiln/computation.h"
#include "service/signature.h"

namespace kiln {
namespace {

absl::StatusOr<Tensors> LoadAll(const std::vector<std::string>& paths) {
  Tensors all;
  for (const std::string& path : paths) {
    KILN_ASSIGN_OR_RETURN(Tensors tensors, LoadSafetensors(path));
    all.merge(tensors);
    if (!tensors.empty()) {
      return InvalidArgument(path, ": an earlier file also has ", Excerpt(tensors.begin()->first));
    }
  }
  return all;
}

std::vector<std::string> Words(const std::string& name) {
  return absl::StrSplit(name, absl::ByAnyChar("[]'\"\\._"), absl::SkipEmpty());
}

// HLO text has lost a name's punctuation, so names that differ only in that match too.
class TensorFinder {
 public:
  explicit TensorFinder(const Tensors& tensors) : tensors_(tensors) {
    for (const auto& tensor : tensors) by_words_.emplace(Words(tensor.first), &tensor);
  }

  // Null if the parameter stays one.
  const Tensors::value_type* Find(const HloInstruction& parameter, const std::string& name) const {
    if (!parameter.shape().is_array()) return nullptr;
    const std::vector<std::string> steps =
        absl::StrSplit(name, absl::ByAnyChar("[]'\"\\."), absl::SkipEmpty());
    const auto inner = steps.begin() + (steps.size() > 1 ? 1 : 0);
    for (const std::string& each : {name, absl::StrJoin(steps, "."),
                                    absl::StrJoin(inner, steps.end(), "."), parameter.name()}) {
      if (const auto found = tensors_.find(each); found != tensors_.end()) return &*found;
    }
    const size_t bracket = name.find("__");
    if (bracket == name.npos) return nullptr;
    for (const std::string& each : {name, name.substr(bracket)}) {
      if (by_words_.count(Words(each)) == 1) return by_words_.find(Words(each))->second;
    }
    return nullptr;
  }

 private:
  const Tensors& tensors_;
  std::multimap<std::vector<std::string>, const Tensors::value_type*> by_words_;
};

std::string FirstFew(const std::vector<std::string>& names) {
  constexpr size_t kShown = 4;
  std::string text;
  for (size_t i = 0; i < std::min(names.size(), kShown); ++i)
    text += (i > 0 ? ", " : "") + Excerpt(names[i]);
  return names.empty() ? "none" : text + (names.size() > kShown ? ", ..." : "");
}

// Its number in the C ABI. Nothing if the module has no symbols, so that freezing many weights
// stays quick.
std::optional<int64_t> NumberAmongSymbolic(const HloInstruction& parameter) {
  const HloModule& module = parameter.parent().module();
  if (module.symbolic_shapes().symbols.empty()) return std::nullopt;
  return LeafNumber(Shape::Tuple(module.parameter_shapes()), {parameter.attrs<IndexAttrs>().index});
}

absl::Status CheckNotSymbolic(const HloInstruction& parameter, int64_t argument,
                              const std::string& what) {
  const SymbolicShapes& symbolic = parameter.parent().module().symbolic_shapes();
  const size_t later =
      parameter.parent().parameters().size() - 1 - parameter.attrs<IndexAttrs>().index;
  if (later < symbolic.symbols.size()) {
    return InvalidArgument("it is the size ", symbolic.symbols.rbegin()[later].ToString(), ", so ",
                           what, " cannot freeze it; fix the size when the module is loaded");
  }
  if (const auto array = symbolic.arguments.find(argument); array != symbolic.arguments.end()) {
    for (const Size& dim : array->second.dims) {
      if (!dim.constant())
        return InvalidArgument("its shape has the size ", dim.ToString(), ", so ", what,
                               " cannot freeze it");
    }
  }
  return absl::OkStatus();
}

void RemoveArgument(int64_t argument, SymbolicShapes& symbolic) {
  for (auto& [number, array] : std::exchange(symbolic.arguments, {})) {
    if (number != argument) symbolic.arguments[number - (number > argument)] = std::move(array);
  }
}

// `what` is what messages call the value.
absl::Status Freeze(HloInstruction& parameter, const Literal& literal, const std::string& what) {
  const std::optional<int64_t> argument = NumberAmongSymbolic(parameter);
  if (argument) KILN_RETURN_IF_ERROR(CheckNotSymbolic(parameter, *argument, what));
  if (literal.shape() != parameter.shape()) {
    return InvalidArgument("it is ", parameter.shape().ToString(), ", but ", what, " is ",
                           literal.shape().ToString());
  }
  HloComputation& entry = parameter.parent();
  InputOutputAliasConfig& config = entry.module().alias_config();
  const int64_t number = parameter.attrs<IndexAttrs>().index;
  if (std::ranges::count(config.aliases, number, &InputOutputAliasConfig::Alias::parameter) > 0) {
    return InvalidArgument("a result updates it, so ", what, " cannot freeze it");
  }
  std::erase(config.donors, InputOutputAliasConfig::Donor{number});
  for (auto& alias : config.aliases) alias.parameter -= alias.parameter > number;
  for (auto& donor : config.donors) donor.parameter -= donor.parameter > number;
  if (argument) RemoveArgument(*argument, entry.module().symbolic_shapes());
  HloInstruction* constant =
      entry.Add(Opcode::kConstant, literal.shape(), {}, ConstantAttrs{literal});
  constant->set_name(parameter.name());
  parameter.ReplaceAllUsesWith(constant);
  entry.Remove(&parameter);
  return absl::OkStatus();
}

}  // namespace

absl::Status FreezeParameter(HloModule& module, int64_t parameter, const Literal& value) {
  if (module.entry() == nullptr || parameter < 0 ||
      parameter >= std::ssize(module.entry()->parameters()))
    return InvalidArgument("the module has no parameter ", parameter);
  return InContext(Concat("parameter ", parameter),
                   Freeze(*module.entry()->parameter(parameter), value, "the value"));
}

absl::Status FreezeWeights(HloModule& module, const CompileOptions& options) {
  if (options.weights.empty()) return absl::OkStatus();
  KILN_ASSIGN_OR_RETURN(const Tensors tensors, LoadAll(options.weights));
  const std::vector<HloInstruction*> parameters = module.entry()->parameters();
  const std::vector<std::string> names = UsersNames(module);
  const TensorFinder finder(tensors);
  std::map<std::string, std::string> takers;
  std::vector<std::string> left, unused;
  for (size_t i = 0; i < parameters.size(); ++i) {
    const auto* tensor = finder.Find(*parameters[i], names[i]);
    if (tensor == nullptr) {
      left.push_back(names[i]);
      continue;
    }
    const auto [taker, is_first] = takers.emplace(tensor->first, names[i]);
    if (!is_first) {
      return InvalidArgument("the tensor ", Excerpt(tensor->first), " could be ",
                             Excerpt(taker->second), " or ", Excerpt(names[i]),
                             "; give it the whole name");
    }
    KILN_RETURN_IF_ERROR(
        InContext("the parameter " + Excerpt(names[i]),
                  Freeze(*parameters[i], tensor->second, "the tensor " + Excerpt(tensor->first))));
  }
  for (const auto& [name, literal] : tensors) {
    if (!takers.contains(name)) unused.push_back(name);
  }
  const std::string rest =
      Concat("; parameters left: ", FirstFew(left), "; tensors unused: ", FirstFew(unused));
  if (takers.empty())
    return InvalidArgument(options.weights[0], ": no tensor has the name of a parameter", rest);
  if (options.note) {
    options.note(Concat("froze ", takers.size(), " of ", parameters.size(), " parameters, with ",
                        takers.size(), " of ", tensors.size(), " tensors", rest));
  }
  return absl::OkStatus();
}

}  // namespace kiln
