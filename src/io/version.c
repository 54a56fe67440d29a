#include <stridewise/runtime.h>

#ifdef SWI_WITH_ZLIB
#define ZIP "zlib for .npz and .pt"
#else
#define ZIP "no zlib, so .npz and .pt are refused"
#endif

#ifdef SWI_WITH_JANSSON
#define JSON "Jansson for .safetensors"
#else
#define JSON "no Jansson, so .safetensors cannot be read"
#endif

const char *sw_version(void) {
    return SW_VERSION;
}

const char *sw_libraries(void) {
    return ZIP "; " JSON;
}
