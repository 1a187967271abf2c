// A record is kFormat on a line, and then a line for each candidate: the winner, and a description.
#include "service/cpu/tuning.h"

#include <algorithm>
#include <chrono>
#include <filesystem>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "formats/file.h"
#include "formats/names.h"
#include "ir/status.h"
#include "kiln/runner.h"
#include "service/compilation.h"
#include "service/cpu/backend.h"

namespace kiln {
namespace {

using Clock = std::chrono::steady_clock;

constexpr char kFormat[] = "kiln tuning 1";
constexpr char kOwnKernel[] = "kiln";
constexpr int kLeastRounds = 5;
constexpr auto kLeastTime = std::chrono::milliseconds(50);

struct Contender {
  std::string name;
  std::unique_ptr<Executable> executable;
  Clock::duration best = Clock::duration::max();
};

absl::StatusOr<Contender> Build(const HloModule& module, const CompileOptions& given,
                                const std::string& name) {
  CompileOptions options = {.strict_numerics = given.strict_numerics, .run_backend_only = true};
  if (given.cpu.find(',') == std::string::npos) options.cpu = given.cpu;
  options.plugins = given.plugins;
  options.autotune = true;
  bool is_first = true;
  const auto judge = [&](const auto&, const auto&) -> absl::StatusOr<std::string> {
    return std::exchange(is_first, false) ? name : kOwnKernel;
  };
  const std::unique_ptr<NativeBackend> backend = NewCpuBackend(judge);
  options.backend = backend.get();
  KILN_ASSIGN_OR_RETURN(auto executable, Executable::Compile(module, options));
  return Contender{name, std::move(executable)};
}

}  // namespace

std::set<std::string> Tuning::Winners() const {
  std::set<std::string> winners;
  for (const auto& [description, choice] : choices_) winners.insert(choice);
  winners.erase(kOwnKernel);
  return winners;
}

absl::Status Tuning::Read() {
  std::error_code error;
  if (options_.tuning.empty() ||
      (options_.autotune && !std::filesystem::exists(options_.tuning, error)))
    return absl::OkStatus();
  KILN_ASSIGN_OR_RETURN(const FileContents file, ReadContents(options_.tuning));
  if (options_.autotune && file.bytes.empty()) return absl::OkStatus();
  const std::vector<absl::string_view> lines = absl::StrSplit(
      absl::StripPrefix({file.bytes.data(), file.bytes.size()}, "\xEF\xBB\xBF"), '\n');
  if (absl::StripAsciiWhitespace(lines[0]) != kFormat)
    return InvalidArgument(options_.tuning, ":1: a record of choices starts with '", kFormat, "'");
  for (size_t i = 1; i < lines.size(); ++i) {
    const std::pair<std::string, std::string> line =
        absl::StrSplit(absl::StripAsciiWhitespace(lines[i]), absl::MaxSplits(' ', 1));
    if (line.first.empty()) continue;
    if (line.second.empty())
      return InvalidArgument(options_.tuning, ":", i + 1, ": expected a choice and its ops");
    choices_[line.second] = line.first;
  }
  return absl::OkStatus();
}

absl::StatusOr<std::string> Tuning::Choose(const cpu::Candidate& candidate,
                                           const std::vector<cpu::Claim>& claims) {
  const auto is_claimed_by = [&](const std::string& name) {
    return std::ranges::count(claims, name, &cpu::Claim::plugin) > 0;
  };
  const std::string description = candidate.Description();
  if (const auto known = choices_.find(description); known != choices_.end()) {
    if (known->second == kOwnKernel || is_claimed_by(known->second)) return known->second;
    return InvalidArgument(options_.tuning, " chooses ", Excerpt(known->second),
                           ", which does not claim ", description);
  }
  if (options_.autotune) {
    KILN_ASSIGN_OR_RETURN(const std::string fastest, Fastest(candidate, claims));
    return choices_[description] = fastest;
  }
  if (is_claimed_by(options_.library)) return options_.library;
  const auto saving = [&](const cpu::Claim& claim) {
    return candidate.Cycles(claim.op_count) - claim.cycles;
  };
  const cpu::Claim& best = *std::ranges::max_element(claims, {}, saving);
  return saving(best) > 0 ? best.plugin : kOwnKernel;
}

// They take turns, so that a change in the machine's load falls on all alike.
absl::StatusOr<std::string> Tuning::Fastest(const cpu::Candidate& candidate,
                                            const std::vector<cpu::Claim>& claims) const {
  if (!CheckHostArchitecture(target_).ok())
    return InvalidArgument("code for ", target_.triple, " cannot be timed on this machine");
  const std::unique_ptr<HloModule> module = candidate.AsModule();
  std::vector<Contender> contenders;
  KILN_ASSIGN_OR_RETURN(contenders.emplace_back(), Build(*module, options_, kOwnKernel));
  for (const cpu::Claim& claim : claims) {
    KILN_ASSIGN_OR_RETURN(contenders.emplace_back(), Build(*module, options_, claim.plugin));
  }
  std::vector<Literal> arguments = RandomArguments(contenders[0].executable->signature(), 0);
  KILN_ASSIGN_OR_RETURN(const std::vector<Literal> expected,
                        contenders[0].executable->Run(arguments));
  for (size_t i = contenders.size(); --i > 0;) {
    KILN_ASSIGN_OR_RETURN(const std::vector<Literal> actual,
                          contenders[i].executable->Run(arguments));
    const absl::Status agreement = CompareResults(actual, expected);
    if (agreement.ok()) continue;
    if (options_.note) {
      options_.note(Concat("the plug-in ", contenders[i].name, " is passed over for %",
                           candidate.chain()[0]->name(),
                           ", where it differs from Kiln: ", agreement.message()));
    }
    contenders.erase(contenders.begin() + i);
  }
  std::vector<void*> inputs;
  for (Literal& argument : arguments) inputs.push_back(argument.mutable_bytes().data());
  Literal result(module->result_shape());
  void* const outputs[] = {result.mutable_bytes().data()};

  const Clock::time_point end = Clock::now() + kLeastTime;
  for (int round = 0; round < kLeastRounds || Clock::now() < end; ++round) {
    for (Contender& contender : contenders) {
      const Clock::time_point start = Clock::now();
      KILN_RETURN_IF_ERROR(contender.executable->RunOnBuffers(inputs, outputs));
      contender.best = std::min(contender.best, Clock::now() - start);
    }
  }
  return std::ranges::min_element(contenders, {}, &Contender::best)->name;
}

absl::Status Tuning::Write(Outputs& outputs) const {
  if (!options_.autotune || options_.tuning.empty()) return absl::OkStatus();
  std::string text = Concat(kFormat, "\n");
  for (const auto& [description, choice] : choices_) text += Concat(choice, " ", description, "\n");
  return outputs.Add(options_.tuning, kTuningOutput, text);
}

}  // namespace kiln
