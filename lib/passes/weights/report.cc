#include "passes/weights/report.h"

#include <algorithm>
#include <map>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_format.h"
#include "analysis/thresholds.h"
#include "ir/status.h"

namespace kiln {
namespace {

std::string WithoutNumbers(const std::string& name) {
  std::string pattern;
  for (char c : name) {
    if (!absl::ascii_isdigit(c) || !pattern.ends_with('*'))
      pattern += absl::ascii_isdigit(c) ? '*' : c;
  }
  return pattern;
}

}  // namespace

std::string Report(const std::vector<WeightOutcome>& outcomes) {
  if (outcomes.empty()) {
    return Concat(
        "narrowed nothing: no layer has a float constant of ", kFewestNarrowedWeights,
        " elements or more. Integer weights stay as they are, and parameters need --weights");
  }
  std::vector<std::vector<WeightOutcome>> kinds;
  std::map<std::string, size_t> places;
  int64_t narrowed = 0, before = 0, after = 0;
  for (const WeightOutcome& each : outcomes) {
    const std::string kind = Concat(WithoutNumbers(each.name), each.shape.ToString(), each.format);
    const size_t place = places.emplace(kind, kinds.size()).first->second;
    kinds.resize(places.size());
    kinds[place].push_back(each);
    narrowed += each.bytes_after < each.bytes_before ? 1 : 0;
    before += each.bytes_before;
    after += each.bytes_after;
  }
  std::string report = Concat("narrowed ", narrowed, " of ", outcomes.size(), " weights, from ",
                              before, " to ", after, " bytes");
  for (const std::vector<WeightOutcome>& kind : kinds) {
    const WeightOutcome& worst = *std::ranges::max_element(kind, {}, &WeightOutcome::error);
    const bool is_alone = kind.size() == 1;
    absl::StrAppend(
        &report, "\n  ", absl::CHexEscape(is_alone ? worst.name : WithoutNumbers(worst.name)), ", ",
        is_alone ? "" : Concat(kind.size(), " of "), worst.shape.ToString(), ": ", worst.format);
    if (worst.error > 0) absl::StrAppendFormat(&report, ", error %.2g%%", 100 * worst.error);
  }
  return report;
}

}  // namespace kiln
