#include "formats/mistaken.h"

#include <algorithm>
#include <filesystem>

#include "absl/strings/ascii.h"
#include "formats/wire.h"
#include "ir/status.h"

namespace kiln {
namespace {

using namespace std::string_view_literals;
using Bytes = std::string_view;

bool HasAt(Bytes bytes, size_t offset, Bytes magic) {
  return offset <= bytes.size() && bytes.substr(offset).starts_with(magic);
}

// The start of a text, in lower case, without a byte-order mark or leading space.
std::string Opening(Bytes bytes) {
  const size_t first = std::min(bytes.find_first_not_of("\xEF\xBB\xBF \t\r\n"), bytes.size());
  return absl::AsciiStrToLower(std::string(bytes.substr(first, 4096)));
}

// A zip archive names its first file at the start, and all of them at the end.
bool IsZipWith(Bytes bytes, Bytes name) {
  constexpr size_t kStart = 256, kEnd = 1 << 20;
  return bytes.starts_with("PK\3\4") &&
         (bytes.substr(0, kStart).find(name) != Bytes::npos ||
          bytes.find(name, bytes.size() - std::min(bytes.size(), kEnd)) != Bytes::npos);
}

bool IsNpz(Bytes bytes) { return IsZipWith(bytes.substr(0, 256), ".npy"); }

// The size of the header, which is under 100 MB, and then JSON.
bool IsSafetensors(Bytes bytes) { return HasAt(bytes, 4, "\0\0\0\0{"sv); }

// A ModelProto starts with its ir_version (1), and has a graph (7).
bool IsOnnx(Bytes bytes) {
  // Its text form starts with that field too, and its own syntax with "<ir_version".
  const std::string text = Opening(bytes);
  const size_t first = std::min(text.find_first_not_of("< \t\r\n"), text.size());
  return HasAt(text, first, "ir_version") ||
         (bytes.starts_with('\x08') && FindField(WireFields(bytes), 7).bytes);
}

// It has a schema version (1) and meta graphs (2).
bool IsSavedModel(Bytes bytes) {
  return Opening(bytes).starts_with("saved_model_schema_version") ||
         (bytes.starts_with("\x08\x01\x12") && WireFields(bytes).size() > 1 && !IsOnnx(bytes));
}

// Its first node (1) has an op (2) such as "Const". What an HloProto has in that place has ids.
bool IsGraphDef(Bytes bytes) {
  if (Opening(bytes).starts_with("node {")) return true;
  const std::vector<WireField> node =
      WireFields(FindField(WireFields(bytes), 1).bytes.value_or(""));
  const Bytes op = FindField(node, 2).bytes.value_or("");
  const auto is_text = [](Bytes text) { return std::ranges::all_of(text, absl::ascii_isgraph); };
  return !op.empty() && absl::ascii_isupper(op[0]) && is_text(op) &&
         std::ranges::all_of(node, [&](const WireField& field) {
           return field.bytes && (field.number != 3 || is_text(*field.bytes));
         });
}

// A small map, whose first key is a short string.
bool IsMessagePack(Bytes bytes) {
  return bytes.size() > 2 && (bytes[0] & 0xF0) == 0x80 && (bytes[1] & 0xE0) == 0xA0 &&
         absl::ascii_isalpha(bytes[2]);
}

bool IsJson(Bytes bytes) {
  const std::string text = Opening(bytes);
  const size_t key = text.find_first_not_of(" \t\r\n", 1);
  return text.starts_with('{') && key != text.npos && text[key] == '"';
}

struct Format {
  const char* name;
  bool (*matches)(Bytes);
  // What to do, by role. Null: the role's usual advice.
  const char* advice[4];
};

constexpr const char* kRoleNames[] = {"a module", "a safetensors file", "a .npy file",
                                      "a file of Kiln's external weights", "a shared library"};
constexpr const char* kUsualAdvice[] = {
    "export the model from JAX, TensorFlow or PyTorch, as docs/export.md and docs/pytorch.md show",
    "save the tensors by name with safetensors.numpy.save_file",
    "save each argument with numpy.save",
    "give the file that hlo-compile --external-weights wrote with this program",
    "make one with hlo-compile MODULE -o model.so"};

constexpr Format ForAnyRole(const char* name, bool (*matches)(Bytes), const char* advice) {
  return {name, matches, {advice, advice, advice, advice}};
}

constexpr char kOnlyWeights[] =
    "it holds only weights: export the model's function as docs/export.md shows, and give this "
    "file to --weights";
constexpr char kExportTorch[] =
    "load it into its torch.nn.Module, and give that to kiln.export (docs/pytorch.md)";
constexpr char kConvertTorch[] =
    "convert a state dict with safetensors.torch.save_file(torch.load(FILE), OUT)";
constexpr char kSaveTorchArray[] =
    "convert a tensor with numpy.save(OUT, torch.load(FILE).numpy())";
constexpr char kExportKeras[] =
    "load it with keras.models.load_model, and export a tf.function that calls it, as "
    "docs/export.md shows";

// The first that matches counts.
constexpr Format kFormats[] = {
    ForAnyRole(
        "a Git LFS pointer",
        [](Bytes b) { return Opening(b).starts_with("version https://git-lfs"); },
        "fetch the file that it stands for with git lfs pull"),
    ForAnyRole(
        "a web page",
        [](Bytes b) {
          return Opening(b).starts_with("<!doctype html") || Opening(b).starts_with("<html");
        },
        "a download may have failed, or fetched the page about the file; fetch the raw file"),
    ForAnyRole(
        "XML", [](Bytes b) { return Opening(b).starts_with("<?xml"); }, nullptr),
    {"a safetensors file",
     IsSafetensors,
     {kOnlyWeights, nullptr,
      "give it to --weights, or save a tensor with numpy.save(OUT, "
      "safetensors.numpy.load_file(FILE)[NAME])"}},
    {"the index of a sharded checkpoint",
     [](Bytes b) { return IsJson(b) && Opening(b).find("\"weight_map\"") != Bytes::npos; },
     {kOnlyWeights, nullptr, "give it to --weights"}},
    {"JSON", IsJson},
    {"a NumPy array",
     [](Bytes b) { return b.starts_with("\x93NUMPY"); },
     {"give hlo-run the module first, and its arguments after it",
      "convert it with safetensors.numpy.save_file({NAME: numpy.load(FILE)}, OUT)"}},
    {"a torch.export archive (.pt2)",
     [](Bytes b) {
       return IsZipWith(b, "/archive_format") || IsZipWith(b, "serialized_exported_program.json");
     },
     {"compile it in Python with kiln.export(torch.export.load(FILE), path=\"model.so\")",
      "convert it with safetensors.torch.save_file(torch.export.load(FILE).state_dict, OUT)"}},
    {"a TorchScript archive",
     [](Bytes b) { return IsZipWith(b, "/constants.pkl"); },
     {"give the torch.nn.Module that it was made from to kiln.export (docs/pytorch.md)"}},
    {"a PyTorch checkpoint",
     [](Bytes b) { return IsZipWith(b, "/data.pkl") || b.starts_with("\x80\x02\x8A\x0A\x6C\xFC"); },
     {kExportTorch, kConvertTorch, kSaveTorchArray}},
    {"a Keras model", [](Bytes b) { return IsZipWith(b, "model.weights.h5"); }, {kExportKeras}},
    {"a NumPy .npz archive",
     IsNpz,
     {"it holds only arrays: export the model's function as docs/export.md shows",
      "convert it with safetensors.numpy.save_file(dict(numpy.load(FILE)), OUT)",
      "unzip it, and give its .npy files"}},
    {"an HDF5 file", [](Bytes b) { return b.starts_with("\x89HDF\r\n"); }, {kExportKeras}},
    {"a GGUF file",
     [](Bytes b) { return b.starts_with("GGUF"); },
     {"it holds weights and no computation: load the model with transformers (from_pretrained "
      "takes gguf_file=), and give that to kiln.export (docs/pytorch.md)",
      "use the model's safetensors checkpoint, or convert this with "
      "safetensors.numpy.save_file({t.name: gguf.dequantize(t.data, t.tensor_type) for t in "
      "gguf.GGUFReader(FILE).tensors}, OUT)"}},
    {"a TensorFlow Lite model", [](Bytes b) { return HasAt(b, 4, "TFL3"); }},
    {"an ExecuTorch program", [](Bytes b) { return HasAt(b, 4, "ET12"); }},
    {"a file of Kiln's external weights",
     [](Bytes b) { return b.starts_with("KILNWGTS"); },
     {"give hlo-run the .so that was written with it, and this as --external-weights",
      "only the program that was written with it can read it, through --external-weights",
      "give it as --external-weights"}},
    {"an object file",
     [](Bytes b) { return b.starts_with("\177ELF") && HasAt(b, 16, "\1\0"sv); },
     {"link it into a program, or compile the module to a .so for hlo-run or kiln.load"}},
    {"a shared library or a program",
     [](Bytes b) { return b.starts_with("\177ELF"); },
     {"run a library that Kiln wrote with hlo-run or kiln.load"}},
    ForAnyRole(
        "a zip archive", [](Bytes b) { return b.starts_with("PK\3\4"); }, "unpack it with unzip"),
    ForAnyRole(
        "a tar archive", [](Bytes b) { return HasAt(b, 257, "ustar"); }, "unpack it with tar -xf"),
    ForAnyRole(
        "compressed with gzip", [](Bytes b) { return b.starts_with("\x1F\x8B"); },
        "unpack it with gunzip"),
    ForAnyRole(
        "compressed with zstd", [](Bytes b) { return b.starts_with("\x28\xB5\x2F\xFD"); },
        "unpack it with unzstd"),
    ForAnyRole(
        "compressed with xz", [](Bytes b) { return b.starts_with("\3757zXZ"); },
        "unpack it with unxz"),
    ForAnyRole(
        "compressed with bzip2",
        [](Bytes b) { return b.starts_with("BZh") && HasAt(b, 4, "1AY&SY"); },
        "unpack it with bunzip2"),
    {"a Python pickle",
     [](Bytes b) { return b.size() > 1 && b[0] == '\x80' && b[1] >= 2 && b[1] <= 5; }},
    {"MessagePack, such as a Flax checkpoint", IsMessagePack},
    {"an ONNX model",
     IsOnnx,
     {"Kiln reads no ONNX: export the JAX, TensorFlow or PyTorch model that it was made from, as "
      "docs/export.md and docs/pytorch.md show",
      "convert it with safetensors.numpy.save_file({t.name: onnx.numpy_helper.to_array(t) for t in "
      "onnx.load(FILE).graph.initializer}, OUT)"}},
    {"a TensorFlow SavedModel",
     IsSavedModel,
     {"load its folder with tf.saved_model.load, and export a tf.function that calls it, as "
      "docs/export.md shows"}},
    {"a TensorFlow GraphDef",
     IsGraphDef,
     {"export a tf.function that imports it with tf.graph_util.import_graph_def, as docs/export.md "
      "shows"}},
};

}  // namespace

absl::Status ExplainMistake(std::string_view bytes, Role role, const absl::Status& error) {
  const auto format =
      std::ranges::find_if(kFormats, [&](const Format& each) { return each.matches(bytes); });
  // A damaged file of the right format keeps its reader's error.
  if (format == std::end(kFormats) || (role == Role::kWeights && format->matches == IsSafetensors))
    return error;
  const int i = static_cast<int>(role);
  // The way to a library is the way to a module.
  const char* advice = format->advice[role == Role::kLibrary ? 0 : i];
  return InvalidArgument("this is ", format->name, ", not ", kRoleNames[i], "; ",
                         advice != nullptr ? advice : kUsualAdvice[i]);
}

absl::Status WrongKind(Role role) {
  const int i = static_cast<int>(role);
  return InvalidArgument("this is not ", kRoleNames[i], "; ", kUsualAdvice[i]);
}

absl::StatusOr<FileContents> ReadInput(const std::string& path, Role role) {
  if (std::error_code error; !std::filesystem::is_directory(path, error)) return ReadContents(path);
  const absl::Status folder = InvalidArgument("this is a folder, not ",
                                              kRoleNames[static_cast<int>(role)], "; name a file");
  for (const char* name : {"saved_model.pb", "saved_model.pbtxt", "model.safetensors.index.json",
                           "model.safetensors"}) {
    const std::string inner = std::filesystem::path(path) / name;
    const absl::StatusOr<FileContents> file = ReadContents(inner);
    if (!file.ok()) continue;
    if (role == Role::kWeights && name[0] == 'm')
      return InvalidArgument(path, ": this is a folder; give ", inner);
    return InFile(inner, ExplainMistake(file->bytes, role, folder));
  }
  return InFile(path, folder);
}

}  // namespace kiln
