#include "kiln/abseil.h"

const char KILN_ABSEIL_SYMBOL = 0;
