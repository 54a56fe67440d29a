/* The command line's expressions, parsed and then evaluated on meta tensors, as explain does. */
#include "evaluate.h"
#include "fuzz.h"

/* Code that calls load() is only parsed, so that no file of this machine is opened. Code that
 * names the CPU is too, since it may rightly take all the memory and time that there is. */
static bool is_harmless(const char *source) {
    return !strstr(source, "load") && !strstr(source, "cpu") && !strchr(source, '\\');
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t count) {
    char *source = strndup((const char *)bytes, count);
    swi_arena arena;
    swi_arena_open(&arena);
    swi_evaluation evaluation = {{.arena = &arena, .layouts_only = true}};
    swi_failure failure = {0};
    swi_object result = {0};
    bool succeeded = is_harmless(source) ? swi_evaluate_text(&evaluation, source, &result, &failure)
                                         : swi_parse(source, &arena, &failure) != NULL;
    require(succeeded == !failure.error, "a failure has an error");
    require(failure.span.end <= strlen(source) + 1, "a failure lies in the source");
    swi_object_release(&result);
    sw_error_release(failure.error);
    swi_arena_close(&arena);
    free(source);
    return 0;
}
