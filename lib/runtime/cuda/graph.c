// Each graph is a chain of nodes in the order of the thunks, since those reuse each other's memory.
// Conditional nodes are as CUDA 12.4 has them: each has one body, and none of those is empty.
#include "runtime/cuda/graph.h"

#include <stdlib.h>

#include "runtime/cuda/kernels.h"
#include "runtime/cuda/memory.h"
#include "runtime/cuda/shared.h"

// A kernel must ask for more.
enum { DEFAULT_SHARED_BYTES = 48 << 10 };
enum { MOST_PARAMETERS = 5 };

typedef struct chain {
  CUgraph graph;
  CUgraphNode last;  // Null at first.
} chain;

static int add_block(kiln_gpu* gpu, chain* to, kiln_block block);

static CUdeviceptr buffers_of(const kiln_gpu* gpu, const kiln_thunk* thunk) {
  return gpu->table + thunk->first_buffer * sizeof(CUdeviceptr);
}

// The kernel takes as many of `values` as it has parameters. Of `launch`, the image and the
// argument do not count.
static int add_kernel(kiln_gpu* gpu, chain* to, CUmodule module, kiln_launch launch,
                      uint64_t values[MOST_PARAMETERS]) {
  void* parameters[MOST_PARAMETERS];
  for (int i = 0; i < MOST_PARAMETERS; ++i) parameters[i] = &values[i];
  CUDA_KERNEL_NODE_PARAMS node = {NULL, launch.blocks,       1,         1, launch.threads, 1,
                                  1,    launch.shared_bytes, parameters};
  KILN_CUDA_TRY(gpu->error, cuModuleGetFunction, &node.func, module, launch.symbol);
  if (launch.shared_bytes > gpu->most_shared_bytes) {
    return kiln_cuda_fail(gpu->error, KILN_NO_DEVICE,
                          "the kernel %s needs %u bytes of shared memory, and GPU %d allows %d",
                          launch.symbol, launch.shared_bytes, gpu->ordinal, gpu->most_shared_bytes);
  }
  if (launch.shared_bytes > DEFAULT_SHARED_BYTES) {
    KILN_CUDA_TRY(gpu->error, cuFuncSetAttribute, node.func,
                  CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, (int)launch.shared_bytes);
  }
  CUgraphNode before = to->last;
  return KILN_CUDA_CALL(gpu->error, cuGraphAddKernelNode_v2, &to->last, to->graph,
                        before != NULL ? &before : NULL, before != NULL, &node);
}

static int add_launch(kiln_gpu* gpu, chain* to, const kiln_thunk* thunk) {
  const kiln_launch* launch = thunk->attributes;
  uint64_t values[MOST_PARAMETERS] = {buffers_of(gpu, thunk), launch->argument};
  return add_kernel(gpu, to, gpu->modules[launch->image], *launch, values);
}

// A kernel, because a node that copies would have its addresses fixed in the graph.
static int add_copy(kiln_gpu* gpu, chain* to, const kiln_thunk* thunk) {
  const int64_t by_block = (int64_t)KILN_OWN_THREADS * KILN_COPIED_BY_THREAD;
  const kiln_launch launch = {"kiln_copy", .blocks = (thunk->count + by_block - 1) / by_block,
                              .threads = KILN_OWN_THREADS};
  uint64_t values[MOST_PARAMETERS] = {buffers_of(gpu, thunk), thunk->count};
  return add_kernel(gpu, to, gpu->plain_module, launch, values);
}

static int add_check(kiln_gpu* gpu, chain* to, const kiln_thunk* thunk) {
  uint64_t values[MOST_PARAMETERS] = {buffers_of(gpu, thunk), gpu->outcome,
                                      thunk - gpu->code->thunks + 1, kiln_kept_numbers(thunk)};
  return add_kernel(gpu, to, gpu->plain_module, (kiln_launch){"kiln_check", 0, 1, 1}, values);
}

static bool is_idle(const kiln_gpu* gpu, kiln_block block) {
  for (uint32_t i = block.first; i < block.end; ++i) {
    const kiln_thunk* thunk = &gpu->code->thunks[i];
    if (thunk->kind != KILN_THUNK_CALL && thunk->kind != KILN_THUNK_IF &&
        thunk->kind != KILN_THUNK_CASE) {
      return false;
    }
    for (int64_t each = 0; each < thunk->count; ++each) {
      if (!is_idle(gpu, thunk->blocks[each])) return false;
    }
  }
  return true;
}

// It belongs to the graph that gets its node, which may itself be the body of another.
static int new_condition(kiln_gpu* gpu, const chain* to, CUgraphConditionalHandle* out) {
  if (gpu->conditional_module == NULL) {
    KILN_TRY(kiln_cuda_require(gpu->error, KILN_CUDA_WITH_CONDITIONS,
                               "a program with loops or branches"));
    KILN_TRY(kiln_acquire_module(gpu, &(kiln_device_image){kiln_cuda_conditional_ptx},
                                 &gpu->conditional_module));
  }
  return KILN_CUDA_CALL(gpu->error, cuGraphConditionalHandleCreate, out, to->graph, gpu->context, 0,
                        0);
}

static int add_choice(kiln_gpu* gpu, chain* to, const kiln_thunk* thunk,
                      CUgraphConditionalHandle condition, int64_t branch) {
  uint64_t values[MOST_PARAMETERS] = {buffers_of(gpu, thunk), gpu->outcome, condition, branch,
                                      thunk->kind == KILN_THUNK_CASE ? thunk->count : 0};
  return add_kernel(gpu, to, gpu->conditional_module, (kiln_launch){"kiln_choose", 0, 1, 1},
                    values);
}

static int add_conditional(kiln_gpu* gpu, chain* to, unsigned type,
                           CUgraphConditionalHandle condition, chain* body) {
  CUgraphNodeParams node = {CU_GRAPH_NODE_TYPE_CONDITIONAL, .reserved1 = {0}};
  node.conditional.handle = condition;
  node.conditional.type = type;
  node.conditional.size = 1;
  node.conditional.ctx = gpu->context;
  CUgraphNode before = to->last;  // At least the kernel that sets the condition.
  KILN_CUDA_TRY(gpu->error, cuGraphAddNode_v2, &to->last, to->graph, &before, NULL, 1, &node);
  *body = (chain){node.conditional.phGraph_out[0]};
  return KILN_OK;
}

// The loop's condition comes once before the node, and again at the end of its body.
static int add_while(kiln_gpu* gpu, chain* to, const kiln_thunk* thunk) {
  CUgraphConditionalHandle condition;
  KILN_TRY(new_condition(gpu, to, &condition));
  KILN_TRY(add_block(gpu, to, thunk->blocks[0]));
  KILN_TRY(add_choice(gpu, to, thunk, condition, 0));
  chain body;
  KILN_TRY(add_conditional(gpu, to, CU_GRAPH_COND_TYPE_WHILE, condition, &body));
  KILN_TRY(add_block(gpu, &body, thunk->blocks[1]));
  KILN_TRY(add_block(gpu, &body, thunk->blocks[0]));
  return add_choice(gpu, &body, thunk, condition, 0);
}

// All conditions are set before any branch runs, since a branch may overwrite what chose it.
static int add_chosen(kiln_gpu* gpu, chain* to, const kiln_thunk* thunk,
                      CUgraphConditionalHandle* conditions) {
  for (int64_t i = 0; i < thunk->count; ++i) {
    if (is_idle(gpu, thunk->blocks[i])) continue;
    KILN_TRY(new_condition(gpu, to, &conditions[i]));
    KILN_TRY(add_choice(gpu, to, thunk, conditions[i], i));
  }
  for (int64_t i = 0; i < thunk->count; ++i) {
    if (is_idle(gpu, thunk->blocks[i])) continue;
    chain body;
    KILN_TRY(add_conditional(gpu, to, CU_GRAPH_COND_TYPE_IF, conditions[i], &body));
    KILN_TRY(add_block(gpu, &body, thunk->blocks[i]));
  }
  return KILN_OK;
}

static int add_branches(kiln_gpu* gpu, chain* to, const kiln_thunk* thunk) {
  CUgraphConditionalHandle* conditions = calloc(thunk->count, sizeof *conditions);
  if (conditions == NULL) return kiln_host_is_full(gpu->error);
  const int status = add_chosen(gpu, to, thunk, conditions);
  free(conditions);
  return status;
}

static int add_thunk(kiln_gpu* gpu, chain* to, const kiln_thunk* thunk) {
  switch (thunk->kind) {
    case KILN_THUNK_LAUNCH:
      return add_launch(gpu, to, thunk);
    case KILN_THUNK_COPY:
      return add_copy(gpu, to, thunk);
    case KILN_THUNK_CHECK:
      return add_check(gpu, to, thunk);
    case KILN_THUNK_CALL:
      return add_block(gpu, to, thunk->blocks[0]);
    case KILN_THUNK_WHILE:
      return add_while(gpu, to, thunk);
    case KILN_THUNK_IF:
    case KILN_THUNK_CASE:
      return add_branches(gpu, to, thunk);
    default:
      return kiln_cuda_fail(gpu->error, KILN_UNSUPPORTED_VERSION, "%s",
                            kiln_status_text(KILN_UNSUPPORTED_VERSION));
  }
}

// This recurses only as deep as computations nest, which the compiler limits.
static int add_block(kiln_gpu* gpu, chain* to, kiln_block block) {
  for (uint32_t i = block.first; i < block.end; ++i)
    KILN_TRY(add_thunk(gpu, to, &gpu->code->thunks[i]));
  return KILN_OK;
}

int kiln_create_graph(kiln_gpu* gpu) {
  chain whole = {0};
  KILN_CUDA_TRY(gpu->error, cuGraphCreate, &whole.graph, 0);
  gpu->nodes = whole.graph;
  KILN_TRY(add_block(gpu, &whole, gpu->code->entry));
  if (whole.last == NULL) return KILN_OK;
  CUgraphExec graph;
  KILN_CUDA_TRY(gpu->error, cuGraphInstantiateWithFlags, &graph, whole.graph, 0);
  gpu->graph = graph;
  return KILN_OK;
}
