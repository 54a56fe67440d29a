/* Seeded random layouts through swi_copy, against a copy of one element at a time. */
#include <string.h>
#include <sys/mman.h>

#include <stridewise/runtime.h>

#include "base/cpu.h"
#include "kernels/kernels.h"
#include "loop/copy/copy.h"
#include "support/guarded.h"
#include "support/testing.h"

enum {
    CAPACITY = 8 << 20,
    MAX_RANK = 8
};

static uint64_t seed = 1;
static guarded input, output;
static _Alignas(16) char expected[CAPACITY];

typedef struct side {
    sw_dtype dtype;
    int64_t strides[MAX_RANK];
    int64_t first, nbytes; /* the offset of element [0, 0, ...], and the span of all */
} side;

typedef struct example {
    int rank;
    int64_t shape[MAX_RANK], count;
    side to, from;
} example;

static bool one_in(int64_t chances) {
    return random_between(&seed, 1, chances) == 1;
}

static void choose_shape(example *made, int64_t most) {
    made->rank = (int)random_between(&seed, 0, one_in(2) ? 4 : MAX_RANK);
    made->count = 1;
    for (int dim = 0; dim < made->rank; dim++) {
        int64_t room = most / made->count, limit = one_in(3) ? 4 : one_in(2) ? 20 : 700;
        int64_t size =
            one_in(4) ? 1 << random_between(&seed, 0, 9) : random_between(&seed, 1, limit);
        bool takes_the_rest = dim == made->rank - 1 && one_in(2);
        made->shape[dim] = takes_the_rest ? room : swi_min(size, room);
        made->count *= made->shape[dim];
        int other = (int)random_between(&seed, 0, dim);
        size = made->shape[other];
        made->shape[other] = made->shape[dim];
        made->shape[dim] = size;
    }
}

/* Lays the dims out in some order, perhaps with steps, gaps, reversals and repeats. */
static void choose_layout(side *made, const example *whole, bool may_repeat) {
    int order[MAX_RANK];
    bool shuffled = !one_in(3), dense = one_in(2);
    for (int dim = 0; dim < whole->rank; dim++) {
        int other = shuffled ? (int)random_between(&seed, 0, dim) : dim;
        order[dim] = dim;
        order[dim] = order[other];
        order[other] = dim;
    }
    int64_t size = sw_dtype_size(made->dtype), stride = 1;
    made->first = 0;
    made->nbytes = size;
    for (int i = whole->rank - 1; i >= 0; i--) {
        int64_t length = whole->shape[order[i]], *chosen = &made->strides[order[i]];
        if (length == 1 || (!dense && may_repeat && one_in(6))) {
            *chosen = length == 1 ? (int64_t)random_bits(&seed) : 0;
            continue;
        }
        if (!dense && one_in(4))
            stride = one_in(2) ? stride * random_between(&seed, 2, 4) : stride + 1;
        *chosen = !dense && one_in(5) ? -stride : stride;
        made->first += *chosen < 0 ? (length - 1) * stride * size : 0;
        made->nbytes += (length - 1) * stride * size;
        stride *= length;
    }
}

static example choose_example(int64_t most) {
    static const sw_dtype usual[] = {SW_UINT8,   SW_UINT8, SW_FLOAT16,
                                     SW_FLOAT32, SW_INT64, SW_COMPLEX128};
    example made = {0};
    do {
        choose_shape(&made, most);
        made.to.dtype = made.from.dtype = usual[random_between(&seed, 0, SWI_COUNT(usual) - 1)];
        if (one_in(4))
            (one_in(2) ? &made.to : &made.from)->dtype =
                (sw_dtype)random_between(&seed, 0, SWI_DTYPE_COUNT - 1);
        choose_layout(&made.to, &made, false);
        choose_layout(&made.from, &made, true);
    } while (swi_max(made.to.nbytes, made.from.nbytes) > CAPACITY - 256);
    return made;
}

static void copy_slowly(const example *made, int dim, char *to, const char *from) {
    if (dim == made->rank) {
        swi_convert(to, made->to.dtype, from, made->from.dtype, 1);
        return;
    }
    int64_t to_size = swi_dtypes[made->to.dtype].size,
            from_size = swi_dtypes[made->from.dtype].size;
    for (int64_t i = 0; i < made->shape[dim]; i++)
        copy_slowly(made, dim + 1, to + i * made->to.strides[dim] * to_size,
                    from + i * made->from.strides[dim] * from_size);
}

/* Runs it on every instruction set, as a copy that fits the cache, nearly does, and does not. */
static void check_example(const example *made) {
    int64_t before =
        one_in(2) ? 0 : random_between(&seed, 0, 7) * swi_dtype_alignment(made->to.dtype);
    int64_t total = before + made->to.nbytes + (one_in(2) ? 0 : 64);
    char *start = guarded_place(output, total, &seed);
    char *from = guarded_place(input, made->from.nbytes, &seed) + made->from.first;
    memset(expected, 0x5a, total);
    copy_slowly(made, 0, expected + before + made->to.first, from);
    for (int variant = 0; swi_kernels_at(variant / 3); variant++) {
        const int64_t caches[] = {0, 5 * made->count * swi_dtypes[made->to.dtype].size, 1};
        swi_activate_kernels(swi_kernels_at(variant / 3));
        swi_pretend_cache_size(caches[variant % 3]);
        memset(start, 0x5a, total);
        swi_copy(made->rank, made->shape,
                 (swi_operand){start + before + made->to.first, made->to.dtype, made->to.strides},
                 (swi_operand){from, made->from.dtype, made->from.strides});
        if (memcmp(start, expected, total) != 0)
            fail_msg("variant %d differs before seed %llu", variant, (unsigned long long)seed);
    }
    swi_pretend_cache_size(0);
}

static void check_examples(int count, int64_t most) {
    for (int i = 0; i < case_count(count); i++) {
        example made = choose_example(most);
        check_example(&made);
    }
}

TEST(small_layouts) {
    check_examples(10000, 100);
    check_examples(4000, 4000);
}

TEST(large_layouts_on_any_number_of_threads) {
    static const int threads[] = {1, 3, 64};
    for (size_t i = 0; i < SWI_COUNT(threads); i++) {
        sw_set_num_threads(threads[i]);
        check_examples(150, 200000);
    }
    sw_set_num_threads(0);
}

/* Many tiny dims make patterns, and powers of two make whole lines. */
TEST(large_layouts_of_small_dims) {
    static const int64_t odd[] = {2, 3, 3, 4, 5, 7}, even[] = {2, 2, 4, 4, 8, 16};
    for (int i = 0; i < case_count(400); i++) {
        example made = choose_example(1);
        made.rank = (int)random_between(&seed, 2, MAX_RANK);
        made.count = 1;
        for (int dim = 1; dim < made.rank; dim++) {
            made.shape[dim] = (i % 2 ? odd : even)[random_between(&seed, 0, dim < 4 ? 5 : 3)];
            made.count *= made.shape[dim];
        }
        made.shape[0] =
            swi_divide_up(i % 4 ? random_between(&seed, 20000, 90000) : 1 << 16, made.count);
        made.count *= made.shape[0];
        choose_layout(&made.to, &made, false);
        choose_layout(&made.from, &made, true);
        if (swi_max(made.to.nbytes, made.from.nbytes) <= CAPACITY - 256)
            check_example(&made);
    }
}

TEST(no_elements_touch_no_memory) {
    const int64_t shape[] = {3, 0, 5}, strides[] = {INT64_MIN, 7, INT64_MAX};
    swi_copy(3, shape, (swi_operand){output.end, SW_INT32, strides},
             (swi_operand){NULL, SW_INT8, strides});
}

TEST(a_fill_may_overlap_itself_any_number_of_times) {
    const int64_t shape[] = {(int64_t)1 << 40, 40, 30}, to[] = {0, 1, 1}, from[] = {0, 0, 0};
    int16_t filled[70] = {0};
    swi_copy(3, shape, (swi_operand){(char *)filled, SW_INT16, to},
             (swi_operand){(char *)&(float){7}, SW_FLOAT32, from});
    for (int i = 0; i < 70; i++)
        assert_int_equal(filled[i], i < 69 ? 7 : 0);
}

TEST(long_fills_of_any_item) {
    for (int i = 0; i < 40; i++) {
        example made = choose_example(1);
        made.rank = 2;
        made.shape[0] = random_between(&seed, 1, 3);
        made.shape[1] = random_between(&seed, 100, 30000);
        made.count = made.shape[0] * made.shape[1];
        made.to = (side){
            made.to.dtype, {made.shape[1], 1}, 0, made.count * swi_dtypes[made.to.dtype].size};
        made.from =
            (side){made.from.dtype, {1, 0}, 0, made.shape[0] * swi_dtypes[made.from.dtype].size};
        check_example(&made);
    }
}

TEST(sixty_four_dims) {
    int64_t shape[SW_MAX_DIMS], to[SW_MAX_DIMS], from[SW_MAX_DIMS];
    for (int dim = 0; dim < SW_MAX_DIMS; dim++) {
        shape[dim] = dim % 4 ? 1 : 2;
        to[dim] = 1 << dim / 4;
        from[dim] = 1 << (15 - dim / 4);
    }
    swi_copy(SW_MAX_DIMS, shape, (swi_operand){output.start, SW_UINT8, to},
             (swi_operand){input.start, SW_UINT8, from});
    for (int i = 0; i < 1 << 16; i++) {
        int reversed = 0;
        for (int bit = 0; bit < 16; bit++)
            reversed |= (i >> bit & 1) << (15 - bit);
        assert_int_equal(output.start[i], input.start[reversed]);
    }
}

TEST(offsets_past_32_bits) {
    const int64_t far = (int64_t)1 << 26, shape[] = {100, 100}, to[] = {far, 1}, from[] = {1, far};
    char *sparse = mmap(NULL, 100 * far, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    assert_true(sparse != MAP_FAILED);
    for (int64_t i = 0; i < 100; i++)
        memcpy(sparse + i * far, input.start + i * 100, 100);
    swi_copy(2, shape, (swi_operand){sparse + 128, SW_UINT8, to},
             (swi_operand){sparse, SW_UINT8, from});
    for (int64_t i = 0; i < 10000; i++)
        assert_int_equal(sparse[128 + i % 100 * far + i / 100], input.start[i]);
    munmap(sparse, 100 * far);
}

int main(void) {
    input = guarded_new(CAPACITY, &seed);
    output = guarded_new(CAPACITY, &seed);
    RUN_TESTS(cmocka_unit_test(small_layouts),
              cmocka_unit_test(large_layouts_on_any_number_of_threads),
              cmocka_unit_test(large_layouts_of_small_dims),
              cmocka_unit_test(no_elements_touch_no_memory),
              cmocka_unit_test(a_fill_may_overlap_itself_any_number_of_times),
              cmocka_unit_test(long_fills_of_any_item), cmocka_unit_test(sixty_four_dims),
              cmocka_unit_test(offsets_past_32_bits));
}
