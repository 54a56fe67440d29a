/* The fixes that really save a copy. Most changes only move one: contiguous() before a reshape
 * copies in the reshape's place. So a fix is offered only where the run has shown that the copy is
 * read by calls that have no need of it, or that it repeats an earlier one. */
#include <string.h>

#include "explain/fix.h"
#include "watch/copies.h"

/* ---- A copy that its readers do not need ---- */

static const char *const products[] = {"matmul", "mm", "bmm", "mv", "addmm", "linear", NULL};
static const char *const batched_products[] = {"matmul", "bmm", NULL};
/* These depend on the elements alone, and not on their order or their shape. */
static const char *const totals[] = {"sum",  "mean", "prod", "max", "min", "amax",
                                     "amin", "std",  "var",  "any", "all", NULL};
static const char *const searches[] = {"max", "min", NULL};

static bool is_among(const swi_step *step, const char *const *names) {
    const char *code = step->site.spelling ? step->site.spelling : swi_call_form(&step->call);
    size_t length = strcspn(code, "(");
    for (; *names; names++)
        if (strlen(*names) == length && strncmp(code, *names, length) == 0)
            return true;
    return false;
}

bool swi_copy_is_optional(const swi_step *copy) {
    return copy->parent && copy->effect == SWI_COPIED && !copy->site.is_indirect &&
           !copy->call.form &&
           (copy->call.op == &swi_op_contiguous || swi_call_has(&copy->call, SWI_REGROUPS));
}

/* BLAS takes such matrices as they lie, and their batch dims merge. */
static bool is_plain_transpose(const swi_step *step) {
    sw_layout layout, swapped;
    bool copies;
    swi_step_layout(step, &layout);
    return swi_call_apply(&(swi_call){.op = &swi_op_mT}, &layout, &swapped, &copies, NULL) &&
           sw_layout_is_contiguous(&swapped, SW_CONTIGUOUS_FORMAT);
}

/* Otherwise a product folds or broadcasts its batch dims, which may copy. */
static bool have_one_batch(const swi_step *const *operands, size_t count) {
    if (count != 2 || operands[0]->rank != operands[1]->rank)
        return false;
    size_t batch_rank = (size_t)operands[0]->rank - 2;
    return swi_dims_equal(sw_dims_of(swi_step_shape(operands[0]).values, batch_rank),
                          sw_dims_of(swi_step_shape(operands[1]).values, batch_rank));
}

/* Given a dim, max and min also say where they found their value. */
static bool may_be_positions(const swi_step *reader) {
    return reader->dtype == SW_INT64 && is_among(reader, searches);
}

bool swi_reads_source_as_well(const swi_step *copy, const swi_step *reader,
                              const swi_step *const *operands, size_t count) {
    bool keeps_shape = copy->call.op == &swi_op_contiguous;
    if (is_among(reader, totals) && swi_call_has(&reader->call, SWI_REDUCES))
        return keeps_shape || (reader->rank == 0 && !may_be_positions(reader));
    if (!keeps_shape || !is_among(reader, products) || !is_plain_transpose(copy->parent))
        return false;
    return copy->rank == 2 ||
           (is_among(reader, batched_products) && have_one_batch(operands, count));
}

/* Writes the code that a fix starts from: the view that was copied, or else `name`. */
static void write_source(swi_text *code, const swi_step *source, const char *name) {
    if (source->effect == SWI_SHARED && source->call.op && source->call.op->layout)
        swi_call_write(code, &source->site, &source->call);
    else
        swi_text_add(code, name);
}

static void offer_to_leave_out(sw_finding *finding, const swi_step *copy, const swi_step *reader) {
    swi_fix *fix = &finding->fixes[finding->fix_count++];
    *fix = (swi_fix){.view.same_values = true};
    write_source(&fix->code, copy->parent, "input");
    swi_text_add(&fix->effect, "copies nothing; leave out ");
    swi_call_write_name(&fix->effect, &copy->site, &copy->call);
    swi_text_add(&fix->effect, ", since ");
    swi_call_write_name(&fix->effect, &reader->site, &reader->call);
    swi_text_add(&fix->effect, copy->call.op == &swi_op_contiguous
                                   ? " takes the tensor as it lies"
                                   : "() with no dim gives the same for any shape");
}

/* ---- A copy that is made again and again ---- */

static bool offer_to_copy_once(sw_finding *finding, const swi_copy_entry *copy) {
    bool converts = copy->dtype != copy->source->dtype;
    sw_memory_format format =
        copy->format == SW_PRESERVE_FORMAT && !converts ? SW_CONTIGUOUS_FORMAT : copy->format;
    swi_call once = converts ? swi_to_call(copy->dtype, format)
                             : (swi_call){.op = &swi_op_contiguous, .numbers = {format}};
    swi_call view = {0};
    if (copy->result && swi_call_has(&copy->result->call, SWI_REGROUPS))
        view = (swi_call){.op = &swi_op_view, .lists = {swi_step_shape(copy->result)}};
    sw_layout layout;
    swi_step_layout(copy->source, &layout);
    if (!converts && sw_layout_is_contiguous(&layout, format))
        return false;
    swi_text source = {0};
    write_source(&source, copy->source, copy->is_parameter ? "weight" : "input");
    swi_search search = swi_search_on(finding, copy->source, swi_text_string(&source));
    swi_try_fix(swi_search_before(search, &view),
                (swi_proposal){.calls = {once},
                               .same_values = true,
                               .remark = "make it once and keep it until its source changes"});
    swi_text_free_scratch(&source, &finding->message);
    return finding->fix_count > 0;
}

int64_t swi_fix_copies(sw_finding *finding, const swi_copy_tally *tally) {
    int64_t most = swi_divide_up(tally->nbytes, 2);
    if (tally->reader && !tally->was_needed && tally->needless_bytes >= most) {
        offer_to_leave_out(finding, tally->needless, tally->reader);
        return tally->nbytes;
    }
    if (tally->example.is_repeat && tally->repeated_bytes >= most &&
        offer_to_copy_once(finding, &tally->example))
        return tally->repeated_bytes;
    return 0;
}
