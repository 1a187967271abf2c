// The ways from a module, a shared library or its bytes to running machine code.
#include <cstring>
#include <deque>

#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "ir/status.h"
#include "kiln/backend.h"
#include "object/data_object.h"
#include "object/jit.h"
#include "object/link.h"
#include "object/program_object.h"
#include "service/cache.h"
#include "service/compilation.h"
#include "service/native_executable.h"
#include "service/shared_library.h"

namespace kiln {
namespace {

absl::Status CheckNeedsNoFile(const CompileOptions& options) {
  if (options.external_weights.empty()) return absl::OkStatus();
  return InvalidArgument("the option external_weights needs an output file");
}

// The parts are five, and then four for each step.
void KeepImage(const object::Image& image, const Keep& keep) {
  std::string weights;
  image.weights.Write([&](std::string_view bytes) { weights += bytes; });
  const std::string libraries = absl::StrJoin(image.libraries, std::string(1, '\0'));
  Parts parts = {image.object, image.symbol, weights, libraries, image.lapack ? "lapack" : ""};
  std::deque<std::array<double, 3>> numbers;
  for (const Executable::Step& step : image.steps) {
    numbers.push_back({static_cast<double>(step.tasks), step.flops, step.bytes});
    parts.insert(parts.end(),
                 {step.name,
                  step.shape,
                  step.source,
                  {reinterpret_cast<const char*>(&numbers.back()), sizeof numbers.back()}});
  }
  keep(parts);
}

// Its weights stay in the parts.
object::Image ImageOf(const Parts& parts) {
  object::Image image = {std::string(parts[0]), std::string(parts[1])};
  image.weights.Add(Literal(Shape(ElementType::kU8, {std::ssize(parts[2])}),
                            {reinterpret_cast<const std::byte*>(parts[2].data()), [](auto) {}}));
  image.libraries = absl::StrSplit(std::string(parts[3]), '\0', absl::SkipEmpty());
  image.lapack = !parts[4].empty();
  for (auto part = parts.begin() + 5; part != parts.end(); part += 4) {
    double numbers[3];
    std::memcpy(numbers, part[3].data(), sizeof numbers);
    image.steps.push_back({std::string(part[0]), std::string(part[1]), std::string(part[2]),
                           static_cast<int64_t>(numbers[0]), numbers[1], numbers[2]});
  }
  return image;
}

class CompiledBackend final : public Backend {
 public:
  absl::Status RunHloPasses(HloModule& module, const CompileOptions& options) const override {
    return RunPasses(module, {"optimise"}, options);
  }

  absl::StatusOr<std::string> RunBackend(const std::vector<EntryPoint>& entries,
                                         const CompileOptions& options) const override {
    KILN_RETURN_IF_ERROR(CheckNeedsNoFile(options));
    CompileOptions rest = options;
    rest.weights.clear();
    std::string bytes;
    const auto compile = [&](const CompileOptions& options, const Keep& keep) -> absl::Status {
      KILN_ASSIGN_OR_RETURN(const object::Artifact artifact,
                            BuildArtifact(entries, options, {.passes = "backend"}));
      KILN_ASSIGN_OR_RETURN(std::string linked, object::LinkSharedLibrary(artifact));
      object::WriteWithWeights(std::move(linked), artifact.weights,
                               [&](std::string_view part) { bytes += part; });
      if (keep) keep({bytes});
      return absl::OkStatus();
    };
    KILN_RETURN_IF_ERROR(ThroughCache("backend", entries, rest, compile, [&](const Parts& parts) {
      bytes = parts[0];
      return absl::OkStatus();
    }));
    return bytes;
  }

  absl::StatusOr<Executables> Load(std::string_view artifact,
                                   const RunOptions& run) const override {
    return LoadEntryPoints(artifact, run);
  }
};

}  // namespace

const Backend& Backend::Cpu() {
  static const CompiledBackend backend;
  return backend;
}

absl::StatusOr<std::unique_ptr<Executable>> Executable::Compile(const HloModule& module,
                                                                const CompileOptions& options,
                                                                const RunOptions& run) {
  KILN_RETURN_IF_ERROR(CheckNeedsNoFile(options));
  if (options.cpu.find(',') != std::string::npos) {
    return InvalidArgument("a list of CPUs ('", options.cpu, "') needs an output file; name one");
  }
  std::unique_ptr<Executable> executable;
  const auto start = [&](const object::Image& image) -> absl::Status {
    KILN_ASSIGN_OR_RETURN(auto program, object::LoadIntoProcess(image));
    KILN_ASSIGN_OR_RETURN(
        executable, StartProgram(std::move(program), run, image.steps, image.weights.bytes()));
    return absl::OkStatus();
  };
  const auto compile = [&](const CompileOptions& options, const Keep& keep) -> absl::Status {
    KILN_ASSIGN_OR_RETURN(object::Artifact artifact, BuildArtifact({{"", &module}}, options));
    KILN_ASSIGN_OR_RETURN(const object::Image image, object::LinkImage(std::move(artifact)));
    if (keep) KeepImage(image, keep);
    return start(image);
  };
  KILN_RETURN_IF_ERROR(ThroughCache("image", {{"", &module}}, options, compile,
                                    [&](const Parts& parts) { return start(ImageOf(parts)); }));
  return executable;
}

absl::StatusOr<std::unique_ptr<Executable>> Executable::Load(const std::string& path,
                                                             const RunOptions& run,
                                                             const std::string& entry) {
  return LoadEntryPoint(path, run, entry, CodeFrom::kPrivateCopy);
}

}  // namespace kiln
