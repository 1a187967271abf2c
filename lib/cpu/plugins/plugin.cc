#include "cpu/plugins/plugin.h"

#include <dlfcn.h>

#include <algorithm>
#include <cstddef>
#include <filesystem>
#include <mutex>

#include "absl/strings/ascii.h"
#include "ir/limits.h"
#include "ir/status.h"
#include "object/libraries.h"

namespace kiln::cpu {
namespace {

bool IsWord(std::string_view name) {
  return !name.empty() &&
         std::ranges::all_of(name, [](char c) { return absl::ascii_isalnum(c) || c == '_'; });
}

std::string OrEmpty(const char* text) { return text != nullptr ? text : ""; }

}  // namespace

absl::StatusOr<Plugin> Plugin::Load(const std::string& path) {
  const std::string file = std::filesystem::absolute(path);
  KILN_ASSIGN_OR_RETURN(const Extension library, LoadExtension(path));
  const auto query =
      reinterpret_cast<decltype(&kiln_plugin_query)>(dlsym(library.handle, "kiln_plugin_query"));
  if (query == nullptr)
    return InvalidArgument(path, " is not a plug-in: it lacks kiln_plugin_query");
  const kiln_plugin* plugin = query(KILN_PLUGIN_ABI_VERSION);
  if (plugin == nullptr || plugin->abi_version != KILN_PLUGIN_ABI_VERSION) {
    return Unimplemented(
        path, " needs ", plugin ? Concat("version ", plugin->abi_version) : "a later version",
        " of the plug-in ABI, and this Kiln has version ", KILN_PLUGIN_ABI_VERSION);
  }
  const std::string name = OrEmpty(plugin->name);
  if (!IsWord(name) || name == "kiln" || plugin->claim == nullptr)
    return InvalidArgument(
        path, ": a plug-in needs a claim function, and a name of letters, digits and underscores");
  return Plugin(*plugin, file);
}

absl::StatusOr<std::optional<Claim>> Plugin::Ask(const Candidate& candidate, const Target& target,
                                                 bool strict_numerics) const {
  const kiln_plugin_candidate shown = {candidate.ops().data(),  std::ssize(candidate.ops()),
                                       target.triple.c_str(),   target.cpu.c_str(),
                                       target.features.c_str(), strict_numerics};
  const auto blame = [&](const absl::Status& status) {
    return At(*candidate.chain()[0], InContext("the plug-in " + name(), status));
  };
  static std::mutex one_at_a_time;
  const std::lock_guard lock(one_at_a_time);
  kiln_plugin_claim claim = {};
  if (const char* error = plugin_->claim(&shown, &claim)) return blame(InvalidArgument(error));
  if (claim.op_count == 0) return std::nullopt;
  if (claim.op_count < 0 || claim.op_count > shown.op_count)
    return blame(InvalidArgument("it claims ", claim.op_count, " of ", shown.op_count, " ops"));
  absl::StatusOr<Kernel> call = CallFor(claim, candidate.Inputs(claim.op_count).size());
  if (!call.ok()) return blame(call.status());
  return Claim{name(), claim.op_count, claim.cycles, claim.drops_constants != 0, *std::move(call)};
}

absl::StatusOr<Kernel> Plugin::CallFor(const kiln_plugin_claim& claim, int64_t input_count) const {
  if (claim.tasks < 0 || claim.tasks > INT32_MAX || claim.scratch_bytes < 0 ||
      claim.scratch_bytes > kMaxArrayBytes || claim.data_bytes > kMaxArrayBytes ||
      (claim.data == nullptr && claim.data_bytes > 0))
    return InvalidArgument("its tasks, scratch or data are out of range");
  Kernel call = {.scratch_bytes = claim.scratch_bytes, .tasks = std::max<int64_t>(claim.tasks, 1)};
  call.plugin_data = Literal::CopyOf({ElementType::kU8, {static_cast<int64_t>(claim.data_bytes)}},
                                     claim.data != nullptr ? claim.data : "");
  for (const char* const* name = claim.libraries; name != nullptr && *name != nullptr; ++name)
    call.needs.libraries.insert(*name);

  Symbols defined;
  if (claim.object != nullptr) {
    const std::string object(static_cast<const char*>(claim.object), claim.object_bytes);
    KILN_ASSIGN_OR_RETURN(defined, SymbolsOf(object));
    call.needs.objects.insert(object);
  } else {
    if (call.needs.libraries.empty()) call.needs.libraries.insert(path_);
    for (const std::string& library : call.needs.libraries) {
      KILN_ASSIGN_OR_RETURN(Symbols more, SymbolsOfLibrary(library));
      defined.merge(more);
    }
  }
  const std::vector<std::pair<size_t, std::string>> functions = {
      {offsetof(kiln_plugin_call, run), OrEmpty(claim.run)},
      {offsetof(kiln_plugin_call, create), OrEmpty(claim.create)},
      {offsetof(kiln_plugin_call, destroy), OrEmpty(claim.destroy)}};
  for (const auto& [field, symbol] : functions) {
    const bool is_needed = field == offsetof(kiln_plugin_call, run) || !symbol.empty();
    if (is_needed && !defined.contains(symbol))
      return InvalidArgument("its code does not define the function '", symbol, "'");
    if (is_needed) call.needs.bound.insert(symbol);
  }
  call.attributes = [=, name = name()](DataObject& object) {
    const int64_t at = object.AddArray<kiln_plugin_call>({{.input_count = input_count}});
    for (const auto& [field, symbol] : functions) {
      if (!symbol.empty()) object.PointAtFunction(at + field, symbol);
    }
    object.PointAtData(at + offsetof(kiln_plugin_call, name), object.AddString(name));
    return at;
  };
  return call;
}

}  // namespace kiln::cpu
