// An entry is its parts, each after its size as 8 bytes, and then the digest of them all.
#include "service/cache.h"

#include <cstring>
#include <filesystem>

#include "cpu/target.h"
#include "formats/hlo_text.h"
#include "formats/safetensors.h"
#include "ir/dims.h"
#include "ir/status.h"
#include "kiln/computation.h"
#include "kiln/module.h"
#include "object/fingerprint.h"
#include "service/compilation.h"
#include "service/output_file.h"

namespace kiln {
namespace {

constexpr char kFormat[] = "kiln cache 1";

void AddModule(const HloModule& module, object::Fingerprint& key) {
  key.Add(ToHloText(module, {.elide_large_constants = true}));
  for (const HloComputation* computation : Computations(module)) {
    for (const HloInstruction* op : computation->PostOrder()) {
      if (const auto* constant = op->attrs_if<ConstantAttrs>()) {
        key.Add({constant->literal.data<char>().data(), constant->literal.bytes().size()});
      }
    }
  }
}

std::string DigestOf(const std::vector<std::string_view>& parts) {
  object::Fingerprint digest;
  for (std::string_view part : parts) digest.Add(part);
  return digest.Hex();
}

}  // namespace

absl::StatusOr<CacheEntry> CacheEntry::For(const std::vector<EntryPoint>& entries,
                                           const CompileOptions& options, std::string_view kind) {
  KILN_RETURN_IF_ERROR(MakeFolder(options.cache));
  object::Fingerprint key;
  key.Add(Concat(kFormat, " ", KILN_VERSION, " ", object::CompilerBuildId(), " ", kind, " ",
                 options.name, " ", options.strict_numerics, options.run_backend_only, " ",
                 options.memory_limit, " ", options.external_weights));
  KILN_ASSIGN_OR_RETURN(const std::vector<cpu::Target> targets,
                        cpu::FindTargets(options.target, options.cpu));
  for (const cpu::Target& target : targets) {
    key.Add(Concat(target.triple, " ", target.cpu, " ", target.features, " ",
                   target.machine.l1_bytes, " ", target.machine.l2_bytes));
  }
  for (const auto& [target, symbol] : options.custom_calls)
    key.Add(Concat(target.size(), " ", target, symbol));
  key.Add(Concat(options.link.size(), " ", options.plugins.size(), " ", options.library, " ",
                 options.pass_pipeline));
  std::vector<std::string> files = Join(options.link, options.plugins, options.pass_plugins);
  for (std::string& file : files) {
    if (std::error_code error; std::filesystem::exists(file, error))
      file = std::filesystem::absolute(file);
    KILN_ASSIGN_OR_RETURN(file, object::FindLibrary(file));
    key.Add(file);
  }
  if (!options.tuning.empty()) files.push_back(options.tuning);
  for (const std::string& path : Join(files, WithShards(options.weights))) {
    KILN_ASSIGN_OR_RETURN(const FileContents file, ReadContents(path));
    key.Add(file.bytes);
  }
  for (const EntryPoint& entry : entries) {
    KILN_RETURN_IF_ERROR(Verify(*entry.module));
    key.Add(entry.name);
    AddModule(*entry.module, key);
  }
  CacheEntry entry;
  entry.path_ = Concat(options.cache, "/", key.Hex());
  return entry;
}

std::optional<std::vector<std::string_view>> CacheEntry::Read() {
  file_ = ReadContents(path_).value_or(FileContents{});
  std::vector<std::string_view> parts;
  for (std::string_view rest = file_.bytes; !rest.empty();) {
    uint64_t size = 0;
    if (rest.size() < sizeof size) return std::nullopt;
    std::memcpy(&size, rest.data(), sizeof size);
    parts.push_back(rest.substr(sizeof size, size));
    rest.remove_prefix(sizeof size + parts.back().size());
  }
  if (parts.empty()) return std::nullopt;
  const std::string_view digest = parts.back();
  parts.pop_back();
  return digest == DigestOf(parts) ? std::optional(parts) : std::nullopt;
}

absl::Status CacheEntry::Write(const std::vector<std::string_view>& parts) const {
  Outputs outputs;
  KILN_ASSIGN_OR_RETURN(OutputFile* const file, outputs.Add(path_, kCacheOutput));
  KILN_RETURN_IF_ERROR(file->WritePieces([&](const OutputFile::Sink& write) {
    const auto write_part = [&](std::string_view part) {
      const uint64_t size = part.size();
      write({reinterpret_cast<const char*>(&size), sizeof size});
      write(part);
    };
    for (std::string_view part : parts) write_part(part);
    write_part(DigestOf(parts));
  }));
  return outputs.Commit();
}

}  // namespace kiln
