/* Data that contradicts the input which a model was declared for. */
#include <stridewise/watch.h>

#include "base/escape.h"
#include "explain/claims.h"
#include "explain/fix.h"
#include "tensor/tensor.h"
#include "watch/rules.h"

enum {
    RANKS_DIFFER = -1,
    NOTHING_DIFFERS = 0 /* The first dim is the batch, which may have any size. */
};

static int first_contradiction(sw_dims data, sw_dims declared) {
    if (data.count != declared.count)
        return RANKS_DIFFER;
    for (size_t d = 1; d < data.count; d++)
        if (data.values[d] != declared.values[d] && !swi_is_unknown_size(data.values[d]) &&
            !swi_is_unknown_size(declared.values[d]))
            return (int)d;
    return NOTHING_DIFFERS;
}

static bool fits_declaration(const swi_search *search, const sw_layout *changed, sw_dtype dtype,
                             sw_layout *result) {
    (void)dtype;
    *result = *changed;
    /* The batch may have another dim's size by chance, and stays first. */
    bool keeps_batch = changed->rank != search->operand->rank ||
                       changed->shape[0] == swi_step_size(search->operand, 0);
    return keeps_batch && first_contradiction(swi_shape(changed),
                                              swi_step_shape(search->context)) == NOTHING_DIFFERS;
}

static void propose_fixes(sw_finding *finding, const swi_step *data, const swi_step *declared) {
    swi_search search = swi_search_on(finding, data, "x");
    search.retry = fits_declaration;
    search.context = declared;
    if (data->rank < declared->rank)
        swi_try_unsqueezes(search);
    else if (data->rank > declared->rank)
        swi_try_squeezes(search, NULL);
    for (int d = data->rank - 1; d > 0 && data->rank == declared->rank; d--)
        if (swi_try_moves(search, d, swi_step_size(declared, d)))
            break;
}

static void word(sw_finding *finding, const sw_site *site, const swi_step *data,
                 const swi_step *declared, int dim) {
    swi_text_plain(&finding->message, site && site->module ? site->module : "the model");
    swi_text_tuples(&finding->message, " was built for inputs of shape {}, and gets {}",
                    SWI_TUPLES(swi_step_shape(declared), swi_step_shape(data)));
    sw_fault fault = dim == RANKS_DIFFER ? SW_FAULT_RANK : SW_FAULT_SIZE;
    swi_claim claims[] = {
        {.property = {.step = data, .fault = fault, .dims = {dim}}, .name = "the data"},
        {.property = {.step = declared, .fault = fault, .dims = {dim}},
         .name = "the declared input",
         .standing = SWI_WEIGHT}};
    swi_word_claims(finding, claims, SWI_COUNT(claims), true);
    propose_fixes(finding, data, declared);
}

sw_error *sw_watch_declared_at(const sw_site *site, const sw_tensor *data,
                               const sw_tensor *declared, bool has_failed) {
    swi_attempt attempt = {.site = site,
                           .call = &(swi_call){.form = "the model", .verb = "compare the shapes"}};
    if (swi_failed(data) || swi_failed(declared))
        return swi_error_of(&attempt, swi_failed(data) ? data : declared);
    int dim = first_contradiction(swi_step_shape(data->step), swi_step_shape(declared->step));
    sw_error draft;
    if (dim == NOTHING_DIFFERS)
        return NULL;
    if (has_failed) {
        swi_error_begin(&draft, &attempt, SW_RUNTIME_ERROR, SW_SIZE_MISMATCH);
        word(&draft.finding, site, data->step, declared->step, dim);
        return swi_error_finish(&draft);
    }
    if (swi_is_watching() && swi_warning_begin(&draft, &attempt, SW_SIZE_MISMATCH)) {
        word(&draft.finding, site, data->step, declared->step, dim);
        swi_text_add(&draft.finding.because, "\nno layer refuses it, so the model runs on");
        swi_warning_finish(&draft, &attempt);
    }
    return NULL;
}
