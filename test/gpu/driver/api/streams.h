// Work runs as late as it may: when a call waits for it, on the thread of that call. So a missing
// synchronisation gives a wrong result every time.
#ifndef KILN_TEST_GPU_DRIVER_API_STREAMS_H_
#define KILN_TEST_GPU_DRIVER_API_STREAMS_H_

#include <functional>
#include <vector>

#include "gpu/driver/api/objects.h"

namespace kiln::stand_in {

struct Work {
  enum State { kPending, kRunning, kDone };

  std::function<void()> run;  // Empty for a mere point in a stream.
  bool is_kernel = false;
  std::vector<std::shared_ptr<Work>> after;
  Context* context = nullptr;
  State state = kPending;
};

// A null stream is the legacy default one.
struct Stream;
std::shared_ptr<Work> Enqueue(Stream* stream, Work work);

void Synchronize(Stream* stream);
void FinishAll(Context& context);

// For kernels that run long: does the copies and fills that wait for nothing, as a GPU would
// meanwhile. One of them may set the flag that ends the kernel.
void RunTransfers();

}  // namespace kiln::stand_in

#endif  // KILN_TEST_GPU_DRIVER_API_STREAMS_H_
