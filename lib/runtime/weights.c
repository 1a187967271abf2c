#include "runtime/weights.h"

#include <fcntl.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "runtime/checksum.h"

// The files that were last found whole, so that only a process's first context reads all of one.
enum { REMEMBERED_FILES = 64 };
static _Atomic uint64_t whole_files[REMEMBERED_FILES];
static atomic_uint next_whole_file;

static size_t file_bytes(const kiln_weights_header* header) {
  return sizeof *header + header->bytes;
}

static uint64_t checksum_of(const void* bytes, size_t size) {
  kiln_checksum sum = {0};
  kiln_checksum_add(&sum, bytes, size);
  return kiln_checksum_value(&sum);
}

// Files take their times from this clock, so a second write within its tick would leave no trace.
static bool changed_just_now(const struct stat* file) {
  struct timespec now;
  clock_gettime(CLOCK_REALTIME_COARSE, &now);
  return file->st_ctim.tv_sec == now.tv_sec && file->st_ctim.tv_nsec >= now.tv_nsec;
}

static bool is_whole(const kiln_program* program, const struct stat* file, const void* weights) {
  if (program->version < 2) return true;  // It has no checksum.
  const uint64_t facts[] = {file->st_dev, file->st_ino, file->st_ctim.tv_sec, file->st_ctim.tv_nsec,
                            program->weights_checksum};
  const uint64_t identity = checksum_of(facts, sizeof facts);
  for (size_t i = 0; i < REMEMBERED_FILES; ++i) {
    if (whole_files[i] == identity) return true;
  }
  const bool is_settled = !changed_just_now(file);
  if (checksum_of(weights, program->weights_header->bytes) != program->weights_checksum)
    return false;
  if (is_settled) whole_files[next_whole_file++ % REMEMBERED_FILES] = identity;
  return true;
}

static int map_file(int file, const kiln_program* program, const void** weights) {
  const kiln_weights_header* expected = program->weights_header;
  struct stat info;
  if (fstat(file, &info) != 0 || !S_ISREG(info.st_mode)) return KILN_WEIGHTS_MISSING;
  kiln_weights_header found;
  if ((size_t)info.st_size != file_bytes(expected) ||
      pread(file, &found, sizeof found, 0) != sizeof found ||
      memcmp(&found, expected, sizeof found) != 0) {
    return KILN_WEIGHTS_MISMATCH;
  }
  const char* start = mmap(NULL, file_bytes(expected), PROT_READ, MAP_SHARED, file, 0);
  if (start == MAP_FAILED) return KILN_WEIGHTS_MISSING;
  *weights = start + sizeof found;
  if (is_whole(program, &info, *weights)) return KILN_OK;
  kiln_close_weights(program, *weights);
  return KILN_WEIGHTS_MISMATCH;
}

int kiln_open_weights(const kiln_program* program, const char* path, const void** weights) {
  *weights = program->weights;
  if (program->weights_header == NULL) return KILN_OK;
  const int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (file < 0) return KILN_WEIGHTS_MISSING;
  const int status = map_file(file, program, weights);
  close(file);
  return status;
}

void kiln_close_weights(const kiln_program* program, const void* weights) {
  if (program->weights_header == NULL) return;
  munmap((char*)weights - sizeof(kiln_weights_header), file_bytes(program->weights_header));
}
