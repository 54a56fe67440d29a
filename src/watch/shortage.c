/* Memory runs out in two ways. One request may be absurd, and then a broadcast or a size is to
 * blame. Or an ordinary request finds the memory taken, and then the lines that hold it are. */
#include "watch/shortage.h"

#include "explain/fix.h"
#include "watch/holders.h"

enum {
    MOST_LINES = 4,         /* A finding names no more lines than this. */
    LEAST_LARGE_SIZE = 256, /* Sizes up to this explain nothing by themselves. */
    LEAST_HELD = 1 << 20,   /* Fewer bytes are not worth a mention, */
    LEAST_SHARE_HELD = 10,  /* and nor is a line with under one part in so many. */
    MOST_PARTS_REQUESTED =
        4 /* A request for under one part in so many of what is held is ordinary. */
};

static void begin_line(swi_text *text) {
    swi_text_add(text, text->length ? "\n" : "");
}

/* ---- A broadcast ---- */

static int64_t size_from_right(const swi_step *step, int place) {
    return place <= step->rank ? swi_step_size(step, step->rank - place) : 1;
}

/* Returns the first place from the right at which `a` is stretched to meet `b`, or 0. */
static int stretched_place(const swi_step *a, const swi_step *b) {
    for (int place = 1; place <= b->rank; place++)
        if (size_from_right(a, place) == 1 && size_from_right(b, place) > 1)
            return place;
    return 0;
}

/* `column` has at least the rank of `row`. If it has the same elements in more dims, its dim of
 * size 1 is to blame. Otherwise the program asked for all pairs, and the call is. */
static void word_outer(sw_finding *finding, swi_argument column, swi_argument row, bool is_loss) {
    int place = stretched_place(column.step, row.step);
    int64_t dim = column.step->rank - place;
    bool is_stray =
        column.step->numel == row.step->numel && (is_loss || column.step->rank > row.step->rank);
    begin_line(&finding->because);
    swi_text_add(&finding->because,
                 is_stray
                     ? "a column meets a row, so broadcasting pairs each element of one with all "
                       "of the other"
                     : "broadcasting stretches both operands, and so makes every pair at once");
    swi_write_lined_up(&finding->because, (const char *[]){column.name, row.name},
                       (sw_dims[]){swi_step_shape(column.step), swi_step_shape(row.step)}, 2,
                       place);
    swi_blame one = {.step = column.step, .fault = SW_FAULT_SIZE, .dims = {(int)dim}};
    if (!is_stray)
        return;
    swi_finding_blame(finding, one);
    swi_finding_relate(finding, (swi_blame){.step = row.step, .fault = SW_FAULT_RANK});
    swi_call fits = swi_expand_call(swi_step_shape(row.step));
    swi_try_call(
        swi_search_before(swi_search_on(finding, column.step, swi_last_word(column.name)), &fits),
        swi_squeeze_call(&dim), "the two then pair off, one to one");
}

static bool word_broadcast(sw_finding *finding, const swi_shortage *shortage) {
    const swi_arguments *arguments = &shortage->arguments;
    for (size_t i = 0; shortage->broadcasts && i < arguments->count; i++)
        for (size_t j = 0; j < arguments->count; j++) {
            swi_argument a = arguments->values[i], b = arguments->values[j];
            if (a.step && b.step && a.step->rank >= b.step->rank &&
                stretched_place(a.step, b.step) && stretched_place(b.step, a.step)) {
                word_outer(finding, a, b, shortage->is_loss);
                return true;
            }
        }
    return false;
}

/* ---- A size ---- */

/* An expanded operand took no memory until now. */
static bool word_expansion(sw_finding *finding, const swi_arguments *arguments) {
    for (size_t k = 0; k < arguments->count; k++) {
        swi_argument each = arguments->values[k];
        if (each.step && swi_dialect_of(finding)->has_strides &&
            swi_may_overlap_itself(each.step)) {
            swi_claim claim = swi_claim_on(each, SW_FAULT_OVERLAP, 0);
            swi_word_claims(finding, &claim, 1, true);
            return true;
        }
    }
    return false;
}

/* Returns the operand's dim that gave the result its largest size, `wanted`. It has no step if the
 * call's other arguments did. With no shape known, it is the largest dim of all. */
static swi_claim largest_size(const swi_shortage *shortage, int64_t wanted) {
    int64_t largest = wanted ? 1 : LEAST_LARGE_SIZE;
    swi_claim claim = {0};
    for (size_t k = 0; k < shortage->arguments.count; k++) {
        swi_argument each = shortage->arguments.values[k];
        for (int d = 0; each.step && d < each.step->rank; d++) {
            int64_t size = swi_step_size(each.step, d);
            if (size > largest && (size == wanted || !wanted)) {
                largest = size;
                claim = swi_claim_on(each, SW_FAULT_SIZE, d);
            }
        }
    }
    return claim;
}

/* Data has the size that it has, so a size is blamed only if some step worked it out. */
static void word_size(sw_finding *finding, const swi_shortage *shortage) {
    int64_t largest = 0;
    for (size_t d = 0; d < shortage->shape.count; d++)
        largest = swi_max(largest, shortage->shape.values[d]);
    swi_claim claim = largest_size(shortage, largest);
    if (!claim.property.step && largest > LEAST_LARGE_SIZE) {
        begin_line(&finding->because);
        swi_text_fill(&finding->because, "the largest size, {0}, arises in this call", &largest);
    }
    if (!claim.property.step)
        return;
    swi_state_claims(finding, &claim, 1);
    if (swi_is_derived(claim.property))
        swi_blame_claims(finding, &claim, 1, true);
    else
        swi_finding_relate(finding, claim.property);
}

/* ---- What is held ---- */

static void name_holders(sw_finding *finding, const swi_holders *holders, bool blames_first) {
    begin_line(&finding->because);
    swi_text_fill(&finding->because, "tensors hold {0:bytes} already", &holders->nbytes);
    for (size_t i = 0; i < holders->count && finding->related_count + 2 < MOST_LINES; i++) {
        const swi_holder *holder = holders->items[i];
        const swi_step *maker = holder->maker;
        bool is_cause = blames_first && i == 0;
        if (!is_cause && holder->nbytes < holders->nbytes / LEAST_SHARE_HELD)
            break;
        if (is_cause)
            swi_place_set(&finding->cause, &maker->site, &maker->call);
        swi_text *text = is_cause ? &finding->since
                                  : swi_finding_add_related(finding, &maker->site, &maker->call);
        if (text)
            swi_text_fill(text, "holds {0:bytes} in {1 tensor}",
                          SWI_FACTS(holder->nbytes, holder->storages));
    }
}

static void write_headline(sw_finding *finding, const swi_shortage *shortage) {
    swi_text *text = &finding->message;
    swi_text_add(text, "cannot allocate ");
    if (shortage->nbytes > 0)
        swi_text_size(text, shortage->nbytes);
    else
        swi_text_add(text, "memory");
    if (strcmp(shortage->device, "cpu") != 0)
        swi_text_printf(text, " on %s", shortage->device);
    if (shortage->shape.count) {
        swi_text_printf(text, " for %s of %s with shape ", swi_dialect_of(finding)->a_noun,
                        sw_dtype_name(shortage->dtype));
        swi_text_tuple(text, shortage->shape);
    }
}

void swi_word_shortage(sw_finding *finding, const swi_shortage *shortage) {
    swi_holders holders = swi_is_watching() ? swi_holders_on(shortage->device) : (swi_holders){0};
    bool is_held = holders.nbytes >= LEAST_HELD;
    bool is_ordinary = is_held && shortage->nbytes * MOST_PARTS_REQUESTED < (double)holders.nbytes;
    write_headline(finding, shortage);
    if (!is_ordinary && !word_broadcast(finding, shortage) &&
        !word_expansion(finding, &shortage->arguments))
        word_size(finding, shortage);
    if (is_held)
        name_holders(finding, &holders, is_ordinary);
    finding->message.failed |= holders.failed;
    swi_holders_free(&holders);
}
