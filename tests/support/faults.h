/* Running something with each of its allocations, or system calls, failing in turn. */
#ifndef TESTS_SUPPORT_FAULTS_H
#define TESTS_SUPPORT_FAULTS_H

#include <stridewise.h>

#include "support/testing.h"

/* Only `attempt` meets faults. `conclude` releases all that the other two made, and returns a
 * digest of the operands, the files and any results. It is also called with no attempt before it.
 */
typedef struct experiment {
    const char *name;
    void (*prepare)(void *context);
    sw_error *(*attempt)(void *context);
    uint64_t (*conclude)(void *context);
    void *context;
} experiment;

typedef struct fault {
    const char *name;
    /* Makes the nth call of some sort fail, and with `lasts` all later ones. */
    void (*arm)(const struct fault *self, int64_t nth, bool lasts);
    /* Returns whether the nth call was reached. */
    bool (*disarm)(void);
    /* Whether the library may report the fault with this error. NULL if it must overcome it. */
    bool (*is_reported_by)(const struct fault *self, const sw_error *error);
    bool cannot_last;
} fault;

extern const fault no_memory;

/* Runs the experiment with the 1st call failing, then the 2nd, and so on, once and from then on.
 * Each run must leak nothing, and either end as the undisturbed one does, or report the fault and
 * change nothing. It must also fit on a small stack. Returns how many calls there were. */
int64_t inject(const fault *kind, const experiment *trial);

/* Each mixes something into a digest. That of a tensor covers its layout and its whole storage. */
void digest_bytes(uint64_t *digest, const void *bytes, size_t count);
void digest_tensor(uint64_t *digest, const sw_tensor *tensor);

/* For a function that gives text, or NULL when memory runs out: takes the text, and digests it or
 * returns the error. */
sw_error *digest_text(uint64_t *digest, char *text);

#endif
