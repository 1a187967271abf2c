// Rebuilds each computation that has to do with dynamic sizes. Which sizes vary is worked out from
// the operands, because producers do not mark every shape.
//
// A value enters and leaves a rebuilt callee as (value, the size of each dimension). With all sizes
// there, the shapes of loops and branches agree whichever of them vary; the rest fold away later.
#include <algorithm>
#include <limits>
#include <set>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "ir/padded/padded.h"
#include "ir/status.h"
#include "passes/passes.h"

namespace kiln::dynamic {
namespace {

using enum Opcode;

// Which dimensions of a value may be short.
using Varying = std::set<int64_t>;

// A callee is rebuilt for each way in which its arguments vary, and a loop's body until that
// settles.
constexpr size_t kMaxVariants = 256;

Varying VaryingOf(const Padded& x) {
  Varying varying;
  for (const auto& [d, size] : x.sizes) varying.insert(d);
  return varying;
}

// These two number dimensions through all leaves.
Dims AllBounds(const Shape& shape) {
  Dims bounds;
  for (const Shape& leaf : shape.Leaves()) bounds = Join(std::move(bounds), leaf.dims());
  return bounds;
}

Varying DeclaredDynamic(const Shape& shape) {
  Varying declared;
  int64_t position = 0;
  for (const Shape& leaf : shape.Leaves()) {
    for (int64_t d = 0; d < leaf.rank(); ++d, ++position) {
      if (leaf.is_dynamic(d)) declared.insert(position);
    }
  }
  return declared;
}

Shape PackedShape(const Shape& shape) {
  std::vector<Shape> parts(1 + AllBounds(shape).size(), Shape(ElementType::kS64, {}));
  parts[0] = Static(shape);
  return Shape::Tuple(std::move(parts));
}

Padded Unpack(Value packed, const Varying& varying) {
  Padded x{Element(packed, 0)};
  for (int64_t d : varying) x.sizes[d] = Element(packed, 1 + d);
  return x;
}

Padded TupleOf(const Site& site) {
  Padded tuple{site.Apply()};
  int64_t first = 0;
  for (const Padded& element : site.operands) {
    for (const auto& [d, size] : element.sizes) tuple.sizes[first + d] = size;
    first += std::ssize(AllBounds(element.value.shape()));
  }
  return tuple;
}

Padded ElementOf(const Padded& tuple, int64_t index) {
  const std::vector<Shape>& shapes = tuple.value.shape().elements();
  int64_t first = 0;
  for (int64_t i = 0; i < index; ++i) {
    first += shapes[i].is_tuple() ? std::ssize(AllBounds(shapes[i])) : shapes[i].rank();
  }
  const Op whole = tuple.value.op;
  return {whole != nullptr && whole->is(kTuple) ? tuple.value.With(whole->operand(index))
                                                : Element(tuple.value, index),
          Rearranged(tuple.sizes, Sequence(first, first + std::ssize(AllBounds(shapes[index]))))};
}

// Zeroed or Cropped, for each array.
Value EachArray(const Padded& x, Value (*treat)(Value, const Sizes&)) {
  if (x.sizes.empty() || !x.value.shape().is_tuple()) return treat(x.value, x.sizes);
  Values elements;
  for (size_t i = 0; i < x.value.shape().elements().size(); ++i) {
    elements.push_back(EachArray(ElementOf(x, i), treat));
  }
  return Tuple(*x.value.builder, elements);
}

Value Pack(const Padded& x) {
  Values parts = {EachArray(x, Cropped)};
  const Dims bounds = AllBounds(x.value.shape());
  for (int64_t d = 0; d < std::ssize(bounds); ++d) {
    parts.push_back(x.is_short(d) ? x.sizes.at(d) : Index(*x.value.builder, bounds[d]));
  }
  return Tuple(*x.value.builder, parts);
}

class Rebuilder {
 public:
  explicit Rebuilder(HloModule& module) : module_(module) {
    for (const HloComputation* computation : Computations(module)) {
      const std::vector<HloInstruction*> body = computation->PostOrder();
      auto is_dynamic = [&](const HloInstruction* op) {
        return op->is(kSetDimensionSize) || op->is(kGetDimensionSize) || op->is(kDynamicReshape) ||
               op->shape().has_dynamic_dims() || CallsDynamic(*op);
      };
      if (std::any_of(body.begin(), body.end(), is_dynamic)) dynamic_.insert(computation);
    }
  }

  absl::StatusOr<bool> Run() {
    const HloComputation& entry = *module_.entry();
    if (!dynamic_.contains(&entry)) return false;
    Builder builder(module_, entry.name());
    KILN_ASSIGN_OR_RETURN(const Padded result,
                          Body(builder, entry, EntryParameters(builder, entry)));

    Values results = {EachArray(result, Zeroed)};
    const Dims bounds = AllBounds(module_.result_shape());
    for (int64_t d : DeclaredDynamic(module_.result_shape())) {
      if (bounds[d] > std::numeric_limits<int32_t>::max()) {
        return At(*entry.root(), Unimplemented("the bound of a dynamic size must fit in s32"));
      }
      const Value size = result.is_short(d) ? result.sizes.at(d) : Index(builder, bounds[d]);
      results.push_back(Convert(size, ElementType::kS32));
    }
    KILN_ASSIGN_OR_RETURN(HloComputation* const rebuilt, builder.Build(AsResult(results).op));
    for (InputOutputAliasConfig::Alias& alias : module_.alias_config().aliases) {
      if (results.size() > 1) alias.result_index.insert(alias.result_index.begin(), 0);
    }
    module_.set_entry(rebuilt);
    module_.RemoveDeadComputations();
    return true;
  }

 private:
  struct Callee {
    HloComputation* computation;
    Varying result;
  };

  bool CallsDynamic(const HloInstruction& op) const {
    return std::any_of(op.callees().begin(), op.callees().end(),
                       [&](const HloComputation* callee) { return dynamic_.contains(callee); });
  }

  static std::vector<Padded> EntryParameters(Builder& builder, const HloComputation& entry) {
    std::vector<Padded> parameters;
    for (const HloInstruction* parameter : entry.parameters()) {
      parameters.push_back(
          {{&builder, builder.Parameter(Static(parameter->shape()), parameter->name())}});
    }
    for (size_t i = 0; i < parameters.size(); ++i) {
      const HloInstruction& parameter = *entry.parameter(i);
      const Dims bounds = AllBounds(parameter.shape());
      for (int64_t d : DeclaredDynamic(parameter.shape())) {
        const Op size =
            builder.Parameter(Shape(ElementType::kS32, {}), Concat(parameter.name(), "_size", d));
        parameters[i].sizes[d] = CheckedSize({&builder, size}, parameter, d, bounds[d]);
      }
    }
    return parameters;
  }

  Result Body(Builder& builder, const HloComputation& original,
              const std::vector<Padded>& parameters) {
    KILN_RETURN_IF_ERROR(builder.status());
    std::vector<Padded> values(original.id_limit());
    const HloComputation& built = Index(builder, 0).op->parent();
    for (const HloInstruction* op : original.PostOrder()) {
      if (op->is(kParameter)) {
        values[op->id()] = parameters[op->attrs<IndexAttrs>().index];
        continue;
      }
      Site site{builder, *op};
      for (const HloInstruction* operand : op->operands())
        site.operands.push_back(values[operand->id()]);
      const int64_t first_id = built.id_limit();
      const Result value = Rebuild(site);
      if (!value.ok() || !builder.status().ok()) {
        return At(*op, value.ok() ? builder.status() : value.status());
      }
      if (HloInstruction& made = *value->value.op; made.is(op->opcode()) && made.id() >= first_id) {
        made.set_name(op->name());
        made.set_source(op->source());
      }
      values[op->id()] = *value;
    }
    return values[original.root()->id()];
  }

  Result Rebuild(const Site& site) {
    const HloInstruction& op = site.op;
    if (op.is(kSetDimensionSize)) return SetDimensionSize(site);
    if (op.is(kDynamicReshape)) return DynamicReshape(site);
    if (op.is(kGetDimensionSize)) {
      return Padded{Convert(site.operands[0].Size(op.attrs<IndexAttrs>().index), op.type())};
    }
    auto is_short = [](const Padded& operand) { return !operand.sizes.empty(); };
    if (std::none_of(site.operands.begin(), site.operands.end(), is_short) && !CallsDynamic(op)) {
      if (op.is(kCustomCall) && op.shape().has_dynamic_dims()) return Refuse(site, "result");
      return Padded{site.Apply()};
    }
    if (op.is(kCall) || op.is(kFusion)) return Call(site);
    if (op.is(kConditional)) return Conditional(site);
    if (op.is(kWhile)) return While(site);
    if (op.is(kTuple)) return TupleOf(site);
    if (op.is(kGetTupleElement)) return ElementOf(site.operands[0], op.attrs<IndexAttrs>().index);
    return CallsDynamic(op) ? Refuse(site, "dimension in its computation") : ApplyRule(site);
  }

  // The result of a loop's condition is not packed.
  absl::StatusOr<Callee> Variant(const HloComputation& original,
                                 const std::vector<Varying>& arguments, bool pack_result = true) {
    const std::pair key(arguments, pack_result);
    if (const auto& known = variants_[&original]; known.contains(key)) return known.at(key);
    if (variants_[&original].size() == kMaxVariants) {
      return Unimplemented(original.name(), " is called with more than ", kMaxVariants,
                           " combinations of dynamic dimensions");
    }
    Builder builder(module_, original.name());
    std::vector<Padded> parameters;
    for (size_t i = 0; i < arguments.size(); ++i) {
      const Op packed = builder.Parameter(PackedShape(original.parameter(i)->shape()));
      parameters.push_back(Unpack({&builder, packed}, arguments[i]));
    }
    KILN_ASSIGN_OR_RETURN(const Padded result, Body(builder, original, parameters));
    KILN_ASSIGN_OR_RETURN(HloComputation* const rebuilt,
                          builder.Build(pack_result ? Pack(result).op : result.value.op));
    return variants_[&original][key] = {rebuilt, VaryingOf(result)};
  }

  Result Call(const Site& site) {
    std::vector<Varying> varying;
    Ops arguments;
    for (const Padded& operand : site.operands) {
      varying.push_back(VaryingOf(operand));
      arguments.push_back(Pack(operand).op);
    }
    KILN_ASSIGN_OR_RETURN(const Callee callee, Variant(*site.op.callee(), varying));
    return Unpack({&site.builder, site.builder.Call(arguments, callee.computation)}, callee.result);
  }

  Result Conditional(const Site& site) {
    Values operands = {site.operands[0].value};
    std::vector<HloComputation*> branches;
    Varying varying;
    for (size_t i = 1; i < site.operands.size(); ++i) {
      const Padded& operand = site.operands[i];
      KILN_ASSIGN_OR_RETURN(Callee branch, Variant(*site.op.callee(i - 1), {VaryingOf(operand)}));
      operands.push_back(Pack(operand));
      branches.push_back(branch.computation);
      varying.merge(branch.result);
    }
    return Unpack(Apply(kConditional, operands, NoAttrs{}, branches), varying);
  }

  Result While(const Site& site) {
    Varying state = VaryingOf(site.operands[0]);
    Callee body{};
    size_t count_before = 0;
    do {
      count_before = state.size();
      KILN_ASSIGN_OR_RETURN(body, Variant(*site.op.callee(0), {state}));
      state.merge(body.result);
    } while (state.size() != count_before);
    KILN_ASSIGN_OR_RETURN(const Callee condition, Variant(*site.op.callee(1), {state}, false));
    return Unpack(Apply(kWhile, {Pack(site.operands[0])}, NoAttrs{},
                        {body.computation, condition.computation}),
                  state);
  }

  HloModule& module_;
  // The computations that deal in dynamic sizes, or call one that does.
  absl::flat_hash_set<const HloComputation*> dynamic_;
  absl::flat_hash_map<const HloComputation*,
                      std::map<std::pair<std::vector<Varying>, bool>, Callee>>
      variants_;
};

}  // namespace
}  // namespace kiln::dynamic

namespace kiln {

absl::StatusOr<bool> PadDynamicShapes(HloModule& module, const PassOptions&) {
  return dynamic::Rebuilder(module).Run();
}

}  // namespace kiln
