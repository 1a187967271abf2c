// Writes an ELF object that holds only data. LLVM could, but far more slowly.
#ifndef KILN_OBJECT_DATA_OBJECT_H_
#define KILN_OBJECT_DATA_OBJECT_H_

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "object/weights.h"

namespace kiln::object {

// Linkers put large sections beyond all that 32-bit offsets must reach, so weights may pass 2 GiB.
inline constexpr std::string_view kWeightsSection = ".lrodata.kiln_weights";

// One read-only section with pointers in it, and a placeholder for the weights.
class DataObject {
 public:
  // Each returns the position of what it added, which is aligned to 8.
  int64_t AddBytes(std::string_view bytes);
  int64_t AddString(std::string_view text) { return AddBytes(std::string(text) + '\0'); }
  template <typename T>
  int64_t AddArray(const std::vector<T>& array) {
    return AddBytes({reinterpret_cast<const char*>(array.data()), array.size() * sizeof(T)});
  }

  // Each makes the 8 bytes at the position `at` a pointer.
  void PointAtData(int64_t at, int64_t position);
  void PointAtWeights(int64_t at);
  void PointAtFunction(int64_t at, const std::string& symbol);

  // Defines a global symbol for `size` bytes at `position`.
  void Export(const std::string& name, int64_t position, int64_t size);

  std::string Finish(std::string_view triple) const;
  // The data, ready to be read in this process. It must point only at data.
  std::shared_ptr<const void> InMemory() const;

 private:
  struct Pointer {
    int64_t at;
    uint32_t symbol;
    int64_t addend;
  };

  struct Global {
    std::string name;
    int64_t position, size;
  };

  std::string data_;
  std::vector<Global> globals_;
  std::vector<Pointer> pointers_;
  std::vector<std::string> functions_;
  std::map<std::string, uint32_t> symbol_numbers_;
};

// Writes `object`, a DataObject that was linked with others, with `weights` in the placeholder's
// place. They go at the end of the file, straight from the literals.
void WriteWithWeights(std::string object, const Weights& weights, const ByteSink& write);

// Refuses a truncated ELF file, on which dlopen or a later call would crash.
absl::Status CheckWhole(std::string_view file);

}  // namespace kiln::object

#endif  // KILN_OBJECT_DATA_OBJECT_H_
