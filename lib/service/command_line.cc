#include "service/command_line.h"

#include <getopt.h>

#include <cstdio>
#include <cstdlib>
#include <new>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "ir/status.h"

namespace kiln {
namespace {

// getopt_long returns a flag's letter, or a number above all letters.
int CodeOf(const std::vector<Flag>& flags, size_t i) {
  return flags[i].letter != 0 ? flags[i].letter : 256 + static_cast<int>(i);
}

absl::Status SetFlag(const std::vector<Flag>& flags, int code, const char* word) {
  if (code == ':') return InvalidArgument(word, " needs a value");
  for (size_t i = 0; i < flags.size(); ++i) {
    if (CodeOf(flags, i) != code) continue;
    return InContext(Concat("--", flags[i].name), flags[i].set(optarg != nullptr ? optarg : ""));
  }
  const bool is_letter = optopt > 0 && optopt < 256;
  return InvalidArgument("unknown flag ",
                         is_letter ? std::string{'-', static_cast<char>(optopt)} : word,
                         "; see --help");
}

absl::StatusOr<std::vector<std::string>> SetFlags(int argc, char** argv,
                                                  const std::vector<Flag>& flags) {
  std::string letters = ":";
  std::vector<option> options(flags.size() + 1);
  for (size_t i = 0; i < flags.size(); ++i) {
    const Flag& flag = flags[i];
    options[i] = {flag.name, flag.value ? required_argument : no_argument, nullptr,
                  CodeOf(flags, i)};
    if (flag.letter != 0) letters += flag.letter + std::string(flag.value ? ":" : "");
  }
  for (int code; (code = getopt_long(argc, argv, letters.c_str(), options.data(), nullptr)) >= 0;) {
    KILN_RETURN_IF_ERROR(SetFlag(flags, code, argv[optind - 1]));
  }
  return std::vector<std::string>(argv + optind, argv + argc);
}

std::string Help(std::string_view usage, const std::vector<Flag>& flags) {
  std::string help = Concat(usage, "\nFlags:\n");
  for (const Flag& flag : flags) {
    std::string spelling = flag.letter != 0 ? std::string{'-', flag.letter, ',', ' '} : "";
    absl::StrAppend(&spelling, "--", flag.name);
    if (flag.value != nullptr) absl::StrAppend(&spelling, "=", flag.value);
    absl::StrAppendFormat(&help, "  %-29s%s\n", spelling, flag.help);
  }
  return help;
}

}  // namespace

Flag::Setter Enables(bool& option) {
  return [&option](const std::string&) {
    option = true;
    return absl::OkStatus();
  };
}

Flag::Setter Stores(std::string& option) {
  return [&option](const std::string& value) {
    option = value;
    return absl::OkStatus();
  };
}

Flag::Setter Appends(std::vector<std::string>& option) {
  return [&option](const std::string& value) {
    option.push_back(value);
    return absl::OkStatus();
  };
}

Flag::Setter Stores(int& option) {
  return [&option](const std::string& value) {
    if (absl::SimpleAtoi(value, &option) && option >= 0) return absl::OkStatus();
    return InvalidArgument("expected a number from 0 up, not '", value, "'");
  };
}

void ModuleFlags::AddTo(std::vector<Flag>& flags) {
  auto add_alias = [this](const std::string& value) {
    const std::vector<std::string> sides = absl::StrSplit(value, ':');
    auto& alias = aliases.emplace_back();
    if (sides.size() == 2 && absl::SimpleAtoi(sides[0], &alias.first) &&
        absl::SimpleAtoi(sides[1], &alias.second)) {
      return absl::OkStatus();
    }
    return InvalidArgument("expected two numbers, as in 0:1, not '", value, "'");
  };
  auto set_numerics = [this](const std::string& value) {
    options.strict_numerics = value == "strict";
    if (value == "strict" || value == "default") return absl::OkStatus();
    return InvalidArgument("expected default or strict, not '", value, "'");
  };
  flags.push_back({"alias", "RESULT:PARAMETER",
                   "let a result take a parameter's buffer; both count arrays", add_alias});
  flags.push_back({"weights", "FILE",
                   "freeze the parameters that a safetensors file or index.json names",
                   Appends(options.weights)});
  flags.push_back({"ignore-attribute", "NAME", "skip an attribute or field that Kiln does not know",
                   Appends(load_options.ignore_attributes)});
  flags.push_back({"numerics", "MODE", "default, or strict: no change of rounding, denormals kept",
                   set_numerics});
  flags.push_back({"dump-to", "DIR", "write the program after each step, and the steps' times",
                   Stores(options.dump_to)});
}

void ModuleFlags::AddBackendTo(std::vector<Flag>& flags) {
  flags.push_back({"cpu", "NAME", "native (the default), x86-64, x86-64-v3 or another LLVM name",
                   Stores(options.cpu)});
  auto set_limit = [this](const std::string& value) {
    if (absl::SimpleAtoi(value, &options.memory_limit) && options.memory_limit >= 0)
      return absl::OkStatus();
    return InvalidArgument("expected a number of bytes, not '", value, "'");
  };
  flags.push_back(
      {"memory-limit", "BYTES", "recompute cheap values to keep scratch within this", set_limit});
  flags.push_back({"run-backend-only", nullptr, "leave out the passes that only optimise",
                   Enables(options.run_backend_only)});
  flags.push_back(
      {"verify", nullptr, "verify the module after each pass", Enables(options.verify_each_pass)});
}

void ModuleFlags::AddExtensionsTo(std::vector<Flag>& flags) {
  auto add_target = [this](const std::string& value) {
    const size_t sign = value.rfind('=');
    if (sign == value.npos || sign == 0 || sign + 1 == value.size())
      return InvalidArgument("expected TARGET=SYMBOL, not '", value, "'");
    if (options.custom_calls.emplace(value.substr(0, sign), value.substr(sign + 1)).second)
      return absl::OkStatus();
    return InvalidArgument("the target '", value.substr(0, sign), "' is given twice");
  };
  flags.insert(
      flags.end(),
      {{"custom-call", "TARGET=SYMBOL", "the function that serves a custom call", add_target},
       {"link", "LIBRARY.so", "where custom calls' functions are", Appends(options.link)},
       {"plugin", "FILE.so", "let a plug-in claim ops", Appends(options.plugins)},
       {"library", "NAME", "give onednn, or a plug-in, all that it claims",
        Stores(options.library)},
       {"autotune", nullptr, "time oneDNN and plug-ins against Kiln's own kernels",
        Enables(options.autotune)},
       {"tuning", "FILE", "the choices to repeat, which --autotune adds to",
        Stores(options.tuning)},
       {"pass-plugin", "FILE.so", "load MLIR passes", Appends(options.pass_plugins)},
       {"pass-pipeline", "PASSES", "run MLIR passes on the kernels",
        Stores(options.pass_pipeline)}});
}

absl::StatusOr<std::unique_ptr<HloModule>> ModuleFlags::Load(const std::string& path) const {
  KILN_ASSIGN_OR_RETURN(auto module, LoadModule(path == "-" ? "/dev/stdin" : path, load_options));
  for (const auto& [result, argument] : aliases) {
    KILN_RETURN_IF_ERROR(AddAlias(*module, result, argument));
  }
  return module;
}

absl::Status InModule(const std::string& path, const absl::Status& status) {
  const bool blames_module =
      absl::StrContains(status.message(), '%') || absl::IsResourceExhausted(status);
  return blames_module ? InContext(path, status) : status;
}

int RunTool(int argc, char** argv, std::string_view usage, std::vector<Flag> flags,
            const std::function<absl::Status(const std::vector<std::string>& operands)>& tool) {
  std::set_new_handler([] {
    std::fputs("error: out of memory\n", stderr);
    std::_Exit(1);
  });
  bool wants_help = false, wants_version = false;
  flags.push_back({"version", nullptr, "print Kiln's version", Enables(wants_version)});
  flags.push_back({"help", nullptr, "print this", Enables(wants_help), 'h'});
  const absl::StatusOr<std::vector<std::string>> operands = SetFlags(argc, argv, flags);
  absl::Status status = operands.status();
  if (status.ok() && wants_help) Print(Help(usage, flags));
  if (status.ok() && wants_version) Print("Kiln " KILN_VERSION "\n");
  if (status.ok() && !wants_help && !wants_version) status = tool(*operands);
  if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0) {
    status.Update(InvalidArgument("cannot write to standard output"));
  }
  if (status.ok()) return 0;
  std::fputs(Concat(absl::IsInternal(status) ? "internal " : "", "error: ", status.message(), "\n")
                 .c_str(),
             stderr);
  return 1;
}

void Print(std::string_view text) { std::fwrite(text.data(), 1, text.size(), stdout); }

}  // namespace kiln
