// Lets Ctrl-C end a running program.
#ifndef KILN_PYTHON_INTERRUPT_H_
#define KILN_PYTHON_INTERRUPT_H_

#include "kiln/executable.h"

namespace kiln::python {

// Call this before the rest, with the GIL.
void ImportSignals();

// Whether SIGINT would raise KeyboardInterrupt in this thread. A handler of the user's own may want
// the call to finish. Needs the GIL.
bool IsInterruptible();

// While it lives, SIGINT cancels the executable's call, and then reaches Python as usual. Only a
// thread that IsInterruptible may give it an executable; with null it does nothing.
class CancelOnInterrupt {
 public:
  explicit CancelOnInterrupt(Executable* executable);
  CancelOnInterrupt(const CancelOnInterrupt&) = delete;
  CancelOnInterrupt& operator=(const CancelOnInterrupt&) = delete;
  ~CancelOnInterrupt();

 private:
  bool is_armed_;
};

}  // namespace kiln::python

#endif  // KILN_PYTHON_INTERRUPT_H_
