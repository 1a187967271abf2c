// Finds a program's weights, in the program or in a file.
#ifndef KILN_RUNTIME_WEIGHTS_H_
#define KILN_RUNTIME_WEIGHTS_H_

#include "runtime/program.h"

#pragma GCC visibility push(hidden)

// A file is checked and mapped, so all contexts and processes share its pages.
int kiln_open_weights(const kiln_program* program, const char* path, const void** weights);
void kiln_close_weights(const kiln_program* program, const void* weights);

#pragma GCC visibility pop

#endif  // KILN_RUNTIME_WEIGHTS_H_
