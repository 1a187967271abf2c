// Notices damage in weights, at the speed of memory. Stored programs hold its results.
#ifndef KILN_RUNTIME_CHECKSUM_H_
#define KILN_RUNTIME_CHECKSUM_H_

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(hidden)

// It starts as zeros. Each lane takes one word of every 64 bytes.
typedef struct kiln_checksum {
  uint64_t lanes[8];
} kiln_checksum;

// Adds the bytes, and zeros up to a multiple of 64.
void kiln_checksum_add(kiln_checksum* sum, const void* bytes, size_t size);
// A change to any one word always changes this.
uint64_t kiln_checksum_value(const kiln_checksum* sum);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif  // KILN_RUNTIME_CHECKSUM_H_
