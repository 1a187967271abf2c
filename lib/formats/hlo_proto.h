// HloModuleProto and the messages that wrap one, in and out.
#ifndef KILN_FORMATS_HLO_PROTO_H_
#define KILN_FORMATS_HLO_PROTO_H_

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "kiln/load.h"
#include "kiln/module.h"

namespace kiln {

// Reads a binary HloModuleProto, HloProto, HloModuleGroupProto or snapshot, and verifies it.
absl::StatusOr<std::unique_ptr<HloModule>> ParseHloProto(std::string_view bytes,
                                                         const LoadOptions& options = {});

bool IsHloSnapshot(std::string_view bytes);

// A module in Protobuf's text format, alone or wrapped.
absl::StatusOr<std::unique_ptr<HloModule>> ParseHloTextProto(std::string_view text,
                                                             const LoadOptions& options = {});

// A binary HloModuleProto. Fails if it would pass Protobuf's limit of 2 GB.
absl::StatusOr<std::string> ToHloProto(const HloModule& module);

// Several modules in one versioned message, and back.
absl::StatusOr<std::string> ToModuleBundle(const std::vector<const HloModule*>& modules);
absl::StatusOr<std::vector<std::unique_ptr<HloModule>>> ParseModuleBundle(std::string_view bytes);

}  // namespace kiln

#endif  // KILN_FORMATS_HLO_PROTO_H_
