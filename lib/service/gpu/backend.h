// The GPU's backend: lib/gpu, with the cubins that ptxas adds.
#ifndef KILN_SERVICE_GPU_BACKEND_H_
#define KILN_SERVICE_GPU_BACKEND_H_

#include <memory>

#include "service/native_backend.h"

namespace kiln {

std::unique_ptr<NativeBackend> NewGpuBackend();

// All that its code depends on besides the options: the host, and which ptxas there is.
absl::StatusOr<std::string> DescribeGpuTools(const CompileOptions& options);

}  // namespace kiln

#endif  // KILN_SERVICE_GPU_BACKEND_H_
