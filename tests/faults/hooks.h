/* Listening at the library's two hooks, which the linker's --wrap diverts. */
#ifndef TESTS_FAULTS_HOOKS_H
#define TESTS_FAULTS_HOOKS_H

#include <stridewise.h>

/* Between these two, every result that is completed and every write that is committed is logged. */
void start_listening(void);
void stop_listening(void);

/* Whether the tensor, as it is now, has passed the completion hook. */
bool was_completed(const sw_tensor *tensor);

/* How many writes to the storage have passed the write hook. */
int64_t commits_to(const sw_storage *storage);

#endif
