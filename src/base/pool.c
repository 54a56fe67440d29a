/* The pool runs one job at a time; a caller that finds it busy, as a nested call does, works
 * alone. A job is cut into pieces and each thread gets an adjacent share of them, the same from
 * call to call so that its data stays in that core's cache. A thread that finishes its share takes
 * pieces from the others'. The caller therefore waits only for pieces that are under way, never for
 * a worker that the system has yet to schedule. */
#include "base/pool.h"

#include <fenv.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdalign.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include <stridewise/runtime.h>

#include "base/affinity.h"
#include "base/checked.h"
#include "base/clock.h"
#include "base/cpu.h"
#include "base/interrupt.h"

enum {
    MAX_THREADS = 256,
    PIECES_PER_THREAD = 32,
    SPIN_NANOSECONDS = 100 * 1000,
    SPINS_PER_YIELD = 128,
    STACK_BYTES = 1 << 20, /* Only a sanitizer needs so much. */
    QUICK_GRAINS = 64,     /* So many grains are done long before anybody would interrupt. */
    QUICK_NANOSECONDS = 2 * SWI_MILLISECOND,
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

/* One thread's way of calling a task. */
typedef struct runner {
    swi_task *task;
    void *context;
    int64_t stride; /* It looks for an interruption after about so many items, or if 0 never. */
} runner;

/* It is written only while the gate is shut and nobody is inside. */
static struct {
    runner runner;
    int64_t count, piece_size;
    int threads;
    swi_abandonable *loop;
    fenv_t floating_point;
} job;

/* Returns 0 unless the variable holds a count. OpenMP's may list one for each level of nesting. */
static int64_t count_in(const char *variable) {
    const char *text = getenv(variable);
    char *end = NULL;
    long count = text ? strtol(text, &end, 10) : 0;
    if (count <= 0)
        return 0;
    end += strspn(end, " \t");
    return *end == '\0' || *end == ',' ? count : 0;
}

static int default_thread_count(void) {
    int64_t count = count_in("STRIDEWISE_NUM_THREADS");
    if (count == 0)
        count = count_in("OMP_NUM_THREADS");
    return (int)swi_min(count > 0 ? count : swi_cpu_count(), MAX_THREADS);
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

/* Waits for a worker's condition, but only until it is time to look for an interruption. */
static void doze(worker *self) {
    struct timespec until;
    clock_gettime(CLOCK_REALTIME, &until);
    int64_t nanoseconds = until.tv_nsec + (int64_t)SWI_MILLISECONDS_PER_QUESTION * SWI_MILLISECOND;
    until.tv_sec += nanoseconds / SWI_SECOND;
    until.tv_nsec = nanoseconds % SWI_SECOND;
    pthread_cond_timedwait(&self->wakeup, &self->lock, &until);
}

/* Spins briefly, giving way to any thread that wants the CPU, and then sleeps. It may return
 * with no signal. */
static void wait_for_signal(worker *self, bool is_brief) {
    int64_t deadline = swi_nanoseconds() + SPIN_NANOSECONDS;
    do {
        for (int i = 0; i < SPINS_PER_YIELD; i++) {
            if (atomic_load(&self->has_signal) && atomic_exchange(&self->has_signal, false))
                return;
            swi_cpu_relax();
        }
        sched_yield();
    } while (swi_nanoseconds() < deadline);

    pthread_mutex_lock(&self->lock);
    atomic_store(&self->asleep, true);
    if (!atomic_load(&self->has_signal)) {
        if (is_brief)
            doze(self);
        else
            pthread_cond_wait(&self->wakeup, &self->lock);
    }
    atomic_store(&self->has_signal, false);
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

/* Nothing says how long an item takes, so the stride grows for as long as it proves quick. */
static void run_range(runner *self, int64_t begin, int64_t end) {
    if (self->stride == 0) {
        self->task(self->context, begin, end);
        return;
    }
    while (!swi_is_abandoned()) {
        if ((end - begin) / 2 < self->stride) {
            self->task(self->context, begin, end);
            return;
        }
        int64_t start = swi_nanoseconds();
        self->task(self->context, begin, begin + self->stride);
        begin += self->stride;
        if (swi_nanoseconds() - start < QUICK_NANOSECONDS)
            self->stride = swi_multiply_saturating(self->stride, 4);
    }
}

/* Takes a quarter of what a share has left, so that there are few calls and yet the last are short.
 * A share that is used up is only read, which leaves its cache line with the other cores. */
static bool run_some_pieces(runner *self, worker *share) {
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
    run_range(self, begin, begin + swi_min(length, job.count - begin));
    return true;
}

static void run_pieces(int own) {
    runner self = job.runner;
    for (int i = 0; i < job.threads; i++) {
        while (run_some_pieces(&self, &workers[(own + i) % job.threads])) {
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
    swi_questions questions;
    if (!swi_become_worker(&questions))
        return NULL; /* The others take its shares. */
    for (;;) {
        wait_for_signal(self, false);
        if (!join_job())
            continue;
        if (self - workers < job.threads) {
            fesetenv(&job.floating_point);
            questions.loop = job.loop;
            run_pieces((int)(self - workers));
        }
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
    if (started) {
        swi_unpin_thread(thread);
        pthread_detach(thread);
    }
    return started;
}

/* The cache may hold the memory that a stack needs. But if it is threads that are limited, every
 * job fails to start one, and must not empty the cache each time. */
static bool insist_on_worker(worker *self) {
    static bool has_emptied_cache; /* guarded by `is_busy` */
    if (start_worker(self))
        return true;
    if (has_emptied_cache)
        return false;
    has_emptied_cache = true;
    return sw_empty_cache() > 0 && start_worker(self);
}

/* Returns how many of the `wanted` workers have a thread. */
static int start_workers(int wanted) {
    for (; worker_count < wanted; worker_count++) {
        worker *next = &workers[worker_count];
        *next = (worker){.lock = PTHREAD_MUTEX_INITIALIZER, .wakeup = PTHREAD_COND_INITIALIZER};
        if (worker_count > 0 && !insist_on_worker(next))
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

static int64_t first_stride(int64_t count, int64_t grain) {
    int64_t stride = grain > 1 ? swi_multiply_saturating(grain, QUICK_GRAINS) : 1;
    return count > stride && swi_current_loop() ? stride : 0;
}

void swi_parallel_for(int64_t count, int64_t grain, swi_task *task, void *context) {
    if (count <= 0 || swi_is_abandoned())
        return;
    runner self = {.task = task, .context = context, .stride = first_stride(count, grain)};
    int64_t most_pieces = count / 2 < grain ? 1 : count / swi_max(grain, 1);
    int threads = most_pieces > 1 ? (int)swi_min(most_pieces, sw_get_num_threads()) : 1;
    if (threads == 1 || !take_pool()) {
        run_range(&self, 0, count);
        return;
    }
    job.runner = self;
    job.loop = swi_current_loop();
    fegetenv(&job.floating_point);
    job.count = count;
    job.threads = start_workers(threads);
    share_out(most_pieces);

    atomic_store(&gate, GATE_OPEN);
    for (int i = 1; i < job.threads; i++)
        wake(&workers[i]);
    run_pieces(0);
    atomic_fetch_sub(&gate, GATE_OPEN);
    /* Only this thread can learn of an interruption, so it keeps asking for the workers. */
    while (atomic_load(&gate) != 0)
        wait_for_signal(&workers[0], job.loop && !swi_is_abandoned());
    atomic_store(&is_busy, false);
}
