#include "watch/rules.h"

void swi_judge_view(const swi_step *step) {
    if (!step->parent)
        return;
    if (step->effect == SWI_SHARED && step->rank > step->parent->rank)
        swi_notice_realignment(step);
    if (swi_is_regrouping(step) && !step->site.is_indirect && step->numel > 0) {
        swi_judge_regrouping(step);
        swi_judge_view_of_copy(step);
    }
}
