// Digests, from LLVM, for the code that must not include it.
#ifndef KILN_OBJECT_FINGERPRINT_H_
#define KILN_OBJECT_FINGERPRINT_H_

#include <string>
#include <string_view>

namespace kiln::object {

// A cryptographic digest of a sequence of strings.
class Fingerprint {
 public:
  void Add(std::string_view bytes);
  const std::string& Hex() const { return hex_; }

 private:
  std::string hex_;
};

// The linker's id of the file that holds this compiler and its LLVM.
std::string CompilerBuildId();

}  // namespace kiln::object

#endif  // KILN_OBJECT_FINGERPRINT_H_
