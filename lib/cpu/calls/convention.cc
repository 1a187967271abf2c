#include "cpu/calls/convention.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <optional>

#include "cpu/calls/ffi.h"
#include "ir/status.h"
#include "llvm/Support/MemoryBuffer.h"
#include "object/libraries.h"

namespace kiln::cpu {
namespace {

// For a library whose loading hangs, which then passes.
constexpr unsigned kSecondsToAnswer = 10;

using Answer = std::optional<bool>;

// XLA's macro gives each handler a static variable, whose name stays unless the library is
// stripped.
bool IsMadeByXlasMacro(const std::string& path, const std::string& symbol) {
  const auto file = llvm::MemoryBuffer::getFile(path);
  return file && (*file)->getBuffer().contains(Concat("_ZZ", symbol.size(), symbol, "E7handler"));
}

// The function may crash, exit or print, and the host must see none of that.
[[noreturn]] void AskInChild(const char* path, const char* symbol, Answer& answer) {
  const int nowhere = open("/dev/null", O_RDWR);
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) dup2(nowhere, stream);
  close_range(STDERR_FILENO + 1, ~0U, 0);
  for (int number = 1; number < NSIG; ++number) std::signal(number, SIG_DFL);
  for (const int fault : {SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGTRAP})
    std::signal(fault, _exit);
  std::atexit([] { _exit(0); });  // Before any of the host's.
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
  alarm(kSecondsToAnswer);

  void* library = dlopen(path, RTLD_LAZY);
  if (void* function = library != nullptr ? dlsym(library, symbol) : nullptr) {
    answer = false;  // Unless it returns.
    answer = AnswersAsHandler(function);
  }
  _exit(0);
}

Answer IsHandler(const std::string& path, const std::string& symbol) {
  void* shared =
      mmap(nullptr, sizeof(Answer), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (shared == MAP_FAILED) return std::nullopt;
  Answer* answer = new (shared) Answer;
  // Unlike fork, this runs no handlers, such as the one that stops OpenBLAS's workers.
  const pid_t child = _Fork();
  if (child == 0) AskInChild(path.c_str(), symbol.c_str(), *answer);
  int status = 0;
  while (child > 0 && waitpid(child, &status, 0) < 0 && errno == EINTR) {
  }
  const Answer found = WIFSIGNALED(status) ? std::nullopt : *answer;
  munmap(shared, sizeof(Answer));
  return found;
}

}  // namespace

absl::Status CheckConvention(const std::string& library, const std::string& symbol,
                             bool wants_handler) {
  KILN_ASSIGN_OR_RETURN(const std::string path, object::FindLibrary(library));
  // Only a function that the module calls a handler may be asked, since asking runs it.
  const bool is_handler =
      IsMadeByXlasMacro(path, symbol) || (wants_handler && IsHandler(path, symbol).value_or(true));
  if (is_handler == wants_handler) return absl::OkStatus();
  return InvalidArgument(
      "the function '", symbol, "' in ", library,
      wants_handler
          ? " is not a handler for XLA's FFI; call a plain C function with api_version 1"
          : " is a handler for XLA's FFI; call it with api_version=API_VERSION_TYPED_FFI");
}

}  // namespace kiln::cpu
