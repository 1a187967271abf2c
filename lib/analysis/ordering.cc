#include "analysis/ordering.h"

#include <algorithm>
#include <functional>
#include <queue>
#include <tuple>
#include <utility>

#include "ir/dims.h"

namespace kiln {
namespace {

// The order in which a depth-first search along `edges(node)` leaves the nodes.
template <typename Edges>
std::vector<int64_t> FinishOrder(int64_t size, const std::vector<int64_t>& starts, Edges edges) {
  std::vector<int64_t> order;
  std::vector<bool> seen(size);
  std::vector<std::pair<int64_t, bool>> stack;  // With whether its edges were followed.
  for (auto it = starts.rbegin(); it != starts.rend(); ++it) stack.emplace_back(*it, false);
  while (!stack.empty()) {
    const auto [node, is_finished] = stack.back();
    stack.pop_back();
    if (is_finished) order.push_back(node);
    if (seen[node]) continue;
    seen[node] = true;
    stack.emplace_back(node, true);
    const auto& next = edges(node);
    for (auto it = next.rbegin(); it != next.rend(); ++it) stack.emplace_back(*it, false);
  }
  return order;
}

// Numbers the strongly connected components so that no edge leads to a lower one (Kosaraju).
std::vector<int64_t> Components(const Precedence& graph) {
  const std::vector<int64_t> order =
      FinishOrder(graph.size(), Sequence(0, graph.size()),
                  [&](int64_t node) -> const auto& { return graph.successors(node); });
  std::vector<int64_t> components(graph.size(), -1);
  int64_t component = 0;
  for (auto it = order.rbegin(); it != order.rend(); ++it, ++component) {
    std::vector<int64_t> pending = {*it};
    while (!pending.empty()) {
      const int64_t node = pending.back();
      pending.pop_back();
      if (components[node] >= 0) continue;
      components[node] = component;
      for (int64_t before : graph.predecessors(node)) pending.push_back(before);
    }
  }
  return components;
}

}  // namespace

Precedence::Precedence(const HloComputation& computation)
    : predecessors_(computation.id_limit()), successors_(computation.id_limit()) {
  const HloInstruction* last_effect = nullptr;
  for (const HloInstruction* op : computation.PostOrder()) {
    for (const HloInstruction* operand : op->operands()) AddEdge(operand->id(), op->id());
    if (!HasSideEffect(*op)) continue;
    if (last_effect != nullptr) AddEdge(last_effect->id(), op->id());
    last_effect = op;
  }
}

int64_t Precedence::AddNode() {
  predecessors_.emplace_back();
  successors_.emplace_back();
  return size() - 1;
}

void Precedence::AddEdge(int64_t before, int64_t after) {
  predecessors_[after].push_back(before);
  successors_[before].push_back(after);
}

// Each wish becomes a gate: a node between its `before` and its `after`. When nothing can run, one
// gate is forced open: the cheapest, in the earliest component, of those that alone hold up a node.
std::vector<int64_t> OrderWithWishes(Precedence graph, const std::vector<OrderWish>& wishes) {
  const int64_t first_gate = graph.size();
  std::vector<int64_t> waits, firm_waits, ready;
  for (int64_t node = 0; node < first_gate; ++node) {
    firm_waits.push_back(std::ssize(graph.predecessors(node)));
  }
  for (const OrderWish& wish : wishes) {
    const int64_t gate = graph.AddNode();
    for (int64_t before : wish.before) graph.AddEdge(before, gate);
    graph.AddEdge(gate, wish.after);
  }
  const std::vector<int64_t> components = Components(graph);

  using Gate = std::tuple<int64_t, int64_t, int64_t>;  // Component, cost, node.
  std::priority_queue<Gate, std::vector<Gate>, std::greater<>> gates;
  auto offer_gates_of = [&](int64_t node) {
    for (int64_t gate : graph.predecessors(node)) {
      if (gate >= first_gate) gates.emplace(components[gate], wishes[gate - first_gate].cost, gate);
    }
  };
  for (int64_t node = 0; node < graph.size(); ++node) {
    waits.push_back(std::ssize(graph.predecessors(node)));
    if (waits[node] == 0) ready.push_back(node);
    if (node < first_gate && firm_waits[node] == 0) offer_gates_of(node);
  }

  std::vector<int64_t> positions(graph.size(), -1);
  for (int64_t position = 0; !ready.empty() || !gates.empty(); ++position) {
    if (ready.empty()) {
      ready.push_back(std::get<2>(gates.top()));
      gates.pop();
    }
    const int64_t node = ready.back();
    ready.pop_back();
    if (positions[node] >= 0) continue;
    positions[node] = position;
    for (int64_t next : graph.successors(node)) {
      if (--waits[next] == 0) ready.push_back(next);
      if (node < first_gate && next < first_gate && --firm_waits[next] == 0) offer_gates_of(next);
    }
  }
  positions.resize(first_gate);
  return positions;
}

std::vector<int64_t> DemandOrder(const Precedence& graph, const std::vector<int64_t>& goals,
                                 const std::vector<int64_t>& rank) {
  return FinishOrder(graph.size(), goals, [&](int64_t node) {
    std::vector<int64_t> needs = graph.predecessors(node);
    std::sort(needs.begin(), needs.end(),
              [&](int64_t a, int64_t b) { return std::pair(rank[a], a) < std::pair(rank[b], b); });
    return needs;
  });
}

std::vector<HloInstruction*> PostOrderWithin(const Precedence& graph,
                                             const HloComputation& computation) {
  std::vector<HloInstruction*> by_id(graph.size());
  std::vector<int64_t> ids, positions(graph.size());
  for (HloInstruction* op : computation.PostOrder()) {
    by_id[op->id()] = op;
    positions[op->id()] = std::ssize(ids);
    ids.push_back(op->id());
  }
  return Pick(by_id, DemandOrder(graph, ids, positions));
}

}  // namespace kiln
