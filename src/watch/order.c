/* Two merged axes that a call pairs entry by entry must have their parts in one order.
 *
 * A part's *period* is the product of the sizes of the parts after it. The orders differ for
 * certain if one axis is a part of both with different periods. Equal sizes in another order are
 * weaker evidence, and are believed only of a loss, of a layer that states the order, or of an axis
 * with a part that `repeat` or `repeat_interleave` made, since those are so easily taken for each
 * other. */
#include "watch/rules.h"

/* A part's axis is NULL if only its size is known. */
typedef struct parts {
    int count;
    const swi_axis *axes[SWI_MAX_SOURCES];
    int64_t sizes[SWI_MAX_SOURCES];
} parts;

static parts parts_of(const swi_axis *axis) {
    parts list = {0};
    for (; axis && axis->making == SWI_MADE_PRODUCT && list.count < axis->source_count;
         list.count++) {
        list.axes[list.count] = axis->sources[list.count];
        list.sizes[list.count] = axis->sources[list.count]->size;
    }
    return list;
}

/* Lists the parts that a label such as (batch head) asks of an axis. One size may be left to infer.
 */
static parts parts_labelled(const swi_use *use, swi_label label, int64_t size) {
    swi_label labels[2];
    parts list = {.count = swi_label_parts(label, labels, 2)};
    const swi_axis *outer =
        list.count == 2 ? swi_use_axis(use, swi_use_find(use, labels[0])) : NULL;
    if (!outer || outer->size < 2 || size % outer->size)
        return (parts){0};
    list.axes[0] = outer;
    list.sizes[0] = outer->size;
    list.sizes[1] = size / outer->size;
    return list;
}

static int64_t period_of(const parts *list, int part) {
    int64_t period = 1;
    for (int i = part + 1; i < list->count; i++)
        period *= list->sizes[i];
    return period;
}

static bool is_displaced(const parts *a, const parts *b) {
    for (int i = 0; i < a->count; i++) {
        bool is_shared = false, is_aligned = false;
        for (int j = 0; j < b->count; j++)
            if (swi_axes_are_one(a->axes[i], b->axes[j])) {
                is_shared = true;
                is_aligned |= period_of(a, i) == period_of(b, j);
            }
        if (is_shared && !is_aligned)
            return true;
    }
    return false;
}

static bool have_equal_sizes(const parts *a, const parts *b) {
    return swi_dims_equal(sw_dims_of(a->sizes, (size_t)a->count),
                          sw_dims_of(b->sizes, (size_t)b->count));
}

static bool is_reordering(const parts *a, const parts *b) {
    uint64_t used = 0;
    for (int i = 0; i < a->count; i++) {
        int j = 0;
        while (j < b->count && (used & swi_bit(j) || a->sizes[i] != b->sizes[j]))
            j++;
        if (j == b->count)
            return false;
        used |= swi_bit(j);
    }
    return !have_equal_sizes(a, b);
}

bool swi_has_copies(const swi_axis *merged) {
    for (int i = 0; merged && i < merged->source_count; i++)
        if (merged->sources[i]->making == SWI_MADE_COPIES)
            return true;
    return false;
}

static int count_made(const parts *list, swi_making making) {
    int count = 0;
    for (int i = 0; i < list->count; i++)
        if (list->axes[i] && list->axes[i]->making == making)
            count++;
    return count;
}

/* Order means nothing where all the entries are copies. */
static bool is_uniform(const parts *list) {
    return count_made(list, SWI_MADE_COPIES) == list->count;
}

/* Nor does it in noise that has just been drawn and merged. */
static bool is_just_made(const swi_step *step) {
    return swi_is_regrouping(step) && step->parent && !step->parent->parent &&
           sw_dtype_kind(step->dtype) == SW_NUMBER_FLOAT;
}

static void write_parts(swi_text *text, const parts *list) {
    for (int i = 0; i < list->count; i++) {
        swi_text_fill(text, i ? " x {0}" : "{0}", &list->sizes[i]);
        const swi_axis *axis = list->axes[i];
        if (axis && axis->making == SWI_MADE_COPIES)
            swi_text_add(text, " (copies)");
        else if (swi_axis_roles(axis) & (SWI_ROLE_SAMPLES | SWI_ROLE_BATCH))
            swi_text_add(text, " (the batch)");
    }
}

void swi_write_merge(swi_text *text, const swi_axis *merged) {
    parts list = parts_of(merged);
    swi_text_fill(text, "laid out dim {0} as ", SWI_FACTS(merged->dim));
    write_parts(text, &list);
}

/* Copies in the other place need the other function, which gives the same shape. */
static void propose_other_repeat(sw_finding *finding, const swi_axis *merged) {
    const swi_step *step = merged->origin;
    if (merged->source_count != 2 || !swi_has_copies(merged) ||
        !swi_call_has(&step->call, SWI_TILES | SWI_INTERLEAVES))
        return;
    bool is_tiled = merged->sources[0]->making == SWI_MADE_COPIES;
    int64_t copies = merged->sources[is_tiled ? 0 : 1]->size, times[SW_MAX_DIMS];
    if (step->rank != step->parent->rank || step->numel != step->parent->numel * copies)
        return;
    for (int d = 0; d < step->rank; d++)
        times[d] = d == merged->dim ? copies : 1;
    swi_text code = {0};
    if (is_tiled)
        swi_text_fill(&code, swi_dialect_at(&step->site)->interleave,
                      SWI_FACTS(copies, merged->dim));
    else
        swi_text_tuples(&code, swi_dialect_at(&step->site)->tile,
                        SWI_TUPLES(sw_dims_of(times, (size_t)step->rank)));
    swi_try_fix(swi_search_on(finding, step, swi_text_string(&code)),
                (swi_proposal){.remark = is_tiled ? "puts the copies of each entry side by side"
                                                  : "puts whole copies one after another"});
    swi_text_free_scratch(&code, &finding->message);
}

/* `other` is the merged axis that has the `wanted` parts, or NULL if the call itself wants them. */
static void warn(const swi_attempt *attempt, const swi_axis *blamed, const parts *wanted,
                 const swi_axis *other) {
    sw_error draft;
    if (!swi_warning_begin(&draft, attempt, SW_WRONG_AXIS))
        return;
    sw_finding *finding = &draft.finding;
    parts given = parts_of(blamed);
    swi_text_fill(&finding->message, "a merged dim of size {0} has its parts in the wrong order",
                  &blamed->size);
    swi_text_add(&finding->because, "it is laid out as ");
    write_parts(&finding->because, &given);
    swi_text_add(&finding->because, other ? ", and is paired with one that is laid out as "
                                          : ", and is read here as ");
    write_parts(&finding->because, wanted);
    swi_text_add(&finding->because,
                 have_equal_sizes(&given, wanted) ? ", with the parts swapped,\n" : ",\n");
    swi_text_add(&finding->because, "so entries meet others that they do not belong with");
    swi_write_merge(swi_blame_step(finding, blamed->origin), blamed);
    swi_text *text =
        other ? swi_finding_add_related(finding, &other->origin->site, &other->origin->call) : NULL;
    if (text)
        swi_write_merge(text, other);
    swi_follow_dims(finding, swi_original_of(blamed->origin, attempt->input), swi_bit(blamed->dim));
    propose_other_repeat(finding, blamed);
    swi_warning_finish(&draft, attempt);
}

void swi_warn_of_split_copies(const swi_attempt *attempt, const swi_axis *merged) {
    parts given = parts_of(merged);
    if (!is_uniform(&given))
        warn(attempt, merged,
             &(parts){.count = 2, .sizes = {merged->sources[1]->size, merged->sources[0]->size}},
             NULL);
}

/* The later operand is blamed, unless the earlier has copies and it has none, or has whole ones. */
static void judge_pair(const swi_attempt *attempt, const swi_axis *earlier, const swi_axis *later,
                       bool is_loss, bool has_noise) {
    parts a = parts_of(earlier), b = parts_of(later);
    if (a.count == 0 || b.count == 0 || earlier->size != later->size ||
        swi_axes_are_one(earlier, later))
        return;
    bool copies[] = {swi_has_copies(earlier), swi_has_copies(later)};
    /* Each entry of a list meets every other when it is repeated in both ways. */
    if ((copies[0] && copies[1] && have_equal_sizes(&a, &b)) || is_uniform(&a) || is_uniform(&b))
        return;
    bool are_sizes_telling = is_loss || ((copies[0] || copies[1]) && !has_noise);
    if (!is_displaced(&a, &b) && !(are_sizes_telling && is_reordering(&a, &b)))
        return;
    if (copies[0] && (!copies[1] || a.axes[0]->making == SWI_MADE_COPIES))
        warn(attempt, earlier, &b, later);
    else
        warn(attempt, later, &a, earlier);
}

void swi_judge_order(const swi_attempt *attempt, const swi_use *use) {
    if (!use->has_pattern || !use->steps[0])
        return;
    bool is_loss = swi_is_loss(use);
    for (int k = 1; k < use->count; k++)
        for (int d = 0; use->steps[k] && d < use->steps[k]->rank; d++) {
            const swi_axis *axis = swi_axis_of(use->steps[k], d);
            if (axis->making != SWI_MADE_PRODUCT)
                continue;
            swi_label label = use->labels[k][d];
            parts given = parts_of(axis), wanted = parts_labelled(use, label, axis->size);
            if (wanted.count && !is_uniform(&given) &&
                (is_displaced(&given, &wanted) || is_reordering(&given, &wanted)))
                warn(attempt, axis, &wanted, NULL);
            judge_pair(attempt, swi_use_axis(use, swi_use_find(use, label)), axis, is_loss,
                       k == 1 && swi_call_has(use->call, SWI_BROADCASTS) &&
                           is_just_made(use->steps[k]));
        }
}
