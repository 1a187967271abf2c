#include "datatypes.h"

#include <bit>
#include <cmath>
#include <cstring>
#include <map>
#include <optional>
#include <stdexcept>
#include <string>
#include <utility>

namespace {

using nlohmann::json;

struct BFloat16 {
  explicit BFloat16(double x = 0) {
    const auto wide = std::bit_cast<uint32_t>(static_cast<float>(x));
    bits = (wide + 0x7FFF + (wide >> 16 & 1)) >> 16;
  }
  explicit operator double() const { return std::bit_cast<float>(uint32_t{bits} << 16); }
  uint16_t bits;
};

template <typename T>
std::optional<T> FromJson(const json& value) {
  if constexpr (std::is_same_v<T, bool>) {
    if (value.is_boolean()) return value.get<bool>();
  } else if constexpr (std::is_integral_v<T>) {
    if (value.is_number_unsigned()
            ? std::in_range<T>(value.get<uint64_t>())
            : value.is_number_integer() && std::in_range<T>(value.get<int64_t>())) {
      return value.get<T>();
    }
  } else if (value.is_number()) {
    const T rounded(value.get<double>());
    if (std::isfinite(static_cast<double>(rounded))) return rounded;
  } else if (value == kNan) {
    return T(NAN);
  } else if (value == kInfinity || value == kMinusInfinity) {
    return T(value == kInfinity ? INFINITY : -INFINITY);
  }
  return std::nullopt;
}

template <typename T>
json ToJson(T element) {
  if constexpr (std::is_integral_v<T>) {
    return element;
  } else {
    const auto x = static_cast<double>(element);
    if (std::isfinite(x)) return x;
    return std::isnan(x) ? kNan : x > 0 ? kInfinity : kMinusInfinity;
  }
}

template <typename T>
Datatype Of(const char* name) {
  const auto read = [](const json& value, char* element) {
    const std::optional<T> converted = FromJson<T>(value);
    if (converted) std::memcpy(element, &*converted, sizeof(T));
    return converted.has_value();
  };
  const auto write = [](const char* element) {
    T value;
    std::memcpy(&value, element, sizeof value);
    return ToJson(value);
  };
  return {name, sizeof(T), read, write};
}

}  // namespace

const Datatype& DatatypeOf(const kiln_buffer_info& info) {
  static const std::map<std::string, Datatype> all = {
      {"pred", Of<bool>("BOOL")},      {"u8", Of<uint8_t>("UINT8")},
      {"u16", Of<uint16_t>("UINT16")}, {"u32", Of<uint32_t>("UINT32")},
      {"u64", Of<uint64_t>("UINT64")}, {"s8", Of<int8_t>("INT8")},
      {"s16", Of<int16_t>("INT16")},   {"s32", Of<int32_t>("INT32")},
      {"s64", Of<int64_t>("INT64")},   {"f16", Of<_Float16>("FP16")},
      {"bf16", Of<BFloat16>("BF16")},  {"f32", Of<float>("FP32")},
      {"f64", Of<double>("FP64")}};
  if (all.contains(info.type)) return all.at(info.type);
  throw std::runtime_error(std::string(info.name) + " is " + info.type +
                           ", which the protocol lacks");
}
