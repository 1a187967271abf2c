// Tells the files that Kiln wrote, in any release, from all others.
#ifndef KILN_SERVICE_OUTPUT_KIND_H_
#define KILN_SERVICE_OUTPUT_KIND_H_

#include <string_view>

namespace kiln {

struct OutputKind {
  // As in "a header".
  const char* name;
  bool (*is_written_by_kiln)(std::string_view content);
  // Null for a kind that has no digest.
  bool (*is_edited)(std::string_view content) = nullptr;
};

extern const OutputKind kProgramOutput, kWeightsOutput, kPageOutput, kTuningOutput, kModuleOutput,
    kKernelsOutput, kDumpOutput, kSnapshotOutput, kTraceOutput, kArrayOutput, kCacheOutput;

}  // namespace kiln

#endif  // KILN_SERVICE_OUTPUT_KIND_H_
