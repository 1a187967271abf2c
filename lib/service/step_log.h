// Follows one compilation: its progress, its dumps, and the time of each step.
#ifndef KILN_SERVICE_STEP_LOG_H_
#define KILN_SERVICE_STEP_LOG_H_

#include <chrono>
#include <mutex>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "kiln/options.h"

namespace kiln {

class StepLog {
 public:
  explicit StepLog(const CompileOptions& options);
  // So a failed compilation has its times too.
  ~StepLog() { Close().IgnoreError(); }

  // Charges `step` with the time since the last one.
  void Finished(std::string_view step);

  bool dumps() const { return !options_.dump_to.empty(); }
  void DumpModule(std::string_view step, const HloModule& module);
  // These two may be called from any thread.
  void Dump(std::string_view file_name, std::string_view text);
  void Report(std::string_view activity);

  // The first error that any dump met.
  const absl::Status& status() const { return dump_status_; }
  // Dumps the times, and returns that.
  absl::Status Close();

 private:
  const CompileOptions& options_;
  std::chrono::steady_clock::time_point step_start_ = std::chrono::steady_clock::now();
  std::string times_;
  bool is_closed_ = false;
  int dumped_modules_ = 0;
  std::mutex mutex_;
  absl::Status dump_status_;
};

}  // namespace kiln

#endif  // KILN_SERVICE_STEP_LOG_H_
