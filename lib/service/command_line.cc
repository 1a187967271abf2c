#include "service/command_line.h"

#include <getopt.h>

#include <cstdio>
#include <cstdlib>
#include <limits>
#include <new>
#include <utility>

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

template <typename T>
absl::Status Set(T& field, const std::string& form, const std::string& text) {
  const auto expected = [&](const auto&... what) {
    return InvalidArgument("expected ", what..., ", not '", text, "'");
  };
  if constexpr (std::is_same_v<T, bool>) {
    const std::pair<std::string, std::string> words = absl::StrSplit(form, '|');
    field = text == words.second;
    if (!field && text != words.first) return expected(words.first, " or ", words.second);
  } else if constexpr (std::is_integral_v<T>) {
    if (!absl::SimpleAtoi(text, &field) || field < 0) return expected("a number from 0 up");
  } else if constexpr (std::is_same_v<T, StringMap>) {
    const size_t sign = text.rfind('=');
    if (sign == text.npos || sign == 0 || sign + 1 == text.size()) return expected(form);
    if (!field.emplace(text.substr(0, sign), text.substr(sign + 1)).second)
      return InvalidArgument("'", text.substr(0, sign), "' is given twice");
  } else if constexpr (std::is_same_v<T, NumberMap>) {
    for (const auto item : absl::StrSplit(text, ',')) {
      const std::pair<std::string, std::string> sides =
          absl::StrSplit(item, absl::MaxSplits('=', 1));
      int32_t number = 0;
      if (sides.first.empty() || !absl::SimpleAtoi(sides.second, &number) || number < 0)
        return expected(form, ", with each N from 0 to ", std::numeric_limits<int32_t>::max());
      if (!field.emplace(sides.first, number).second)
        return InvalidArgument("'", sides.first, "' is given twice");
    }
  } else if constexpr (std::is_same_v<T, StringList>) {
    field.push_back(text);
  } else {
    field = text;
  }
  return absl::OkStatus();
}

absl::Status SetFlag(const std::vector<Flag>& flags, int code, const char* word,
                     std::vector<Flag>& given) {
  if (code == ':') return InvalidArgument(word, " needs a value");
  for (size_t i = 0; i < flags.size(); ++i) {
    if (CodeOf(flags, i) != code) continue;
    const Flag& flag = given.emplace_back(flags[i]);
    const auto set = [&](auto* field) { return Set(*field, flag.value, optarg ? optarg : ""); };
    return InContext("--" + flag.name, std::visit(set, flag.field));
  }
  const bool is_letter = optopt > 0 && optopt < 256;
  return InvalidArgument("unknown flag ",
                         is_letter ? std::string{'-', static_cast<char>(optopt)} : word,
                         "; see --help");
}

absl::StatusOr<StringList> SetFlags(int argc, char** argv, const std::vector<Flag>& flags,
                                    std::vector<Flag>& given) {
  std::string letters = ":";
  std::vector<option> options(flags.size() + 1);
  for (size_t i = 0; i < flags.size(); ++i) {
    const Flag& flag = flags[i];
    options[i] = {flag.name.c_str(), flag.value.empty() ? no_argument : required_argument, nullptr,
                  CodeOf(flags, i)};
    if (flag.letter != 0) letters += flag.letter + std::string(flag.value.empty() ? "" : ":");
  }
  for (int code; (code = getopt_long(argc, argv, letters.c_str(), options.data(), nullptr)) >= 0;) {
    KILN_RETURN_IF_ERROR(SetFlag(flags, code, argv[optind - 1], given));
  }
  return StringList(argv + optind, argv + argc);
}

std::string Help(std::string_view usage, const std::vector<Flag>& flags) {
  std::string help = Concat(usage, "\nFlags:\n");
  for (const Flag& flag : flags) {
    std::string spelling = flag.letter != 0 ? std::string{'-', flag.letter, ',', ' '} : "";
    absl::StrAppend(&spelling, "--", flag.name, flag.value.empty() ? "" : "=", flag.value);
    absl::StrAppendFormat(&help, "  %-29s%s\n", spelling, flag.help);
  }
  return help;
}

void AddModuleFlags(ModuleFlags& module, OptionScope scope, std::vector<Flag>& flags) {
  flags.push_back({"alias", "RESULT:PARAMETER",
                   "let a result take a parameter's buffer; both count arrays", &module.aliases, 0,
                   OptionScope::kModule});
  flags.push_back({"bound", "SYMBOL=N[,...]", "the most that a call may give a symbolic size",
                   &module.load_options.bounds, 0, OptionScope::kModule});
  flags.push_back({"size", "SYMBOL=N[,...]", "compile for one value of a symbolic size",
                   &module.load_options.sizes, 0, OptionScope::kModule});
  flags.push_back({"ignore-attribute", "NAME", "skip an attribute or field that Kiln does not know",
                   &module.load_options.ignore_attributes, 0, OptionScope::kModule});
  ForEachOption([&]<typename T>(const Option& option, T CompileOptions::* member) {
    if constexpr (kHasFlag<T>) {
      if (option.scope > scope) return;
      flags.push_back(
          {option.flag, option.value, option.help, &(module.options.*member), 0, option.scope});
    }
  });
}

}  // namespace

absl::Status ModuleFlags::CheckScope(OptionScope scope, std::string_view job) const {
  for (const Flag& flag : given) {
    if (flag.scope > scope) return InvalidArgument("--", flag.name, " does not apply ", job);
  }
  return absl::OkStatus();
}

absl::StatusOr<std::unique_ptr<HloModule>> ModuleFlags::Load(const std::string& path) const {
  KILN_ASSIGN_OR_RETURN(auto module, LoadModule(path == "-" ? "/dev/stdin" : path, load_options));
  for (const std::string& alias : aliases) {
    const std::pair<std::string, std::string> sides =
        absl::StrSplit(alias, absl::MaxSplits(':', 1));
    int64_t result = 0, argument = 0;
    if (!absl::SimpleAtoi(sides.first, &result) || !absl::SimpleAtoi(sides.second, &argument))
      return InvalidArgument("--alias: expected two numbers, as in 0:1, not '", alias, "'");
    KILN_RETURN_IF_ERROR(AddAlias(*module, result, argument));
  }
  return module;
}

absl::Status InModule(const std::string& path, const absl::Status& status) {
  const bool blames_module = status.GetPayload(kInstructionPlace) ||
                             absl::IsResourceExhausted(status) || absl::IsOutOfRange(status);
  return blames_module ? InFile(path, status) : status;
}

int RunTool(int argc, char** argv, std::string_view usage, std::vector<Flag> flags,
            ModuleFlags& module, OptionScope scope,
            const std::function<absl::Status(const StringList& operands)>& tool) {
  module.options.note = [](std::string_view text) {
    std::fputs(Concat("note: ", text, "\n").c_str(), stderr);
  };
  std::set_new_handler([] {
    std::fputs("error: out of memory\n", stderr);
    std::_Exit(1);
  });
  bool wants_help = false, wants_version = false;
  AddModuleFlags(module, scope, flags);
  flags.push_back({"version", "", "print Kiln's version", &wants_version});
  flags.push_back({"help", "", "print this", &wants_help, 'h'});
  const absl::StatusOr<StringList> operands = SetFlags(argc, argv, flags, module.given);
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
