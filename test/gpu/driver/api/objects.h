// The driver's handles, its contexts, and what every call does first.
#ifndef KILN_TEST_GPU_DRIVER_API_OBJECTS_H_
#define KILN_TEST_GPU_DRIVER_API_OBJECTS_H_

#include <map>
#include <memory>
#include <mutex>

#include "absl/functional/function_ref.h"
#include "gpu/driver/error.h"
#include "gpu/driver/memory.h"

#define KILN_EXPORT extern "C" [[gnu::visibility("default")]] Result

namespace kiln::stand_in {

// Held during a call, except while it waits or runs a kernel.
std::mutex& DriverMutex();

// Runs a call's body, which needs cuInit, and prints why it failed.
Result Call(const char* name, absl::FunctionRef<void()> body);
void Report(const char* name, const Error& error);

struct Context;

// A handle is the address of one of these.
struct Object {
  virtual ~Object() = default;
  Context* context = nullptr;  // It ends with that, if it has one.
};

std::map<const void*, std::shared_ptr<Object>>& LiveObjects();

template <typename T>
T* Create(Context* context, std::shared_ptr<T> object = std::make_shared<T>()) {
  object->context = context;
  LiveObjects()[object.get()] = object;
  return object.get();
}

template <typename T>
std::shared_ptr<T> Live(const T* handle) {
  auto found = LiveObjects().find(handle);
  auto object =
      found == LiveObjects().end() ? nullptr : std::dynamic_pointer_cast<T>(found->second);
  Require(object != nullptr, "a handle is stale or of the wrong kind", T::kIfStale);
  return object;
}

template <typename T>
void Destroy(const T* handle) {
  LiveObjects().erase(Live(handle).get());
}

struct Context : Object {
  static constexpr Result kIfStale = Result::kInvalidContext;
  // Once a launch has failed, so does everything else.
  void ThrowIfFailed() const {
    if (failure != Result::kSuccess) Fail(failure);
  }

  int references = 0;
  Result failure = Result::kSuccess;
  Memory memory;
};

Context& CurrentContext();

// The object, which must be of the current context.
template <typename T>
std::shared_ptr<T> Current(const T* handle) {
  Context& context = CurrentContext();
  auto object = Live(handle);
  Require(object->context == &context, "a handle is of another context", Result::kInvalidHandle);
  return object;
}

template <typename T>
T& Output(T* pointer) {
  Require(pointer != nullptr, "a null pointer");
  return *pointer;
}

}  // namespace kiln::stand_in

#endif  // KILN_TEST_GPU_DRIVER_API_OBJECTS_H_
