#include "builder.h"

#include <nanobind/ndarray.h>
#include <nanobind/stl/array.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/unique_ptr.h>
#include <nanobind/stl/vector.h>

#include <deque>

#include "formats/fields.h"
#include "ir/sizes/builder.h"
#include "kiln/module.h"
#include "status.h"

namespace kiln::python {
namespace {

using TypeAndDims = std::tuple<std::string, SizeList>;
using Elements = nb::ndarray<nb::ro, nb::c_contig, nb::device::cpu>;

ElementType TypeNamed(const std::string& name) {
  if (const std::optional<ElementType> type = ElementTypeNamed(name)) return *type;
  throw Error("unknown element type " + name);
}

Shape ShapeOf(const TypeAndDims& array) {
  const auto& [name, sizes] = array;
  Dims dims;
  for (const Size& size : sizes) {
    if (!size.constant()) throw Error("the size " + size.ToString() + " must be a number here");
    dims.push_back(*size.constant());
  }
  return {TypeNamed(name), dims};
}

// Python holds a size without symbols as an int.
nb::object ToPython(const Size& size) {
  const std::optional<int64_t> number = size.constant();
  return number ? nb::cast(*number) : nb::cast(size);
}

nb::tuple ToPython(const SizeList& sizes) {
  nb::list all;
  for (const Size& size : sizes) all.append(ToPython(size));
  return nb::tuple(all);
}

[[noreturn]] void RefuseToDecide(const std::string& what) {
  PyErr_SetString(PyExc_NotImplementedError, ("where it must know " + what).c_str());
  throw nb::python_error();
}

bool IsLess(const Size& a, const Size& b) {
  const Size::Range gap = (b - a).range();
  if (gap.least <= 0 && gap.most > 0)
    RefuseToDecide("whether " + a.ToString() + " < " + b.ToString());
  return gap.least > 0;
}

Size Quotient(const Size& a, const Size& b) {
  return IsLess(b, 0) ? FloorDiv(0 - a, 0 - b) : FloorDiv(a, b);
}

void BindSize(nb::module_& m) {
  nb::class_<Size> size(m, "Size");
  const auto arithmetic = [&](const char* name, const char* reflected, auto compute) {
    size.def(
        name, [=](const Size& a, const Size& b) { return ToPython(compute(a, b)); },
        nb::is_operator());
    size.def(
        reflected, [=](const Size& b, const Size& a) { return ToPython(compute(a, b)); },
        nb::is_operator());
  };
  arithmetic("__add__", "__radd__", std::plus());
  arithmetic("__sub__", "__rsub__", std::minus());
  arithmetic("__mul__", "__rmul__", std::multiplies());
  arithmetic("__floordiv__", "__rfloordiv__", Quotient);
  arithmetic("__mod__", "__rmod__",
             [](const Size& a, const Size& b) { return a - Quotient(a, b) * b; });
  size.def(nb::init_implicit<int64_t>())
      .def_static("symbol",
                  [](const std::string& name, int64_t least, int64_t most) {
                    return ToPython(Size::Symbol(name, {least, most}));
                  })
      .def_static("min", [](const Size& a, const Size& b) { return ToPython(Min(a, b)); })
      .def_static("max", [](const Size& a, const Size& b) { return ToPython(Max(a, b)); })
      .def_prop_ro("most", [](const Size& a) { return a.range().most; })
      .def_prop_ro("symbols", &Size::Symbols)
      .def("at", &Size::At)
      .def("__neg__", [](const Size& a) { return 0 - a; })
      .def("__lt__", IsLess, nb::is_operator())
      .def(
          "__le__", [](const Size& a, const Size& b) { return !IsLess(b, a); }, nb::is_operator())
      .def(
          "__gt__", [](const Size& a, const Size& b) { return IsLess(b, a); }, nb::is_operator())
      .def(
          "__ge__", [](const Size& a, const Size& b) { return !IsLess(a, b); }, nb::is_operator())
      .def(
          "__eq__", [](const Size& a, const Size& b) { return a == b; }, nb::is_operator())
      .def("__hash__", [](const Size& a) { return nb::hash(nb::cast(a.ToString())); })
      .def("__bool__", [](const Size& a) { return IsLess(0, a) || IsLess(a, 0); })
      .def("__repr__", &Size::ToString);
}

// Sets one attribute. A struct comes as a sequence of its members.
struct Setter {
  nb::handle value;

  void operator()(const Choice& choice) const {
    Check(choice.Choose(nb::cast<std::string>(value)));
  }
  void operator()(OneDim dim) const { *dim.value = nb::cast<std::array<int64_t, 1>>(value)[0]; }
  void operator()(std::vector<Padding>* padding) const { SetRows<3>(*padding); }
  void operator()(Window* window) const { SetRows<6>(*window); }
  void operator()(SliceAttrs* slice) const {
    *slice = std::make_from_tuple<SliceAttrs>(nb::cast<std::array<Dims, 3>>(value));
  }
  void operator()(ConvolutionAttrs* c) const {
    const auto labels = nb::cast<std::array<std::tuple<int64_t, int64_t, Dims>, 3>>(value);
    std::tie(c->input_batch, c->input_feature, c->input_spatial) = labels[0];
    std::tie(c->kernel_input_feature, c->kernel_output_feature, c->kernel_spatial) = labels[1];
    std::tie(c->output_batch, c->output_feature, c->output_spatial) = labels[2];
  }
  template <typename T>
  void operator()(T* field) const {
    *field = nb::cast<T>(value);
  }

  template <size_t kMembers, typename Row>
  void SetRows(std::vector<Row>& rows) const {
    for (const auto& members : nb::cast<std::vector<std::array<int64_t, kMembers>>>(value))
      rows.push_back(std::make_from_tuple<Row>(members));
  }
};

Attrs ReadAttrs(Opcode opcode, const nb::kwargs& given) {
  Attrs attrs = DefaultAttrs(opcode);
  const std::vector<Field> fields = FieldsOf(opcode, attrs);
  for (const auto [key, value] : given) {
    const auto name = nb::cast<std::string>(key), what = std::string(Name(opcode)) + ": " + name;
    const auto field = std::ranges::find(fields, name, &Field::text_name);
    if (name.empty() || field == fields.end()) throw Error(what + " is not an attribute");
    try {
      std::visit(Setter{value}, field->value);
    } catch (const std::exception&) {
      throw Error(what + " cannot be " + nb::repr(value).c_str());
    }
  }
  return attrs;
}

// A module in the making. Finishing it leaves no builders.
struct Draft {
  std::unique_ptr<HloModule> module;
  std::deque<SymbolicBuilder> builders;  // The entry's is the first.
  SizeList conditions;
};

// An op in Python's hands. Its instruction is read only while its builder exists.
struct Node {
  std::shared_ptr<Draft> draft;
  SymbolicBuilder* builder;
  Sized sized;
  std::string_view type;
};
using Nodes = std::vector<const Node*>;

Op Whole(const Sized& x, Builder& builder) {
  if (!x.is_tuple()) return x.value.op;
  Ops elements;
  for (const Sized& element : x.elements) elements.push_back(Whole(element, builder));
  return builder.Tuple(elements);
}

// An error is raised at once, and the builder can go on.
class Computation {
 public:
  Computation(const std::string& name, const SizeList& symbols)
      : draft_(std::make_shared<Draft>(std::make_unique<HloModule>(name))),
        builder_(&draft_->builders.emplace_back(*draft_->module, name, symbols)) {
    Check(builder_->status());
  }

  Computation Callee() const {
    Computation callee = *this;
    SymbolicBuilder& caller = builder();
    callee.builder_ = &draft_->builders.emplace_back(caller, draft_->module->name());
    return callee;
  }

  Node Parameter(const TypeAndDims& array, const std::string& label, bool is_padded) {
    const auto& [type, dims] = array;
    SymbolicBuilder& b = builder();
    Node parameter =
        Checked(Sized{.dims = dims}.is_static() ? b.Static(b.builder().Parameter(ShapeOf(array)))
                                                : b.Argument(TypeNamed(type), dims, "", is_padded));
    if (!label.empty())
      b.computation().parameters().back()->set_source(std::make_shared<SourceInfo>(label));
    return parameter;
  }

  Node Constant(const std::string& type, const Elements& array, const std::string& name) {
    const Shape shape(TypeNamed(type), Dims(array.shape_ptr(), array.shape_ptr() + array.ndim()));
    if (array.dtype().bits != 8 * ByteWidth(shape.type()))
      throw Error("constant: the array's elements do not have the size of " + type);
    if (array.data() == nullptr && array.size() > 0) throw Error("constant: the array has no data");
    SymbolicBuilder& b = builder();
    const Op constant = b.builder().Constant(Literal::CopyOf(shape, array.data()));
    if (constant != nullptr && !name.empty()) constant->set_name(name);
    return Checked(b.Static(constant));
  }

  Node Scalar(const Size& size) { return Checked(builder().Scalar(size)); }

  Node Make(const std::string& name, const Nodes& operands, const std::vector<TypeAndDims>& results,
            const Nodes& roots, const nb::kwargs& attributes) {
    const std::optional<Opcode> opcode = OpcodeNamed(name);
    if (!opcode || opcode == Opcode::kParameter) throw Error("cannot make the op " + name);
    const Attrs attrs = ReadAttrs(*opcode, attributes);
    std::vector<Sized> inputs;
    for (const Node* operand : operands) inputs.push_back(Own(operand, name));
    std::vector<HloComputation*> callees;
    for (const Node* root : roots) {
      if (root == nullptr || root->draft != draft_ || draft_->builders.empty())
        throw Error(name + ": a callee is missing or belongs to another module");
      Builder& callee = root->builder->builder();
      callees.push_back(ValueOf(callee.Build(Whole(root->sized, callee))));
    }
    return Checked(Build(*opcode, inputs, results, attrs, callees));
  }

  Node Slice(const Node& x, const SizeList& starts, const SizeList& limits, const Dims& strides) {
    return Checked(builder().Slice(Array(x, "slice"), starts, limits, strides));
  }

  Node Pad(const Node& x, const Node& fill, const SizeList& low, const SizeList& high,
           const Dims& interior) {
    return Checked(builder().Pad(Array(x, "pad"), Array(fill, "pad"), low, high, interior));
  }

  Node Conform(const Node& x, const SizeList& dims) {
    return Checked(builder().Conform(Array(x, "conform"), dims));
  }

  void Require(const Size& size) {
    builder().Require(size);
    Check(builder().TakeStatus());
  }

  std::unique_ptr<HloModule> Finish(const Node& root, const std::map<int64_t, int64_t>& aliases,
                                    bool keeps_denormals) {
    const absl::Status status = builder().Finish(Own(&root, "finish"), aliases);
    draft_->builders.clear();
    std::unique_ptr<HloModule> module = std::move(draft_->module);
    Check(status);
    module->set_keeps_denormals(keeps_denormals);
    for (const auto& [result, parameter] : aliases)
      module->alias_config().aliases.push_back({{result}, parameter});
    Check(Verify(*module));
    NumberOps(*module);
    draft_->conditions = module->symbolic_shapes().conditions;
    return module;
  }

  nb::tuple conditions() const { return ToPython(draft_->conditions); }

 private:
  SymbolicBuilder& builder() const {
    if (draft_->builders.empty()) throw Error("the module is finished");
    return *builder_;
  }

  const Sized& Own(const Node* x, const std::string& user) const {
    if (x == nullptr || x->draft != draft_ || x->builder != &builder())
      throw Error(user + ": an operand is missing or belongs to another computation");
    return x->sized;
  }

  const Sized& Array(const Node& x, const std::string& user) const {
    if (x.sized.is_tuple()) throw Error(user + ": an operand is a tuple");
    return Own(&x, user);
  }

  Sized Build(Opcode opcode, const std::vector<Sized>& in, const std::vector<TypeAndDims>& results,
              const Attrs& attrs, const std::vector<HloComputation*>& callees) {
    using enum Opcode;
    SymbolicBuilder& b = builder();
    if (opcode == kTuple) return {.elements = in};
    if (opcode == kGetTupleElement && in.size() == 1) {
      const size_t index = std::get<IndexAttrs>(attrs).index;
      if (index >= in[0].elements.size())
        throw Error("get-tuple-element: there is no such element");
      return in[0].elements[index];
    }
    if (results.empty()) return b.Apply(opcode, in, attrs, callees);

    const auto& [type, dims] = results[0];
    if (!Sized{.dims = dims, .elements = in}.is_static()) {
      const bool is_unary = in.size() == 1 && !in[0].is_tuple();
      if (opcode == kIota) return b.Iota(TypeNamed(type), dims, std::get<IndexAttrs>(attrs).index);
      if (opcode == kReshape && is_unary) return b.Reshape(in[0], dims);
      if (opcode == kBroadcast && is_unary)
        return b.Broadcast(in[0], dims, std::get<DimsAttrs>(attrs).dims);
      return b.Apply(opcode, in, attrs, callees, TypeNamed(type));
    }
    std::vector<Shape> shapes(results.size());
    std::ranges::transform(results, shapes.begin(), ShapeOf);
    const Shape shape = shapes.size() == 1 ? shapes[0] : Shape::Tuple(shapes);
    return b.Apply(opcode, in, attrs, callees, {}, [&](const formula::Values& values) {
      return formula::Value{&b.builder(),
                            b.builder().Make(opcode, shape, OpsOf(values), attrs, callees)};
    });
  }

  Node Checked(Sized x) {
    Check(builder().TakeStatus());
    const std::string_view type = x.is_tuple() ? "tuple" : Name(x.value.type());
    return {draft_, builder_, std::move(x), type};
  }

  // Tells ops apart in reports. The parameter of a symbol keeps that name, as a weight does its
  // own.
  static void NumberOps(HloModule& module) {
    const Ops& parameters = module.entry()->parameters();
    const Ops symbols(parameters.end() - std::ssize(module.symbolic_shapes().symbols),
                      parameters.end());
    for (HloComputation* computation : Computations(module)) {
      for (Op op : computation->PostOrder()) {
        const bool is_weight = op->is(Opcode::kConstant) && op->name() != Name(Opcode::kConstant);
        if (!is_weight && !std::ranges::count(symbols, op))
          op->set_name(op->name() + "." + std::to_string(op->id()));
      }
    }
  }

  std::shared_ptr<Draft> draft_;
  SymbolicBuilder* builder_;
};

}  // namespace

void BindBuilder(nb::module_& m) {
  BindSize(m);
  nb::class_<Node>(m, "Op").def_ro("type", &Node::type).def_prop_ro("dims", [](const Node& node) {
    return ToPython(node.sized.dims);
  });
  nb::class_<Computation>(m, "Builder")
      .def(nb::init<const std::string&, const SizeList&>(), nb::arg(), nb::arg() = nb::tuple())
      .def("callee", &Computation::Callee)
      .def("parameter", &Computation::Parameter, nb::arg(), nb::arg(), nb::arg() = false)
      .def("constant", &Computation::Constant, nb::arg(), nb::arg(), nb::arg() = "")
      .def("scalar", &Computation::Scalar)
      .def("make", &Computation::Make)
      .def("slice", &Computation::Slice)
      .def("pad", &Computation::Pad)
      .def("conform", &Computation::Conform)
      .def("require", &Computation::Require)
      .def("finish", &Computation::Finish)
      .def_prop_ro("conditions", &Computation::conditions);
}

}  // namespace kiln::python
