#include "buffers/schedule.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "ir/dims.h"
#include "ir/status.h"

namespace kiln {
namespace {

// The memory that a computation's chains take, and which instructions hold on to it.
struct Footprint {
  struct Chain {
    int64_t bytes = 0;
    std::vector<int64_t> holders;  // Each instruction that writes or reads it, once.
    bool is_returned = false;
  };
  std::vector<Chain> chains;               // By head.
  std::vector<int64_t> allocated;          // By instruction.
  std::vector<std::vector<int64_t>> held;  // By instruction.
};

// A parameter's buffer is there anyway. A result's counts, because until then it can be lent.
Footprint MeasureFootprint(const Sharing& sharing) {
  const Dataflow& flow = sharing.flow();
  const int64_t id_limit = flow.computation().id_limit();
  Footprint footprint{.chains = std::vector<Footprint::Chain>(flow.values().size()),
                      .allocated = std::vector<int64_t>(id_limit),
                      .held = std::vector<std::vector<int64_t>>(id_limit)};
  std::vector<bool> goes_home(flow.values().size());
  for (const Overwrite& homecoming : sharing.homecomings()) goes_home[homecoming.new_value] = true;
  for (int64_t i = 0; i < std::ssize(flow.values()); ++i) {
    const HloValue& value = flow.value(i);
    Footprint::Chain& chain = footprint.chains[sharing.head(i)];
    if (sharing.head(i) == i && !goes_home[i] && !sharing.IsHandedBack(i) &&
        !value.definer->is(Opcode::kParameter) && !value.definer->is(Opcode::kConstant)) {
      chain.bytes = value.size;
      footprint.allocated[value.definer->id()] += value.size;
    }
    chain.holders.push_back(value.definer->id());
    for (const ValueRead& read : value.reads) {
      if (read.reader == nullptr) {
        chain.is_returned = true;
      } else {
        chain.holders.push_back(read.reader->id());
      }
    }
  }
  for (int64_t head = 0; head < std::ssize(footprint.chains); ++head) {
    Footprint::Chain& chain = footprint.chains[head];
    if (chain.bytes == 0 || chain.is_returned) continue;
    std::vector<int64_t>& holders = chain.holders;
    std::sort(holders.begin(), holders.end());
    holders.erase(std::unique(holders.begin(), holders.end()), holders.end());
    for (int64_t holder : holders) footprint.held[holder].push_back(head);
  }
  return footprint;
}

struct Candidate {
  std::vector<int64_t> order;
  int64_t peak = 0;
};

// Follows a given order, but runs an instruction early once that frees as much as it takes. The
// latest such goes first, while its operands are still in the cache.
class EagerRun {
 public:
  EagerRun(const Precedence& graph, const Footprint& footprint)
      : graph_(graph), footprint_(footprint), freed_(graph.size()), is_done_(graph.size()) {
    for (int64_t node = 0; node < graph.size(); ++node) {
      waits_.push_back(std::ssize(graph.predecessors(node)));
    }
    for (const Footprint::Chain& chain : footprint.chains) {
      holders_left_.push_back(std::ssize(chain.holders));
    }
    for (int64_t node = 0; node < graph.size(); ++node) {
      for (int64_t head : footprint.held[node]) {
        if (holders_left_[head] == 1) freed_[node] += footprint.chains[head].bytes;
      }
    }
  }

  Candidate Follow(const std::vector<int64_t>& order) && {
    for (int64_t next : order) {
      eager_.push_back(next);
      while (!eager_.empty()) {
        const int64_t node = eager_.back();
        eager_.pop_back();
        if (!is_done_[node]) Run(node);
      }
    }
    return std::move(candidate_);
  }

 private:
  void Run(int64_t node) {
    KILN_CHECK(waits_[node] == 0);
    is_done_[node] = true;
    candidate_.order.push_back(node);
    live_ += footprint_.allocated[node];
    candidate_.peak = std::max(candidate_.peak, live_);
    live_ -= freed_[node];
    for (int64_t head : footprint_.held[node]) {
      if (--holders_left_[head] != 1) continue;
      const Footprint::Chain& chain = footprint_.chains[head];
      const int64_t last = *std::find_if(chain.holders.begin(), chain.holders.end(),
                                         [&](int64_t holder) { return !is_done_[holder]; });
      freed_[last] += chain.bytes;
      Consider(last);
    }
    const std::vector<int64_t>& successors = graph_.successors(node);
    for (auto it = successors.rbegin(); it != successors.rend(); ++it) {
      --waits_[*it];
      Consider(*it);
    }
  }

  void Consider(int64_t node) {
    if (waits_[node] == 0 && freed_[node] >= footprint_.allocated[node]) eager_.push_back(node);
  }

  const Precedence& graph_;
  const Footprint& footprint_;
  std::vector<int64_t> waits_, freed_, holders_left_, eager_;
  std::vector<bool> is_done_;
  int64_t live_ = 0;
  Candidate candidate_;
};

// The length of the longest path to each node.
std::vector<int64_t> Depths(const Precedence& graph, const std::vector<int64_t>& order) {
  std::vector<int64_t> depths(graph.size());
  for (int64_t node : order) {
    for (int64_t before : graph.predecessors(node)) {
      depths[node] = std::max(depths[node], depths[before] + 1);
    }
  }
  return depths;
}

// Orders that suit different programs: as written; on demand, the longest path first, which suits
// expression trees; and on demand, the nearest result first, which suits a backward pass.
std::vector<std::vector<int64_t>> BaseOrders(const Dataflow& flow, const Precedence& graph) {
  std::vector<int64_t> ids;
  for (const HloInstruction* op : flow.order()) ids.push_back(op->id());
  std::vector<int64_t> written = DemandOrder(graph, ids, Sequence(0, graph.size()));

  const std::vector<int64_t> shallow_first = Depths(graph, written);
  std::vector<int64_t> deep_first = shallow_first;
  for (int64_t& depth : deep_first) depth = -depth;
  const std::vector<int64_t> goals = Join(Dims{flow.computation().root()->id()}, ids);
  return {std::move(written), DemandOrder(graph, goals, deep_first),
          DemandOrder(graph, goals, shallow_first)};
}

}  // namespace

std::vector<HloInstruction*> ChooseSchedule(const Sharing& sharing) {
  Precedence graph = sharing.PrecedenceOfUpdates();
  for (const Overwrite& homecoming : sharing.homecomings()) Grant(sharing.Wish(homecoming), graph);
  const Footprint footprint = MeasureFootprint(sharing);

  std::optional<Candidate> best;
  for (const std::vector<int64_t>& order : BaseOrders(sharing.flow(), graph)) {
    Candidate candidate = EagerRun(graph, footprint).Follow(order);
    if (!best || candidate.peak < best->peak) best = std::move(candidate);
  }
  std::vector<HloInstruction*> by_id(graph.size());
  for (HloInstruction* op : sharing.flow().order()) by_id[op->id()] = op;
  return Pick(by_id, best->order);
}

}  // namespace kiln
