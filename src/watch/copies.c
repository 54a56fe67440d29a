#include "watch/copies.h"

#include "explain/since.h"
#include "report/report.h"

static const swi_step *retained(const swi_step *step) {
    return step ? swi_step_retain(step) : NULL;
}

static void release_steps(swi_copy_entry copy) {
    swi_step_release((swi_step *)copy.source);
    swi_step_release((swi_step *)copy.result);
}

static bool is_better_example(const swi_copy_entry *copy, const swi_copy_entry *example) {
    if (!copy->source || !example->source)
        return copy->source != NULL;
    return copy->is_repeat != example->is_repeat ? copy->is_repeat : copy->nbytes > example->nbytes;
}

void swi_copy_tally_add(swi_copy_tally *tally, const swi_copy_entry *copy) {
    tally->nbytes = swi_add_saturating(tally->nbytes, copy->nbytes);
    if (copy->timing != SW_UNTIMED) {
        tally->seconds += copy->seconds;
        tally->timed_calls++;
        tally->equivalent_calls += copy->timing == SW_TIMED_BY_EQUIVALENT;
    }
    if (copy->is_repeat)
        tally->repeated_bytes = swi_add_saturating(tally->repeated_bytes, copy->nbytes);
    if (!copy->is_hidden || !is_better_example(copy, &tally->example))
        return;
    swi_copy_entry old = tally->example;
    tally->example = *copy;
    tally->example.source = retained(copy->source);
    tally->example.result = retained(copy->result);
    release_steps(old);
}

void swi_copy_tally_judge(swi_copy_tally *tally, const swi_step *copy, const swi_step *reader) {
    tally->was_needed |= !reader;
    if (!reader)
        return;
    tally->needless_bytes = swi_add_saturating(tally->needless_bytes, swi_step_nbytes(copy));
    if (!tally->reader) {
        tally->needless = swi_step_retain(copy);
        tally->reader = swi_step_retain(reader);
    }
}

/* Returns the property of the source's layout that forced the copy, or none. */
static swi_blame obstacle_of(const swi_copy_entry *copy) {
    const swi_step *source = copy->source, *result = copy->result;
    if (!source || source->dtype != copy->dtype)
        return (swi_blame){0};
    sw_layout layout, view;
    sw_refusal why;
    swi_step_layout(source, &layout);
    if (result && swi_call_has(&result->call, SWI_REGROUPS) &&
        !sw_layout_view(&layout, swi_step_shape(result), &view, &why))
        return (swi_blame){.step = source, .fault = why.fault, .dims = {why.dims[0], why.dims[1]}};
    return swi_first_gap(source);
}

/* The cause and the fix are drafted as a finding's would be. */
void swi_copy_tally_report(const swi_copy_tally *tally, sw_copy_record record, sw_report *report) {
    sw_error draft = {.count = 1,
                      .finding = {.kind = SW_HIDDEN_COPY, .severity = SW_SEVERITY_NOTE}};
    swi_place_copy(&draft.finding.site, &record.site);
    swi_blame origin = swi_blame_culprit(obstacle_of(&tally->example));
    if (origin.step) {
        swi_place_set(&draft.finding.cause, &origin.step->site, &origin.step->call);
        swi_write_origin(&draft.finding.since, origin);
    }
    record.avoidable_bytes = swi_fix_copies(&draft.finding, tally);
    sw_error *advice = swi_error_finish(&draft);
    report->failed |= advice == &swi_out_of_memory_error;
    const sw_fix *fix = sw_finding_fix(&advice->finding, 0);
    record.fix = fix ? *fix : (sw_fix){0};
    record.since = sw_finding_since(&advice->finding);
    record.cause = *sw_finding_cause(&advice->finding);
    record.cause.source = NULL;
    record.nbytes = tally->nbytes;
    sw_report_add_copies(report, &record);
    sw_error_release(advice);
}

void swi_copy_tally_clear(swi_copy_tally *tally) {
    release_steps(tally->example);
    swi_step_release(tally->needless);
    swi_step_release(tally->reader);
    *tally = (swi_copy_tally){0};
}
