/* Giving a finding its flows: the way that each tensor took, with the dims that lead to the fault.
 *
 * These do nothing unless a watch is open, or for a NULL step. The first flow to name a property
 * stays, and replaces one that names none. */
#ifndef SWI_EXPLAIN_FOLLOW_H
#define SWI_EXPLAIN_FOLLOW_H

#include "explain/claims.h"
#include "history/regrouping.h"

void swi_follow_property(sw_finding *finding, swi_blame property);

/* Follows dims that are in the wrong place, or that a call worked along. They are given as bits. */
void swi_follow_dims(sw_finding *finding, const swi_step *step, uint64_t dims);

/* An excerpt has no history. This returns the step that it was taken of, if that lies behind
 * `descendant`, which may be NULL, and else the excerpt. */
const swi_step *swi_original_of(const swi_step *excerpt, const swi_step *descendant);

/* Follows the axis that a regrouping was meant to move, up to that step and into whichever dims it
 * really went. */
void swi_follow_scramble(sw_finding *finding, const swi_step *step, swi_scramble found);

/* Follows the blamed claim and the one that it disagrees with. A weight comes second even if it is
 * blamed, since it is the other tensor that flows through the program. */
void swi_follow_claims(sw_finding *finding, const swi_claim *claims, size_t count, size_t blamed);

#endif
