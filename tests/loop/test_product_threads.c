/* Matrix products among threads and forks. */
#include <pthread.h>
#include <stdatomic.h>
#include <sys/wait.h>
#include <unistd.h>

#include "kernels/kernels.h"
#include "loop/product/product.h"
#include "support/tensors.h"

static void check_thread_counts(sw_dims shape) {
    sw_tensor *x = keep(sw_randn(shape, SW_FLOAT32, SW_CPU, NULL));
    const swi_kernels *best = swi_active_kernels();
    for (int table = 0; swi_kernels_at(table); table++) {
        swi_activate_kernels(swi_kernels_at(table));
        sw_set_num_threads(1);
        sw_tensor *alone = keep(sw_matmul(x, x));
        for (int threads = 3; threads <= 64; threads += 61) {
            sw_set_num_threads(threads);
            assert_memory_equal(sw_data_ptr(keep(sw_matmul(x, x))), sw_data_ptr(alone),
                                sw_numel(x) * 4);
        }
    }
    sw_set_num_threads(0);
    swi_activate_kernels(best);
}

TEST(results_do_not_depend_on_the_thread_count) {
    check_thread_counts(SW_DIMS(300, 300));
    check_thread_counts(SW_DIMS(70, 65, 65));
}

static atomic_bool is_finished;

static bool sums_rows(const sw_tensor *ones) {
    SW_AUTO sw_tensor *row = sw_select(ones, 0, 0);
    SW_AUTO sw_tensor *sums = sw_mv(ones, row);
    return !sw_failed(sums) && ((const float *)sw_data_ptr(sums))[199] == 200;
}

static void *keep_multiplying(void *ones) {
    while (!is_finished && sums_rows(ones)) {
    }
    return NULL;
}

TEST(a_child_can_multiply_after_a_fork_amid_products) {
    sw_tensor *ones = keep(sw_ones(SW_DIMS(200, 200), SW_FLOAT32, SW_CPU));
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, keep_multiplying, ones), 0);
    static const float numbers[200 * 200] = {3};
    for (int round = 0; round < 10; round++) {
        pid_t child = fork();
        if (child == 0) { /* it allocates nothing, since a sanitizer's heap may be locked */
            float sums[200];
            swi_operand in = {(char *)numbers, SW_FLOAT32, (int64_t[]){200, 1}};
            alarm(20);
            swi_multiply_matrices(2, (int64_t[]){200, 1}, 200,
                                  (swi_operand){(char *)sums, SW_FLOAT32, (int64_t[]){1, 1}}, in,
                                  (swi_operand){in.data, SW_FLOAT32, (int64_t[]){1, 1}});
            _exit(sums[0] != 9);
        }
        int status = -1;
        assert_int_equal(waitpid(child, &status, 0), child);
        assert_int_equal(status, 0);
    }
    is_finished = true;
    pthread_join(thread, NULL);
}

int main(void) {
    RUN_TESTS(KEEPING(results_do_not_depend_on_the_thread_count),
              KEEPING(a_child_can_multiply_after_a_fork_amid_products));
}
