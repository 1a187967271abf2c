// The part of kiln/compiler.h that writes files.
#include <filesystem>

#include "formats/file.h"
#include "ir/status.h"
#include "object/c_header.h"
#include "object/data_object.h"
#include "object/link.h"
#include "service/cache.h"
#include "service/compilation.h"
#include "service/header_digest.h"
#include "service/inputs.h"
#include "service/output_file.h"

namespace kiln {
namespace {

enum class Kind : uint8_t { kObject, kSharedLibrary };

struct Files {
  Outputs all;
  // Those that the cache keeps: the object or library, an object's header, and external weights.
  std::vector<OutputFile*> kept;
};

absl::Status OpenFiles(Kind kind, const std::string& path, const CompileOptions& options,
                       Files& files) {
  if (options.external_weights.ends_with(".safetensors")) {
    return InvalidArgument("external weights are written, in Kiln's own format; to read ",
                           options.external_weights, ", use --weights");
  }
  KILN_ASSIGN_OR_RETURN(files.kept.emplace_back(), files.all.Add(path, kProgramOutput));
  if (kind == Kind::kObject) {
    const std::string header = std::filesystem::path(path).replace_filename(options.name + ".h");
    KILN_ASSIGN_OR_RETURN(files.kept.emplace_back(), files.all.Add(header, kHeaderOutput));
  }
  if (!options.external_weights.empty()) {
    KILN_ASSIGN_OR_RETURN(files.kept.emplace_back(),
                          files.all.Add(options.external_weights, kWeightsOutput));
  }
  return absl::OkStatus();
}

absl::Status Fill(Files& files, Kind kind, const std::vector<EntryPoint>& entries,
                  const CompileOptions& options) {
  KILN_ASSIGN_OR_RETURN(
      const object::Artifact artifact,
      BuildArtifact(entries, options,
                    {.is_host = kind == Kind::kSharedLibrary, .outputs = &files.all}));
  for (const std::filesystem::path library : artifact.Needs().libraries) {
    if (library.filename() == std::filesystem::path(files.kept[0]->target()).filename())
      return InvalidArgument("the output needs ", library.string(),
                             ", so it cannot have the same file name");
  }
  KILN_ASSIGN_OR_RETURN(std::string linked, kind == Kind::kObject
                                                ? object::LinkObject(artifact)
                                                : object::LinkSharedLibrary(artifact));
  if (kind == Kind::kObject) {
    KILN_RETURN_IF_ERROR(files.kept[1]->Write(WithDigest(object::CHeader(artifact))));
    for (const std::string& flag : artifact.Needs().Flags()) {
      if (options.note) options.note(Concat("link the object with ", flag, " too"));
    }
  }
  if (options.external_weights.empty()) {
    return files.kept[0]->WritePieces([&](const OutputFile::Sink& write) {
      object::WriteWithWeights(std::move(linked), artifact.weights, write);
    });
  }
  KILN_RETURN_IF_ERROR(files.kept[0]->Write(linked));
  return files.kept.back()->WritePieces([&](const OutputFile::Sink& write) {
    const kiln_weights_header header = artifact.weights.Header();
    write({reinterpret_cast<const char*>(&header), sizeof header});
    artifact.weights.Write(write);
  });
}

absl::Status Compile(Kind kind, const std::vector<EntryPoint>& entries, const std::string& path,
                     const CompileOptions& options) {
  // What can fail early does so before a long compilation.
  KILN_RETURN_IF_ERROR(CheckNames(entries, options));
  Files files = {Outputs(FilesRead(options))};
  KILN_RETURN_IF_ERROR(OpenFiles(kind, path, options, files));

  const auto compile = [&](const CompileOptions& options, const Keep& keep) -> absl::Status {
    KILN_RETURN_IF_ERROR(Fill(files, kind, entries, options));
    if (!keep) return absl::OkStatus();
    std::vector<FileContents> drafts;
    Parts parts;
    for (const OutputFile* file : files.kept) {
      KILN_ASSIGN_OR_RETURN(drafts.emplace_back(), ReadContents(file->draft_path()));
      parts.push_back(drafts.back().bytes);
    }
    keep(parts);
    return absl::OkStatus();
  };
  const auto restore = [&](const Parts& parts) -> absl::Status {
    for (size_t i = 0; i < parts.size(); ++i) KILN_RETURN_IF_ERROR(files.kept[i]->Write(parts[i]));
    return absl::OkStatus();
  };
  KILN_RETURN_IF_ERROR(ThroughCache(kind == Kind::kObject ? "object" : "library", entries, options,
                                    compile, restore));
  return files.all.Commit();
}

}  // namespace

absl::Status CompileToObject(const std::vector<EntryPoint>& entries, const std::string& path,
                             const CompileOptions& options) {
  return Compile(Kind::kObject, entries, path, options);
}

absl::Status CompileToSharedLibrary(const std::vector<EntryPoint>& entries, const std::string& path,
                                    const CompileOptions& options) {
  return Compile(Kind::kSharedLibrary, entries, path, options);
}

absl::Status CompileToObject(const HloModule& module, const std::string& path,
                             const CompileOptions& options) {
  return Compile(Kind::kObject, {{"", &module}}, path, options);
}

absl::Status CompileToSharedLibrary(const HloModule& module, const std::string& path,
                                    const CompileOptions& options) {
  return Compile(Kind::kSharedLibrary, {{"", &module}}, path, options);
}

}  // namespace kiln
