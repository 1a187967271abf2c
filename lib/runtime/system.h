// What the runtime asks of Linux.
#ifndef KILN_RUNTIME_SYSTEM_H_
#define KILN_RUNTIME_SYSTEM_H_

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#pragma GCC visibility push(hidden)

enum { KILN_CACHE_LINE = 64 };

// Aligned to a cache line, and in huge pages if it is big enough. Release it with free().
void* kiln_allocate(size_t bytes);

// The CPUs in the affinity mask, or the cgroup's quota if that is less.
size_t kiln_usable_cpus(void);

// The thread leaves the process's signals to the host's threads.
bool kiln_start_thread(pthread_t* thread, void* (*function)(void*), void* argument);

int64_t kiln_nanoseconds(void);

typedef struct kiln_thread_usage {
  pthread_t thread;
  int64_t taken, running;  // Nanoseconds: when this was taken, and the time on a CPU until then.
  int64_t sleeps, preemptions;
} kiln_thread_usage;
// How long the calling thread was ready to run and had no CPU, since it took `last`, which this
// renews. It is 0 if that cannot be told, as when the thread has slept. It makes two system calls.
int64_t kiln_time_lost(kiln_thread_usage* last, int64_t now);

// Returns at once unless `word` holds `value`, and may return for no reason.
void kiln_futex_wait(atomic_uint* word, unsigned value);
void kiln_futex_wake(atomic_uint* word);

#pragma GCC visibility pop

#endif  // KILN_RUNTIME_SYSTEM_H_
