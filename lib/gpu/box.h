// Some of the elements of an array.
#ifndef KILN_GPU_BOX_H_
#define KILN_GPU_BOX_H_

#include "analysis/affine.h"

namespace kiln::gpu {

struct Box {
  Dims dims;
  Index corner = Index(dims.size());

  // The index in the array of a position in the box.
  Index At(Index position) const {
    for (size_t i = 0; i < position.size(); ++i) position[i] = position[i] + corner[i];
    return position;
  }
};

}  // namespace kiln::gpu

#endif  // KILN_GPU_BOX_H_
