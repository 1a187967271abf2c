// The CPU time that Linux's control groups allow this process.
#ifndef KILN_RUNTIME_CGROUP_H_
#define KILN_RUNTIME_CGROUP_H_

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

// The least quota of the process's cgroup and of its parents, in version 1 or 2, rounded up to
// whole CPUs. SIZE_MAX if there is none. `self` is "/proc/self", or a folder like it.
__attribute__((visibility("hidden"))) size_t kiln_cpu_quota(const char* self);

#ifdef __cplusplus
}
#endif

#endif  // KILN_RUNTIME_CGROUP_H_
