/* This comes first, since its parameters named `call` would shadow the type of that name. */
#include "tensor/tensor.h"

#include "faults/calls.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include "evaluate.h"
#include "faults/hooks.h"
#include "support/allocator.h"
#include "support/faults.h"
#include "support/stack.h"

#define MATRIX "x = arange(12.).view(3, 4); "

typedef struct run {
    call call;
    sw_watch *watch;
    swi_arena arena;
    swi_object operands;
    swi_value values[SWI_MAX_PARAMETERS];
    size_t count;
    swi_result result;
    bool has_result;
} run;

static void prepare(void *context) {
    run *self = context;
    swi_arena_open(&self->arena);
    char program[1024];
    const call *asked = &self->call;
    snprintf(program, sizeof program, "%s(%s), %s", strchr(asked->source, 'x') ? MATRIX : "",
             asked->source, asked->replacement ? asked->replacement : "None");
    swi_failure failure = {0};
    self->watch = self->call.is_watched ? sw_watch_start(SW_WATCH_RECORD) : NULL;
    swi_evaluate_text(&(swi_evaluation){{.arena = &self->arena}}, program, &self->operands,
                      &failure);
    assert_string_equal(sw_error_message(failure.error), "");
    const swi_value *given = &self->operands.value.items[0], *replacement = given + 1;
    const swi_parameter *parameter = asked->signature->parameters;
    self->count = given->count;
    for (size_t i = 0; i < given->count; i++) {
        swi_value *value = &self->values[i];
        *value = asked->replacement && i == asked->replaced ? *replacement : given->items[i];
        if (parameter && parameter->type == SWI_TAKES_STORAGE && value->type == SWI_VALUE_TENSOR)
            *value = (swi_value){SWI_VALUE_STORAGE, .storage = sw_tensor_storage(value->tensor)};
        parameter = parameter && parameter->name ? parameter + 1 : NULL;
    }
    sw_manual_seed(NULL, 1);
    self->has_result = false;
}

static void use_brackets(run *self, const swi_context *context) {
    const swi_value *values = self->values;
    swi_result *result = &self->result;
    *result = (swi_result){SWI_GIVES_SELF};
    if (self->count == 3) {
        result->error = swi_set_item(context, values[0].tensor, &values[1], &values[2]);
        return;
    }
    SW_AUTO sw_tensor *part = swi_get_item(context, values[0].tensor, &values[1]);
    if (!sw_failed(part))
        *result = (swi_result){SWI_GIVES_TENSOR, .tensor = sw_retain(part)};
    else
        result->error = sw_error_retain(sw_tensor_error(part));
}

static sw_error *attempt(void *context) {
    run *self = context;
    swi_arena fresh;
    swi_arena_open(&fresh);
    swi_context here = {*SW_HERE, &fresh};
    swi_arguments arguments = {self->values, self->count - self->call.keyword_count,
                               self->call.keywords, self->call.keyword_count};
    if (self->call.signature->name)
        swi_run(&here, self->call.signature, self->call.signature->access, &arguments,
                &self->result);
    else
        use_brackets(self, &here);
    swi_arena_close(&fresh);
    self->has_result = !self->result.error;
    return self->result.error;
}

static void digest_value(uint64_t *digest, const swi_value *value) {
    if (value->type == SWI_VALUE_TENSOR)
        digest_tensor(digest, value->tensor);
    for (size_t i = 0; swi_is_sequence(value) && i < value->count; i++)
        digest_value(digest, &value->items[i]);
}

static void digest_and_release(uint64_t *digest, sw_tensor *tensor) {
    digest_tensor(digest, tensor);
    sw_release(tensor);
}

static void digest_result(uint64_t *digest, const swi_result *result) {
    if (result->type == SWI_GIVES_TENSOR)
        digest_and_release(digest, result->tensor);
    if (result->type == SWI_GIVES_BOOL)
        *digest += (uint64_t)result->truth;
    bool has_several = result->type == SWI_GIVES_PAIR || result->type == SWI_GIVES_TUPLE;
    for (size_t i = 0; has_several && i < swi_tuple_count(result); i++)
        digest_and_release(digest, result->tuple[i]);
    if (result->type != SWI_GIVES_PIECES)
        return;
    for (int64_t i = 0; i < sw_pieces_count(result->pieces) && i < 8; i++)
        digest_and_release(digest, sw_pieces_get(result->pieces, i));
    sw_pieces_release(result->pieces);
}

static uint64_t conclude(void *context) {
    run *self = context;
    uint64_t digest = 0;
    digest_value(&digest, &self->operands.value);
    if (self->has_result)
        digest_result(&digest, &self->result);
    swi_object_release(&self->operands);
    swi_arena_close(&self->arena);
    sw_watch_release(self->watch);
    return digest;
}

static const char *describe(const call *self) {
    static char name[1024];
    snprintf(name, sizeof name, "%s(%s) [last keyword: %s; argument %zu replaced by: %s]%s",
             self->signature->name ? self->signature->name : "[]", self->source,
             self->keyword_count ? self->keywords[self->keyword_count - 1] : "none", self->replaced,
             self->replacement ? self->replacement : "nothing",
             self->is_watched ? ", watched," : "");
    return name;
}

void fail_allocations(call self) {
    inject(&no_memory, &(experiment){describe(&self), prepare, attempt, conclude, &(run){self}});
}

call with_argument(call self, const swi_parameter *parameter, const char *value) {
    size_t length = strlen(self.source);
    bool is_open = length == 0 || self.source[length - 1] == ',';
    snprintf(self.source + length, sizeof self.source - length, "%s %s,", is_open ? "" : ",",
             value);
    if (parameter->fallback || parameter->keyword_only)
        self.keywords[self.keyword_count++] = parameter->name;
    return self;
}

call with_value(call self, const swi_parameter *parameter, const char *value) {
    run counted = {self};
    prepare(&counted);
    conclude(&counted);
    size_t positional = counted.count - self.keyword_count;
    self.replaced = (size_t)(parameter - self.signature->parameters);
    bool is_given = self.replaced < positional;
    for (size_t k = 0; k < self.keyword_count; k++)
        if (strcmp(self.keywords[k], parameter->name) == 0) {
            self.replaced = positional + k;
            is_given = true;
        }
    self.replacement = is_given ? value : NULL;
    return is_given ? self : with_argument(self, parameter, value);
}

/* A search meets thousands of refusals, but few that differ in more than their numbers. */
static bool is_new_refusal(const sw_error *error) {
    static uint64_t seen[4096];
    static size_t count;
    uint64_t digest = sw_finding_fix(sw_error_finding(error), 0) != NULL;
    for (const char *at = sw_finding_because(sw_error_finding(error)); *at; at++)
        if (isalpha((unsigned char)*at))
            digest_bytes(&digest, at, 1);
    for (size_t i = 0; i < count; i++)
        if (seen[i] == digest)
            return false;
    assert_true(count < SWI_COUNT(seen));
    seen[count++] = digest;
    return true;
}

verdict try_out(call self) {
    run once = {self};
    uint64_t before = 0;
    start_counting_allocations();
    prepare(&once);
    digest_value(&before, &once.operands.value);
    mark_stack();
    sw_error *error = attempt(&once);
    assert_stack_sufficed(describe(&self));
    verdict found = !error ? WORKS : once.result.is_misuse ? MISUSED : REFUSED;
    bool is_news = error && is_new_refusal(error);
    sw_error_release(error);
    if (conclude(&once) != before && found != WORKS)
        fail_msg("%s fails, and changes an operand", describe(&self));
    if (live_allocations())
        fail_msg("%s leaks", describe(&self));
    stop_counting_allocations();
    if (is_news)
        fail_allocations(self);
    return found;
}

/* This is how an argument stood before the call. */
typedef struct argument_state {
    const sw_tensor *tensor;
    swi_step *step;
    int64_t writes, nbytes;
    uint64_t digest;
} argument_state;

static void check_argument(const call *self, const argument_state *before) {
    const sw_tensor *tensor = before->tensor;
    bool is_relaid = tensor->step != before->step;
    if (is_relaid && !was_completed(tensor))
        fail_msg("%s changes a layout past the completion hook", describe(self));
    uint64_t digest = 0;
    digest_tensor(&digest, tensor);
    int64_t commits = commits_to(tensor->storage);
    /* A storage that only grows has a new digest too. */
    bool has_changed = digest != before->digest && tensor->storage->nbytes == before->nbytes;
    if (!is_relaid &&
        (tensor->storage->writes != before->writes + commits || (has_changed && !commits)))
        fail_msg("%s writes past the write hook", describe(self));
}

/* A result that is one of the arguments was not made by the call. */
static void check_result(const run *once, const sw_tensor *result) {
    for (size_t i = 0; i < once->count; i++)
        if (once->values[i].type == SWI_VALUE_TENSOR && once->values[i].tensor == result)
            return;
    if (!was_completed(result))
        fail_msg("%s makes a tensor past the completion hook", describe(&once->call));
}

static void check_results(const run *once) {
    const swi_result *result = &once->result;
    if (result->type == SWI_GIVES_TENSOR && result->tensor)
        check_result(once, result->tensor);
    bool has_several = result->type == SWI_GIVES_PAIR || result->type == SWI_GIVES_TUPLE;
    for (size_t i = 0; has_several && i < swi_tuple_count(result); i++)
        check_result(once, result->tuple[i]);
    if (result->type == SWI_GIVES_PIECES && sw_pieces_count(result->pieces)) {
        SW_AUTO sw_tensor *piece = sw_pieces_get(result->pieces, 0);
        check_result(once, piece);
    }
}

void assert_reaches_hooks(call self) {
    run once = {self};
    prepare(&once);
    argument_state arguments[SWI_MAX_PARAMETERS];
    size_t count = 0;
    for (size_t i = 0; i < once.count; i++) {
        const sw_tensor *tensor = once.values[i].tensor;
        if (once.values[i].type != SWI_VALUE_TENSOR)
            continue;
        arguments[count] = (argument_state){.tensor = tensor,
                                            .step = swi_step_retain(tensor->step),
                                            .writes = tensor->storage->writes,
                                            .nbytes = tensor->storage->nbytes};
        digest_tensor(&arguments[count++].digest, tensor);
    }
    start_listening();
    sw_error_release(attempt(&once));
    if (once.has_result)
        check_results(&once);
    while (count--) {
        check_argument(&self, &arguments[count]);
        swi_step_release(arguments[count].step);
    }
    stop_listening();
    conclude(&once);
}
