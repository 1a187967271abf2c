// A sorting network on whole registers.
#ifndef KILN_CPU_ROUTINES_SORT_NETWORK_H_
#define KILN_CPU_ROUTINES_SORT_NETWORK_H_

#include "cpu/emit/emit.h"

namespace kiln::cpu {

// All the lanes of `vectors`, ascending from the first lane of the first. The lanes of each are one
// power of two, and so is their number, which is at least 2. None is a NaN.
Values SortLanes(Values vectors);

}  // namespace kiln::cpu

#endif  // KILN_CPU_ROUTINES_SORT_NETWORK_H_
