/* Matrix products on raw operands, through every kernel, against three plain loops. */
#include "kernels/kernels.h"
#include "loop/product/product.h"
#include "support/tensors.h"

/* Small whole numbers, which every order of summing adds exactly, in a random memory order that may
 * have gaps or run backwards. */
static sw_tensor *scattered(uint64_t *seed, int64_t batch, int64_t rows, int64_t columns,
                            sw_dtype dtype) {
    static const int64_t steps[] = {1, 1, 1, 1, 2, -1};
    int64_t inner = steps[random_between(seed, 0, 5)], outer = steps[random_between(seed, 0, 5)];
    bool is_transposed = random_bits(seed) & 1, is_complex = dtype >= SW_COMPLEX64;
    sw_dims shape = SW_DIMS(batch, (is_transposed ? columns : rows) * swi_abs(outer),
                            (is_transposed ? rows : columns) * swi_abs(inner), 2);
    sw_manual_seed(NULL, random_bits(seed));
    sw_tensor *parts = keep(sw_randint(-2, 3, shape, SW_FLOAT32, SW_CPU, NULL));
    sw_tensor *numbers = keep(is_complex ? sw_view_as_complex(parts) : sw_select(parts, 3, 0));
    sw_tensor *whole = keep(sw_to_copy(numbers, dtype, SW_CPU, SW_CONTIGUOUS_FORMAT));
    sw_tensor *part =
        keep(sw_index(whole, SW_SUBSCRIPTS(SW_ALL, SW_SLICE(SW_OMITTED, SW_OMITTED, outer),
                                           SW_SLICE(SW_OMITTED, SW_OMITTED, inner))));
    return is_transposed ? keep(sw_mT(part)) : part;
}

static sw_tensor *as_complex(const sw_tensor *tensor) {
    return keep(sw_to_copy(tensor, SW_COMPLEX128, SW_CPU, SW_CONTIGUOUS_FORMAT));
}

static swi_operand operand_of(const sw_tensor *tensor) {
    return (swi_operand){sw_data_ptr(tensor), sw_tensor_dtype(tensor), sw_strides(tensor).values};
}

static void check_product(uint64_t *seed, int64_t batch, int64_t m, int64_t k, int64_t n,
                          sw_dtype dtype) {
    int64_t shared = random_between(seed, 0, 2);
    sw_tensor *left = keep(
        sw_expand(scattered(seed, shared == 1 ? 1 : batch, m, k, dtype), SW_DIMS(batch, m, k)));
    sw_tensor *right = keep(
        sw_expand(scattered(seed, shared == 2 ? 1 : batch, k, n, dtype), SW_DIMS(batch, k, n)));
    sw_tensor *out = scattered(seed, batch, m, n, dtype);
    assert_true(swi_multiply_matrices(3, sw_shape(out).values, k, operand_of(out), operand_of(left),
                                      operand_of(right)));
    sw_tensor *sums = keep(sw_zeros(sw_shape(out), SW_COMPLEX128, SW_CPU));
    const double *a = sw_data_ptr(as_complex(left)), *b = sw_data_ptr(as_complex(right));
    double *c = sw_data_ptr(sums);
    for (int64_t row = 0; row < batch * m; row++)
        for (int64_t i = 0; i < k; i++) {
            const double *x = a + 2 * (row * k + i), *y = b + 2 * (row / m * k + i) * n;
            for (int64_t j = 0; j < 2 * n; j += 2) {
                c[2 * row * n + j] += x[0] * y[j] - x[1] * y[j + 1];
                c[2 * row * n + j + 1] += x[0] * y[j + 1] + x[1] * y[j];
            }
        }
    sw_tensor *exact = dtype <= SW_INT64 ? keep(sw_to(sums, SW_INT64, SW_PRESERVE_FORMAT)) : sums;
    const double *expected = sw_data_ptr(as_complex(keep(sw_to(exact, dtype, SW_PRESERVE_FORMAT))));
    const double *actual = sw_data_ptr(as_complex(out));
    for (int64_t i = 0; i < 2 * batch * m * n; i++)
        if (actual[i] != expected[i])
            fail_msg("%s, %d x (%d, %d) @ (%d, %d): element %d is %g, not %g", sw_dtype_name(dtype),
                     (int)batch, (int)m, (int)k, (int)k, (int)n, (int)i / 2, actual[i],
                     expected[i]);
    release_kept(NULL);
}

TEST(every_kernel_multiplies_any_layout) {
    static const int64_t sizes[] = {1, 1, 2, 3, 6, 7, 16, 33, 50, 67};
    static const int64_t large[][3] = {{530, 9, 20}, {20, 530, 35}, {9, 20, 530}, {90, 90, 90},
                                       {1, 600, 40}, {530, 40, 1},  {1, 3000, 1}};
    uint64_t seed = 1;
    const swi_kernels *best = swi_active_kernels();
    for (int table = 0; swi_kernels_at(table); table++) {
        swi_activate_kernels(swi_kernels_at(table));
        for (sw_dtype dtype = SW_INT8; dtype <= SW_COMPLEX128; dtype++) {
            for (int round = 0; round < case_count(24); round++) {
                int64_t picked[3];
                for (int i = 0; i < 3; i++)
                    picked[i] = sizes[random_between(&seed, 0, SWI_COUNT(sizes) - 1)];
                check_product(&seed, 1 + round % 3, picked[0], picked[1], picked[2], dtype);
            }
            for (int i = 0; i < case_count(SWI_COUNT(large)); i++) {
                const int64_t *sides = large[(i + dtype + table) % SWI_COUNT(large)];
                check_product(&seed, 1, sides[0], sides[1], sides[2], dtype);
            }
        }
    }
    swi_activate_kernels(best);
}

/* A depth of several blocks, in each way that the kernel has, and rows that are a page apart. */
TEST(deep_and_wide_products_add_up_their_blocks) {
    static const int64_t sides[][3] = {{3, 4200, 9}, {5, 70, 100}, {40, 300, 3}, {260, 1024, 256}};
    uint64_t seed = 2;
    for (int i = 0; i < case_count(SWI_COUNT(sides)); i++)
        for (int round = 0; round < case_count(6); round++)
            check_product(&seed, 1, sides[i][0], sides[i][1], sides[i][2],
                          round % 3 ? SW_FLOAT32 : SW_COMPLEX64);
}

/* The lengths take in each width of a strip and of a last vector. */
TEST(every_kernel_multiplies_vectors_of_any_length) {
    static const sw_dtype dtypes[] = {SW_INT32, SW_FLOAT32, SW_FLOAT64, SW_COMPLEX64,
                                      SW_COMPLEX128};
    uint64_t seed = 3;
    const swi_kernels *best = swi_active_kernels();
    for (int table = 0; swi_kernels_at(table); table++) {
        swi_activate_kernels(swi_kernels_at(table));
        for (int round = 0; round < case_count(200); round++) {
            int64_t length = random_between(&seed, 1, 270), other = random_between(&seed, 1, 40);
            sw_dtype dtype = dtypes[round % SWI_COUNT(dtypes)];
            check_product(&seed, 1, 1, length, 1, dtype);
            check_product(&seed, 1, 1, other, length, dtype);
            check_product(&seed, 1, other, length, 1, dtype);
        }
    }
    swi_activate_kernels(best);
}

int main(void) {
    RUN_TESTS(KEEPING(every_kernel_multiplies_any_layout),
              KEEPING(every_kernel_multiplies_vectors_of_any_length),
              KEEPING(deep_and_wide_products_add_up_their_blocks));
}
