/* Runs programs that were compiled with --gpu on arrays that are on the device already. This header
 * is C99, its functions are in libkiln_cuda.a, and docs/gpu.md is its manual. */
#ifndef KILN_GPU_H_
#define KILN_GPU_H_

#include "runtime.h"

#ifdef __cplusplus
extern "C" {
#endif

/* What both a CUstream and a cudaStream_t point to. */
struct CUstream_st;

enum { KILN_GPU_ALIGNMENT = 16 };

/* As kiln_run, but it only puts the call in `stream`, behind the context's earlier calls. The two
 * lists are the host's, and may go once this returns. The arrays are in the memory of the context's
 * device, aligned to KILN_GPU_ALIGNMENT. The stream is NULL or of that device's primary context. */
int kiln_gpu_run(kiln_context* context, void* const* arguments, void* const* results,
                 struct CUstream_st* stream);

/* Waits for the context's calls, and returns the status of the first that failed since the last
 * wait. Until then, the calls behind one that failed or was cancelled give unfinished results. */
int kiln_gpu_wait(kiln_context* context);

#ifdef __cplusplus
}
#endif

#endif /* KILN_GPU_H_ */
