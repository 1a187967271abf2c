// Gives offsets to buffers so that those alive at the same time do not overlap.
#ifndef KILN_BUFFERS_PACKING_H_
#define KILN_BUFFERS_PACKING_H_

#include <cstdint>
#include <vector>

namespace kiln {

// Bytes that are needed, or on loan, from step `begin` to step `end`, both included.
struct Block {
  int64_t size = 0, begin = 0, end = 0;
  // What its address must be a multiple of or, for a loan, is known to be.
  int64_t alignment = 1;
};

struct Packing {
  struct Place {
    int64_t loan = -1;  // Or -1 for the arena.
    int64_t offset = 0;
  };
  std::vector<Place> places;  // For each buffer.
  int64_t arena_bytes = 0;
  // The most bytes of the arena that are in use at once.
  int64_t peak_bytes = 0, peak_step = 0;
};

// Makes the arena small, by using the loans where it would otherwise grow.
Packing Pack(const std::vector<Block>& buffers, const std::vector<Block>& loans);

}  // namespace kiln

#endif  // KILN_BUFFERS_PACKING_H_
