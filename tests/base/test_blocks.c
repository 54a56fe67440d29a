#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <stridewise/runtime.h>

#include "base/blocks.h"
#include "support/testing.h"

enum {
    MIB = 1 << 20
};

static const size_t sizes[] = {1, 63, 64, 4096, MIB / 4 - 1, MIB / 4, 2 * MIB + 1, 5 * MIB};

TEST(blocks_are_aligned_and_zeroed_even_when_reused) {
    for (size_t i = 0; i < 3 * SWI_COUNT(sizes); i++) {
        size_t nbytes = sizes[i / 3];
        char *block = swi_block_allocate(nbytes, true);
        assert_non_null(block);
        assert_int_equal((uintptr_t)block % SWI_BLOCK_ALIGNMENT, 0);
        assert_true(block[0] == 0 && memcmp(block, block + 1, nbytes - 1) == 0);
        memset(block, 0xff, nbytes);
        swi_block_free(block, nbytes);
    }
}

TEST(a_freed_block_serves_a_request_of_nearly_its_size) {
    sw_empty_cache();
    void *block = swi_block_allocate(8 * MIB - 1000, false);
    assert_int_equal((uintptr_t)block % (2 * MIB), 0);
    swi_block_free(block, 8 * MIB - 1000);
    assert_ptr_equal(swi_block_allocate(8 * MIB - 9000, false), block);
    assert_int_equal(sw_empty_cache(), 0);
    swi_block_free(block, 8 * MIB - 9000);
    assert_int_equal(sw_empty_cache(), 8 * MIB);
}

static int64_t cached_after_freeing(int count, size_t nbytes) {
    void *blocks[100];
    for (int i = 0; i < count; i++)
        assert_non_null(blocks[i] = swi_block_allocate(nbytes, false));
    for (int i = 0; i < count; i++)
        swi_block_free(blocks[i], nbytes);
    return sw_empty_cache();
}

TEST(the_cache_is_bounded) {
    assert_in_range(cached_after_freeing(100, MIB - 100), MIB, 32 * MIB);
    assert_in_range(cached_after_freeing(20, 20 * MIB), 20 * MIB, 256 * MIB);
    assert_int_equal(cached_after_freeing(1, 300 * MIB), 0);
}

TEST(a_large_zeroed_block_is_not_touched) {
    static unsigned char resident[64 * MIB / 4096];
    void *block = swi_block_allocate(64 * MIB, true);
    assert_int_equal(mincore(block, 64 * MIB, (void *)resident), 0);
    for (size_t page = 0; page < SWI_COUNT(resident); page++)
        assert_int_equal(resident[page] & 1, 0);
    swi_block_free(block, 64 * MIB);
}

TEST(impossible_sizes_fail) {
    assert_null(swi_block_allocate(SIZE_MAX, false));
    assert_null(swi_block_allocate(SIZE_MAX / 4, true));
}

TEST(address_sanitizer_sees_the_end_of_a_block) {
    // NOLINTNEXTLINE(bugprone-reserved-identifier)
    extern int __asan_address_is_poisoned(const volatile void *address) __attribute__((weak));
    for (size_t i = 0; __asan_address_is_poisoned && i < SWI_COUNT(sizes); i++) {
        char *block = swi_block_allocate(sizes[i], false);
        assert_false(__asan_address_is_poisoned(block + sizes[i] - 1));
        assert_true(__asan_address_is_poisoned(block + sizes[i]));
        swi_block_free(block, sizes[i]);
        assert_true(__asan_address_is_poisoned(block));
    }
}

static void *counting_allocate(void *live, size_t nbytes) {
    *(int *)live += nbytes < 4 * MIB;
    return nbytes < 4 * MIB ? malloc(nbytes) : NULL;
}

static void counting_release(void *live, void *block) {
    --*(int *)live;
    free(block);
}

TEST(a_custom_allocator_gets_every_block) {
    int live = 0;
    sw_set_allocator(
        &(sw_allocator){sizeof(sw_allocator), counting_allocate, counting_release, &live});
    void *block = swi_block_allocate(3 * MIB, false);
    assert_int_equal(live, 1);
    assert_int_equal((uintptr_t)block % SWI_BLOCK_ALIGNMENT, 0);
    assert_null(swi_block_allocate(5 * MIB, false));
    swi_block_free(block, 3 * MIB);
    assert_int_equal(live, 0);
    sw_set_allocator(NULL);
}

static atomic_bool finished;

/* Returns non-NULL if another thread wrote to its block. */
static void *churn(void *mark) {
    bool intact = true;
    do {
        void *volatile *block = swi_block_allocate(MIB, false);
        *block = mark;
        sched_yield();
        intact &= *block == mark;
        swi_block_free((void *)block, MIB);
    } while (!finished);
    return intact ? NULL : mark;
}

TEST(threads_and_forks_share_the_cache_safely) {
    pthread_t threads[3];
    for (size_t i = 0; i < SWI_COUNT(threads); i++)
        assert_int_equal(pthread_create(&threads[i], NULL, churn, (void *)&sizes[i]), 0);
    for (int round = 0; round < 20; round++) {
        pid_t child = fork();
        if (child == 0) {
            alarm(60);
            _exit(swi_block_allocate(MIB, false) == NULL);
        }
        int status = -1;
        assert_int_equal(waitpid(child, &status, 0), child);
        assert_int_equal(status, 0);
    }
    finished = true;
    for (size_t i = 0; i < SWI_COUNT(threads); i++) {
        void *clash;
        pthread_join(threads[i], &clash);
        assert_null(clash);
    }
}

int main(void) {
    RUN_TESTS(cmocka_unit_test(blocks_are_aligned_and_zeroed_even_when_reused),
              cmocka_unit_test(a_freed_block_serves_a_request_of_nearly_its_size),
              cmocka_unit_test(the_cache_is_bounded),
              cmocka_unit_test(a_large_zeroed_block_is_not_touched),
              cmocka_unit_test(impossible_sizes_fail),
              cmocka_unit_test(address_sanitizer_sees_the_end_of_a_block),
              cmocka_unit_test(a_custom_allocator_gets_every_block),
              cmocka_unit_test(threads_and_forks_share_the_cache_safely));
}
