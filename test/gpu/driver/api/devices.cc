// Initialisation, devices and their primary contexts.
#include <cstdio>
#include <vector>

#include "gpu/driver/api/objects.h"
#include "gpu/driver/api/streams.h"

namespace kiln::stand_in {
namespace {

bool initialized = false;
std::map<int, Context*> primary_contexts;
thread_local std::vector<Context*> context_stack;

void CheckDevice(int device) {
  Require(device >= 0 && device < Machine::Get().devices, "no such device", Result::kInvalidDevice);
}

int Attribute(int attribute) {
  const Machine& machine = Machine::Get();
  switch (attribute) {
    case 1:  // MAX_THREADS_PER_BLOCK
      return kMaxThreads;
    case 8:  // MAX_SHARED_MEMORY_PER_BLOCK
      return kDefaultSharedBytes;
    case 10:  // WARP_SIZE
      return kWarpSize;
    case 75:  // COMPUTE_CAPABILITY_MAJOR
      return machine.architecture / 10;
    case 76:  // COMPUTE_CAPABILITY_MINOR
      return machine.architecture % 10;
    case 97:  // MAX_SHARED_MEMORY_PER_BLOCK_OPTIN
      return machine.MaxSharedBytes();
    default:
      Fail(Result::kInvalidValue, "the stand-in does not know attribute ", attribute);
  }
}

}  // namespace

// Neither is destroyed, because a program may call the driver as it exits.
std::mutex& DriverMutex() {
  static auto& mutex = *new std::mutex;
  return mutex;
}

std::map<const void*, std::shared_ptr<Object>>& LiveObjects() {
  static auto& objects = *new std::map<const void*, std::shared_ptr<Object>>;
  return objects;
}

void Report(const char* name, const Error& error) {
  if (*error.what()) std::fprintf(stderr, "stand-in driver: %s: %s\n", name, error.what());
}

Result Call(const char* name, absl::FunctionRef<void()> body) {
  std::scoped_lock lock(DriverMutex());
  try {
    Require(initialized, "cuInit has not succeeded", Result::kNotInitialized);
    body();
    return Result::kSuccess;
  } catch (const Error& error) {
    Report(name, error);
    return error.result;
  }
}

Context& CurrentContext() {
  Require(!context_stack.empty(), "no context is current", Result::kInvalidContext);
  Context& context = *Live(context_stack.back());
  context.ThrowIfFailed();
  return context;
}

KILN_EXPORT cuInit(unsigned flags) {
  std::scoped_lock lock(DriverMutex());
  if (flags != 0) return Result::kInvalidValue;
  initialized = Machine::Get().devices > 0;
  return initialized ? Result::kSuccess : Result::kNoDevice;
}

KILN_EXPORT cuDriverGetVersion(int* version) {
  if (!version) return Result::kInvalidValue;
  *version = Machine::Get().version;
  return Result::kSuccess;
}

KILN_EXPORT cuGetErrorName(Result result, const char** name) {
  *name = result == Result::kSuccess ? "CUDA_SUCCESS" : nullptr;
#define KILN_ROW(error, spelling, value) \
  if (result == Result::error) *name = "CUDA_ERROR_" #spelling;
  KILN_CUDA_ERRORS(KILN_ROW)
#undef KILN_ROW
  return *name ? Result::kSuccess : Result::kInvalidValue;
}

KILN_EXPORT cuDeviceGetCount(int* count) {
  return Call(__func__, [&] { Output(count) = Machine::Get().devices; });
}

KILN_EXPORT cuDeviceGet(int* device, int ordinal) {
  return Call(__func__, [&] {
    CheckDevice(ordinal);
    Output(device) = ordinal;
  });
}

KILN_EXPORT cuDeviceGetName(char* name, int size, int device) {
  return Call(__func__, [&] {
    CheckDevice(device);
    std::snprintf(&Output(name), size, "Kiln's stand-in, not a GPU");
  });
}

KILN_EXPORT cuDeviceGetAttribute(int* value, int attribute, int device) {
  return Call(__func__, [&] {
    CheckDevice(device);
    Output(value) = Attribute(attribute);
  });
}

KILN_EXPORT cuDevicePrimaryCtxRetain(Context** out, int device) {
  return Call(__func__, [&] {
    CheckDevice(device);
    Context*& context = primary_contexts[device];
    if (!context) context = Create<Context>(nullptr);
    ++context->references;
    Output(out) = context;
  });
}

KILN_EXPORT cuDevicePrimaryCtxRelease_v2(int device) {
  return Call(__func__, [&] {
    CheckDevice(device);
    Context*& context = primary_contexts[device];
    Require(context != nullptr, "the context is not retained", Result::kInvalidContext);
    if (--context->references > 0) return;
    Context* released = std::exchange(context, nullptr);
    FinishAll(*released);
    std::erase_if(LiveObjects(),
                  [&](const auto& each) { return each.second->context == released; });
    Destroy(released);
  });
}

KILN_EXPORT cuCtxPushCurrent_v2(Context* context) {
  return Call(__func__, [&] { context_stack.push_back(Live(context).get()); });
}

KILN_EXPORT cuCtxPopCurrent_v2(Context** out) {
  return Call(__func__, [&] {
    Require(!context_stack.empty(), "no context is current", Result::kInvalidContext);
    if (out) *out = context_stack.back();
    context_stack.pop_back();
  });
}

KILN_EXPORT cuCtxSetCurrent(Context* context) {
  return Call(__func__, [&] {
    if (context) Live(context);
    if (!context_stack.empty()) context_stack.pop_back();
    if (context) context_stack.push_back(context);
  });
}

KILN_EXPORT cuCtxGetCurrent(Context** out) {
  return Call(__func__,
              [&] { Output(out) = context_stack.empty() ? nullptr : context_stack.back(); });
}

}  // namespace kiln::stand_in
