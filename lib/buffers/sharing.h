// Which values of one computation must share a buffer, and the order that this demands.
#ifndef KILN_BUFFERS_SHARING_H_
#define KILN_BUFFERS_SHARING_H_

#include <cstdint>
#include <vector>

#include "analysis/ordering.h"
#include "kiln/alias_analysis.h"
#include "kiln/dataflow.h"

namespace kiln {

// One value's taking the buffer of another.
struct Overwrite {
  int64_t old_value = 0, new_value = 0;
  // For an update, the input that it updates. For a homecoming, the result leaf.
  int64_t index = 0;
};

// A value and the in-place updates that follow from it form a chain, which lives in one buffer.
// A result's chain lives in the result's home.
class Sharing {
 public:
  Sharing(const HloComputation& computation, Homes homes, const AliasAnalysis& aliases);

  const Dataflow& flow() const { return flow_; }
  const Homes& homes() const { return homes_; }

  // The first value of a value's chain.
  int64_t head(int64_t value) const { return heads_[value]; }
  // Whether it is a constant, or a parameter that is the home of no result.
  bool IsReadOnly(int64_t value) const;
  // Whether it lies on the way from a parameter to the result whose home that is.
  bool StaysHome(int64_t value) const { return stays_home_[value]; }
  // Whether it is a loop's result that only names the loop's operand.
  bool IsHandedBack(int64_t value) const;

  // The in-place updates.
  const std::vector<Overwrite>& updates() const { return updates_; }
  // Each starts a result's chain in the buffer of a parameter, after that parameter's chain ends.
  const std::vector<Overwrite>& homecomings() const { return homecomings_; }
  // The result leaves that no order of instructions would bring home.
  const std::vector<int64_t>& stray_results() const { return stray_results_; }

  // That the old value be made and read by all others before it is overwritten.
  OrderWish Wish(const Overwrite& overwrite) const;
  // The computation's precedence, with the wish of each update granted.
  Precedence PrecedenceOfUpdates() const;

 private:
  void FindResultChains(const std::vector<int64_t>& previous, const std::vector<int64_t>& tails);
  bool CanReplace(int64_t value, int64_t old_value) const;

  Dataflow flow_;
  Homes homes_;
  std::vector<int64_t> heads_;
  std::vector<bool> is_home_, stays_home_;  // By value.
  std::vector<Overwrite> updates_, homecomings_;
  std::vector<int64_t> stray_results_;
};

// Adds the edges that a wish asks for.
void Grant(const OrderWish& wish, Precedence& graph);

}  // namespace kiln

#endif  // KILN_BUFFERS_SHARING_H_
