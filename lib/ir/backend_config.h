// Reads the settings of a custom call.
#ifndef KILN_IR_BACKEND_CONFIG_H_
#define KILN_IR_BACKEND_CONFIG_H_

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace kiln {

// The value of `key` in a flat MLIR dictionary such as "{left = true, uplo = 76 : ui8}", where true
// is 1 and false is 0. Nothing if the key is missing or its value is of another kind.
std::optional<int64_t> ConfigInteger(std::string_view config, std::string_view key);

// The same as it is written, or empty.
std::string ConfigWord(std::string_view config, std::string_view key);

// The keys of such a dictionary. The JSON that XLA's passes leave there has none.
std::vector<std::string> ConfigKeys(std::string_view config);

}  // namespace kiln

#endif  // KILN_IR_BACKEND_CONFIG_H_
