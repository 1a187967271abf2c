#include "builder.h"

#include <nanobind/ndarray.h>
#include <nanobind/stl/array.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/unique_ptr.h>
#include <nanobind/stl/vector.h>

#include "formats/fields.h"
#include "kiln/builder.h"
#include "kiln/module.h"
#include "status.h"

namespace kiln::python {
namespace {

using TypeAndDims = std::tuple<std::string, Dims>;
using Elements = nb::ndarray<nb::ro, nb::c_contig, nb::device::cpu>;

Shape ShapeOf(const TypeAndDims& array) {
  const auto& [name, dims] = array;
  if (const std::optional<ElementType> type = ElementTypeNamed(name)) return {*type, dims};
  throw Error("unknown element type " + name);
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

// A computation of a module that only grows, so that no op in Python's hands can dangle. Each op
// gets a Builder of its own, so that an error is raised at once and leaves no trace.
class Computation {
 public:
  explicit Computation(std::shared_ptr<HloModule> module)
      : module_(std::move(module)), computation_(module_->AddComputation(module_->name())) {}

  Computation Callee() const { return Computation(module_); }

  Op Parameter(const TypeAndDims& array, const std::string& label) {
    Op parameter = Checked([&](Builder& b) { return b.Parameter(ShapeOf(array)); });
    if (!label.empty()) parameter->set_source(std::make_shared<SourceInfo>(label));
    return parameter;
  }

  Op Constant(const std::string& type, const Elements& array) {
    const Shape shape = ShapeOf({type, {array.shape_ptr(), array.shape_ptr() + array.ndim()}});
    if (array.dtype().bits != 8 * ByteWidth(shape.type()))
      throw Error("constant: the array's elements do not have the size of " + type);
    if (array.data() == nullptr && array.size() > 0) throw Error("constant: the array has no data");
    return Checked([&](Builder& b) { return b.Constant(Literal::CopyOf(shape, array.data())); });
  }

  Op Make(const std::string& name, const Ops& operands, const std::vector<TypeAndDims>& results,
          const Ops& roots, const nb::kwargs& attributes) {
    const std::optional<Opcode> opcode = OpcodeNamed(name);
    if (!opcode || opcode == Opcode::kParameter) throw Error("cannot make the op " + name);
    const Attrs attrs = ReadAttrs(*opcode, attributes);
    std::vector<HloComputation*> callees;
    for (Op root : roots) {
      if (root == nullptr || &root->parent().module() != module_.get())
        throw Error(name + ": a callee is missing or belongs to another module");
      callees.push_back(ValueOf(Builder(root->parent()).Build(root)));
    }
    std::vector<Shape> shapes(results.size());
    std::ranges::transform(results, shapes.begin(), ShapeOf);
    return Checked([&](Builder& b) {
      if (shapes.empty()) return b.Make(*opcode, operands, attrs, callees);
      const Shape shape = shapes.size() == 1 ? shapes[0] : Shape::Tuple(shapes);
      return b.Make(*opcode, shape, operands, attrs, callees);
    });
  }

  // A copy, which may be changed, or compiled without the GIL, while this one is still in use.
  std::unique_ptr<HloModule> Finish(Op root, const std::map<int64_t, int64_t>& aliases,
                                    bool keeps_denormals) {
    module_->set_entry(ValueOf(Builder(*computation_).Build(root)));
    module_->set_keeps_denormals(keeps_denormals);
    module_->alias_config() = {};
    for (const auto& [result, parameter] : aliases)
      module_->alias_config().aliases.push_back({{result}, parameter});
    Check(Verify(*module_));
    return module_->Clone();
  }

 private:
  Op Checked(const auto& build) {
    Builder builder(*computation_);
    Op op = build(builder);
    Check(builder.status());
    op->set_name(op->name() + "." + std::to_string(op->id()));  // Tells ops apart in reports.
    return op;
  }

  std::shared_ptr<HloModule> module_;
  HloComputation* computation_;
};

}  // namespace

void BindBuilder(nb::module_& m) {
  nb::class_<HloInstruction>(m, "Op")
      .def_prop_ro("type", [](const HloInstruction& op) { return Name(op.type()); })
      .def_prop_ro("dims", &HloInstruction::dims);
  constexpr auto kKeepsBuilderAlive = nb::rv_policy::reference_internal;
  nb::class_<Computation>(m, "Builder")
      .def(
          nb::new_([](std::string name) { return Computation(std::make_shared<HloModule>(name)); }))
      .def("callee", &Computation::Callee)
      .def("parameter", &Computation::Parameter, kKeepsBuilderAlive)
      .def("constant", &Computation::Constant, kKeepsBuilderAlive)
      .def("make", &Computation::Make, kKeepsBuilderAlive)
      .def("finish", &Computation::Finish);
}

}  // namespace kiln::python
