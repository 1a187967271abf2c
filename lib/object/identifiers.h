// Turns names from a module into names for C and C++.
#ifndef KILN_OBJECT_IDENTIFIERS_H_
#define KILN_OBJECT_IDENTIFIERS_H_

#include <cstdint>
#include <map>
#include <string>

namespace kiln::object {

// For "w['blocks'][0]" of the program "gpt": "w_blocks_0" and "GPT_W_BLOCKS_0".
struct Identifier {
  std::string field;
  // The start of its macros' names.
  std::string macro;
};

// Those of one header. They differ from each other, from keywords, from the standard headers'
// macros, and from all that C and C++ reserve.
class Identifiers {
 public:
  Identifier Add(const std::string& program, const std::string& name);

 private:
  std::map<std::string, int64_t> repeats_;
};

}  // namespace kiln::object

#endif  // KILN_OBJECT_IDENTIFIERS_H_
