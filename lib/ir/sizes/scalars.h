// Translates between sizes and the integer ops of one computation.
#ifndef KILN_IR_SIZES_SCALARS_H_
#define KILN_IR_SIZES_SCALARS_H_

#include <map>
#include <optional>
#include <string>
#include <utility>

#include "kiln/formula.h"
#include "kiln/sizes.h"

namespace kiln {

class SizeScalars {
 public:
  // A producer of symbolic shapes divides by sizes as if they could not be 0, and then any result
  // will do.
  explicit SizeScalars(Builder& builder, bool may_divide_by_zero = false)
      : builder_(builder), least_divisor_(may_divide_by_zero ? 0 : 1) {}

  // From now on the integer `scalar` is known to be `symbol`.
  void Bind(const Size& symbol, Op scalar);
  // The same for the symbols of a module, if this is its entry.
  void BindParameters(const HloComputation& computation);
  // An element of an array of pred or of integers other than u64. Where its arithmetic cannot be
  // followed, as at a parameter or where it may wrap, an element is a symbol of its own.
  Size Of(Op x, int64_t element = 0) { return Of(x, element, 0); }
  // The op that holds one of the symbols.
  Op SourceOf(const Size& symbol) const { return sources_.at(symbol.ToString()).first; }
  // As an s64[]. Equal sizes get one op.
  formula::Value Emit(const Size& size);

 private:
  using Element = std::pair<Op, int64_t>;

  Size Of(Op x, int64_t element, int depth);
  std::optional<Size> Follow(Op x, int64_t element, int depth);
  formula::Value EmitSymbol(const std::string& name);

  Builder& builder_;
  int64_t least_divisor_;
  std::map<Element, Size> sizes_;
  std::map<std::string, Element> sources_;
  std::map<Size, formula::Value> emitted_;
};

}  // namespace kiln

#endif  // KILN_IR_SIZES_SCALARS_H_
