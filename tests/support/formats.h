/* For the tests that need zlib or Jansson, which a build may lack. */
#ifndef TESTS_SUPPORT_FORMATS_H
#define TESTS_SUPPORT_FORMATS_H

#include <string.h>

#include <stridewise/runtime.h>

#include "support/testing.h"

static inline void skip_unless_every_format_is_built(void) {
    if (strstr(sw_libraries(), "no zlib") || strstr(sw_libraries(), "no Jansson"))
        skip();
}

#endif
