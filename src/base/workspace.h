/* Room for what is too large for the stack, which may have only 64 KiB.
 *
 * A thread usually gets back the workspace that it used last, in a few nanoseconds and still in its
 * core's cache. Workspaces may nest, and may be released in any order and by any thread. */
#ifndef SWI_BASE_WORKSPACE_H
#define SWI_BASE_WORKSPACE_H

#include <stddef.h>

/* Returns `nbytes` that start on a cache line and hold anything, or NULL when memory runs out. */
void *swi_workspace_take(size_t nbytes);

/* Ends the use of a workspace, which may be NULL. */
void swi_workspace_release(void *workspace);

/* Frees the workspaces that are kept for reuse. */
void swi_free_idle_workspaces(void);

#endif
