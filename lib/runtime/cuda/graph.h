// Turns a program's thunks into one CUDA graph.
#ifndef KILN_RUNTIME_CUDA_GRAPH_H_
#define KILN_RUNTIME_CUDA_GRAPH_H_

#include "runtime/cuda/state.h"

#pragma GCC visibility push(hidden)

// Requires: the context has its memory and its modules, but for the conditional one.
int kiln_create_graph(kiln_gpu* gpu);

#pragma GCC visibility pop

#endif  // KILN_RUNTIME_CUDA_GRAPH_H_
