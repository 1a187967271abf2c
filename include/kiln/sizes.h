// Sizes that each call chooses: expressions over symbols, and a module's arrays in those terms.
#ifndef KILN_SIZES_H_
#define KILN_SIZES_H_

#include <compare>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"

namespace kiln {

// An integer expression, kept as a sum of products so that equal sizes are mostly spelled alike.
class Size {
 public:
  // Inclusive.
  struct Range {
    int64_t least = 0, most = 0;
    bool operator==(const Range&) const = default;
  };
  enum class Operation : uint8_t { kAdd, kMultiply, kFloorDivide, kMin, kMax };

  Size(int64_t constant = 0);
  // Symbols are told apart by name. One whose range holds a single value is that constant.
  static Size Symbol(std::string name, Range range);
  // Reads what ToString writes, and what JAX does, such as "2*b + floordiv(s, 2)".
  static absl::StatusOr<Size> Parse(std::string_view text, const std::vector<Size>& symbols);

  friend Size operator+(const Size& a, const Size& b);
  friend Size operator*(const Size& a, const Size& b);
  friend Size operator-(const Size& a, const Size& b) { return a + b * -1; }
  // Rounds toward minus infinity. A divisor below 1 counts as 1.
  friend Size FloorDiv(const Size& a, const Size& b);
  friend Size Min(const Size& a, const Size& b);
  friend Size Max(const Size& a, const Size& b);

  std::optional<int64_t> constant() const;
  // It holds every value that the symbols' ranges allow, and may hold more.
  Range range() const;
  // The greatest number that divides it whatever its symbols are; 0 for the constant 0.
  int64_t Divisor() const;
  // Each once, in order of name.
  std::vector<Size> Symbols() const;
  // `values` has one for each of its symbols.
  int64_t At(const std::map<std::string, int64_t>& values) const;
  std::string ToString() const;

  // Computes it in any terms, from constant(int64_t), symbol(name) and apply(Operation, T, T).
  template <typename T>
  T Fold(const auto& constant, const auto& symbol, const auto& apply) const;

  bool operator==(const Size&) const = default;
  std::strong_ordering operator<=>(const Size&) const = default;

 private:
  // A symbol, a quotient, a minimum or a maximum.
  struct Atom {
    std::string text;
    Range range;
    Operation operation = Operation::kAdd;
    std::vector<Size> operands;  // A symbol has none.
  };
  struct Factor {
    std::shared_ptr<const Atom> atom;
    bool operator==(const Factor& other) const { return atom->text == other.atom->text; }
    std::strong_ordering operator<=>(const Factor& other) const {
      return atom->text <=> other.atom->text;
    }
  };

  explicit Size(Atom atom);
  static Size Apply(Operation operation, const Size& a, const Size& b, Range range);
  Range RangeWithin(int depth) const;

  // The coefficient of each product, whose factors are sorted. None is 0.
  std::map<std::vector<Factor>, int64_t> terms_;
};

// What a module with symbolic sizes adds to the static shapes that its entry has at their bounds.
struct SymbolicShapes {
  struct Array {
    std::vector<Size> dims;
    // Its elements lie where they do at the bounds, and it has room for those. Otherwise it is
    // dense, and has only the room that its sizes take.
    bool is_padded = false;
    bool operator==(const Array&) const = default;
  };

  // Their values are the entry's last parameters, each an s32[]. Empty for any other module.
  std::vector<Size> symbols;
  // The arrays that have a symbolic dimension, by their numbers in the C ABI.
  std::map<int64_t, Array> arguments, results;
  // A call is refused if one of these is negative.
  std::vector<Size> conditions;

  bool operator==(const SymbolicShapes&) const = default;
};

template <typename T>
T Size::Fold(const auto& constant, const auto& symbol, const auto& apply) const {
  std::optional<T> sum;
  for (const auto& [factors, coefficient] : terms_) {
    std::optional<T> product;
    if (coefficient != 1 || factors.empty()) product = constant(coefficient);
    for (const Factor& factor : factors) {
      const Atom& atom = *factor.atom;
      const auto operand = [&](int i) { return atom.operands[i].Fold<T>(constant, symbol, apply); };
      std::optional<T> value = atom.operands.empty() ? T(symbol(atom.text)) : operand(0);
      if (!atom.operands.empty()) value = apply(atom.operation, *value, operand(1));
      product = product ? T(apply(Operation::kMultiply, *product, *value)) : *value;
    }
    sum = sum ? T(apply(Operation::kAdd, *sum, *product)) : *product;
  }
  return sum ? *sum : T(constant(0));
}

}  // namespace kiln

#endif  // KILN_SIZES_H_
