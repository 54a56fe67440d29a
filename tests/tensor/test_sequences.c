/* The fuzz target for sequences of operations, on seeded inputs. It aborts at a broken promise. */
#include "fuzz.h"
#include "support/testing.h"

TEST(the_library_agrees_with_the_model) {
    const char *asked = getenv("SEQUENCES");
    for (uint64_t i = 0, count = asked ? strtoull(asked, NULL, 10) : 300; i < count; i++) {
        uint8_t choices[1024];
        uint64_t seed = i;
        for (size_t k = 0; k < sizeof choices; k++)
            choices[k] = (uint8_t)random_bits(&seed);
        LLVMFuzzerTestOneInput(choices, sizeof choices);
    }
}

int main(void) {
    RUN_TESTS(cmocka_unit_test(the_library_agrees_with_the_model));
}
