#include "runtime/weights.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

static size_t file_bytes(const kiln_weights_header* header) {
  return sizeof *header + header->bytes;
}

static int map_file(int file, const kiln_weights_header* expected, const void** weights) {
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
  return KILN_OK;
}

int kiln_open_weights(const kiln_program* program, const char* path, const void** weights) {
  *weights = program->weights;
  if (program->weights_header == NULL) return KILN_OK;
  const int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (file < 0) return KILN_WEIGHTS_MISSING;
  const int status = map_file(file, program->weights_header, weights);
  close(file);
  return status;
}

void kiln_close_weights(const kiln_program* program, const void* weights) {
  if (program->weights_header == NULL) return;
  munmap((char*)weights - sizeof(kiln_weights_header), file_bytes(program->weights_header));
}
