#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>
#include <cstring>
#include <string>
#include <vector>

#include "generator/differential.h"
#include "ir/status.h"
#include "service/command_line.h"

namespace kiln::generator {
namespace {

constexpr std::string_view kUsage = R"(Usage: kiln-differential [--seed=N] [--count=N]

Compiles random programs and compares their results with the interpreter's. A program that fails is
shrunk and printed as HLO text.
)";

constexpr int kSecondsForOneProgram = 60;

struct Flags {
  int seed = 0, count = 100;
  bool passes_only = false, whole = false, aliasing = false;
  std::string gpu;
};

// Runs in a process of its own, so that a crash or a hang is just one more failure.
bool Fails(const Program& program, const Flags& flags, bool says_why) {
  std::fflush(stdout);
  const pid_t child = fork();
  KILN_CHECK(child >= 0);
  if (child == 0) {
    const rlimit processor_time = {kSecondsForOneProgram, kSecondsForOneProgram};
    setrlimit(RLIMIT_CPU, &processor_time);
    if (!says_why) close(STDERR_FILENO);
    const absl::Status status = flags.passes_only ? CheckPasses(program) : CheckCompiled(program);
    if (!status.ok() && says_why) Print(Concat("// ", status.message(), "\n"));
    std::fflush(stdout);
    _exit(status.ok() ? 0 : 1);
  }
  int status = 0;
  KILN_CHECK(waitpid(child, &status, 0) == child);
  if (WIFSIGNALED(status) && says_why) Print(Concat("// ", strsignal(WTERMSIG(status)), "\n"));
  return status != 0;
}

void Report(int64_t seed, const Program& program, const Flags& flags) {
  Print(Concat("// seed ", seed,
               flags.gpu.empty()
                   ? Concat(": --cpu=", program.compile.cpu, " --threads=", program.run.threads)
                   : ": --gpu=" + flags.gpu,
               program.compile.strict_numerics ? " --numerics=strict\n" : "\n"));
  Fails(program, flags, /*says_why=*/true);
  Print(PrintModule(*program.module) + "\n");
}

absl::Status Main(const Flags& flags) {
  const auto fails = [&](const Program& p) { return Fails(p, flags, /*says_why=*/false); };
  int failures = 0;
  for (int64_t seed = flags.seed; seed - flags.seed < flags.count; ++seed) {
    Program program = Generate(seed, flags.aliasing);
    if (!flags.gpu.empty())
      program.compile = {.gpu = flags.gpu, .strict_numerics = program.compile.strict_numerics};
    if (!fails(program)) continue;
    ++failures;
    if (!flags.whole) program = Shrink(std::move(program), fails);
    Report(seed, program, flags);
  }
  if (failures > 0) return Internal(failures, " of ", flags.count, " programs failed");
  Print(Concat("All ", flags.count, " programs agree with the interpreter.\n"));
  return absl::OkStatus();
}

}  // namespace
}  // namespace kiln::generator

int main(int argc, char** argv) {
  kiln::ModuleFlags unused;
  kiln::generator::Flags flags;
  const std::vector<kiln::Flag> table = {
      {"seed", "N", "the first seed (default 0)", &flags.seed},
      {"count", "N", "how many seeds to try (default 100)", &flags.count},
      {"passes-only", "", "interpret what the passes make, and leave the backend out",
       &flags.passes_only},
      {"aliasing", "", "give every program control flow and aliases", &flags.aliasing},
      {"on-gpu", "sm_NN", "compile for this GPU", &flags.gpu},
      {"whole", "", "do not shrink", &flags.whole},
  };
  return kiln::RunTool(argc, argv, kiln::generator::kUsage, table, unused,
                       kiln::OptionScope::kRunning, [&](const auto& operands) {
                         if (!operands.empty())
                           return kiln::InvalidArgument("unexpected ", operands[0], "; see --help");
                         return kiln::generator::Main(flags);
                       });
}
