#include <pthread.h>

#include "loop/copy/copy.h"
#include "support/testing.h"

enum {
    SIDE = 300
};

/* The bound is that of an optimised build. Sanitizers and -O0 make frames many times larger. */
#ifdef NDEBUG
#define STACK_BYTES (160 << 10)
#else
#define STACK_BYTES (8 << 20)
#endif

static double complexes[SIDE][SIDE][2];
static uint16_t halves[SIDE][SIDE][2];

static void *transpose_and_convert(void *unused) {
    const int64_t shape[] = {SIDE, SIDE}, to[] = {2L * SIDE, 2}, from[] = {1, SIDE};
    swi_copy(2, shape, (swi_operand){(char *)halves, SW_BFLOAT16, to},
             (swi_operand){(char *)complexes, SW_COMPLEX128, from});
    return unused;
}

TEST(the_deepest_path_of_a_copy_fits_a_small_stack) {
    pthread_attr_t attributes;
    pthread_t thread;
    complexes[7][SIDE - 1][0] = 1;
    pthread_attr_init(&attributes);
    assert_int_equal(pthread_attr_setstacksize(&attributes, STACK_BYTES), 0);
    assert_int_equal(pthread_create(&thread, &attributes, transpose_and_convert, NULL), 0);
    assert_int_equal(pthread_join(thread, NULL), 0);
    pthread_attr_destroy(&attributes);
    assert_int_equal(halves[SIDE - 1][7][0], 0x3f80);
}

int main(void) {
    RUN_TESTS(cmocka_unit_test(the_deepest_path_of_a_copy_fits_a_small_stack));
}
