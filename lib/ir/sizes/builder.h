// Builds a module whose sizes are expressions of symbols. What it makes is static: each array has
// the room of its sizes' bounds, and masks keep what lies past the sizes out of the results.
#ifndef KILN_IR_SIZES_BUILDER_H_
#define KILN_IR_SIZES_BUILDER_H_

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string_view>
#include <vector>

#include "ir/sizes/scalars.h"
#include "kiln/formula.h"
#include "kiln/sizes.h"

namespace kiln {

using SizeList = std::vector<Size>;

// An array, a token or a tuple of such.
struct Sized {
  // Each dimension is as long as its size may be. Unset for a tuple.
  formula::Value value;
  SizeList dims;
  std::vector<Sized> elements;
  // The dimensions that a reshape has made of several, with the sizes of those. The elements still
  // lie as they did, with gaps, until an op needs them side by side.
  std::map<int64_t, SizeList> joined;
  // Dimensions along which it is known not to change.
  std::set<int64_t> repeats;

  bool is_tuple() const { return value.builder == nullptr; }
  // Whether no size in it has a symbol.
  bool is_static() const;
};

// As with a Builder, the first error is kept, and ops after it give nothing of use.
class SymbolicBuilder {
 public:
  // For the entry of `module`.
  SymbolicBuilder(HloModule& module, std::string_view name, const SizeList& symbols);
  // For a body, condition or branch, which begins with Enter.
  SymbolicBuilder(SymbolicBuilder& caller, std::string_view name);
  SymbolicBuilder(const SymbolicBuilder&) = delete;

  absl::Status status() const { return status_.ok() ? builder_.status() : status_; }
  // Gives the error and forgets it, for a caller that drops what the failed op gave.
  absl::Status TakeStatus();
  Sized Fail(const absl::Status& status);
  // For ops on static arrays, with Static below.
  Builder& builder() { return builder_; }
  HloComputation& computation() const { return computation_; }

  // The entry's next argument. One that a result will alias must be padded.
  Sized Argument(ElementType type, const SizeList& dims, std::string_view name,
                 bool is_padded = false);
  // Makes the entry, whose result is a tuple if `result` is. `aliases` has the argument for each
  // result that takes the buffer of one, both numbered as in the C ABI.
  absl::Status Finish(const Sized& result, const std::map<int64_t, int64_t>& aliases);

  // Refuses the calls in which `size` is negative. If all are such, that is an error.
  void Require(const Size& size);
  void RequireEqual(const Size& a, const Size& b);

  Sized Static(Op value);
  Sized Scalar(const Size& size, ElementType type = ElementType::kS64);
  // An element of an array of integers. It has other symbols than the module's if it depends on the
  // arguments' values.
  Size SizeIn(const Sized& integers, int64_t element = 0);
  bool FollowsFromSymbols(const Size& size) const;

  // Any op that calls nothing on whole arrays, and whose result's sizes follow from its operands'
  // and `attrs`. `type` is for an op that has a choice. If `make` is given, it builds the op,
  // which is then elementwise or on static arrays.
  using Make = std::function<formula::Value(const formula::Values& operands)>;
  Sized Apply(Opcode opcode, std::vector<Sized> operands, const Attrs& attrs = NoAttrs{},
              const std::vector<HloComputation*>& callees = {},
              std::optional<ElementType> type = {}, const Make& make = nullptr);

  // The ops that are told sizes. What those replace in their attributes is ignored.
  Sized Iota(ElementType type, const SizeList& dims, int64_t dimension);
  // It may stretch a dimension of size 1.
  Sized Broadcast(Sized x, const SizeList& dims, const Dims& mapping);
  Sized Reshape(Sized x, const SizeList& dims);
  Sized Slice(Sized x, const SizeList& starts, const SizeList& limits, const Dims& strides);
  Sized Pad(Sized x, const Sized& fill, const SizeList& low, const SizeList& high,
            const Dims& interior);
  Sized Gather(Sized x, Sized indices, GatherAttrs attrs, const SizeList& slice_sizes);
  Sized TopK(const Sized& x, const Size& k, bool largest);
  // Both have an entry of `low` and `high` for each of the window's dimensions.
  Sized Convolution(Sized input, const Sized& kernel, ConvolutionAttrs attrs, const SizeList& low,
                    const SizeList& high, ElementType type);
  Sized ReduceWindow(std::vector<Sized> operands, Window window, const SizeList& sizes,
                     const SizeList& low, const SizeList& high, HloComputation* reducer);

  // `x` with other spellings of the same sizes, and no gaps.
  Sized Conform(Sized x, const SizeList& dims);
  // `x` with zeros past its sizes, as a static array.
  formula::Value Zeroed(Sized x);
  // `whole` is an op on zeroed arrays that treats each index of their first dimension alone. This
  // is the same, but for about the first `count` indices only.
  formula::Value InChunks(formula::Value whole, const Size& count);
  // A static array, of which these sizes count.
  Sized Within(formula::Value x, const SizeList& dims);

  // Control flow passes one flat tuple: the leaves of `x` with the sizes of `like`, and the
  // symbols.
  formula::Value Close(const Sized& x, const Sized& like);
  Sized Open(formula::Value tuple, const Sized& like);
  // Opens the parameter.
  Sized Enter(const Shape& tuple, const Sized& like);

 private:
  // Whether `dims` can be those of an array. It requires that none is negative.
  bool Admit(const SizeList& dims);
  // Closes the gaps of a joined dimension, or of all of them.
  Sized Unjoin(Sized x, int64_t dimension);
  Sized Unjoin(Sized x);
  // `x`, marked as not needed past its sizes.
  formula::Value Cropped(const Sized& x);
  // Replaces dimension `d` of `x`, which holds dimensions `from` at their bounds, by one that holds
  // the same elements as `to`.
  formula::Value Regroup(formula::Value x, int64_t d, const SizeList& from, const SizeList& to);
  // Makes operands agree in the dimensions that they share. Gives the result's joined ones.
  std::map<int64_t, SizeList> Reconcile(Opcode opcode, const Attrs& attrs,
                                        std::vector<Sized>& operands);
  formula::Value CallAtBoundary(std::string_view target, const Sized& x, std::string config);

  HloModule& module_;
  HloComputation& computation_;
  Builder builder_;
  SizeScalars scalars_;
  const bool is_entry_;
  absl::Status status_;
};

// The room that sizes need.
int64_t BoundOf(const Size& size);
Dims BoundsOf(const SizeList& sizes);
// It stops at a partial product that is not manageable.
Size Product(const SizeList& sizes);

}  // namespace kiln

#endif  // KILN_IR_SIZES_BUILDER_H_
