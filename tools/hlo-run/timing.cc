#include "timing.h"

#include <algorithm>
#include <chrono>
#include <map>
#include <utility>

#include "absl/strings/escaping.h"
#include "absl/strings/str_format.h"
#include "ir/status.h"
#include "service/call_buffers.h"
#include "trace.h"

namespace kiln {
namespace {

// Sampling goes on until both are reached.
constexpr double kLeastSeconds = 1;
constexpr size_t kLeastSamples = 3;
// A benchmark's sample repeats a quick call, so that reading the clock does not count.
constexpr double kLeastSampleSeconds = 1e-4;
constexpr size_t kMostProfileSamples = 1001;
constexpr size_t kMostEvents = 100'000;

double Now() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

double Median(std::vector<double> values) {
  std::sort(values.begin(), values.end());
  return values[values.size() / 2];
}

std::string Duration(double seconds) {
  if (seconds < 1e-6) return absl::StrFormat("%.1f ns", seconds * 1e9);
  if (seconds < 1e-3) return absl::StrFormat("%.2f us", seconds * 1e6);
  return absl::StrFormat("%.3f ms", seconds * 1e3);
}

constexpr auto kInPlace = CallBuffers::InPlace::kWhereItMay;

}  // namespace

absl::StatusOr<std::string> Benchmark(Executable& executable,
                                      const std::vector<Literal>& arguments) {
  KILN_ASSIGN_OR_RETURN(const CallBuffers buffers,
                        CallBuffers::For(executable.signature(), arguments, kInPlace));
  KILN_RETURN_IF_ERROR(executable.RunOnBuffers(buffers.arguments(), buffers.results()));
  std::vector<double> samples;
  int64_t repeats = 1;
  for (const double end = Now() + kLeastSeconds; Now() < end || samples.size() < kLeastSamples;) {
    const double start = Now();
    for (int64_t i = 0; i < repeats; ++i) {
      KILN_RETURN_IF_ERROR(executable.RunOnBuffers(buffers.arguments(), buffers.results()));
    }
    const double seconds = Now() - start;
    if (seconds >= kLeastSampleSeconds) {
      samples.push_back(seconds / repeats);
    } else {
      repeats *= 2;
    }
  }
  return Concat("median ", Duration(Median(samples)), " a call, best ",
                Duration(*std::min_element(samples.begin(), samples.end())), ", in ",
                samples.size(), " samples\n");
}

absl::StatusOr<std::string> Profile(Executable& executable, const std::vector<Literal>& arguments,
                                    OutputFile* trace) {
  KILN_ASSIGN_OR_RETURN(const CallBuffers buffers,
                        CallBuffers::For(executable.signature(), arguments, kInPlace));
  // Each step's seconds in each run, in the order that steps first ran.
  struct Tally {
    const Executable::Step* step;
    std::vector<double> seconds;
    double calls = 0;
  };
  std::vector<Tally> tallies;
  std::map<const Executable::Step*, size_t> positions;
  std::vector<Event> events;
  size_t runs = 0;
  for (const double end = Now() + kLeastSeconds;
       runs < kLeastSamples || (Now() < end && runs < kMostProfileSamples); ++runs) {
    events.clear();
    const auto listen = [&](const Executable::Step& step, int64_t start, int64_t stop) {
      const auto [position, is_new] = positions.try_emplace(&step, tallies.size());
      Tally& tally = is_new ? tallies.emplace_back(Tally{&step}) : tallies[position->second];
      tally.seconds.resize(runs + 1);
      tally.seconds[runs] += (stop - start) * 1e-9;
      ++tally.calls;
      if (events.size() < kMostEvents) events.push_back({&step, start, stop});
    };
    KILN_RETURN_IF_ERROR(executable.Profile(buffers.arguments(), buffers.results(), listen));
  }
  if (trace != nullptr) KILN_RETURN_IF_ERROR(trace->Write(TraceJson(events)));

  double total = 0;
  for (const Tally& tally : tallies) total += Median(tally.seconds);
  std::string report =
      absl::StrFormat("%12s %6s %8s %6s %8s %7s  %-24s %-24s %s\n", "time (us)", "share", "calls",
                      "tasks", "GFLOP/s", "GB/s", "name", "shape", "source");
  for (const auto& [step, samples, all_calls] : tallies) {
    const double seconds = std::max(Median(samples), 1e-12), calls = all_calls / runs;
    // The work of a whole loop is not known.
    const auto rate = [&, seconds = seconds](double amount) {
      return step->bytes > 0 ? absl::StrFormat("%.1f", amount * calls / seconds / 1e9) : "-";
    };
    absl::StrAppendFormat(&report, "%12.2f %5.1f%% %8.0f %6d %8s %7s  %-24s %-24s %s\n",
                          seconds * 1e6, 100 * seconds / std::max(total, seconds), calls,
                          step->tasks, rate(step->flops), rate(step->bytes),
                          absl::CEscape(step->name),
                          step->shape.size() > 24 ? step->shape.substr(0, 21) + "..." : step->shape,
                          absl::Utf8SafeCEscape(step->source));
  }
  return Concat(report, "total ", Duration(total), ", from the medians of ", runs, " runs\n");
}

}  // namespace kiln
