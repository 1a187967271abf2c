// Checks a call's sizes, and its buffers against the alias contract, before anything is written.
#ifndef KILN_RUNTIME_BIND_H_
#define KILN_RUNTIME_BIND_H_

#include "runtime/context.h"

#pragma GCC visibility push(hidden)

// Works out the program's addresses from `first` up to `end`.
void kiln_resolve_addresses(kiln_context* context, uint32_t first, uint32_t end);

// Checks a call's sizes and buffers and points the thunks at them, unless they are the last call's.
int kiln_bind(kiln_context* context, void* const* arguments, void* const* results);

#pragma GCC visibility pop

#endif  // KILN_RUNTIME_BIND_H_
