/* Whether layouts touch the same memory.
 *
 * Both questions reduce to one: has  c1 x1 + ... + cn xn = target  a solution in integers with
 * 0 <= xi <= limit_i, where every ci > 0?
 *
 * Two layouts. The bytes of a are  low_a + sum |stride| i + u,  for indices i and u below the
 * element size, counting each index from whichever end lies lower in memory. Those of b, counted
 * from the top instead, are  high_b - sum |stride| j - v.  They meet when
 *     sum |stride| i + u + sum |stride| j + v = high_b - low_a.
 *
 * One layout. Two elements share a slot when  sum |stride_k| d_k = 0  for differences d that are
 * not all zero, with |d_k| < size_k. Let m be the first dim with d_m != 0; swapping the elements
 * makes d_m >= 1. Putting x_m = d_m - 1, and x_k = d_k + (size_k - 1) for k > m, gives the form
 * above, once for each m.
 *
 * The problem is NP-complete, so the search has a budget. It tries values for the largest
 * coefficient first, and two facts leave very few to try for the strides of real tensors: the
 * remainder must not exceed what the other terms can reach, and must be a multiple of their
 * greatest common divisor. */
#include "layout/layout.h"

typedef struct {
    int64_t coefficient, limit;
    int64_t reach, divisor; /* of this term and all smaller ones together */
} term;

typedef struct {
    term terms[2 * SW_MAX_DIMS + 2]; /* in ascending order of coefficient */
    int count;
    int64_t budget;
    bool overflowed;
} equation;

static void add_term(equation *problem, int64_t coefficient, int64_t limit) {
    if (coefficient == 0 || limit == 0)
        return;
    int place = problem->count++;
    for (; place > 0 && problem->terms[place - 1].coefficient > coefficient; place--)
        problem->terms[place] = problem->terms[place - 1];
    problem->terms[place] = (term){.coefficient = coefficient, .limit = limit};
}

/* Terms c x and k c y, where x reaches at least k - 1, together give every multiple of c up to
 * their joint reach, and so are one term. This makes any dense layout a single term. */
static void simplify(equation *problem) {
    int kept = 0;
    for (int i = 0; i < problem->count; i++) {
        term next = problem->terms[i], *last = kept ? &problem->terms[kept - 1] : NULL;
        int64_t span, ratio = last ? next.coefficient / last->coefficient : 0;
        if (!swi_multiply(next.coefficient, next.limit, &span) ||
            !swi_add(span, last ? last->reach : 0, &next.reach)) {
            problem->overflowed = true;
            return;
        }
        if (last && next.coefficient % last->coefficient == 0 && last->limit >= ratio - 1) {
            last->limit += ratio * next.limit;
            last->reach = next.reach;
        } else {
            next.divisor = swi_common_divisor(next.coefficient, last ? last->divisor : 0);
            problem->terms[kept++] = next;
        }
    }
    problem->count = kept;
}

static int64_t multiply_modulo(int64_t a, int64_t b, int64_t modulus) {
    uint64_t product = 0;
    for (uint64_t power = (uint64_t)a; b; b >>= 1, power = 2 * power % (uint64_t)modulus)
        if (b & 1)
            product = (product + power) % (uint64_t)modulus;
    return (int64_t)product;
}

/* The x from 0 to modulus - 1 with a x = 1 (mod modulus), by Euclid's extended algorithm. */
static int64_t inverse_modulo(int64_t a, int64_t modulus) {
    int64_t x = 0, next_x = 1;
    for (int64_t r = modulus, next_r = a % modulus; next_r;) {
        int64_t quotient = r / next_r, following_r = r % next_r;
        int64_t following_x = following_r ? x - quotient * next_x : 0;
        r = next_r, next_r = following_r;
        x = next_x, next_x = following_x;
    }
    return x < 0 ? x + modulus : x;
}

/* Whether the `count` smallest terms can add up to `target`. */
static sw_overlap search(equation *problem, int count, int64_t target) {
    if (count == 0)
        return target == 0 ? SW_OVERLAP_YES : SW_OVERLAP_NO;
    const term *top = &problem->terms[count - 1];
    if (target < 0 || target > top->reach || target % top->divisor)
        return SW_OVERLAP_NO;
    if (count == 1)
        return SW_OVERLAP_YES;
    /* The rest must make target - c x, so c x = target (mod their divisor): x is `residue` modulo
     * `period`. */
    const term *rest = top - 1;
    int64_t period = rest->divisor / top->divisor;
    int64_t residue = multiply_modulo(inverse_modulo(top->coefficient / top->divisor, period),
                                      target / top->divisor % period, period);
    int64_t least = swi_divide_up(swi_max(target - rest->reach, 0), top->coefficient);
    int64_t most = swi_min(top->limit, target / top->coefficient);
    if (most < residue)
        return SW_OVERLAP_NO;
    for (int64_t x = most - (most - residue) % period; x >= least; x -= period) {
        if (problem->budget <= 0)
            return SW_OVERLAP_MAYBE;
        problem->budget--;
        sw_overlap found = search(problem, count - 1, target - top->coefficient * x);
        if (found != SW_OVERLAP_NO)
            return found;
    }
    return SW_OVERLAP_NO;
}

static sw_overlap solve(equation *problem, int64_t target) {
    simplify(problem);
    return problem->overflowed ? SW_OVERLAP_MAYBE : search(problem, problem->count, target);
}

/* The first and last bytes of a layout that is not empty; false if they overflow. */
static bool byte_range(const sw_layout *layout, int64_t element_size, int64_t base, int64_t *low,
                       int64_t *high) {
    return swi_layout_reach(layout, low, high) && swi_multiply(*low, element_size, low) &&
           swi_multiply(*high, element_size, high) && swi_add(*high, element_size - 1, high) &&
           swi_add(*low, base, low) && swi_add(*high, base, high);
}

static void add_byte_terms(equation *problem, const sw_layout *layout, int64_t element_size) {
    add_term(problem, 1, element_size - 1);
    for (int d = 0; d < layout->rank; d++)
        if (layout->shape[d] > 1)
            add_term(problem, swi_abs(layout->strides[d]) * element_size, layout->shape[d] - 1);
}

sw_overlap swi_overlap_at(const sw_layout *a, int64_t a_element_size, const sw_layout *b,
                          int64_t b_element_size, int64_t distance, int64_t budget) {
    if (sw_layout_numel(a) == 0 || sw_layout_numel(b) == 0 || a_element_size < 1 ||
        b_element_size < 1)
        return SW_OVERLAP_NO;
    int64_t a_low, a_high, b_low, b_high, target;
    if (!byte_range(a, a_element_size, 0, &a_low, &a_high) ||
        !byte_range(b, b_element_size, distance, &b_low, &b_high))
        return SW_OVERLAP_MAYBE;
    if (a_high < b_low || b_high < a_low)
        return SW_OVERLAP_NO;
    equation problem;
    problem.count = 0;
    problem.budget = budget;
    problem.overflowed = !swi_subtract(b_high, a_low, &target);
    add_byte_terms(&problem, a, a_element_size);
    add_byte_terms(&problem, b, b_element_size);
    return solve(&problem, target);
}

sw_overlap sw_layout_overlap(const sw_layout *a, int64_t a_element_size, const sw_layout *b,
                             int64_t b_element_size, int64_t budget) {
    return swi_overlap_at(a, a_element_size, b, b_element_size, 0, budget);
}

/* Whether two elements share a slot and differ first in dim order[m], where `order` runs from the
 * fastest dim, and so "later" dims come earlier in it. */
static sw_overlap collide_at(const sw_layout *layout, const int *order, int m, equation *problem) {
    int64_t stride = swi_abs(layout->strides[order[m]]), target = -stride;
    problem->count = 0;
    add_term(problem, stride, layout->shape[order[m]] - 2);
    for (int k = 0; k < m; k++) {
        int64_t steps = layout->shape[order[k]] - 1, step = swi_abs(layout->strides[order[k]]);
        add_term(problem, step, swi_multiply_saturating(2, steps));
        target += step * steps;
    }
    return target < 0 ? SW_OVERLAP_NO : solve(problem, target);
}

sw_overlap sw_layout_self_overlap(const sw_layout *layout, int64_t budget) {
    if (sw_layout_is_dense(layout))
        return SW_OVERLAP_NO;
    for (int d = 0; d < layout->rank; d++)
        if (layout->shape[d] > 1 && layout->strides[d] == 0)
            return SW_OVERLAP_YES;
    int order[SW_MAX_DIMS];
    sw_layout_order(layout, order);
    equation problem;
    problem.budget = budget;
    problem.overflowed = false;
    for (int m = 0; m < layout->rank; m++) {
        if (layout->shape[order[m]] == 1)
            continue;
        sw_overlap found = collide_at(layout, order, m, &problem);
        if (found != SW_OVERLAP_NO)
            return found;
    }
    return SW_OVERLAP_NO;
}
