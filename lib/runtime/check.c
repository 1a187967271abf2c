#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "runtime/context.h"

int kiln_fail_check(kiln_context* context, const char* message, void* const* numbers,
                    int64_t count) {
  char* text = context->error;
  size_t length = 0;
  for (int64_t i = 0; i < count && length < KILN_ERROR_BYTES; ++i) {
    const char* place = strstr(message, "{}");
    if (place == NULL) break;
    length += snprintf(text + length, KILN_ERROR_BYTES - length, "%.*s%" PRId64,
                       (int)(place - message), message, *(const int64_t*)numbers[i]);
    message = place + 2;
  }
  if (length < KILN_ERROR_BYTES) snprintf(text + length, KILN_ERROR_BYTES - length, "%s", message);
  return KILN_CHECK_FAILED;
}
