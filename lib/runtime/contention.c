#include "runtime/contention.h"

#include <stdbool.h>

enum {
  // Threads may lose one part in this many of the time, and about a time slice at once.
  FORGIVEN_SHARE = 8,
  MOST_DEBT = 3000000,
  // Finding that a CPU is still busy costs a few time slices, which the longest rest makes small.
  SHORTEST_REST = 4000000,
  LONGEST_REST = 256000000,
  REST_GROWTH = 4,
  // Trouble within this time after a rest is the same trouble.
  TRIAL = 50000000,
};

void kiln_contention_update(kiln_contention* state, size_t threads, int64_t now, int64_t lost) {
  const int64_t elapsed = now - state->updated;
  state->updated = now;
  if (state->resting > 0 && now >= state->rest_end) {
    state->resting = 0;
    state->rest_end = now;
    state->debt = 0;
    return;
  }
  state->debt += lost - elapsed / FORGIVEN_SHARE;
  if (state->debt < 0) state->debt = 0;
  if (state->debt <= MOST_DEBT || state->resting + 1 == threads) return;

  if (state->resting == 0) {
    const bool is_new = state->rest_length == 0 || now - state->rest_end > TRIAL;
    state->rest_length = is_new ? SHORTEST_REST : state->rest_length * REST_GROWTH;
    if (state->rest_length > LONGEST_REST) state->rest_length = LONGEST_REST;
  }
  state->rest_end = now + state->rest_length;
  state->debt = 0;
  // As many as the CPUs that were missing.
  state->resting += lost > elapsed && elapsed > 0 ? lost / elapsed : 1;
  if (state->resting >= threads) state->resting = threads - 1;
}
