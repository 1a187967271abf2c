// Reading a size.
#ifndef KILN_IR_SIZES_PARSE_H_
#define KILN_IR_SIZES_PARSE_H_

#include <map>
#include <string>
#include <string_view>

#include "kiln/sizes.h"

namespace kiln {

// Whether a symbol's name may hold it.
bool IsSymbolCharacter(char c);

// As Size::Parse, but a name may stand for any size.
absl::StatusOr<Size> ParseSize(std::string_view text, const std::map<std::string, Size>& meanings);

}  // namespace kiln

#endif  // KILN_IR_SIZES_PARSE_H_
