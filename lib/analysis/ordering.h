// What must run before what within a computation, and how many more such wishes can be granted.
#ifndef KILN_ANALYSIS_ORDERING_H_
#define KILN_ANALYSIS_ORDERING_H_

#include <cstdint>
#include <vector>

#include "kiln/computation.h"

namespace kiln {

// A graph whose nodes are instruction ids.
class Precedence {
 public:
  // Operands come before their users, and side effects keep their order.
  explicit Precedence(const HloComputation& computation);

  int64_t size() const { return std::ssize(successors_); }
  const std::vector<int64_t>& predecessors(int64_t node) const { return predecessors_[node]; }
  const std::vector<int64_t>& successors(int64_t node) const { return successors_[node]; }

  int64_t AddNode();
  void AddEdge(int64_t before, int64_t after);

 private:
  std::vector<std::vector<int64_t>> predecessors_, successors_;
};

// That all of `before` should run before `after`, and what it costs if they do not.
struct OrderWish {
  std::vector<int64_t> before;
  int64_t after = 0, cost = 0;
};

// Returns each node's position in an order that obeys `graph`, which has no cycle. It denies only
// wishes that lie on a cycle, and tries the cheap ones first.
std::vector<int64_t> OrderWithWishes(Precedence graph, const std::vector<OrderWish>& wishes);

// Lists every node after its predecessors: for each of `goals` in turn, what it still needs, depth
// first. Of a node's predecessors, those of lower `rank` come first. `graph` has no cycle.
std::vector<int64_t> DemandOrder(const Precedence& graph, const std::vector<int64_t>& goals,
                                 const std::vector<int64_t>& rank);

// The computation's post order, but with whatever else `graph` puts before an instruction moved
// ahead of it. `graph` has no cycle, and no node but the instructions.
std::vector<HloInstruction*> PostOrderWithin(const Precedence& graph,
                                             const HloComputation& computation);

}  // namespace kiln

#endif  // KILN_ANALYSIS_ORDERING_H_
