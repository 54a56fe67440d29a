/* One step of a sequence: its choices, read from the fuzzer's bytes, and what it holds meanwhile.
 */
#ifndef FUZZ_MODEL_STEP_H
#define FUZZ_MODEL_STEP_H

#include "../fuzz.h"

/* From here to the end, the library's blocks are counted, and none may be left. */
void begin_sequence(const uint8_t *bytes, size_t count);
void end_sequence(void);
bool has_choices(void);

/* Runs `body`, now and then with one of the library's allocations failing, or all from it on. */
void run_step(const char *name, void (*body)(void));
bool memory_ran_out(void);

/* How many allocations have failed in this process. */
int64_t shortages_so_far(void);

/* Abandons the step, if it is one that the model cannot predict. */
void skip_if(bool is_unpredictable);

/* Like require, but it first shows the step and the tensors that were given to `mention`. */
void check(bool holds, const char *promise);
void mention(const sw_tensor *tensor);

/* Zeroed memory, and `tensor`, which are released when the step ends. */
void *scratch(int64_t count, size_t size);
sw_tensor *temporary(sw_tensor *tensor);

/* A number from `low` to `high`, both included. It is `low` once the bytes have run out. */
int64_t draw(int64_t low, int64_t high);
bool one_in(int64_t odds);

/* Numbers in bulk, which use up only one choice for each step. */
uint64_t noise(void);

#endif
