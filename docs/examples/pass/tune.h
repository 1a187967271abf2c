#ifndef KILN_DOCS_EXAMPLES_PASS_TUNE_H_
#define KILN_DOCS_EXAMPLES_PASS_TUNE_H_

#include "kiln/pass.h"

// Writes tanh with logistic, and lets each result that updates an argument take its buffer.
kiln::Pass TunePass();

#endif  // KILN_DOCS_EXAMPLES_PASS_TUNE_H_
