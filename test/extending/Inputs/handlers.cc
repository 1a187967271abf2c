// Handlers that use each part of XLA's FFI that Kiln hosts.
#include <algorithm>
#include <complex>
#include <cstdint>
#include <string_view>
#include <thread>

#include "xla/ffi/api/ffi.h"

namespace ffi = xla::ffi;

namespace {

// Writes out its attributes, one number for each.
ffi::Error Echo(bool flag, int8_t small, uint64_t large, double real, std::string_view text,
                ffi::Span<const int32_t> list, ffi::Dictionary nested,
                ffi::ResultBuffer<ffi::F32> out) {
  const double values[] = {flag ? 1.0 : 0.0,
                           static_cast<double>(small),
                           static_cast<double>(large),
                           real,
                           static_cast<double>(text.size()),
                           static_cast<double>(list[list.size() - 1]),
                           nested.get<float>("inner").value()};
  std::ranges::copy(values, out->typed_data());
  return ffi::Error::Success();
}

// Adds each element's position in memory, in place, and also gives the conjugate of the first.
ffi::Error Number(ffi::ScratchAllocator scratch, ffi::Buffer<ffi::C64> x,
                  ffi::RemainingRets results) {
  auto* numbered = results.get<ffi::Buffer<ffi::C64>>(0).value()->typed_data();
  if (numbered != x.typed_data()) return ffi::Error::Internal("the result is not in place");
  auto* first = static_cast<std::complex<float>*>(scratch.Allocate(8, 8).value_or(nullptr));
  if (first == nullptr) return ffi::Error::Internal("there is no scratch");
  *first = std::conj(numbered[0]);
  for (size_t i = 0; i < x.element_count(); ++i) numbered[i] += static_cast<float>(i);
  *results.get<ffi::Buffer<ffi::C64>>(1).value()->typed_data() = *first;
  return ffi::Error::Success();
}

// Doubles a number on another thread, or fails there if it is negative.
ffi::Future Later(ffi::BufferR0<ffi::S32> x, ffi::ResultBufferR0<ffi::S32> y) {
  ffi::Promise promise;
  ffi::Future future(promise);
  std::thread([promise, in = x.typed_data(), out = y->typed_data()]() mutable {
    *out = 2 * *in;
    *in < 0 ? promise.SetError(ffi::Error::InvalidArgument("it is negative"))
            : promise.SetAvailable();
  }).detach();
  return future;
}

}  // namespace

XLA_FFI_DEFINE_HANDLER_SYMBOL(echo, Echo,
                              ffi::Ffi::Bind()
                                  .Attr<bool>("flag")
                                  .Attr<int8_t>("small")
                                  .Attr<uint64_t>("large")
                                  .Attr<double>("real")
                                  .Attr<std::string_view>("text")
                                  .Attr<ffi::Span<const int32_t>>("list")
                                  .Attr<ffi::Dictionary>("nested")
                                  .Ret<ffi::Buffer<ffi::F32>>());
XLA_FFI_DEFINE_HANDLER_SYMBOL(
    number, Number,
    ffi::Ffi::Bind().Ctx<ffi::ScratchAllocator>().Arg<ffi::Buffer<ffi::C64>>().RemainingRets());
XLA_FFI_DEFINE_HANDLER_SYMBOL(
    later, Later, ffi::Ffi::Bind().Arg<ffi::BufferR0<ffi::S32>>().Ret<ffi::BufferR0<ffi::S32>>());

XLA_FFI_DEFINE_HANDLER_SYMBOL(
    on_stream, [](void*, ffi::RemainingRets) { return ffi::Error::Success(); },
    ffi::Ffi::Bind().Ctx<ffi::PlatformStream<void*>>().RemainingRets());

extern "C" void plain_twice(void* out, const void** in) {
  *static_cast<int32_t*>(out) = 2 * *static_cast<const int32_t*>(in[0]);
}

#if XLA_FFI_API_MINOR >= 6

namespace {

ffi::Error Ask(ffi::LogicalDeviceInfo device, ffi::Dictionary options,
               ffi::ResultBuffer<ffi::S32> out) {
  const auto [replica, partition, replicas, partitions] = device;
  const int32_t values[] = {replica, partition, replicas, partitions,
                            static_cast<int32_t>(options.size())};
  std::ranges::copy(values, out->typed_data());
  return ffi::Error::Success();
}

struct Absent {
  using CExtension = XLA_FFI_Extension;
  using Type = int;
  static constexpr auto kName = "Absent";
  static constexpr int64_t kExtensionType = 77;
  static constexpr int32_t kMajorVersion = 0, kMinorVersion = 0;
  static Type Create(const XLA_FFI_Api*, const CExtension*) { return 0; }
};

}  // namespace

XLA_FFI_DEFINE_HANDLER_SYMBOL(ask, Ask,
                              ffi::Ffi::Bind()
                                  .Ctx<ffi::LogicalDeviceInfo>()
                                  .Ctx<ffi::CustomOptions>()
                                  .Ret<ffi::Buffer<ffi::S32>>());
XLA_FFI_DEFINE_HANDLER_SYMBOL(
    extended, [](int, ffi::RemainingRets) { return ffi::Error::Success(); },
    ffi::Ffi::Bind().Ctx<ffi::Extension<Absent>>().RemainingRets());

#endif
