#include "generator/generator.h"

#include <algorithm>
#include <utility>

#include "generator/scope.h"
#include "ir/status.h"

namespace kiln::generator {
namespace {

using enum ElementType;

struct Recipe {
  void (*add)(Scope&);
  int weight;
};

// clang-format off
constexpr Recipe kRecipes[] = {
    {AddArithmetic, 14}, {AddUnary, 3}, {AddRounding, 2}, {AddSelect, 4}, {AddConvert, 4},
    {AddBitcast, 1}, {AddComplex, 1},
    {AddBroadcast, 4}, {AddReshape, 6}, {AddTranspose, 6}, {AddReverse, 2}, {AddSlice, 4},
    {AddPad, 4}, {AddConcatenate, 4}, {AddDynamicSlice, 3}, {AddDynamicUpdateSlice, 4},
    {AddGather, 4}, {AddScatter, 3},
    {AddReduce, 6}, {AddArgMax, 3}, {AddPickingFold, 2}, {AddComposingFold, 3},
    {AddNanSearch, 2}, {AddRowPattern, 3}, {AddReduceWindow, 3},
    {AddSelectAndScatter, 1}, {AddSort, 2}, {AddTopK, 1}, {AddDot, 7}, {AddConvolution, 5},
    {AddWhile, 3}, {AddConditional, 2}, {AddCall, 1},
};
// clang-format on

// The processors whose code this one can run.
std::vector<std::string> RunnableCpus() {
  std::vector<std::string> cpus = {"native", "native"};
#ifdef __x86_64__
  cpus.emplace_back("x86-64");
  if (__builtin_cpu_supports("avx2")) cpus.emplace_back("x86-64-v3");
#endif
  return cpus;
}

// The values that nothing uses, and a few that something does.
Ops ExactResults(Scope& s) {
  Ops results;
  for (const Value& value : s.values()) {
    if (value.op->uses().empty() || s.random.OneIn(12)) results.push_back(value.op);
  }
  // Results of an argument's shape can take its buffer.
  const std::vector<Literal>& arguments = s.context.program.arguments;
  while (!arguments.empty() && s.random.OneIn(3)) {
    const Shape shape = s.random.OneOf(arguments).shape();
    results.push_back(s.Fit(shape.type(), shape.dims()).op);
  }
  return results;
}

void AddAliases(Random& random, HloModule& module, const Ops& results) {
  InputOutputAliasConfig& config = module.alias_config();
  std::vector<bool> taken(results.size());
  for (int64_t p : random.Permutation(std::ssize(module.entry()->parameters()))) {
    if (random.OneIn(5)) {
      config.donors.push_back({p});
      continue;
    }
    for (int64_t r : random.Permutation(std::ssize(results))) {
      if (taken[r] || results[r]->shape() != module.entry()->parameter(p)->shape()) continue;
      taken[r] = true;
      config.aliases.push_back({{r}, p});
      break;
    }
  }
}

}  // namespace

void Scope::Grow(int count) {
  std::vector<void (*)(Scope&)> choices;
  for (const Recipe& recipe : kRecipes) choices.insert(choices.end(), recipe.weight, recipe.add);
  for (auto add : {AddDynamicUpdateSlice, AddScatter, AddWhile, AddConditional}) {
    if (context.aliasing) choices.insert(choices.end(), 10, add);
  }
  for (int i = 0; i < count; ++i) random.OneOf(choices)(*this);
}

Program Generate(uint64_t seed, bool aliasing) {
  Context context{Random(seed)};
  context.aliasing = aliasing;
  Random& random = context.random;
  Program& program = context.program;
  program.module = std::make_unique<HloModule>(Concat("seed", seed));
  program.compile.strict_numerics = random.OneIn(6);
  program.compile.verify_each_pass = true;
  program.run.threads = random.Between(1, 3);
  context.usual_type = random.OneOf({kF32, kF32, kF32, kF32, kF32, kS32, kS32, kBF16, kF64, kS8});
  context.budget = random.OneIn(12) ? 200'000 : random.OneOf({60, 600, 600, 4000});

  Scope s(context, "main", 0);
  s.Grow(random.Between(1, context.budget > 4000 ? 5 : 12));
  if (aliasing) random.OneOf({AddWhile, AddConditional})(s);
  Ops results = ExactResults(s);
  for (size_t i = 0; aliasing && i < std::min<size_t>(program.arguments.size(), 3); ++i) {
    const Shape shape = program.arguments[i].shape();
    results.push_back(s.Fit(shape.type(), shape.dims()).op);
  }
  const int64_t exact_ids = s.Any().op->parent().id_limit();
  std::vector<Inexact> inexact;
  while (results.empty() || random.OneIn(4)) {
    inexact.push_back(AnyInexact(s));
    results.push_back(inexact.back().op);
  }
  HloComputation* entry = s.Finish(s.b.Tuple(results));
  entry->RemoveDeadInstructions();
  program.module->set_entry(entry);
  if (random.OneIn(2) || aliasing) AddAliases(random, *program.module, results);

  for (HloInstruction* instruction : entry->PostOrder()) {
    instruction->set_name(Concat("v", instruction->id()));
    if (instruction->id() < exact_ids && instruction->shape().is_array()) {
      program.tolerances[instruction->name()] = {};
    }
  }
  for (const auto& [op, tolerance] : inexact) program.tolerances[op->name()] = tolerance;
  // Last, so that a seed gives the same module on every processor.
  program.compile.cpu = random.OneOf(RunnableCpus());
  return std::move(program);
}

}  // namespace kiln::generator
