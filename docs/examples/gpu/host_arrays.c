/* Calls a program for a GPU on the host's arrays, just as one for a CPU. */
#include <stdio.h>

#include "roots.h"

int main(void) {
  char cause[256];
  const kiln_options options = {
      .size = sizeof options, .error = cause, .error_bytes = sizeof cause};
  kiln_context* context;
  if (kiln_context_create(&roots_program, &options, &context) != KILN_OK) {
    fprintf(stderr, "%s\n", cause);
    return 1;
  }

  float x[ROOTS_X_ELEMENTS], guess[ROOTS_GUESS_ELEMENTS];
  for (int i = 0; i < ROOTS_X_ELEMENTS; ++i) x[i] = guess[i] = (float)i + 1;
  const int32_t steps = 12;
  const int status =
      roots_run(context, &(roots_arguments){x, guess, &steps}, &(roots_results){guess});
  if (status == KILN_OK) {
    printf("the roots of 2 and 256 are %.5f and %.5f\n", guess[1], guess[255]);
  } else {
    fprintf(stderr, "%s\n", kiln_context_error(context));
  }
  kiln_context_destroy(context);
  return status;
}
