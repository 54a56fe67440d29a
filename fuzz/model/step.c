#include "step.h"

#include <setjmp.h>
#include <stdatomic.h>

enum {
    MOST_HELD = 1024
};

static const uint8_t *choices, *choices_end;
static _Atomic(int64_t) live_blocks, blocks_asked, shortages;

static struct {
    const char *name;
    jmp_buf exit;
    uint64_t seed;
    int64_t first_failure, last_failure;
    int block_count, tensor_count, mention_count;
    void *blocks[MOST_HELD];
    sw_tensor *tensors[MOST_HELD];
    const sw_tensor *mentioned[MOST_HELD];
} step;

static void *allocate(void *context, size_t nbytes) {
    (void)context;
    int64_t ordinal = ++blocks_asked;
    if (ordinal >= step.first_failure && ordinal <= step.last_failure) {
        shortages++;
        return NULL;
    }
    live_blocks++;
    return malloc(nbytes);
}

static void release(void *context, void *block) {
    (void)context;
    live_blocks--;
    free(block);
}

void begin_sequence(const uint8_t *bytes, size_t count) {
    choices = bytes;
    choices_end = bytes + count;
    sw_set_allocator(&(sw_allocator){sizeof(sw_allocator), allocate, release, NULL});
}

void end_sequence(void) {
    sw_set_allocator(NULL);
    require(live_blocks == 0, "nothing leaks");
}

bool has_choices(void) {
    return choices < choices_end;
}

void run_step(const char *name, void (*body)(void)) {
    step.name = name;
    step.seed = (uint64_t)draw(0, 255);
    blocks_asked = 0;
    if (one_in(12)) {
        step.first_failure = draw(1, 12);
        step.last_failure = one_in(2) ? INT64_MAX : step.first_failure;
    }
    if (!setjmp(step.exit))
        body();
    while (step.tensor_count)
        sw_release(step.tensors[--step.tensor_count]);
    while (step.block_count)
        free(step.blocks[--step.block_count]);
    step.first_failure = step.last_failure = step.mention_count = 0;
}

bool memory_ran_out(void) {
    return step.first_failure && blocks_asked >= step.first_failure;
}

int64_t shortages_so_far(void) {
    return shortages;
}

void skip_if(bool is_unpredictable) {
    if (is_unpredictable)
        longjmp(step.exit, 1);
}

void check(bool holds, const char *promise) {
    if (holds)
        return;
    step.last_failure = 0;
    fprintf(stderr, "in a step of %s, with\n", step.name);
    for (int i = 0; i < step.mention_count; i++)
        fprintf(stderr, "%s\n%s\n", sw_repr(step.mentioned[i], NULL),
                sw_explain(step.mentioned[i], SW_PLAIN));
    require(false, promise);
}

void mention(const sw_tensor *tensor) {
    step.mentioned[step.mention_count++] = temporary(sw_retain(tensor));
}

void *scratch(int64_t count, size_t size) {
    require(step.block_count < MOST_HELD, "a step holds few blocks");
    return step.blocks[step.block_count++] = calloc((size_t)count + 1, size);
}

sw_tensor *temporary(sw_tensor *tensor) {
    require(step.tensor_count < MOST_HELD, "a step holds few tensors");
    return step.tensors[step.tensor_count++] = tensor;
}

int64_t draw(int64_t low, int64_t high) {
    int64_t value = 0;
    for (int64_t left = high - low; left > 0 && has_choices(); left >>= 8)
        value = value << 8 | *choices++;
    return high > low ? low + value % (high - low + 1) : low;
}

bool one_in(int64_t odds) {
    return draw(1, odds) == odds;
}

uint64_t noise(void) {
    step.seed = step.seed * 6364136223846793005U + 1442695040888963407U;
    return step.seed ^ step.seed >> 32;
}
