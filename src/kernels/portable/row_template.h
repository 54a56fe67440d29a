/* The template of the row kernels. */

/* ---- Softmax ---- */

/* Returns the greatest element. It may pass over a NaN, which then spoils the sum of
 * exponentials. */
SWI_SPECIALISED T OF(peak)(const T *in, int64_t count) {
    V peak = SPLAT(-INFINITY);
    for (; count >= 2 * LANES; count -= 2 * LANES, in += 2 * LANES)
        peak = GREATER(GREATER(OF(load)(in), OF(load)(in + LANES)), peak);
    EACH_VECTOR(count, peak = GREATER(OF(pad)(GET(in), n, -INFINITY), peak));
    return OF(fold)(peak, false);
}

/* Returns the sum of exp(in - peak), whose terms go to `out` if `keeps`. */
SWI_SPECIALISED double OF(exponentials)(T *out, const T *in, int64_t count, T peak, bool keeps) {
    double total = 0;
    for (int64_t done = 0; done < count; done += LONGEST_SUM) {
        V sum = {0};
        EACH_VECTOR(swi_min(LONGEST_SUM, count - done), {
            V term = OF(exp_nonpositive)(OF(pad)(GET(in + done) - peak, n, -INFINITY));
            sum += term;
            if (keeps)
                PUT(out + done, term);
        });
        total += OF(fold)(sum, true);
    }
    return total;
}

/* Reading back part of a vector that was just written stalls, so this row stays in a register. */
SWI_SPECIALISED void OF(softmax_vector)(T *out, const T *in, int64_t count, bool is_log) {
    V x = OF(pad)(OF(load_part)(in, count), count, -INFINITY);
    V shifted = x - OF(fold)(x, false), terms = OF(exp_nonpositive)(shifted);
    T total = OF(fold)(terms, true);
    OF(store_part)(out, is_log ? shifted - OF(log)(total) : terms / total, count);
}

/* A long row takes the same passes a stretch at a time, so that it can be abandoned. */
SWI_OUT_OF_LINE void OF(softmax_long_row)(T *out, const T *in, int64_t count, bool is_log) {
    T peak = -INFINITY;
    SWI_EACH_STRETCH (first, stop, count) {
        T own = OF(peak)(in + first, stop - first);
        peak = own > peak ? own : peak;
    }
    double total = 0;
    SWI_EACH_STRETCH (first, stop, count)
        total += OF(exponentials)(out + first, in + first, stop - first, peak, !is_log);
    T log_total = OF(log)((T)total), share = 1 / (T)total;
    SWI_EACH_STRETCH (first, stop, count)
        EACH_VECTOR(stop - first, PUT(out + first, is_log ? GET(in + first) - peak - log_total
                                                          : GET(out + first) * share));
}

static void OF(softmax_row)(void *out, const void *in, int64_t count, bool is_log) {
    if (count <= LANES) {
        OF(softmax_vector)(out, in, count, is_log);
        return;
    }
    if (count > SWI_STRETCH) {
        OF(softmax_long_row)(out, in, count, is_log);
        return;
    }
    T peak = OF(peak)(in, count);
    if (is_log) {
        T log_total = OF(log)((T)OF(exponentials)(NULL, in, count, peak, false));
        EACH_VECTOR(count, PUT(out, GET(in) - peak - log_total));
    } else {
        T share = 1 / (T)OF(exponentials)(out, in, count, peak, true);
        EACH_VECTOR(count, PUT(out, GET(out) * share));
    }
}

static void OF(softmax_columns)(void *out, const void *in, int64_t rows, int64_t columns,
                                int64_t pitch, bool is_log) {
    V peaks[SWI_SOFTMAX_COLUMNS / LANES], sums[SWI_SOFTMAX_COLUMNS / LANES];
    V losses[SWI_SOFTMAX_COLUMNS / LANES]; /* These are Kahan's compensations. */
    const T *from = in;
    T *to = out;
    for (int64_t k = 0; k * LANES < columns; k++) {
        peaks[k] = SPLAT(-INFINITY);
        sums[k] = losses[k] = SPLAT(0);
    }
    SWI_EACH_STRETCH (first, stop, rows)
        for (int64_t row = first * pitch; row < stop * pitch; row += pitch)
            EACH_VECTOR(columns, peaks[i / LANES] = GREATER(GET(from + row), peaks[i / LANES]));
    SWI_EACH_STRETCH (first, stop, rows)
        for (int64_t row = first * pitch; row < stop * pitch; row += pitch)
            EACH_VECTOR(columns, {
                V shifted = GET(from + row) - peaks[i / LANES], term = OF(exp_nonpositive)(shifted);
                V owed = term + losses[i / LANES], sum = sums[i / LANES] + owed;
                losses[i / LANES] = owed - (sum - sums[i / LANES]);
                sums[i / LANES] = sum;
                PUT(to + row, is_log ? shifted : term);
            });
    for (int64_t j = 0; is_log && j < columns; j++)
        sums[j / LANES][j % LANES] = OF(log)(sums[j / LANES][j % LANES]);
    for (int64_t k = 0; !is_log && k * LANES < columns; k++)
        sums[k] = 1 / sums[k];
    SWI_EACH_STRETCH (first, stop, rows)
        for (int64_t row = first * pitch; row < stop * pitch; row += pitch)
            EACH_VECTOR(columns, PUT(to + row, is_log ? GET(to + row) - sums[i / LANES]
                                                      : GET(to + row) * sums[i / LANES]));
}

static double OF(softmax_piece)(void *scores, int64_t count, swi_running_softmax *softmax) {
    T own = OF(peak)(scores, count), peak = own > softmax->peak ? own : (T)softmax->peak;
    double shrinkage = softmax->total > 0 && peak > softmax->peak ? exp(softmax->peak - peak) : 1;
    softmax->peak = peak;
    softmax->total = softmax->total * shrinkage +
                     OF(exponentials)(scores, scores, count, peak == -INFINITY ? 0 : peak, true);
    return shrinkage;
}

static void OF(scale_and_add)(void *out, double factor, const void *addend, int64_t count) {
    if (addend)
        EACH_VECTOR(count, PUT(out, MULTIPLY_ADD(GET(out), SPLAT(factor), GET(addend))));
    else
        EACH_VECTOR(count, PUT(out, GET(out) * SPLAT(factor)));
}

static void OF(mask_scores)(void *scores, const void *mask, int64_t count) {
    EACH_VECTOR(count, PUT(scores, CHOOSE(GET(mask) == SPLAT(0), SPLAT(-INFINITY), GET(scores))));
}

/* ---- Normalising ---- */

/* Returns the sum of in - centre, or of its square. */
SWI_SPECIALISED double OF(moment)(const T *in, int64_t count, T centre, bool squares) {
    double total = 0;
    for (int64_t done = 0; done < count; done += LONGEST_SUM) {
        V sums[2] = {{0}};
        int64_t left = swi_min(LONGEST_SUM, count - done);
        const T *next = in + done;
        for (; left >= 2 * LANES; left -= 2 * LANES, next += 2 * LANES)
            for (int k = 0; k < 2; k++) {
                V x = OF(load)(next + k * LANES) - centre;
                sums[k] += squares ? x * x : x;
            }
        EACH_VECTOR(left, {
            V x = OF(pad)(GET(next) - centre, n, 0);
            sums[0] += squares ? x * x : x;
        });
        total += OF(fold)(sums[0] + sums[1], true);
    }
    return total;
}

SWI_SPECIALISED void OF(standardize)(T *out, const T *in, const T *weight, const T *bias,
                                     int64_t count, T mean, T scale) {
    EACH_VECTOR(count, {
        V x = (GET(in) - mean) * scale;
        x = weight ? x * GET(weight) : x;
        PUT(out, bias ? x + GET(bias) : x);
    });
}

SWI_OUT_OF_LINE void OF(normalize_long_row)(T *out, const T *in, const T *weight, const T *bias,
                                            int64_t count, double epsilon) {
    double sum = 0, squares = 0;
    SWI_EACH_STRETCH (first, stop, count)
        sum += OF(moment)(in + first, stop - first, 0, false);
    T mean = (T)sum / (T)count;
    SWI_EACH_STRETCH (first, stop, count)
        squares += OF(moment)(in + first, stop - first, mean, true);
    T scale = 1 / OF(sqrt)((T)squares / (T)count + (T)epsilon);
    SWI_EACH_STRETCH (first, stop, count)
        OF(standardize)
    (out + first, in + first, weight ? weight + first : NULL, bias ? bias + first : NULL,
     stop - first, mean, scale);
}

static void OF(normalize_row)(void *out, const void *in, const void *weight, const void *bias,
                              int64_t count, double epsilon) {
    if (count > SWI_STRETCH) {
        OF(normalize_long_row)(out, in, weight, bias, count, epsilon);
        return;
    }
    T mean = (T)OF(moment)(in, count, 0, false) / (T)count;
    T variance = (T)OF(moment)(in, count, mean, true) / (T)count + (T)epsilon;
    OF(standardize)(out, in, weight, bias, count, mean, 1 / OF(sqrt)(variance));
}

/* ---- Recurrent cells, whose gates are in PyTorch's order ---- */

#define FROM_INPUT(gate) GET((const T *)step.from_input + (gate)*step.size)
#define FROM_HIDDEN(gate) GET((const T *)step.from_hidden + (gate)*step.size)
#define GATE(gate) (FROM_INPUT(gate) + FROM_HIDDEN(gate))

static void OF(lstm_step)(const swi_cell_step *shared) {
    const swi_cell_step step = *shared;
    EACH_VECTOR(step.size, {
        V kept = OF(sigmoid)(GATE(1)) * GET(step.cell);
        V cell = MULTIPLY_ADD(OF(sigmoid)(GATE(0)), OF(tanh)(GATE(2)), kept);
        PUT(step.cell, cell);
        PUT(step.hidden, OF(sigmoid)(GATE(3)) * OF(tanh)(cell));
    });
}

static void OF(gru_step)(const swi_cell_step *shared) {
    const swi_cell_step step = *shared;
    EACH_VECTOR(step.size, {
        V fresh = OF(tanh)(MULTIPLY_ADD(OF(sigmoid)(GATE(0)), FROM_HIDDEN(2), FROM_INPUT(2)));
        PUT(step.hidden, MULTIPLY_ADD(OF(sigmoid)(GATE(1)), GET(step.hidden) - fresh, fresh));
    });
}

/* ---- Losses ---- */

static double OF(squared_error)(const void *a, const void *b, int64_t count) {
    double total = 0;
    for (int64_t done = 0; done < count; done += LONGEST_SUM) {
        const T *left = (const T *)a + done, *right = (const T *)b + done;
        V sum = {0};
        EACH_VECTOR(swi_min(count - done, LONGEST_SUM), {
            V gap = GET(left) - GET(right);
            sum += gap * gap;
        });
        total += OF(fold)(sum, true);
    }
    return total;
}

static const swi_row_kernels OF(row_kernels) = {
    .softmax_row = OF(softmax_row),
    .softmax_columns = OF(softmax_columns),
    .softmax_piece = OF(softmax_piece),
    .normalize_row = OF(normalize_row),
    .scale_and_add = OF(scale_and_add),
    .mask_scores = OF(mask_scores),
    .squared_error = OF(squared_error),

    .lstm_step = OF(lstm_step),
    .gru_step = OF(gru_step),
};
