#include "runtime/spread.h"

#include <string.h>

void kiln_find_runs(const kiln_thunk* thunk, void* const* buffers, kiln_runs* runs) {
  const kiln_spread* spread = thunk->attributes;
  const int64_t rank = thunk->count;
  runs->compacts = spread->compacts != 0;
  runs->dense = buffers[runs->compacts ? rank + 1 : 0];
  runs->padded = buffers[runs->compacts ? 0 : rank + 1];
  runs->bytes = spread->element_bytes;
  runs->count = runs->tasks = 1;
  runs->levels = 0;
  int64_t stride = spread->element_bytes;
  for (int64_t d = rank - 1; d >= 0; stride *= spread->bounds[d--]) {
    int64_t size = *(const int64_t*)buffers[1 + d];
    size = size < 0 ? 0 : size > spread->bounds[d] ? spread->bounds[d] : size;
    if (runs->levels == 0 && runs->bytes == stride) {
      runs->bytes *= size;
      continue;
    }
    runs->count *= size;
    const int64_t last = runs->levels - 1;
    if (last >= 0 && runs->counts[last] * runs->strides[last] == stride) {
      runs->counts[last] *= size;
    } else if (size != 1) {
      runs->counts[runs->levels] = size;
      runs->strides[runs->levels++] = stride;
    }
  }
  if (runs->levels == 0) runs->levels = runs->counts[0] = runs->strides[0] = 1;
}

typedef struct rows {
  char* to;
  const char* from;
  int64_t to_stride, from_stride, bytes, count;
} rows;

// Each row has from `width` to twice that many bytes, and is copied as its start and its end.
__attribute__((always_inline)) static inline void copy_short_rows(rows r, int64_t width) {
  const int64_t rest = r.bytes - width;
  for (int64_t i = 0; i < r.count; ++i) {
    char* to = r.to + i * r.to_stride;
    const char* from = r.from + i * r.from_stride;
    memcpy(to, from, width);
    if (rest != 0) memcpy(to + rest, from + rest, width);
  }
}

static void copy_rows(rows r) {
  if (r.bytes > 128) {
    for (int64_t i = 0; i < r.count; ++i)
      memcpy(r.to + i * r.to_stride, r.from + i * r.from_stride, r.bytes);
  } else if (r.bytes >= 64) {
    copy_short_rows(r, 64);
  } else if (r.bytes >= 32) {
    copy_short_rows(r, 32);
  } else if (r.bytes >= 16) {
    copy_short_rows(r, 16);
  } else if (r.bytes >= 8) {
    copy_short_rows(r, 8);
  } else if (r.bytes >= 4) {
    copy_short_rows(r, 4);
  } else if (r.bytes >= 2) {
    copy_short_rows(r, 2);
  } else {
    copy_short_rows(r, 1);
  }
}

void kiln_copy_runs(void* const* buffers, int64_t first_task, int64_t end_task, void* scratch) {
  (void)scratch;
  const kiln_runs* runs = buffers[0];
  // The last task takes the remainder too.
  const int64_t each = runs->count / runs->tasks;
  const int64_t end = end_task == runs->tasks ? runs->count : end_task * each;
  int64_t run = first_task * each, index[KILN_MOST_DIMENSIONS], offset = 0;
  index[0] = 0;
  for (int64_t level = 1; level < runs->levels; ++level) index[level] = 0;
  for (int64_t level = 0, rest = run; rest > 0; rest /= runs->counts[level++]) {
    index[level] = rest % runs->counts[level];
    offset += index[level] * runs->strides[level];
  }
  while (run < end) {
    const int64_t left = runs->counts[0] - index[0], count = left < end - run ? left : end - run;
    char *dense = runs->dense + run * runs->bytes, *padded = runs->padded + offset;
    copy_rows(runs->compacts
                  ? (rows){dense, padded, runs->bytes, runs->strides[0], runs->bytes, count}
                  : (rows){padded, dense, runs->strides[0], runs->bytes, runs->bytes, count});
    run += count;
    offset -= index[0] * runs->strides[0];
    index[0] = 0;
    for (int64_t level = 1; level < runs->levels; ++level) {
      offset += runs->strides[level];
      if (++index[level] < runs->counts[level]) break;
      offset -= index[level] * runs->strides[level];
      index[level] = 0;
    }
  }
}
