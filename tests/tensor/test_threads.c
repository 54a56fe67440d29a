/* Threads that share tensors. The thread sanitizer sees what the assertions cannot. */
#include <pthread.h>

#include <stridewise/dlpack_abi.h>

#include "support/allocator.h"
#include "support/tensors.h"
#include "tensor/tensor.h"

enum {
    THREADS = 3,
    ROUNDS = 400
};

/* Each worker returns NULL if all was well. */
static void run_together(void *(*const workers[THREADS])(void *), void *shared) {
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, workers[i], shared), 0);
    for (int i = 0; i < THREADS; i++) {
        void *complaint;
        assert_int_equal(pthread_join(threads[i], &complaint), 0);
        assert_null(complaint);
    }
}

static void *read_views(void *shared) {
    for (int i = 0; i < ROUNDS; i++) {
        SW_AUTO sw_tensor *turned = sw_t(shared);
        SW_AUTO sw_tensor *refused = sw_view(turned, SW_DIMS(6));
        SW_AUTO sw_tensor *flat = sw_reshape(turned, SW_DIMS(6));
        const int64_t *values = sw_data_ptr(flat);
        if (!sw_failed(refused) || values[1] != 3 || values[5] != 5)
            return "a view is wrong";
    }
    return NULL;
}

static void *regrow(void *shared) {
    SW_AUTO sw_tensor *own = sw_detach(shared);
    for (int64_t size = 7; size < ROUNDS;) {
        sw_error *error = sw_resize_(own, SW_DIMS(size), SW_PRESERVE_FORMAT);
        bool is_pinned = sw_finding_kind(sw_error_finding(error)) == SW_NOT_RESIZABLE;
        sw_error_release(error);
        if (sw_numel(own) == size)
            size++;
        else if (!is_pinned)
            return "resize_ failed for no reason";
    }
    return NULL;
}

TEST(threads_share_a_history_that_must_be_abridged) {
    sw_tensor *x = counting(SW_DIMS(2, 3));
    while (x->step->depth < SWI_MAX_DEPTH)
        x = keep(sw_detach(x));
    run_together((void *(*[])(void *)){read_views, read_views, read_views}, x);
}

TEST(a_storage_regrows_while_it_is_read) {
    sw_tensor *x = counting(SW_DIMS(2, 3));
    run_together((void *(*[])(void *)){regrow, read_views, regrow}, x);
    assert_values(x, 0, 1, 2, 3, 4, 5);
}

/* Each thread owns one reference of some sort to each buffer, and any of them may be the last. */
typedef struct inheritance {
    pthread_barrier_t start;
    sw_tensor *handles[ROUNDS], *refusals[ROUNDS];
    sw_pieces *pieces[ROUNDS];
    DLManagedTensorVersioned *exports[ROUNDS];
    int64_t buffers[ROUNDS][2];
} inheritance;

/* Its write races with any read that is not over. */
static void mark_returned(void *buffer) {
    ++*(int64_t *)buffer;
}

static void *release_handles(void *shared) {
    inheritance *all = shared;
    bool is_intact = true;
    for (int i = 0; i < ROUNDS; i++) {
        pthread_barrier_wait(&all->start);
        is_intact &= *(int64_t *)sw_data_ptr(all->handles[i]) == 0;
        sw_release(all->handles[i]);
        sw_release(all->refusals[i]);
    }
    return is_intact ? NULL : "a buffer went back too early";
}

static void *release_pieces(void *shared) {
    inheritance *all = shared;
    for (int i = 0; i < ROUNDS; i++) {
        pthread_barrier_wait(&all->start);
        sw_error *error = sw_error_retain(sw_tensor_error(all->refusals[i]));
        sw_release(all->refusals[i]);
        sw_tensor *piece = sw_pieces_get(all->pieces[i], 0);
        sw_pieces_release(all->pieces[i]);
        sw_release(all->handles[i]);
        sw_release(piece);
        sw_error_release(error);
    }
    return NULL;
}

static void *release_exports(void *shared) {
    inheritance *all = shared;
    for (int i = 0; i < ROUNDS; i++) {
        pthread_barrier_wait(&all->start);
        sw_release(sw_from_dlpack(all->exports[i]));
    }
    return NULL;
}

static void release_together(void) {
    static inheritance all;
    pthread_barrier_init(&all.start, NULL, THREADS);
    for (int i = 0; i < ROUNDS; i++) {
        all.buffers[i][0] = 0;
        sw_blob blob = {sizeof blob, all.buffers[i], false, mark_returned, all.buffers[i]};
        sw_tensor *x = sw_from_blob(&blob, SW_DIMS(2), SW_NO_DIMS, SW_INT64);
        all.handles[i] = sw_retain(x);
        all.refusals[i] = sw_retain(sw_view(x, SW_DIMS(3)));
        assert_ok(sw_unbind(x, 0, &all.pieces[i]));
        assert_ok(sw_to_dlpack(x, &all.exports[i]));
    }
    run_together((void *(*[])(void *)){release_handles, release_pieces, release_exports}, &all);
    for (int i = 0; i < ROUNDS; i++)
        assert_int_equal(all.buffers[i][0], 1);
    pthread_barrier_destroy(&all.start);
}

TEST(whichever_thread_is_last_frees_once) {
    start_counting_allocations();
    release_together();
    sw_watch *watch = sw_watch_start(SW_WATCH_RECORD);
    release_together();
    sw_watch_release(watch);
    stop_counting_allocations();
}

static void *watch_briefly(void *shared) {
    for (int i = 0; i < ROUNDS / 4; i++) {
        sw_watch *watch = sw_watch_start(SW_WATCH_RECORD);
        sw_release(sw_clone(shared, SW_PRESERVE_FORMAT));
        sw_report *report = sw_report_new();
        if (i % 2)
            sw_watch_stop(watch);
        sw_watch_report(watch, report);
        sw_watch_release(watch);
        bool has_copy = sw_report_copies(report, 0);
        sw_report_release(report);
        if (!has_copy)
            return "a watch missed its own thread's copy";
    }
    return NULL;
}

static void *lose_writes(void *shared) {
    for (int i = 0; i < ROUNDS; i++) {
        SW_AUTO sw_tensor *turned = sw_t(shared);
        SW_AUTO sw_tensor *flat = sw_reshape(turned, SW_DIMS(6));
        if (sw_fill_(flat, sw_scalar_int(i)))
            return "a write failed";
    }
    return NULL;
}

TEST(watches_come_and_go_while_others_work) {
    sw_tensor *x = counting(SW_DIMS(2, 3));
    run_together((void *(*[])(void *)){watch_briefly, lose_writes, watch_briefly}, x);
    assert_values(x, 0, 1, 2, 3, 4, 5);
}

static _Atomic(int64_t) next_part;

/* Large enough for the pool and the cache of blocks. */
static void *compute_own_part(void *shared) {
    SW_AUTO sw_tensor *part = sw_select(shared, 0, next_part++);
    for (int i = 0; i < 4; i++) {
        SW_AUTO sw_tensor *turned = sw_t(part);
        SW_AUTO sw_tensor *noise = sw_rand(sw_shape(part), SW_FLOAT32, SW_CPU, NULL);
        SW_AUTO sw_tensor *ones = sw_apply(SW_LT, SW_OPERANDS(SW_TENSOR(noise), SW_INT(1)));
        if (sw_copy_(part, turned) ||
            sw_apply_(SW_ADD, SW_OPERANDS(SW_TENSOR(part), SW_TENSOR(ones))))
            return "a write failed";
        sw_empty_cache();
    }
    return NULL;
}

TEST(threads_write_to_their_own_parts_of_one_storage) {
    sw_tensor *x = keep(sw_zeros(SW_DIMS(THREADS, 400, 400), SW_INT32, SW_CPU));
    int64_t writes = sw_storage_writes(sw_tensor_storage(x));
    run_together((void *(*[])(void *)){compute_own_part, compute_own_part, compute_own_part}, x);
    assert_values(keep(sw_sum(x, SW_DIMS(1, 2), false)), 640000, 640000, 640000);
    assert_int_equal(sw_storage_writes(sw_tensor_storage(x)) - writes, THREADS * 8);
}

static sw_tensor *busy;
static int leaves, rejoins;

/* Does what a binding's other thread may do while the lock is released. */
static void *leave(void) {
    assert_refused(sw_resize_(busy, SW_DIMS(1000000), SW_PRESERVE_FORMAT), SW_RUNTIME_ERROR,
                   "pinned");
    assert_ok(sw_set_(busy, keep(sw_empty(SW_NO_DIMS, SW_INT64, SW_CPU, SW_CONTIGUOUS_FORMAT))));
    leaves++;
    return &rejoins;
}

static void rejoin(void *token) {
    ++*(int *)token;
}

TEST(a_long_loop_survives_changes_to_its_tensor) {
    busy = counting(SW_DIMS(300, 200));
    sw_set_blocking_hooks(leave, rejoin);
    sw_tensor *copy = keep(sw_clone(busy, SW_PRESERVE_FORMAT));
    sw_set_blocking_hooks(NULL, NULL);
    assert_true(leaves == 1 && rejoins == 1);
    assert_values(keep(sw_index(copy, SW_SUBSCRIPTS(SW_AT(-1), SW_AT(-1)))), 59999);
}

int main(void) {
    RUN_TESTS(KEEPING(threads_share_a_history_that_must_be_abridged),
              KEEPING(a_storage_regrows_while_it_is_read),
              cmocka_unit_test(whichever_thread_is_last_frees_once),
              KEEPING(watches_come_and_go_while_others_work),
              KEEPING(threads_write_to_their_own_parts_of_one_storage),
              KEEPING(a_long_loop_survives_changes_to_its_tensor));
}
