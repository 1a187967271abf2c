#include "service/step_log.h"

#include <utility>

#include "absl/strings/str_format.h"
#include "formats/hlo_text.h"
#include "ir/status.h"
#include "service/output_file.h"

namespace kiln {

StepLog::StepLog(const CompileOptions& options) : options_(options) {
  if (dumps()) dump_status_ = MakeFolder(options.dump_to);
}

void StepLog::Finished(std::string_view step) {
  const auto now = std::chrono::steady_clock::now();
  const double milliseconds = std::chrono::duration<double, std::milli>(now - step_start_).count();
  absl::StrAppendFormat(&times_, "%10.2f ms  %s\n", milliseconds, std::string(step));
  step_start_ = now;
}

void StepLog::DumpModule(std::string_view step, const HloModule& module) {
  if (!dumps()) return;
  Dump(absl::StrFormat("%03d-%s.hlo", dumped_modules_++, std::string(step)),
       ToHloText(module, {.elide_large_constants = true}));
  step_start_ = std::chrono::steady_clock::now();
}

void StepLog::Dump(std::string_view file_name, std::string_view text) {
  if (!dumps()) return;
  const std::lock_guard lock(mutex_);
  dump_status_.Update(WriteFile(Concat(options_.dump_to, "/", file_name), kDumpOutput, text));
}

void StepLog::Report(std::string_view activity) {
  if (!options_.progress) return;
  const std::lock_guard lock(mutex_);
  options_.progress(activity);
}

absl::Status StepLog::Close() {
  if (!std::exchange(is_closed_, true)) Dump("times.txt", times_);
  return dump_status_;
}

}  // namespace kiln
