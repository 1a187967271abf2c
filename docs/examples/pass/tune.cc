#include "tune.h"

#include "kiln/alias_analysis.h"
#include "kiln/compiler.h"
#include "kiln/formula.h"
#include "kiln/pass_plugin.h"
#include "kiln/rewrite.h"

using namespace kiln;

namespace {

// tanh(x) => 2 * logistic(2 * x) - 1. That rounds differently, most of all near 0.
Op TanhByLogistic(Rewriter& b, HloInstruction& tanh) {
  if (b.strict() || !IsFloat(tanh.type())) return nullptr;
  const formula::Value x = {&b, tanh.operand(0)};
  return (2 * formula::Apply(Opcode::kLogistic, {2 * x}) - 1).op;
}

// Pairs of a result and the argument from which in-place updates lead to it.
std::vector<std::pair<int64_t, int64_t>> UpdatedArguments(const HloModule& module) {
  const Dataflow flow(*module.entry());
  const std::vector<int64_t> heads = AliasAnalysis(module).ChainHeads(flow);
  std::vector<std::pair<int64_t, int64_t>> pairs;
  for (int64_t result = 0; result < std::ssize(flow.results()); ++result) {
    const ValueView& view = flow.results()[result];
    if (!flow.IsWhole(view)) continue;
    const int64_t argument = flow.value(heads[view.value]).parameter_leaf;
    if (argument != kNoIndex) pairs.emplace_back(result, argument);
  }
  return pairs;
}

absl::StatusOr<bool> Tune(HloModule& module, const PassOptions& options) {
  absl::StatusOr<bool> changed =
      ApplyRules({{Opcode::kTanh, TanhByLogistic}}, Computations(module), options);
  if (!changed.ok()) return changed;
  // AddAlias refuses a result or an argument that has an alias already.
  for (const auto& [result, argument] : UpdatedArguments(module))
    *changed |= AddAlias(module, result, argument).ok();
  return changed;
}

}  // namespace

Pass TunePass() {
  return {.name = "tune",
          .summary = "Writes tanh with logistic, and aliases updated arguments",
          .run = Tune,
          .place = "before:simplify"};
}

KILN_PASS_PLUGIN(passes) { passes.push_back(TunePass()); }
