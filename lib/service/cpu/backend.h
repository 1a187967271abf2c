// The CPU's backend: lib/cpu, with the extensions that the options name.
#ifndef KILN_SERVICE_CPU_BACKEND_H_
#define KILN_SERVICE_CPU_BACKEND_H_

#include <memory>

#include "cpu/plugins/offer.h"
#include "service/native_backend.h"

namespace kiln {

// If `judge` is set, it decides on plug-ins' claims.
std::unique_ptr<NativeBackend> NewCpuBackend(cpu::Judge judge = nullptr);

// All that its code depends on besides the options: what they mean on this machine.
absl::StatusOr<std::string> DescribeCpus(const CompileOptions& options);

}  // namespace kiln

#endif  // KILN_SERVICE_CPU_BACKEND_H_
