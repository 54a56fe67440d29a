/* Giving up long work when the user asks for that: see sw_set_interrupt_hook.
 *
 * Each question may run the hook, and so a binding's signal handlers, which can do whatever its
 * other threads could. Only the thread that called the library runs the hook. */
#ifndef SWI_BASE_INTERRUPT_H
#define SWI_BASE_INTERRUPT_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

/* A waiting thread should ask about this often. */
enum {
    SWI_MILLISECONDS_PER_QUESTION = 50
};

/* Says whether the call should give up. It is cheap enough to go between any two pieces of work,
 * because it asks the hook only now and then. A worker of the pool learns nothing from it, so a
 * task that gets true must tell the others. */
bool swi_is_interrupted(void);

/* Asks the hook at once, as is needed after EINTR. */
bool swi_ask_interrupted(void);

/* ---- Loops whose results can be thrown away ----
 *
 * Inside such a loop, an interruption makes swi_parallel_for skip all that is left, in its present
 * and later calls. What it was to write is then undefined, so code that takes addresses or counts
 * from there must first look at swi_is_abandoned. */

typedef struct swi_abandonable {
    atomic_bool is_abandoned;
    bool has_begun; /* The clock has been read. */
} swi_abandonable;

/* These go around the loop, on one thread. The second says whether it was abandoned. */
void swi_abandonable_begin(swi_abandonable *loop);
bool swi_abandonable_end(swi_abandonable *loop);

/* Says whether the loop that this thread works for has been abandoned. It is false outside such a
 * loop. A task whose single items can be long looks at it between their parts. */
bool swi_is_abandoned(void);

enum {
    SWI_STRETCH = 1 << 16 /* So many elements take little time, whatever is done to them. */
};

/* Cuts a long serial loop into stretches. Returns where the one that starts at `first` ends, or
 * `first` if there is no more to do: for (i = 0; (stop = swi_stretch_end(i, count)) > i;) ... */
static inline int64_t swi_stretch_end(int64_t first, int64_t count) {

    if (first > 0 && first < count && swi_is_abandoned())
        return first;
    return count - first > SWI_STRETCH ? first + SWI_STRETCH : count;
}

/* Runs the next statement for each stretch of [0, count), as [first, stop). */
#define SWI_EACH_STRETCH(first, stop, count)                                                       \
    for (int64_t first = 0, stop; ((stop) = swi_stretch_end(first, count)) > (first);              \
         (first) = (stop))

/* ---- For the pool ---- */

/* What is kept for each thread. */
typedef struct swi_questions {
    swi_abandonable *loop; /* The thread works for this one, if any. */
    int64_t next;          /* The hook is left alone until this time. */
    bool is_worker;
} swi_questions;

/* The loop that the calling thread works for, or NULL. */
swi_abandonable *swi_current_loop(void);

/* Sets up `questions` as the calling thread's. The worker then sets its `loop` for each job. If
 * this fails, the thread must do no work. */
bool swi_become_worker(swi_questions *questions);

#endif
