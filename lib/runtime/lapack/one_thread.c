// What each of OpenBLAS's three builds allows is in num_cpu_avail, in its common_thread.h.
#include "runtime/lapack/one_thread.h"

#include <libintl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

int openblas_get_num_threads(void);
void openblas_set_num_threads(int threads);
int openblas_get_parallel(void);
enum { SERIAL_BUILD = 0, OPENMP_BUILD = 2 };

// Only the OpenMP build brings these.
__attribute__((weak)) int omp_get_max_threads(void);
__attribute__((weak)) void omp_set_num_threads(int threads);

// The calls in progress in the whole process. Stored libraries share it, so its layout is fixed.
typedef struct callers {
  pthread_mutex_t lock;
  int count;
  int hosts_threads;  // 0 unless the number is to be given back.
} callers;

// Each compiled library has a copy of this code, and they cannot see each other's symbols. libc's
// table of text domains is a place where any of them can leave an address under a name.
static callers* find_callers(void) {
  static const char name[] = "kiln-lapack-callers";
  flockfile(stderr);  // A lock that all copies know.
  const char* folder = bindtextdomain(name, NULL);
  void* found = NULL;
  if (folder == NULL || sscanf(folder, "@%p", &found) != 1) {
    char address[32];
    found = calloc(1, sizeof(callers));
    snprintf(address, sizeof address, "@%p", found);
    if (found == NULL || pthread_mutex_init(&((callers*)found)->lock, NULL) != 0 ||
        bindtextdomain(name, address) == NULL) {
      free(found);
      found = NULL;
    }
  }
  funlockfile(stderr);
  return found;
}

static void enter(callers* all) {
  pthread_mutex_lock(&all->lock);
  ++all->count;
  const int threads = openblas_get_num_threads();
  if (threads != 1) {
    all->hosts_threads = threads;
    openblas_set_num_threads(1);
  }
  pthread_mutex_unlock(&all->lock);
}

// A number that the host has set meanwhile stays.
static void leave(callers* all) {
  pthread_mutex_lock(&all->lock);
  if (--all->count == 0 && all->hosts_threads != 0) {
    if (openblas_get_num_threads() == 1) openblas_set_num_threads(all->hosts_threads);
    all->hosts_threads = 0;
  }
  pthread_mutex_unlock(&all->lock);
}

bool kiln_on_one_thread(void (*work)(const kiln_custom_call_frame*),
                        const kiln_custom_call_frame* frame) {
  const int build = openblas_get_parallel();
  if (build == OPENMP_BUILD && omp_set_num_threads != NULL) {
    // Each thread has a number of its own.
    const int threads = omp_get_max_threads();
    omp_set_num_threads(1);
    work(frame);
    omp_set_num_threads(threads);
    return true;
  }

  static callers* _Atomic known;
  callers* all = known;
  if (all == NULL) known = all = find_callers();
  if (all == NULL) return false;
  if (build == SERIAL_BUILD) {
    // It does not guard its own buffers.
    pthread_mutex_lock(&all->lock);
    work(frame);
    pthread_mutex_unlock(&all->lock);
  } else {
    enter(all);
    work(frame);
    leave(all);
  }
  return true;
}
