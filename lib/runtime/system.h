// What the runtime asks of Linux.
#ifndef KILN_RUNTIME_SYSTEM_H_
#define KILN_RUNTIME_SYSTEM_H_

#include <stdatomic.h>
#include <stddef.h>
#include <stdint.h>

#pragma GCC visibility push(hidden)

enum { KILN_CACHE_LINE = 64 };

// Aligned to a cache line, and in huge pages if it is big enough. Release it with free().
void* kiln_allocate(size_t bytes);

// The CPUs in the affinity mask, or the cgroup's quota if that is less.
size_t kiln_usable_cpus(void);

int64_t kiln_nanoseconds(void);

// Returns at once unless `word` holds `value`, and may return for no reason.
void kiln_futex_wait(atomic_uint* word, unsigned value);
void kiln_futex_wake(atomic_uint* word);

#pragma GCC visibility pop

#endif  // KILN_RUNTIME_SYSTEM_H_
