#include "formats/symbolic.h"

#include <algorithm>

#include "formats/sized_ops.h"
#include "formats/special_functions.h"
#include "formats/symbols.h"
#include "ir/dims.h"
#include "ir/limits.h"
#include "ir/sizes/builder.h"
#include "ir/status.h"

namespace kiln {
namespace {

using enum Opcode;
using Arrays = std::vector<Sized>;

// Each call gets a copy of its callee.
constexpr int64_t kMostInstructions = 4'000'000;

// The numbers of the elements that a loop's body passes on as they came.
Dims Invariants(const DraftComputation& body) {
  Dims same;
  const DraftInstruction& root = body.instructions[body.root];
  for (int64_t i = 0; root.opcode == kTuple && i < std::ssize(root.operands); ++i) {
    const DraftInstruction& element = body.instructions[root.operands[i]];
    if (element.opcode == kGetTupleElement && element.attrs == Attrs(IndexAttrs{i}) &&
        body.instructions[element.operands[0]].opcode == kParameter)
      same.push_back(i);
  }
  return same;
}

// `inner` is the tuple `outer` of the caller. These elements of it may be known as sizes.
Sized WithSizes(SymbolicBuilder& callee, Sized inner, SymbolicBuilder& caller, const Sized& outer,
                const Dims& elements) {
  for (int64_t i : elements) {
    if (i >= std::ssize(outer.elements)) break;
    const Sized& x = outer.elements[i];
    if (x.is_tuple() || !x.is_static() || !IsInteger(x.value.type())) continue;
    const int64_t count = x.value.shape().element_count();
    formula::Values known;
    while (std::ssize(known) < count && count <= 2 * kMaxRank) {
      const Size size = caller.SizeIn(x, std::ssize(known));
      if (!caller.FollowsFromSymbols(size)) break;
      known.push_back(callee.Scalar(size, x.value.type()).value);
    }
    if (count > 0 && std::ssize(known) == count)
      inner.elements[i].value = Reshape(Stack(known, 0), x.value.dims());
  }
  return inner;
}

// The type that the file declares has the last word on the sizes that it knows.
Sized AsDeclared(SymbolicBuilder& b, Sized x, const Shape& shape) {
  if (x.is_tuple() != shape.is_tuple() || x.elements.size() != shape.elements().size() ||
      (!x.is_tuple() && (x.value.type() != shape.type() || std::ssize(x.dims) != shape.rank()))) {
    return b.Fail(InvalidArgument("its result does not have the type that is declared"));
  }
  for (size_t i = 0; i < x.elements.size(); ++i)
    x.elements[i] = AsDeclared(b, std::move(x.elements[i]), shape.elements()[i]);
  SizeList dims = x.dims;
  for (int64_t d = 0; d < shape.rank(); ++d) {
    if (shape.is_dynamic(d) && shape.dim(d) != kOpen)
      return b.Fail(Unimplemented("bounded dimensions and symbolic ones cannot be mixed"));
    if (shape.dim(d) != kOpen) dims[d] = shape.dim(d);
  }
  return dims == x.dims ? x : b.Conform(x, dims);
}

absl::StatusOr<Sized> ElementOf(const Sized& tuple, int64_t index) {
  if (index < 0 || index >= std::ssize(tuple.elements))
    return InvalidArgument("it has no element ", index);
  return tuple.elements[index];
}

class Assembler {
 public:
  Assembler(const DraftModule& draft, const std::vector<HloComputation*>& computations,
            const AddStatic& add_static)
      : draft_(draft), computations_(computations), add_static_(add_static) {}

  absl::StatusOr<Sized> Body(SymbolicBuilder& b, int64_t number, const Arrays& arguments) {
    const DraftComputation& computation = draft_.computations[number];
    ++depth_;
    count_ += std::ssize(computation.instructions);
    if (depth_ > kMaxCallDepth || count_ > kMostInstructions)
      return Unimplemented("with its calls inlined, the module is too large or nests too deep");
    Arrays values;
    for (const DraftInstruction& op : computation.instructions) {
      const int64_t first_id = b.computation().id_limit();
      absl::StatusOr<Sized> value =
          op.opcode == kGetTupleElement && op.operands.size() == 1
              ? ElementOf(values[op.operands[0]], std::get<IndexAttrs>(op.attrs).index)
              : Add(b, op, Pick(values, op.operands), arguments);
      if (value.ok() && b.status().ok()) value = AsDeclared(b, *std::move(value), op.shape->shape);
      if (const absl::Status status = value.ok() ? b.status() : value.status(); !status.ok()) {
        if (status.GetPayload(kPositionPlace)) return status;
        return AtPosition(op.position, AtInstruction(op.name, computation.name, status));
      }
      for (int64_t id = first_id; op.opcode != kCall && id < b.computation().id_limit(); ++id) {
        b.computation().WithId(id)->set_source(op.source);
        b.computation().WithId(id)->set_name(op.name);
      }
      values.push_back(*std::move(value));
    }
    --depth_;
    return values[computation.root];
  }

 private:
  absl::StatusOr<Sized> Add(SymbolicBuilder& b, const DraftInstruction& op, const Arrays& in,
                            const Arrays& arguments) {
    const auto* index = std::get_if<IndexAttrs>(&op.attrs);
    if (op.opcode == kParameter) {
      if (index->index >= std::ssize(arguments)) return InvalidArgument("no call gives it a value");
      return arguments[index->index];
    }
    if (op.opcode == kTuple) return Sized{.elements = in};
    if (op.opcode == kCall && op.callees.size() == 1) return Body(b, op.callees[0], in);
    if (op.takes_sizes)
      return AddSizedOp(b, op, in, Pick(computations_, op.callees), Static(b, op));
    if (op.opcode == kGetDimensionSize && in.size() == 1) {
      if (index->index < 0 || index->index >= std::ssize(in[0].dims))
        return InvalidArgument("it has no dimension ", index->index);
      return b.Scalar(in[0].dims[index->index], ElementType::kS32);
    }
    if (op.opcode == kOptBarrier && in.size() == 1) return Barrier(b, in[0]);
    const std::vector<HloComputation*> callees = Pick(computations_, op.callees);
    const bool calls_static = std::ranges::count(callees, nullptr) == 0;
    if (calls_static && !IsSymbolic(op) && std::ranges::all_of(in, &Sized::is_static))
      return b.Apply(op.opcode, in, op.attrs, {}, {},
                     std::bind_front(Static(b, op), op.shape->shape));
    if (op.opcode == kWhile) return While(b, op, in[0]);
    if (op.opcode == kConditional && in.size() == op.callees.size() + 1 && in.size() > 1)
      return Conditional(b, op, in);
    if (!calls_static) return Unimplemented("its computation has symbolic sizes");

    const Shape& shape = op.shape->shape;
    const auto* call = std::get_if<CustomCallAttrs>(&op.attrs);
    const bool is_special = call != nullptr && IsSpecialFunction(call->target);
    if (!in.empty() && (is_special || (IsElementwise(op.opcode) && !op.demands.empty()))) {
      return b.Apply(kMap, in, NoAttrs{}, {}, {}, [&](const formula::Values& values) {
        return Static(b, op)(Shape(shape.type(), values[0].dims()), values);
      });
    }
    if (!op.demands.empty()) return Unimplemented("a dot's algorithm needs fixed sizes");
    return AddPlainOp(b, op, in, callees);
  }

  // Builds `op` with a static shape.
  MakeAtBounds Static(SymbolicBuilder& b, const DraftInstruction& op) {
    return [&](const Shape& shape, const formula::Values& operands) {
      DraftInstruction fixed = op;
      fixed.shape->shape = shape;
      if (fixed.operand_constraints && fixed.operand_constraints->size() >= operands.size()) {
        fixed.operand_constraints->resize(operands.size());
        for (size_t i = 0; i < operands.size(); ++i)
          (*fixed.operand_constraints)[i].shape = operands[i].shape();
      }
      if (!b.status().ok()) return formula::Value{&b.builder()};
      const absl::StatusOr<Op> made = add_static_(fixed, OpsOf(operands), b.computation());
      return made.ok() ? formula::Value{&b.builder(), *made} : b.Fail(made.status()).value;
    };
  }

  static Sized Barrier(SymbolicBuilder& b, const Sized& x) {
    return b.Open(formula::Apply(kOptBarrier, {b.Close(x, x)}), x);
  }

  absl::StatusOr<Sized> While(SymbolicBuilder& b, const DraftInstruction& op, const Sized& state) {
    const formula::Value initial = b.Close(state, state);
    KILN_RETURN_IF_ERROR(b.status());
    const Dims invariants = Invariants(draft_.computations[op.callees[0]]);
    std::vector<HloComputation*> callees;
    for (int64_t number : op.callees) {
      SymbolicBuilder inner(b, draft_.computations[number].name);
      const Sized given = inner.Enter(initial.shape(), state);
      KILN_ASSIGN_OR_RETURN(Sized result,
                            Body(inner, number, {WithSizes(inner, given, b, state, invariants)}));
      for (int64_t i : callees.empty() ? invariants : Dims()) {
        if (i < std::ssize(given.elements)) result.elements[i] = given.elements[i];
      }
      const Op root = (callees.empty() ? inner.Close(result, state) : result.value).op;
      KILN_RETURN_IF_ERROR(inner.status());
      KILN_ASSIGN_OR_RETURN(callees.emplace_back(), inner.builder().Build(root));
    }
    return b.Open(formula::Apply(kWhile, {initial}, NoAttrs{}, callees), state);
  }

  absl::StatusOr<Sized> Conditional(SymbolicBuilder& b, const DraftInstruction& op,
                                    const Arrays& in) {
    formula::Values operands = {in[0].value};
    if (in[0].is_tuple()) return InvalidArgument("a tuple cannot choose a branch");
    std::vector<HloComputation*> branches;
    Sized first;
    for (int64_t number : op.callees) {
      const Sized& input = in[operands.size()];
      operands.push_back(b.Close(input, input));
      KILN_RETURN_IF_ERROR(b.status());
      SymbolicBuilder inner(b, draft_.computations[number].name);
      const Sized given = WithSizes(inner, inner.Enter(operands.back().shape(), input), b, input,
                                    Sequence(0, std::ssize(input.elements)));
      KILN_ASSIGN_OR_RETURN(const Sized result, Body(inner, number, {given}));
      if (branches.empty()) first = result;
      const Op root = inner.Close(result, first).op;
      KILN_RETURN_IF_ERROR(inner.status());
      KILN_ASSIGN_OR_RETURN(branches.emplace_back(), inner.builder().Build(root));
    }
    return b.Open(formula::Apply(kConditional, operands, NoAttrs{}, branches), first);
  }

  const DraftModule& draft_;
  const std::vector<HloComputation*>& computations_;
  const AddStatic& add_static_;
  int64_t depth_ = 0, count_ = 0;
};

}  // namespace

bool IsSymbolic(const DraftInstruction& instruction) {
  return instruction.takes_sizes || (instruction.shape && IsOpen(instruction.shape->shape));
}

absl::Status AssembleSymbolic(const DraftModule& draft, const LoadOptions& options,
                              const std::vector<HloComputation*>& computations,
                              const AddStatic& add_static, HloModule& module) {
  const DraftComputation& entry = draft.computations[draft.entry];
  KILN_ASSIGN_OR_RETURN(const EntrySizes sizes, FindSymbols(entry, options));
  InputOutputAliasConfig& config = module.alias_config();
  SymbolicBuilder b(module, entry.name, sizes.symbols);
  Arrays arguments;
  Dims numbers;  // In the C ABI.
  for (int64_t count = 0; const DraftInstruction& parameter : entry.instructions) {
    if (parameter.opcode != kParameter) continue;
    const int64_t i = std::ssize(arguments);
    const Shape& shape = parameter.shape->shape;
    numbers.push_back(std::exchange(count, count + std::ssize(shape.Leaves())));
    const bool is_aliased =
        std::ranges::count(config.aliases, i, &InputOutputAliasConfig::Alias::parameter);
    const Sized& x = arguments.emplace_back(
        IsOpen(shape) ? b.Argument(shape.type(), sizes.parameters[i], parameter.name, is_aliased)
                      : b.Static(b.builder().Parameter(shape, parameter.name)));
    KILN_RETURN_IF_ERROR(InContext(Concat("argument ", i), b.status()));
    b.computation().parameters().back()->set_source(parameter.source);
    if (!x.is_static()) std::erase(config.donors, InputOutputAliasConfig::Donor{i});
  }
  KILN_ASSIGN_OR_RETURN(const Sized result,
                        Assembler(draft, computations, add_static).Body(b, draft.entry, arguments));
  const std::vector<ShapeIndex> leaves = entry.instructions[entry.root].shape->shape.LeafIndices();
  std::map<int64_t, int64_t> aliases;
  for (const InputOutputAliasConfig::Alias& alias : config.aliases) {
    if (alias.parameter >= 0 && alias.parameter < std::ssize(numbers))
      aliases[std::ranges::find(leaves, alias.result_index) - leaves.begin()] =
          numbers[alias.parameter];
  }
  return b.Finish(result, aliases);
}

}  // namespace kiln
