#include <stridewise/runtime.h>

const char *sw_version(void) {
    return SW_VERSION;
}

const char *sw_libraries(void) {
    return "libc and pthreads only";
}
