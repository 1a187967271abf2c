// Graphs of kernel nodes and conditional nodes.
#include <algorithm>
#include <list>
#include <set>
#include <span>

#include "gpu/driver/api/modules.h"
#include "gpu/driver/api/streams.h"

namespace kiln::stand_in {

struct Graph;
struct Executable;

// CUDA_CONDITIONAL_NODE_PARAMS
struct Conditional {
  uint64_t handle;
  enum : unsigned { kIf, kWhile, kSwitch } type;
  unsigned size;
  Graph** bodies;
  Context* context;
};

// CUgraphNodeParams, for a conditional node.
struct NodeParameters {
  static constexpr int kConditional = 13;
  int type, reserved[3];
  Conditional conditional;
  int64_t unused[26];
};
static_assert(sizeof(NodeParameters) == 256);

struct Node {
  std::set<const Node*> dependencies;
  std::optional<BoundLaunch> launch;
  Conditional conditional = {};
  std::vector<Graph*> bodies;
};

struct Graph : Object {
  static constexpr Result kIfStale = Result::kInvalidValue;
  struct Handle {
    Context* context;
    std::optional<uint32_t> initial;
    bool has_node = false;
  };

  Graph* parent = nullptr;
  Context* body_context = nullptr;
  std::list<Node> nodes;
  std::map<uint64_t, Handle> handles;
  std::weak_ptr<Executable> executable;
};

struct Executable : Object {
  static constexpr Result kIfStale = Result::kInvalidValue;
  // The nodes of a graph in an order that their dependencies allow.
  struct Item {
    std::optional<BoundLaunch> launch;
    Conditional conditional;
    std::vector<std::vector<Item>> bodies;
  };
  // A condition without a default has no value until a kernel of the same launch sets it.
  using Conditions = std::map<uint64_t, std::optional<uint32_t>>;

  std::vector<Item> items;
  Conditions initial;
  std::shared_ptr<Work> last_launch;
};

namespace {

constexpr int kConditionalVersion = 12030, kElseAndSwitchVersion = 12080;

Node& AddNode(Graph& graph, Node node, const Node* const* dependencies, size_t count) {
  Require(dependencies || count == 0, "no dependencies");
  for (const Node* each : std::span(dependencies, count)) {
    auto is_it = [&](const Node& other) { return &other == each; };
    Require(std::any_of(graph.nodes.rbegin(), graph.nodes.rend(), is_it),
            "a dependency is not a node of this graph");
    Require(node.dependencies.insert(each).second, "a dependency is repeated");
  }
  Context* context = node.launch ? node.launch->context : node.conditional.context;
  Require(!graph.parent || context == graph.body_context, "a body's node is of another context");
  return graph.nodes.emplace_back(std::move(node));
}

Node& AddConditional(Graph& graph, Conditional& conditional, const Node* const* dependencies,
                     size_t count) {
  const int version = Machine::Get().version;
  Require(version >= kConditionalVersion, "the driver is too old", Result::kNotSupported);
  Require(conditional.type <= Conditional::kSwitch, "an unknown type of condition");
  const unsigned most[] = {2, 1, UINT32_MAX};
  Require(conditional.size >= 1 && conditional.size <= most[conditional.type],
          "a wrong number of bodies");
  Require(version >= kElseAndSwitchVersion ||
              (conditional.size == 1 && conditional.type != Conditional::kSwitch),
          "the driver is too old for else and switch");
  Graph* owner = &graph;
  while (owner && !owner->handles.contains(conditional.handle)) owner = owner->parent;
  Require(owner != nullptr, "the handle is not of this graph or one around it");
  Graph::Handle& handle = owner->handles[conditional.handle];
  Require(!handle.has_node, "the handle already has a node");
  Require(handle.context == conditional.context, "the handle is of another context");

  Node& node = AddNode(graph, {.conditional = conditional}, dependencies, count);
  handle.has_node = true;
  for (unsigned i = 0; i < conditional.size; ++i) {
    Graph* body = node.bodies.emplace_back(Create<Graph>(nullptr));
    body->parent = &graph;
    body->body_context = conditional.context;
  }
  conditional.bodies = node.bodies.data();
  return node;
}

void DestroyWithBodies(const Graph* graph) {
  for (const Node& node : graph->nodes) std::ranges::for_each(node.bodies, DestroyWithBodies);
  Destroy(graph);
}

// Each node goes to a random place after its dependencies.
std::vector<Executable::Item> Instantiate(const Graph& graph, Executable::Conditions& initial) {
  for (const auto& [id, handle] : graph.handles) {
    Require(handle.has_node, "a conditional handle has no node");
    initial[id] = handle.initial;
  }
  std::vector<const Node*> order;
  for (const Node& node : graph.nodes) {
    size_t earliest = order.size();
    while (earliest > 0 && !node.dependencies.contains(order[earliest - 1])) --earliest;
    order.insert(order.end() - Random()() % (order.size() - earliest + 1), &node);
  }
  std::vector<Executable::Item> items;
  for (const Node* node : order) {
    items.push_back({node->launch, node->conditional});
    for (const Graph* body : node->bodies)
      items.back().bodies.push_back(Instantiate(*body, initial));
  }
  return items;
}

void Run(const std::vector<Executable::Item>& items, Executable::Conditions& conditions) {
  auto set = [&](uint64_t handle, uint32_t value) {
    Require(conditions.contains(handle), "the handle is not of this graph", Result::kLaunchFailed);
    conditions[handle] = value;
  };
  for (const auto& [launch, conditional, bodies] : items) {
    if (launch) {
      launch->Run(set);
      continue;
    }
    const std::optional<uint32_t>& value = conditions[conditional.handle];
    Require(value.has_value(), "a condition has not been set", Result::kLaunchFailed);
    if (conditional.type == Conditional::kWhile) {
      for (; *value != 0; RunTransfers()) Run(bodies[0], conditions);
    } else if (size_t i = conditional.type == Conditional::kIf ? *value == 0 : *value;
               i < bodies.size()) {
      Run(bodies[i], conditions);
    }
  }
}

bool IsZero(const auto& array) { return std::ranges::all_of(array, std::logical_not()); }

}  // namespace

KILN_EXPORT cuGraphCreate(Graph** out, unsigned flags) {
  return Call(__func__, [&] {
    Require(flags == 0, "unknown flags");
    Output(out) = Create<Graph>(nullptr);
  });
}

KILN_EXPORT cuGraphDestroy(Graph* graph) {
  return Call(__func__, [&] {
    Require(!Live(graph)->parent, "a body belongs to its node");
    DestroyWithBodies(graph);
  });
}

KILN_EXPORT cuGraphAddKernelNode_v2(Node** out, Graph* graph, const Node* const* dependencies,
                                    size_t count, const LaunchParameters* parameters) {
  return Call(__func__, [&] {
    Current(Output(parameters).function);
    Output(out) = &AddNode(*Live(graph), {.launch = BoundLaunch(*parameters)}, dependencies, count);
  });
}

KILN_EXPORT cuGraphAddNode_v2(Node** out, Graph* graph, const Node* const* dependencies,
                              const void* edges, size_t count, NodeParameters* parameters) {
  return Call(__func__, [&] {
    NodeParameters& p = Output(parameters);
    Require(!edges && p.type == p.kConditional, "the stand-in adds only conditional nodes here",
            Result::kNotSupported);
    Require(IsZero(p.reserved) && IsZero(p.unused), "unused bytes are not zero");
    Output(out) = &AddConditional(*Live(graph), p.conditional, dependencies, count);
  });
}

KILN_EXPORT cuGraphConditionalHandleCreate(uint64_t* out, Graph* graph, Context* context,
                                           unsigned initial, unsigned flags) {
  return Call(__func__, [&] {
    Require(Machine::Get().version >= kConditionalVersion, "the driver is too old",
            Result::kNotSupported);
    Require(flags <= 1, "unknown flags");  // ASSIGN_DEFAULT
    static uint64_t last = uint64_t{1} << 40;
    Output(out) = ++last;
    Live(graph)->handles[last] = {Live(context).get(),
                                  flags ? std::optional(initial) : std::nullopt};
  });
}

KILN_EXPORT cuGraphInstantiateWithFlags(Executable** out, Graph* graph, uint64_t flags) {
  return Call(__func__, [&] {
    Require(flags == 0, "the stand-in takes no flags", Result::kNotSupported);
    Require(!Live(graph)->parent, "a body belongs to its node");
    auto executable = std::make_shared<Executable>();
    executable->items = Instantiate(*graph, executable->initial);
    Require(executable->initial.empty() || graph->executable.expired(),
            "a graph with conditions has one instance at a time", Result::kNotSupported);
    graph->executable = executable;
    Output(out) = Create(&CurrentContext(), executable);
  });
}

KILN_EXPORT cuGraphExecDestroy(Executable* executable) {
  return Call(__func__, [&] { Destroy(executable); });
}

KILN_EXPORT cuGraphLaunch(Executable* handle, Stream* stream) {
  return Call(__func__, [&] {
    auto run = [executable = Current(handle)] {
      Executable::Conditions conditions = executable->initial;
      Run(executable->items, conditions);
    };
    handle->last_launch =
        Enqueue(stream, {.run = run, .is_kernel = true, .after = {handle->last_launch}});
  });
}

}  // namespace kiln::stand_in
