// The driver's results, and the exception that carries one to the API's boundary.
#ifndef KILN_TEST_GPU_DRIVER_ERROR_H_
#define KILN_TEST_GPU_DRIVER_ERROR_H_

#include <stdexcept>
#include <string>

#include "absl/strings/str_cat.h"

namespace kiln::stand_in {

#define KILN_CUDA_ERRORS(X)                      \
  X(kInvalidValue, INVALID_VALUE, 1)             \
  X(kOutOfMemory, OUT_OF_MEMORY, 2)              \
  X(kNotInitialized, NOT_INITIALIZED, 3)         \
  X(kNoDevice, NO_DEVICE, 100)                   \
  X(kInvalidDevice, INVALID_DEVICE, 101)         \
  X(kInvalidImage, INVALID_IMAGE, 200)           \
  X(kInvalidContext, INVALID_CONTEXT, 201)       \
  X(kNoBinary, NO_BINARY_FOR_GPU, 209)           \
  X(kInvalidPtx, INVALID_PTX, 218)               \
  X(kPtxVersion, UNSUPPORTED_PTX_VERSION, 222)   \
  X(kInvalidHandle, INVALID_HANDLE, 400)         \
  X(kNotFound, NOT_FOUND, 500)                   \
  X(kIllegalAddress, ILLEGAL_ADDRESS, 700)       \
  X(kMisalignedAddress, MISALIGNED_ADDRESS, 716) \
  X(kLaunchFailed, LAUNCH_FAILED, 719)           \
  X(kNotSupported, NOT_SUPPORTED, 801)

enum class Result {
  kSuccess,
#define KILN_ROW(name, spelling, value) name = value,
  KILN_CUDA_ERRORS(KILN_ROW)
#undef KILN_ROW
};

// The message is printed. It is empty for what a correct program can meet, such as a full device.
struct Error : std::runtime_error {
  Error(Result result, const std::string& message) : runtime_error(message), result(result) {}
  Result result;
};

template <typename... Pieces>
[[noreturn, gnu::cold, gnu::noinline]] void Fail(Result result, Pieces... pieces) {
  throw Error(result, absl::StrCat(pieces...));
}

inline void Require(bool holds, const char* otherwise, Result result = Result::kInvalidValue) {
  if (!holds) Fail(result, otherwise);
}

}  // namespace kiln::stand_in

#endif  // KILN_TEST_GPU_DRIVER_ERROR_H_
