// Finds the copies that fusion has made, so that the plan reports them with its own.
#ifndef KILN_BUFFERS_STORED_PARTS_H_
#define KILN_BUFFERS_STORED_PARTS_H_

#include "buffers/copy_insertion.h"

namespace kiln {

// Gives a reason to each kernel that only takes part of an array, for a reader that could not find
// it there, because it does not run before the array's update.
//
// Requires: the computation is scheduled.
void ExplainStoredParts(const Sharing& sharing, CopyReasons& reasons);

}  // namespace kiln

#endif  // KILN_BUFFERS_STORED_PARTS_H_
