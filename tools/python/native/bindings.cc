// The module kiln._native. kiln/_native.pyi describes it to type checkers.
#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/array.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/unique_ptr.h>
#include <nanobind/stl/vector.h>

#include "arrays.h"
#include "formats/fields.h"
#include "gil.h"
#include "interrupt.h"
#include "kiln/builder.h"
#include "kiln/compiler.h"
#include "openmp.h"
#include "runner.h"
#include "service/option_table.h"
#include "status.h"

namespace kiln::python {
namespace {

using Names = std::vector<std::string>;

template <typename Function>
auto WithoutGil(const Function& function) {
  const GilReleased released;
  return function();
}

// A message may quote bytes of a broken input, which need not be UTF-8.
nb::object Decode(const std::string& text) {
  PyObject* decoded = PyUnicode_DecodeUTF8(text.data(), std::ssize(text), "backslashreplace");
  if (decoded == nullptr) throw nb::python_error();
  return nb::steal(decoded);
}

nb::list Describe(const std::vector<Signature::Buffer>& buffers) {
  nb::list rows;
  for (const Signature::Buffer& buffer : buffers) {
    rows.append(nb::make_tuple(Decode(buffer.name), buffer.shape.dims(), Name(buffer.shape.type()),
                               buffer.alias));
  }
  return rows;
}

void BindError(nb::module_& m) {
  PyObject* type = PyErr_NewExceptionWithDoc(
      "kiln.Error", "Kiln cannot read, compile, load or run a program.", PyExc_Exception, nullptr);
  if (type == nullptr) throw nb::python_error();
  m.attr("Error") = nb::handle(type);
  nb::register_exception_translator(
      [](const std::exception_ptr& thrown, void* python_type) {
        try {
          std::rethrow_exception(thrown);
        } catch (const Error& error) {
          PyErr_SetObject(static_cast<PyObject*>(python_type), Decode(error.what()).ptr());
        }
      },
      type);
}

void BindOptions(nb::module_& m) {
  nb::class_<CompileOptions> options(m, "CompileOptions");
  options.def("__init__", [](CompileOptions* self) {
    new (self) CompileOptions{.note = [](std::string_view text) {
      const nb::gil_scoped_acquire acquired;
      nb::module_::import_("logging").attr("getLogger")("kiln").attr("info")(
          "%s", Decode(std::string(text)));
    }};
  });
  nb::dict rows;
  ForEachOption([&]<typename T>(const Option& option, T CompileOptions::* member) {
    if constexpr (kHasFlag<T>) {
      options.def_rw(option.field, member);
      rows[option.field] =
          nb::make_tuple(option.scope == OptionScope::kFiles, option.rules_out_cache());
    }
  });
  m.attr("OPTIONS") = rows;
}

void Freeze(HloModule& module, size_t parameter, const nb::bytes& elements) {
  const Shape shape = module.parameter_shapes().at(parameter);
  if (!shape.is_array() || shape.byte_size() != elements.size()) {
    throw Error("a constant does not fit its parameter, " + shape.ToString());
  }
  Check(FreezeParameter(module, parameter, Literal::CopyOf(shape, elements.data())));
}

void BindModule(nb::module_& m) {
  const nb::call_guard<GilReleased> without_gil;
  nb::class_<HloModule>(m, "Module")
      .def_static(
          "read",
          [](const std::string& path, const Names& ignored) {
            return ValueOf(LoadModule(path, {.ignore_attributes = ignored}));
          },
          without_gil)
      .def_static(
          "parse",
          [](const nb::bytes& bytes, const Names& ignored) {
            const std::string_view content(bytes.c_str(), bytes.size());
            const LoadOptions options = {.ignore_attributes = ignored};
            return ValueOf(WithoutGil([&] { return ParseModule(content, "module", options); }));
          })
      .def("freeze", Freeze)
      .def(
          "write_proto",
          [](const HloModule& module, const std::string& path) { Check(SaveModule(module, path)); },
          without_gil)
      .def(
          "write_object",
          [](const HloModule& module, const std::string& path, const CompileOptions& options) {
            Check(CompileToObject(module, path, options));
          },
          without_gil)
      .def(
          "write_library",
          [](const HloModule& module, const std::string& path, const CompileOptions& options) {
            Check(CompileToSharedLibrary(module, path, options));
          },
          without_gil);
}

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

std::unique_ptr<Runner> Compile(const HloModule& module, const CompileOptions& options, int threads,
                                const nb::dict& dtypes, bool openmp) {
  RunOptions run = {.threads = threads};
  if (openmp) UseOpenMpThreads(run);
  const auto compile = [&] { return Executable::Compile(module, options, run); };
  return std::make_unique<Runner>(ValueOf(WithoutGil(compile)), dtypes);
}

std::unique_ptr<Runner> Load(const std::string& path, const std::string& entry, int threads,
                             const std::string& external_weights, const nb::dict& dtypes) {
  const auto load = [&] { return Executable::Load(path, {threads, external_weights}, entry); };
  return std::make_unique<Runner>(ValueOf(WithoutGil(load)), dtypes);
}

void BindRunner(nb::module_& m) {
  nb::class_<Runner>(m, "Runner")
      .def_static("compile", Compile, nb::arg(), nb::arg(), nb::arg(), nb::arg(),
                  nb::arg("openmp") = false)
      .def_static("load", Load)
      .def("arguments", [](const Runner& runner) { return Describe(runner.signature().arguments); })
      .def("results", [](const Runner& runner) { return Describe(runner.signature().results); })
      .def("held_bytes", &Runner::held_bytes)
      .def("try_call", &Runner::TryCall)
      .def("run", &Runner::Run);
}

}  // namespace

NB_MODULE(_native, m) {
  // The caches of JAX and PyTorch keep executables alive until the process ends.
  nb::set_leak_warnings(false);
  ImportNumpy();
  ImportSignals();
  BindError(m);
  BindOptions(m);
  BindModule(m);
  BindBuilder(m);
  BindRunner(m);
  m.def("view_dlpack", ViewDlpack);
  m.def(
      "has_buffer", [](nb::handle value) { return PyObject_CheckBuffer(value.ptr()) != 0; },
      nb::arg().none());
}

}  // namespace kiln::python
