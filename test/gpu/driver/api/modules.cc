#include "gpu/driver/api/modules.h"

#include <elf.h>

#include <cstdio>
#include <cstring>

#include "gpu/driver/api/streams.h"
#include "gpu/driver/decoder.h"

namespace kiln::stand_in {

struct Module : Object {
  static constexpr Result kIfStale = Result::kInvalidHandle;
  std::map<std::string, LoadedFunction*> functions;
  std::vector<uint64_t> allocations;
};

namespace {

// Machine code cannot be interpreted, so even a cubin that a GPU would take is turned down.
[[noreturn]] void RefuseCubin(const void* image) {
  Elf64_Ehdr header;
  std::memcpy(&header, image, sizeof header);
  Require(header.e_machine == EM_CUDA, "an ELF file that is not a cubin", Result::kInvalidImage);
  int made_for = header.e_flags >> (header.e_ident[EI_ABIVERSION] >= 8 ? 8 : 0) & 0xFF;
  int device = Machine::Get().architecture;
  if (made_for / 10 == device / 10 && made_for <= device) Fail(Result::kNoBinary);
  Fail(Result::kNoBinary, "a cubin for sm_", made_for, " on sm_", device);
}

Module* Load(const void* image) {
  Context& context = CurrentContext();
  Require(image != nullptr, "no image");
  if (std::strncmp(static_cast<const char*>(image), ELFMAG, SELFMAG) == 0) RefuseCubin(image);
  const Ptx ptx = ParsePtx(static_cast<const char*>(image));
  const Machine& machine = Machine::Get();
  Require(ptx.version <= machine.PtxVersion(), "the PTX is too new", Result::kPtxVersion);
  Require(ptx.architecture <= machine.architecture, "the PTX is for a later GPU",
          Result::kInvalidPtx);

  auto module = std::make_shared<Module>();
  Globals globals;
  for (const Variable& variable : ptx.variables) {
    if (variable.space == Space::kShared) continue;
    uint64_t address = globals[variable.name] = context.memory.Allocate(variable.bytes);
    module->allocations.push_back(address);
    uint8_t* data = context.memory.Resolve(address, variable.bytes);
    std::fill(std::ranges::copy(variable.initial, data).out, data + variable.bytes, 0);
  }
  for (const Function& function : ptx.functions) {
    if (!function.is_entry) continue;
    auto loaded = std::make_shared<LoadedFunction>();
    loaded->kernel = Decode(ptx, function, globals);
    module->functions[loaded->kernel.name] = Create(&context, loaded);
  }
  return Create(&context, module);
}

}  // namespace

BoundLaunch::BoundLaunch(const LaunchParameters& p)
    : function(Live(p.function)),
      context(p.function->context),
      launch(p.function->kernel, p.blocks, p.threads, p.shared_bytes, p.arguments) {
  Require(p.extra == nullptr, "the stand-in takes no extra options", Result::kNotSupported);
}

void BoundLaunch::Run(std::function<void(uint64_t, uint32_t)> set_conditional) const {
  std::shared_ptr<LoadedFunction> loaded = function.lock();
  Require(loaded != nullptr, "a kernel's module has been unloaded", Result::kLaunchFailed);
  static std::mutex device;
  std::scoped_lock lock(device);
  RunGrid(launch, {context->memory, RunTransfers, std::move(set_conditional)});
}

KILN_EXPORT cuModuleLoadData(Module** out, const void* image) {
  return Call(__func__, [&] { Output(out) = Load(image); });
}

KILN_EXPORT cuModuleLoadDataEx(Module** out, const void* image, unsigned count, const int* options,
                               void** values) {
  return Call(__func__, [&] {
    constexpr int kErrorLog = 5, kErrorLogBytes = 6;
    std::map<int, void*> given;
    for (unsigned i = 0; i < count; ++i) given[options[i]] = values[i];
    try {
      Output(out) = Load(image);
    } catch (const Error& error) {
      if (char* log = static_cast<char*>(given[kErrorLog])) {
        std::snprintf(log, reinterpret_cast<uintptr_t>(given[kErrorLogBytes]), "%s", error.what());
      }
      throw;
    }
  });
}

KILN_EXPORT cuModuleUnload(Module* handle) {
  return Call(__func__, [&] {
    std::shared_ptr<Module> module = Current(handle);
    FinishAll(*module->context);
    for (const auto& [name, function] : module->functions) Destroy(function);
    for (uint64_t address : module->allocations) module->context->memory.Free(address);
    Destroy(handle);
  });
}

KILN_EXPORT cuModuleGetFunction(LoadedFunction** out, Module* module, const char* name) {
  return Call(__func__, [&] {
    const auto& functions = Current(module)->functions;
    auto found = functions.find(name);
    if (found == functions.end()) Fail(Result::kNotFound, "the module has no ", name);
    Output(out) = found->second;
  });
}

KILN_EXPORT cuFuncSetAttribute(LoadedFunction* function, int attribute, int value) {
  return Call(__func__, [&] {
    constexpr int kMaxDynamicSharedBytes = 8;
    Require(attribute == kMaxDynamicSharedBytes, "the stand-in does not know the attribute");
    Kernel& kernel = Current(function)->kernel;
    Require(value >= 0 && kernel.static_shared_bytes + value <= Machine::Get().MaxSharedBytes(),
            "more shared memory than the device has");
    kernel.max_dynamic_shared_bytes = value;
  });
}

KILN_EXPORT cuLaunchKernel(LoadedFunction* function, unsigned blocks_x, unsigned blocks_y,
                           unsigned blocks_z, unsigned threads_x, unsigned threads_y,
                           unsigned threads_z, unsigned shared_bytes, Stream* stream,
                           void** arguments, void** extra) {
  return Call(__func__, [&] {
    Extents blocks = {blocks_x, blocks_y, blocks_z}, threads = {threads_x, threads_y, threads_z};
    BoundLaunch launch({Current(function).get(), blocks, threads, shared_bytes, arguments, extra});
    Enqueue(stream, {.run = [launch] { launch.Run(nullptr); }, .is_kernel = true});
  });
}

}  // namespace kiln::stand_in
