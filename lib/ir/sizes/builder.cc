// The entry's boundary, control flow, and the ops whose sizes follow from their operands'.
#include "ir/sizes/builder.h"

#include <algorithm>
#include <limits>

#include "ir/check.h"
#include "ir/padded/padded.h"
#include "ir/shape_inference.h"
#include "ir/shared_dims.h"
#include "ir/sizes/boundary.h"
#include "ir/sizes/limits.h"
#include "ir/status.h"

namespace kiln {
namespace {

using formula::Value, formula::Values;

const Shape kSymbolShape(ElementType::kS32, {});

dynamic::Padded AsPadded(const Sized& x, SizeScalars& scalars) {
  dynamic::Padded padded = {x.value};
  for (int64_t d = 0; d < std::ssize(x.dims); ++d) {
    if (!x.dims[d].constant()) padded.sizes[d] = scalars.Emit(x.dims[d]);
  }
  return padded;
}

// The same tuples, with what `treat` makes of each array or token.
Sized EachLeaf(const Sized& x, const std::function<Sized(const Sized&)>& treat) {
  if (!x.is_tuple()) return treat(x);
  Sized tuple;
  for (const Sized& element : x.elements) tuple.elements.push_back(EachLeaf(element, treat));
  return tuple;
}

std::vector<Sized> LeavesOf(const Sized& x) {
  std::vector<Sized> leaves;
  EachLeaf(x, [&](const Sized& leaf) { return leaves.emplace_back(leaf); });
  return leaves;
}

Value Whole(const Sized& x, Builder& builder) {
  if (!x.is_tuple()) return x.value;
  Values elements;
  for (const Sized& element : x.elements) elements.push_back(Whole(element, builder));
  return Tuple(builder, elements);
}

// Whether its rule treats each index of a shared dimension alone, so that gaps do no harm.
bool MayHaveGaps(Opcode opcode) {
  using enum Opcode;
  return IsElementwise(opcode) || opcode == kMap || opcode == kTranspose || opcode == kDot ||
         opcode == kReduce || opcode == kConcatenate || opcode == kGather ||
         opcode == kConvolution || opcode == kReduceWindow;
}

// For each dimension of an update's window, its number there and in the array that is updated.
std::vector<std::pair<int64_t, int64_t>> WindowOfUpdate(Opcode opcode, const Attrs& attrs,
                                                        int64_t rank) {
  Dims own = Sequence(0, opcode == Opcode::kDynamicUpdateSlice ? rank : 0),
       updated = Sequence(0, rank);
  if (const auto* scatter = std::get_if<ScatterAttrs>(&attrs)) {
    own = scatter->update_window_dims;
    const Dims dropped = Join(scatter->inserted_window_dims, scatter->operand_batching_dims);
    std::erase_if(updated, [&](int64_t d) { return Contains(dropped, d); });
  }
  std::vector<std::pair<int64_t, int64_t>> pairs;
  for (size_t i = 0; i < std::min(own.size(), updated.size()); ++i)
    pairs.emplace_back(own[i], updated[i]);
  return pairs;
}

// Those of the first operand whose elements the op moves apart.
Dims DilatedDims(const Attrs& attrs) {
  Dims dims;
  const auto* pad = std::get_if<PadAttrs>(&attrs);
  const auto* reduce = std::get_if<WindowAttrs>(&attrs);
  const auto* conv = std::get_if<ConvolutionAttrs>(&attrs);
  for (int64_t d = 0; pad && d < std::ssize(pad->padding); ++d) {
    if (pad->padding[d].interior > 0) dims.push_back(d);
  }
  for (int64_t d = 0; reduce && d < std::ssize(reduce->window); ++d) {
    if (reduce->window[d].base_dilation > 1) dims.push_back(d);
  }
  for (size_t i = 0; conv && i < std::min(conv->window.size(), conv->input_spatial.size()); ++i) {
    if (conv->window[i].base_dilation > 1) dims.push_back(conv->input_spatial[i]);
  }
  return dims;
}

}  // namespace

int64_t BoundOf(const Size& size) { return std::max<int64_t>(size.range().most, 0); }

Dims BoundsOf(const SizeList& sizes) {
  Dims bounds;
  for (const Size& size : sizes) bounds.push_back(BoundOf(size));
  return bounds;
}

bool Sized::is_static() const {
  return std::ranges::all_of(dims, [](const Size& size) { return size.constant().has_value(); }) &&
         std::ranges::all_of(elements, &Sized::is_static);
}

// The symbols are the first parameters until the entry is finished.
SymbolicBuilder::SymbolicBuilder(HloModule& module, std::string_view name, const SizeList& symbols)
    : module_(module),
      computation_(*module.AddComputation(name)),
      builder_(computation_),
      scalars_(builder_, /*may_divide_by_zero=*/true),
      is_entry_(true) {
  module.symbolic_shapes() = {symbols};
  for (const Size& symbol : symbols) {
    scalars_.Bind(symbol, builder_.Parameter(kSymbolShape));
    if (symbol.range().least < 0 || symbol.range().most > std::numeric_limits<int32_t>::max())
      Fail(InvalidArgument("the bound of ", symbol.ToString(), " must be from 0 to 2^31 - 1"));
  }
}

SymbolicBuilder::SymbolicBuilder(SymbolicBuilder& caller, std::string_view name)
    : module_(caller.module_),
      computation_(*module_.AddComputation(name)),
      builder_(computation_),
      scalars_(builder_, /*may_divide_by_zero=*/true),
      is_entry_(false) {}

absl::Status SymbolicBuilder::TakeStatus() {
  absl::Status taken = status();
  status_ = absl::OkStatus();
  builder_ = Builder(computation_);
  return taken;
}

Sized SymbolicBuilder::Fail(const absl::Status& status) {
  status_.Update(builder_.status());
  status_.Update(status);
  return {{&builder_}};
}

bool SymbolicBuilder::FollowsFromSymbols(const Size& size) const {
  return std::ranges::all_of(size.Symbols(), [&](const Size& symbol) {
    return std::ranges::count(module_.symbolic_shapes().symbols, symbol) > 0;
  });
}

void SymbolicBuilder::Require(const Size& size) {
  const Size::Range range = size.range();
  if (range.least >= 0 || !status().ok() || !FollowsFromSymbols(size)) return;
  const std::string condition = size.ToString() + " >= 0";
  if (range.most < 0) {
    Fail(InvalidArgument("its sizes do not fit together: they would need ", condition));
  } else if (!IsManageable(size)) {
    Fail(Unimplemented("a condition on its sizes is too large an expression"));
  } else if (!is_entry_) {
    // It matters only if this is reached.
    AddCheck(scalars_.Emit(size) >= 0, "the sizes do not satisfy " + condition);
  } else if (SizeList& all = module_.symbolic_shapes().conditions; !std::ranges::count(all, size)) {
    all.push_back(size);
  }
}

void SymbolicBuilder::RequireEqual(const Size& a, const Size& b) {
  if (a.constant() && b.constant() && a != b)
    Fail(InvalidArgument("the sizes ", a.ToString(), " and ", b.ToString(), " must be equal"));
  Require(a - b);
  Require(b - a);
}

bool SymbolicBuilder::Admit(const SizeList& dims) {
  for (const Size& size : dims) {
    if (!FollowsFromSymbols(size) || !IsManageable(size)) {
      Fail(Unimplemented("a size depends on an argument's values, or is too large an expression"));
    }
    Require(size);
  }
  if (status().ok()) status_ = CheckShape(Shape(ElementType::kPred, BoundsOf(dims)));
  return status().ok();
}

Sized SymbolicBuilder::Static(Op op) {
  const Value value = {&builder_, op};
  if (!value.shape().is_tuple()) return {value, {value.dims().begin(), value.dims().end()}};
  Sized tuple;
  for (int64_t i = 0; i < std::ssize(value.shape().elements()); ++i)
    tuple.elements.push_back(Static(Element(value, i).op));
  return tuple;
}

Sized SymbolicBuilder::Within(Value x, const SizeList& dims) {
  if (x.rank() != std::ssize(dims))
    return Fail(InvalidArgument(x.shape().ToString(), " should have rank ", dims.size()));
  if (!Admit(dims)) return {{&builder_}};
  for (int64_t d = 0; d < x.rank(); ++d) {
    const int64_t missing = BoundOf(dims[d]) - x.dims()[d];
    x = missing > 0 ? PadWithZeros(x, d, 0, missing) : formula::Slice(x, d, 0, BoundOf(dims[d]));
  }
  return {x, dims};
}

Sized SymbolicBuilder::Conform(Sized x, const SizeList& dims) {
  x = Unjoin(std::move(x));
  for (size_t d = 0; d < std::min(dims.size(), x.dims.size()); ++d)
    RequireEqual(x.dims[d], dims[d]);
  return x.dims == dims ? x : Within(Cropped(x), dims);
}

Value SymbolicBuilder::Cropped(const Sized& x) {
  dynamic::Padded padded = AsPadded(x, scalars_);
  for (const auto& [d, factors] : x.joined) padded.sizes.erase(d);
  return dynamic::Cropped(x.value, padded.sizes);
}

Value SymbolicBuilder::Zeroed(Sized x) {
  const dynamic::Padded padded = AsPadded(Unjoin(std::move(x)), scalars_);
  return dynamic::Zeroed(padded.value, padded.sizes);
}

Value SymbolicBuilder::InChunks(Value whole, const Size& count) {
  return count.constant() ? whole : dynamic::InChunks(whole, {{0, scalars_.Emit(count)}});
}

Sized SymbolicBuilder::Scalar(const Size& size, ElementType type) {
  if (IsManageable(size)) return {Convert(scalars_.Emit(size), type)};
  Fail(Unimplemented("a size may be too large, or is too large an expression"));
  return Scalar(0, type);
}

Size SymbolicBuilder::SizeIn(const Sized& integers, int64_t element) {
  const Value x = integers.value;
  if (x.op == nullptr || !integers.is_static() || element >= x.shape().element_count() ||
      (!IsInteger(x.type()) && x.type() != ElementType::kPred)) {
    Fail(InvalidArgument("sizes must be given as enough integers"));
    return 0;
  }
  return scalars_.Of(x.type() == ElementType::kU64 ? Convert(x, ElementType::kS64).op : x.op,
                     element);
}

Value SymbolicBuilder::CallAtBoundary(std::string_view target, const Sized& x, std::string config) {
  Ops operands = {x.value.op};
  for (const Size& size : x.dims) operands.push_back(scalars_.Emit(size).op);
  return x.value.With(builder_.Make(Opcode::kCustomCall, x.value.shape(), operands,
                                    CustomCallAttrs{std::string(target), std::move(config)}));
}

Sized SymbolicBuilder::Argument(ElementType type, const SizeList& dims, std::string_view name,
                                bool is_padded) {
  if (!Admit(dims)) return {{&builder_}};
  SymbolicShapes& shapes = module_.symbolic_shapes();
  int64_t number = -std::ssize(shapes.symbols);
  Sized x = {{&builder_, builder_.Parameter(Shape(type, BoundsOf(dims)), name)}, dims};
  if (x.is_static()) return x;
  for (Op parameter : computation_.parameters()) number += std::ssize(parameter->shape().Leaves());
  shapes.arguments[number - 1] = {dims, is_padded};
  if (!is_padded) x.value = CallAtBoundary(kSpreadTarget, x, "");
  return x;
}

absl::Status SymbolicBuilder::Finish(const Sized& result,
                                     const std::map<int64_t, int64_t>& aliases) {
  SymbolicShapes& shapes = module_.symbolic_shapes();
  int64_t count = 0;
  const Sized stored = EachLeaf(result, [&](const Sized& leaf) {
    if (leaf.value.shape().is_token()) return leaf;
    const int64_t number = count++;
    const bool is_padded = aliases.contains(number);
    const auto argument = shapes.arguments.find(is_padded ? aliases.at(number) : -1);
    Sized x = Conform(leaf, argument != shapes.arguments.end() ? argument->second.dims : leaf.dims);
    if (is_padded && argument == shapes.arguments.end()) {
      const Dims bounds = BoundsOf(x.dims);
      x = Conform(x, {bounds.begin(), bounds.end()});
    }
    if (x.is_static()) return x;
    shapes.results[number] = {x.dims, is_padded};
    x.value = Cropped(x);
    if (!is_padded) x.value = CallAtBoundary(kCompactTarget, x, Concat(number));
    return x;
  });
  const Op root = Whole(stored, builder_).op;
  KILN_RETURN_IF_ERROR(status());
  computation_.set_root(root);
  for (const Size& symbol : shapes.symbols) {
    computation_.parameter(0)->ReplaceAllUsesWith(
        builder_.Parameter(kSymbolShape, symbol.ToString()));
    computation_.Remove(computation_.parameter(0));
  }
  computation_.RemoveDeadInstructions();
  module_.set_entry(&computation_);
  return absl::OkStatus();
}

Value SymbolicBuilder::Close(const Sized& x, const Sized& like) {
  const std::vector<Sized> leaves = LeavesOf(x), wanted = LeavesOf(like);
  if (leaves.size() != wanted.size())
    return Fail(InvalidArgument("it passes on ", leaves.size(), " values, not ", wanted.size()))
        .value;
  Values all;
  for (const Sized& leaf : leaves) all.push_back(Cropped(Conform(leaf, wanted[all.size()].dims)));
  for (const Size& symbol : module_.symbolic_shapes().symbols)
    all.push_back({&builder_, scalars_.SourceOf(symbol)});
  return Tuple(builder_, all);
}

Sized SymbolicBuilder::Open(Value tuple, const Sized& like) {
  int64_t next = 0;
  return EachLeaf(like,
                  [&](const Sized& leaf) { return Sized{Element(tuple, next++), leaf.dims}; });
}

Sized SymbolicBuilder::Enter(const Shape& tuple, const Sized& like) {
  const Value parameter = {&builder_, builder_.Parameter(tuple)};
  const SizeList& symbols = module_.symbolic_shapes().symbols;
  for (int64_t i = std::ssize(tuple.elements()) - std::ssize(symbols); const Size& symbol : symbols)
    scalars_.Bind(symbol, Element(parameter, i++).op);
  return Open(parameter, like);
}

std::map<int64_t, SizeList> SymbolicBuilder::Reconcile(Opcode opcode, const Attrs& attrs,
                                                       std::vector<Sized>& operands) {
  Ops ops;
  for (const Sized& x : operands) ops.push_back(x.value.op);
  std::map<int64_t, std::vector<std::pair<Sized*, int64_t>>> sharers;
  for (int64_t i = 0; i < std::ssize(ops); ++i) {
    for (int64_t d = 0; int64_t label : SharedDims(opcode, attrs, ops, i)) {
      if (label == kUnshared) operands[i] = Unjoin(operands[i], d);
      if (label != kUnshared) sharers[label].emplace_back(&operands[i], d);
      ++d;
    }
  }
  std::map<int64_t, SizeList> joined;
  for (const auto& [label, all] : sharers) {
    Size size = all[0].first->dims[all[0].second];
    SizeList factors;
    for (const auto& [x, d] : all) {
      if (x->dims[d].ToString().size() < size.ToString().size() || x->dims[d].constant())
        size = size.constant() ? size : x->dims[d];
      if (x->joined.contains(d)) factors = x->joined.at(d);
    }
    const bool keeps_gaps =
        MayHaveGaps(opcode) && IsOfResult(label) && std::ranges::all_of(all, [&](const auto& each) {
          const auto& [x, d] = each;
          return x->dims[d] == size &&
                 (x->joined.contains(d) ? x->joined.at(d) == factors : x->repeats.contains(d));
        });
    if (keeps_gaps && !factors.empty()) joined[label] = factors;
    for (const auto& [x, d] : all) {
      if (!keeps_gaps) *x = Unjoin(*x, d);
      if (x->dims[d] == size) continue;
      RequireEqual(x->dims[d], size);
      x->dims[d] = size;
      x->value = Within(x->value, x->dims).value;
    }
  }
  return joined;
}

Sized SymbolicBuilder::Apply(Opcode opcode, std::vector<Sized> operands, const Attrs& attrs,
                             const std::vector<HloComputation*>& callees,
                             std::optional<ElementType> type, const Make& make) {
  if (!status().ok()) return {{&builder_}};
  const auto build = [&](const Values& values) -> Value {
    if (make) return make(values);
    const Ops ops = OpsOf(values);
    const bool has_ops = type && !ops.empty() && std::ranges::count(ops, nullptr) == 0;
    if (has_ops && opcode == Opcode::kBitcastConvert) return BitcastConvert(values[0], *type);
    if (!has_ops) return {&builder_, builder_.Make(opcode, ops, attrs, callees)};
    const Op like = opcode == Opcode::kClamp && ops.size() == 3 ? ops[1] : ops.back();
    const absl::StatusOr<Shape> shape =
        IsElementwise(opcode) ? like->shape() : InferShape(opcode, ops, attrs, callees);
    if (!shape.ok() || !shape->is_array())
      return {&builder_, builder_.Make(opcode, ops, attrs, callees)};
    return {&builder_, builder_.Make(opcode, shape->WithType(*type), ops, attrs, callees)};
  };
  const auto values = [&] {
    Values all;
    for (const Sized& x : operands) all.push_back(Whole(x, builder_));
    return all;
  };
  if (std::ranges::all_of(operands, &Sized::is_static)) return Static(build(values()).op);
  if (std::ranges::any_of(operands, &Sized::is_tuple))
    return Fail(Unimplemented(Name(opcode), " of a tuple is not supported with symbolic sizes"));

  const std::map<int64_t, SizeList> joined = Reconcile(opcode, attrs, operands);
  // An update may have more room than what it goes into, though never a larger size.
  const size_t updates = opcode == Opcode::kScatter ? (operands.size() + 1) / 2 : 1;
  const size_t end =
      opcode == Opcode::kScatter ? operands.size() : std::min<size_t>(operands.size(), 2);
  for (size_t i = updates; i < end; ++i) {
    Sized& update = operands[i];
    for (const auto& [own, d] : WindowOfUpdate(opcode, attrs, std::ssize(operands[0].dims))) {
      if (own < 0 || own >= std::ssize(update.dims)) continue;
      Require(operands[0].dims[d] - update.dims[own]);
      update.value = formula::Slice(
          update.value, own, 0, std::min(BoundOf(update.dims[own]), BoundOf(operands[0].dims[d])));
    }
  }
  // A producer takes n elements to have n - 1 gaps between them, even for a symbol that is 0.
  for (int64_t d : DilatedDims(attrs)) {
    if (d < 0 || d >= std::ssize(operands[0].dims)) continue;
    for (const Size& symbol : operands[0].dims[d].Symbols()) Require(symbol - 1);
  }
  const Value plain = status().ok() ? build(values()) : Value{&builder_};
  if (!status().ok()) return {{&builder_}};
  dynamic::Site site = {builder_, *plain.op};
  for (const Sized& x : operands) {
    dynamic::Padded& padded = site.operands.emplace_back(AsPadded(x, scalars_));
    for (const auto& [d, factors] : x.joined) padded.sizes.erase(d);
  }
  const dynamic::Result padded = IsElementwise(opcode) || opcode == Opcode::kMap
                                     ? dynamic::Padded{plain, dynamic::CommonSizes(site.operands)}
                                     : dynamic::ApplyRule(site);
  if (!padded.ok() || !status().ok()) return Fail(padded.status());

  int64_t position = 0;
  return EachLeaf(Static(padded->value.op), [&](Sized leaf) {
    for (int64_t d = 0; d < std::ssize(leaf.dims); ++d, ++position) {
      if (padded->is_short(position)) leaf.dims[d] = scalars_.Of(padded->sizes.at(position).op);
      if (joined.contains(d)) leaf.dims[d] = Product(joined.at(d));
    }
    Sized x = Within(leaf.value, leaf.dims);
    x.joined = joined;
    for (int64_t d = 0; IsElementwise(opcode) && d < std::ssize(x.dims); ++d) {
      const auto repeats = [&](const Sized& each) { return each.repeats.contains(d); };
      if (std::ranges::all_of(operands, repeats)) x.repeats.insert(d);
    }
    return x;
  });
}

}  // namespace kiln
