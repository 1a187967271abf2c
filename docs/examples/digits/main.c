/* Reads handwritten digits with the network that export.py trained. tools/demo.sh builds it. */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "digits.h" /* Written by hlo-compile. Declares digits_program. */
#include "kiln/runtime.h"
#include "samples.h"

enum { kSamples = sizeof samples / sizeof samples[0], kDigits = 10 };

static void fail(const char* cause) {
  fprintf(stderr, "digits: %s\n", cause);
  exit(1);
}

/* One call of the network: f32[8,8] in, f32[10] out. */
static void classify(kiln_context* context, int sample, float probabilities[kDigits]) {
  void* arguments[] = {samples[sample].pixels};
  void* results[] = {probabilities};
  if (kiln_run(context, arguments, results) != KILN_OK) fail(kiln_context_error(context));
}

static void draw_samples(void) {
  for (int row = 0; row < 8; ++row) {
    for (int sample = 0; sample < kSamples; ++sample) {
      for (int column = 0; column < 8; ++column) {
        putchar(" .+##"[(int)samples[sample].pixels[row][column] / 4]);
      }
      putchar(sample + 1 < kSamples ? ' ' : '\n');
    }
  }
}

static void print_predictions(kiln_context* context) {
  for (int sample = 0; sample < kSamples; ++sample) {
    float probabilities[kDigits];
    classify(context, sample, probabilities);
    int best = 0;
    for (int digit = 1; digit < kDigits; ++digit) {
      if (probabilities[digit] > probabilities[best]) best = digit;
    }
    printf("image %d: predicted %d with probability %.3f, labelled %d\n", sample + 1, best,
           probabilities[best], samples[sample].label);
  }
}

static double microseconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1e6 + now.tv_nsec / 1e3;
}

static void print_time(kiln_context* context) {
  float probabilities[kDigits];
  const double start = microseconds();
  int calls = 0;
  while (microseconds() - start < 200000) classify(context, calls++ % kSamples, probabilities);
  printf("%.2f microseconds per call\n", (microseconds() - start) / calls);
}

int main(void) {
  char cause[256];
  const kiln_options options = {
      .size = sizeof options, .error = cause, .error_bytes = sizeof cause};
  kiln_context* context = NULL;
  if (kiln_context_create(&digits_program, &options, &context) != KILN_OK) fail(cause);
  draw_samples();
  print_predictions(context);
  print_time(context);
  kiln_context_destroy(context);
  return 0;
}
