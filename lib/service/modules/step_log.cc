#include "service/modules/step_log.h"

#include "absl/strings/str_format.h"
#include "formats/hlo_text.h"
#include "ir/status.h"
#include "ir/verifier.h"
#include "service/modules/output_file.h"

namespace kiln {

StepLog::StepLog(const CompileOptions& options) : options_(options) {
  if (dumps()) dump_status_ = MakeFolder(options.dump_to);
}

absl::Status StepLog::Run(const Pipeline& pipeline, HloModule& module, const Machine& machine) {
  KILN_RETURN_IF_ERROR(dump_status_);
  return RunPipeline(
      pipeline, module, {.machine = machine, .strict_numerics = options_.strict_numerics},
      [&](std::string_view name, bool changed) { return AfterPass(name, changed, module); });
}

absl::Status StepLog::AfterPass(std::string_view name, bool changed, const HloModule& module) {
  Finished(name);
  Report(Concat("optimising, after ", name));
  if (changed) DumpModule(name, module);
  if (!changed || !options_.verify_each_pass) return absl::OkStatus();
  const absl::Status status = Verify(module);
  Finished("verify");
  return status.ok() ? status : Internal("after the pass ", name, ": ", status.message());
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
  Dump("times.txt", times_);
  return dump_status_;
}

}  // namespace kiln
