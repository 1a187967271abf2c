#include "interrupt.h"

#include <nanobind/nanobind.h>

#include <atomic>
#include <csignal>
#include <ctime>
#include <thread>

namespace kiln::python {
namespace {

namespace nb = nanobind;

unsigned long main_thread;
nb::handle get_handler, default_handler;

std::atomic<Executable*> running;
std::atomic<int> active_handlers;
struct sigaction displaced;

void OnInterrupt(int number, siginfo_t* info, void* context) {
  const bool is_nested = active_handlers++ > 0;
  if (Executable* executable = running.load()) executable->Cancel();
  if (is_nested) {
    // The displaced handler had displaced this one in its turn, and has called it back.
    PyErr_SetInterruptEx(number);
  } else if ((displaced.sa_flags & SA_SIGINFO) != 0) {
    displaced.sa_sigaction(number, info, context);
  } else {
    displaced.sa_handler(number);
  }
  --active_handlers;
}

// Every use of signal.signal removes the handler, and a notebook has one for each cell. Looking
// takes a system call, which is half the time of a short call, so this looks once in a clock tick.
void KeepHandlerInstalled() {
  static timespec last;
  timespec now;
  clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
  if (now.tv_sec == last.tv_sec && now.tv_nsec == last.tv_nsec) return;
  last = now;

  struct sigaction action;
  sigaction(SIGINT, nullptr, &action);
  if (action.sa_sigaction == OnInterrupt) return;
  if (action.sa_handler == SIG_DFL || action.sa_handler == SIG_IGN) return;
  displaced = action;
  action.sa_sigaction = OnInterrupt;
  action.sa_flags |= SA_SIGINFO;
  sigaction(SIGINT, &action, nullptr);
}

}  // namespace

void ImportSignals() {
  const nb::object thread = nb::module_::import_("threading").attr("main_thread")();
  main_thread = nb::cast<unsigned long>(thread.attr("ident"));
  // The `signal` module wraps this one in Python that takes a microsecond.
  const nb::module_ signals = nb::module_::import_("_signal");
  get_handler = nb::getattr(signals, "getsignal").release();
  default_handler = nb::getattr(signals, "default_int_handler").release();
}

bool IsInterruptible() {
  return PyThread_get_thread_ident() == main_thread && get_handler(SIGINT).is(default_handler);
}

CancelOnInterrupt::CancelOnInterrupt(Executable* executable) : is_armed_(executable != nullptr) {
  if (!is_armed_) return;
  KeepHandlerInstalled();
  running.store(executable, std::memory_order_release);
}

CancelOnInterrupt::~CancelOnInterrupt() {
  if (!is_armed_) return;
  running = nullptr;
  // A handler on another thread may still hold the executable.
  while (active_handlers > 0) std::this_thread::yield();
}

}  // namespace kiln::python
