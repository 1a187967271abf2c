// What each of OpenBLAS's three builds allows is in num_cpu_avail, in its common_thread.h.
#include "runtime/lapack/one_thread.h"

#include <pthread.h>
#include <stddef.h>

int openblas_get_num_threads(void);
void openblas_set_num_threads(int threads);
int openblas_get_parallel(void);
enum { SERIAL_BUILD = 0, OPENMP_BUILD = 2 };

// Only the OpenMP build brings these.
__attribute__((weak)) int omp_get_max_threads(void);
__attribute__((weak)) void omp_set_num_threads(int threads);

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static int calls_in_progress;
static int hosts_threads;  // 0 unless the number is to be given back.

static void enter(void) {
  pthread_mutex_lock(&lock);
  ++calls_in_progress;
  const int threads = openblas_get_num_threads();
  if (threads != 1) {
    hosts_threads = threads;
    openblas_set_num_threads(1);
  }
  pthread_mutex_unlock(&lock);
}

// A number that the host has set meanwhile stays.
static void leave(void) {
  pthread_mutex_lock(&lock);
  if (--calls_in_progress == 0 && hosts_threads != 0) {
    if (openblas_get_num_threads() == 1) openblas_set_num_threads(hosts_threads);
    hosts_threads = 0;
  }
  pthread_mutex_unlock(&lock);
}

void kiln_on_one_thread(void (*work)(const kiln_custom_call_frame*),
                        const kiln_custom_call_frame* frame) {
  const int build = openblas_get_parallel();
  if (build == OPENMP_BUILD && omp_set_num_threads != NULL) {
    // Each thread has a number of its own.
    const int threads = omp_get_max_threads();
    omp_set_num_threads(1);
    work(frame);
    omp_set_num_threads(threads);
  } else if (build == SERIAL_BUILD) {
    // It does not guard its own buffers.
    pthread_mutex_lock(&lock);
    work(frame);
    pthread_mutex_unlock(&lock);
  } else {
    enter();
    work(frame);
    leave();
  }
}
