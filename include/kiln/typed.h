/* What generated headers build on: types for the elements that C lacks and, in C++17, typed views
 * of arrays and an owner for a context. */
#ifndef KILN_TYPED_H_
#define KILN_TYPED_H_

#include <stdbool.h>

#include "runtime.h"

typedef struct kiln_f16 {
  uint16_t bits;
} kiln_f16;
typedef struct kiln_bf16 {
  uint16_t bits;
} kiln_bf16;
typedef struct kiln_c64 {
  float real, imag;
} kiln_c64;
typedef struct kiln_c128 {
  double real, imag;
} kiln_c128;

#if defined(__cplusplus) && __cplusplus >= 201703L

#include <array>
#include <cstdio>
#include <iterator>
#include <type_traits>
#include <utility>

namespace kiln {

// N elements of type T. It is made from any contiguous container of T. Another type does not
// compile, and nor does an array of another size. A vector of another size makes the call fail.
template <typename T, size_t N>
class Span {
  template <typename Container>
  using IfHoldsT = std::enable_if_t<std::is_convertible_v<
      std::remove_pointer_t<decltype(std::data(std::declval<Container&>()))> (*)[], T (*)[]>>;

 public:
  template <typename Container, typename = IfHoldsT<Container>>
  Span(Container& elements) : Span(std::data(elements), std::size(elements)) {
    static_assert(FixedSize(static_cast<Container*>(nullptr)) == N, "the array has the wrong size");
  }
  Span(T* data, size_t size) : data_(size == N ? data : nullptr) {}

  // Null if the size was wrong, which the runtime refuses.
  T* data() const { return data_; }

 private:
  template <typename U, size_t M>
  static constexpr size_t FixedSize(const U (*)[M]) {
    return M;
  }
  template <typename U, size_t M>
  static constexpr size_t FixedSize(const std::array<U, M>*) {
    return M;
  }
  static constexpr size_t FixedSize(const void*) { return N; }

  T* data_;
};

// Owns a kiln_context. If creating it failed, status() says why and every call returns that.
class RunContext {
 public:
  RunContext(const kiln_program& program, const kiln_options* given) {
    kiln_options options = given != nullptr ? *given : kiln_options{};
    if (given == nullptr) options.size = sizeof options;
    char* const hosts_error = std::exchange(options.error, cause_.data());
    const size_t hosts_bytes = std::exchange(options.error_bytes, cause_.size());
    status_ = kiln_context_create(&program, &options, &context_);
    if (status_ != KILN_OK && hosts_error != nullptr)
      std::snprintf(hosts_error, hosts_bytes, "%s", error());
  }
  RunContext(RunContext&& other) noexcept
      : context_(std::exchange(other.context_, nullptr)),
        status_(other.status_),
        cause_(other.cause_) {}
  RunContext& operator=(RunContext&& other) noexcept {
    std::swap(context_, other.context_);
    std::swap(status_, other.status_);
    std::swap(cause_, other.cause_);
    return *this;
  }
  ~RunContext() { kiln_context_destroy(context_); }

  int status() const { return status_; }
  kiln_context* get() const { return context_; }
  // Why creating it, or its last failed call, failed.
  const char* error() const {
    if (context_ != nullptr) return kiln_context_error(context_);
    return cause_[0] != 0 ? cause_.data() : kiln_status_text(status_);
  }

 private:
  kiln_context* context_ = nullptr;
  int status_;
  std::array<char, 512> cause_ = {};
};

}  // namespace kiln

#endif

#endif /* KILN_TYPED_H_ */
