/* The pool runs one job at a time; a caller that finds it busy, as a nested call does, works
 * alone. A job is cut into pieces and each thread gets an adjacent share of them, the same from
 * call to call so that its data stays in that core's cache. A thread that finishes its share takes
 * pieces from the others'. The caller therefore waits only for pieces that are under way, never for
 * a worker that the system has yet to schedule. */
#include "base/pool.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdalign.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <time.h>

#include <stridewise/runtime.h>

#include "base/checked.h"
#include "base/cpu.h"

enum {
    MAX_THREADS = 256,
    PIECES_PER_THREAD = 32,
    SPIN_NANOSECONDS = 100 * 1000,
    SPINS_PER_YIELD = 128,
    STACK_BYTES = 4 << 20,
    GATE_OPEN = 1 << 30
};

/* The state of one thread in the pool. Worker 0 is the calling thread. */
typedef struct worker {
    alignas(SWI_CACHE_LINE) _Atomic(int64_t) next_piece;
    int64_t end_piece;
    atomic_bool has_signal; /* There is something to wake up for. */
    atomic_bool asleep;
    pthread_mutex_t lock;
    pthread_cond_t wakeup;
} worker;

static worker workers[MAX_THREADS];
static int worker_count;    /* guarded by `is_busy` */
static atomic_bool is_busy; /* A caller sets it while its job runs. */
static atomic_int thread_limit;

/* This is the number of workers inside the job, plus GATE_OPEN while more may join. */
static atomic_int gate;

/* It is written only while the gate is shut and nobody is inside. */
static struct {
    swi_task *task;
    void *context;
    int64_t count, piece_size;
    int threads;
} job;

static int default_thread_count(void) {
    const char *text = getenv("STRIDEWISE_NUM_THREADS");
    char *end = NULL;
    long count = text ? strtol(text, &end, 10) : 0;
    return (int)swi_min(count > 0 && *end == '\0' ? count : swi_cpu_count(), MAX_THREADS);
}

int sw_get_num_threads(void) {
    int count = atomic_load(&thread_limit);
    if (count)
        return count;
    int standard = default_thread_count();
    return atomic_compare_exchange_strong(&thread_limit, &count, standard) ? standard : count;
}

void sw_set_num_threads(int count) {
    atomic_store(&thread_limit, count < 1 ? 0 : (int)swi_min(count, MAX_THREADS));
}

static int64_t nanoseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

/* Spins briefly, giving way to any thread that wants the CPU, and then sleeps. */
static void wait_for_signal(worker *self) {
    int64_t deadline = nanoseconds() + SPIN_NANOSECONDS;
    do {
        for (int i = 0; i < SPINS_PER_YIELD; i++) {
            if (atomic_load(&self->has_signal) && atomic_exchange(&self->has_signal, false))
                return;
            swi_cpu_relax();
        }
        sched_yield();
    } while (nanoseconds() < deadline);

    pthread_mutex_lock(&self->lock);
    atomic_store(&self->asleep, true);
    while (!atomic_exchange(&self->has_signal, false))
        pthread_cond_wait(&self->wakeup, &self->lock);
    atomic_store(&self->asleep, false);
    pthread_mutex_unlock(&self->lock);
}

/* Each side stores its own flag before it loads the other's, so one of them sees both. */
static void wake(worker *other) {
    atomic_store(&other->has_signal, true);
    if (atomic_load(&other->asleep)) {
        pthread_mutex_lock(&other->lock);
        pthread_mutex_unlock(&other->lock);
        pthread_cond_signal(&other->wakeup);
    }
}

/* Takes a quarter of what a share has left, so that there are few calls and yet the last are short.
 * A share that is used up is only read, which leaves its cache line with the other cores. */
static bool run_some_pieces(worker *share) {
    int64_t left =
        share->end_piece - atomic_load_explicit(&share->next_piece, memory_order_relaxed);
    if (left <= 0)
        return false;
    int64_t wanted = swi_max(left / 4, 1), first = atomic_fetch_add(&share->next_piece, wanted);
    if (first >= share->end_piece)
        return false;
    int64_t begin = first * job.piece_size,
            taken_pieces = swi_min(wanted, share->end_piece - first);
    int64_t length = swi_multiply_saturating(taken_pieces, job.piece_size);
    job.task(job.context, begin, begin + swi_min(length, job.count - begin));
    return true;
}

static void run_pieces(int own) {
    for (int i = 0; i < job.threads; i++) {
        while (run_some_pieces(&workers[(own + i) % job.threads])) {
        }
    }
}

static bool join_job(void) {
    int state = atomic_load(&gate);
    while (state & GATE_OPEN) {
        if (atomic_compare_exchange_weak(&gate, &state, state + 1))
            return true;
    }
    return false;
}

static void *work(void *argument) {
    worker *self = argument;
    for (;;) {
        wait_for_signal(self);
        if (!join_job())
            continue;
        if (self - workers < job.threads)
            run_pieces((int)(self - workers));
        if (atomic_fetch_sub(&gate, 1) == 1)
            wake(&workers[0]);
    }
    return NULL;
}

/* Workers block every signal that is not a fault of their own, so the program's threads get it. */
static bool start_worker(worker *self) {
    pthread_attr_t attributes;
    if (pthread_attr_init(&attributes) != 0)
        return false;
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    sigset_t blocked, previous;
    sigfillset(&blocked);
    static const int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL};
    for (size_t i = 0; i < SWI_COUNT(faults); i++)
        sigdelset(&blocked, faults[i]);
    pthread_sigmask(SIG_SETMASK, &blocked, &previous);
    pthread_t thread;
    bool started = pthread_create(&thread, &attributes, work, self) == 0;
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    pthread_attr_destroy(&attributes);
    return started;
}

/* Returns how many of the `wanted` workers have a thread. */
static int start_workers(int wanted) {
    for (; worker_count < wanted; worker_count++) {
        worker *next = &workers[worker_count];
        *next = (worker){.lock = PTHREAD_MUTEX_INITIALIZER, .wakeup = PTHREAD_COND_INITIALIZER};
        if (worker_count > 0 && !start_worker(next))
            return worker_count;
    }
    return wanted;
}

/* The child of a fork has none of the parent's threads. */
static void forget_workers(void) {
    worker_count = 0;
    atomic_store(&gate, 0);
    atomic_store(&is_busy, false);
}

static void watch_for_forks(void) {
    pthread_atfork(NULL, NULL, forget_workers);
}

static bool take_pool(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_for_forks);
    return !atomic_exchange(&is_busy, true);
}

static void share_out(int64_t most_pieces) {
    job.piece_size = swi_divide_up(
        job.count, swi_min(most_pieces / job.threads, PIECES_PER_THREAD) * job.threads);
    int64_t pieces = swi_divide_up(job.count, job.piece_size);
    for (int i = 0; i < job.threads; i++) {
        atomic_store_explicit(&workers[i].next_piece, pieces * i / job.threads,
                              memory_order_relaxed);
        workers[i].end_piece = pieces * (i + 1) / job.threads;
    }
}

void swi_parallel_for(int64_t count, int64_t grain, swi_task *task, void *context) {
    if (count <= 0)
        return;
    int64_t most_pieces = count / 2 < grain ? 1 : count / swi_max(grain, 1);
    int threads = most_pieces > 1 ? (int)swi_min(most_pieces, sw_get_num_threads()) : 1;
    if (threads == 1 || !take_pool()) {
        task(context, 0, count);
        return;
    }
    job.task = task;
    job.context = context;
    job.count = count;
    job.threads = start_workers(threads);
    share_out(most_pieces);

    atomic_store(&gate, GATE_OPEN);
    for (int i = 1; i < job.threads; i++)
        wake(&workers[i]);
    run_pieces(0);
    atomic_fetch_sub(&gate, GATE_OPEN);
    while (atomic_load(&gate) != 0)
        wait_for_signal(&workers[0]);
    atomic_store(&is_busy, false);
}
