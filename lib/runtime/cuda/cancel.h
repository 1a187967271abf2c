// Sets the cancel flag on the device while a graph runs. A signal's handler may ask for that, and
// must not call the driver, so each context has a thread that sleeps until then.
#ifndef KILN_RUNTIME_CUDA_CANCEL_H_
#define KILN_RUNTIME_CUDA_CANCEL_H_

#include "runtime/cuda/state.h"

#pragma GCC visibility push(hidden)

int kiln_start_canceller(kiln_gpu* gpu);
void kiln_stop_canceller(kiln_gpu* gpu);

// A request counts from the first of these, until the second. That says whether the flag was set.
void kiln_begin_calls(kiln_gpu* gpu);
bool kiln_end_calls(kiln_gpu* gpu);

void kiln_cuda_cancel(kiln_gpu* gpu);

#pragma GCC visibility pop

#endif  // KILN_RUNTIME_CUDA_CANCEL_H_
