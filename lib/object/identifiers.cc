#include "object/identifiers.h"

#include <string_view>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "ir/status.h"

namespace kiln::object {
namespace {

// Keywords, and the lower-case macros of compilers and of the C and POSIX headers.
constexpr std::string_view kReserved =
    " alignas alignof and and_eq asm auto bitand bitor bool break case catch char class co_await"
    " co_return co_yield compl complex concept const const_cast consteval constexpr constinit"
    " continue contract_assert decltype default delete do double dynamic_cast else enum errno"
    " explicit export extern false float for friend goto i386 if imaginary inline int linux long"
    " math_errhandling mutable namespace new noexcept noreturn not not_eq nullptr operator or or_eq"
    " private protected public register reinterpret_cast requires restrict return short signed"
    " sizeof static static_assert static_cast stderr stdin stdout struct switch template this"
    " thread_local throw true try typedef typeid typename typeof typeof_unqual union unix unsigned"
    " using virtual void volatile while xor xor_eq"
    " d_fileno h_addr h_errno ifa_broadaddr ifa_dstaddr msg_cbytes s6_addr s6_addr16 s6_addr32"
    " sa_handler sa_sigaction sched_priority si_addr si_addr_lsb si_arch si_band si_call_addr si_fd"
    " si_int si_lower si_overrun si_pid si_pkey si_ptr si_status si_stime si_syscall si_timerid"
    " si_uid si_upper si_utime si_value sigev_notify_attributes sigev_notify_function st_atime"
    " st_ctime st_mtime ";
constexpr size_t kLongest = 96;

// Lower-case words with single underscores between them.
std::string Stem(const std::string& name) {
  std::string word;
  for (char c : name.substr(0, kLongest)) {
    if (absl::ascii_isalnum(c)) {
      word += absl::ascii_tolower(c);
    } else if (!word.empty() && word.back() != '_') {
      word += '_';
    }
  }
  if (word.ends_with('_')) word.pop_back();
  if (word.empty() || absl::ascii_isdigit(word[0]) || word.starts_with("kiln")) word = "x" + word;
  return word;
}

// C and C++ reserve names that start with an underscore or have two in a row.
std::string MacroName(const std::string& words) {
  const std::string name = absl::StrJoin(absl::StrSplit(words, '_', absl::SkipEmpty()), "_");
  return absl::AsciiStrToUpper(absl::ascii_isdigit(name[0]) ? "x" + name : name);
}

}  // namespace

Identifier Identifiers::Add(const std::string& program, const std::string& name) {
  const auto macro = [&](const std::string& stem) { return MacroName(Concat(program, "_", stem)); };
  const std::string first = Stem(name);
  std::string stem = first;
  while (!repeats_.try_emplace(macro(stem), 1).second)
    stem = Concat(first, "_", ++repeats_[macro(first)]);
  const bool is_taken = stem.ends_with("_t") || kReserved.find(" " + stem + " ") != stem.npos;
  return {is_taken ? stem + "_" : stem, macro(stem)};
}

}  // namespace kiln::object
