// Keeps OpenBLAS on the calling thread during a call, because its results depend on its number of
// threads, and then gives the host its own number back.
#ifndef KILN_RUNTIME_LAPACK_ONE_THREAD_H_
#define KILN_RUNTIME_LAPACK_ONE_THREAD_H_

#include "runtime/custom_call.h"

__attribute__((visibility("hidden"))) void kiln_on_one_thread(
    void (*work)(const kiln_custom_call_frame*), const kiln_custom_call_frame* frame);

#endif  // KILN_RUNTIME_LAPACK_ONE_THREAD_H_
