#include "runtime/system.h"

#include <linux/futex.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "runtime/cgroup.h"

enum { HUGE_PAGE = 2 << 20, MOST_CPUS = 8192 };

void* kiln_allocate(size_t bytes) {
  void* memory;
  if (posix_memalign(&memory, bytes >= HUGE_PAGE ? HUGE_PAGE : KILN_CACHE_LINE, bytes) != 0) {
    return NULL;
  }
  if (bytes >= HUGE_PAGE) madvise(memory, bytes / HUGE_PAGE * HUGE_PAGE, MADV_HUGEPAGE);
  return memory;
}

size_t kiln_usable_cpus(void) {
  cpu_set_t mask[MOST_CPUS / CPU_SETSIZE];
  if (sched_getaffinity(0, sizeof mask, mask) != 0) return 1;
  const size_t cpus = CPU_COUNT_S(sizeof mask, mask);
  const size_t quota = kiln_cpu_quota("/proc/self");
  return quota < cpus ? quota : cpus;
}

// The mask that it inherits lacks the signals that a thread brings on itself: blocked, they would
// end the process without the host's handler.
bool kiln_start_thread(pthread_t* thread, void* (*function)(void*), void* argument) {
  static const int faults[] = {SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGSYS, SIGTRAP};
  sigset_t blocked, before;
  sigfillset(&blocked);
  for (size_t i = 0; i < sizeof faults / sizeof *faults; ++i) sigdelset(&blocked, faults[i]);
  pthread_sigmask(SIG_SETMASK, &blocked, &before);
  const bool started = pthread_create(thread, NULL, function, argument) == 0;
  pthread_sigmask(SIG_SETMASK, &before, NULL);
  return started;
}

static int64_t read_clock(clockid_t clock) {
  struct timespec now = {0};
  clock_gettime(clock, &now);
  return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
}

int64_t kiln_nanoseconds(void) { return read_clock(CLOCK_MONOTONIC); }

int64_t kiln_time_lost(kiln_thread_usage* last, int64_t now) {
  const kiln_thread_usage before = *last;
  struct rusage usage = {0};
  getrusage(RUSAGE_THREAD, &usage);
  *last = (kiln_thread_usage){pthread_self(), now, read_clock(CLOCK_THREAD_CPUTIME_ID),
                              usage.ru_nvcsw, usage.ru_nivcsw};
  // Time that a hypervisor takes comes with no switch, and fewer threads would not win it back.
  const bool was_only_preempted = pthread_equal(last->thread, before.thread) &&
                                  last->sleeps == before.sleeps &&
                                  last->preemptions != before.preemptions;
  const int64_t lost = (now - before.taken) - (last->running - before.running);
  return was_only_preempted && lost > 0 ? lost : 0;
}

void kiln_futex_wait(atomic_uint* word, unsigned value) {
  syscall(SYS_futex, word, FUTEX_WAIT_PRIVATE, value, NULL, NULL, 0);
}

void kiln_futex_wake(atomic_uint* word) {
  syscall(SYS_futex, word, FUTEX_WAKE_PRIVATE, 1, NULL, NULL, 0);
}
