/* The template of resampling along one axis. Wide entries are blended a few vectors at a time.
 * Narrow ones are blended in several lines at once, which shares the cost of their taps. */

SWI_SPECIALISED T OF(nothing)(swi_blend blend) {
    return blend == SWI_BLEND_MAXIMUM ? -INFINITY : -(T)0;
}

SWI_SPECIALISED V OF(blend_vector)(swi_blend blend, V total, V next, T weight) {
    if (blend != SWI_BLEND_MAXIMUM)
        return total + next * weight;
    typedef __typeof__(next > total) mask;       /* With CHOOSE's unsigned mask, gcc emits more. */
    mask wins = (next > total) | (next != next); /* NOLINT(misc-redundant-expression) */
    return (V)((wins & (mask)next) | (~wins & (mask)total));
}

/* Makes `count` vectors of an entry, which start at `starts`. */
SWI_SPECIALISED void OF(blend_vectors)(swi_blend blend, T *to, const T *from, const swi_taps *taps,
                                       int64_t step, const int64_t *starts, int count) {
    V totals[WIDE_VECTORS];
    UNROLLED for (int v = 0; v < count; v++) {
        totals[v] = SPLAT(OF(nothing)(blend));
    }
    for (int64_t t = 0; t < taps->count; t++) {
        T weight = blend == SWI_BLEND_WEIGHTED ? (T)taps->weights[t] : 1;
        UNROLLED for (int v = 0; v < count; v++) {
            V next = OF(load)(from + t * step + starts[v]);
            totals[v] = OF(blend_vector)(blend, totals[v], next, weight);
        }
    }
    T divisor = blend == SWI_BLEND_MEAN ? (T)taps->divisor : 1;
    UNROLLED for (int v = 0; v < count; v++) {
        OF(store)(to + starts[v], totals[v] / divisor);
    }
}

/* The last vector of an entry overlaps the one before it, if need be. */
SWI_SPECIALISED void OF(blend_wide_line)(swi_blend blend, const swi_resampling *job, T *to,
                                         const T *from) {
    int64_t width = job->width, last = width - LANES, step = job->dilation * width;
    for (const swi_taps *taps = job->taps; taps < job->taps + job->to_entries; taps++) {
        const T *first = from + (taps->first - job->origin) * width;
        int64_t i = 0;
        for (; i + 2 * LANES < width; i += WIDE_VECTORS * LANES) {
            int64_t starts[] = {i, i + LANES, swi_min(i + 2 * LANES, last),
                                swi_min(i + 3 * LANES, last)};
            OF(blend_vectors)(blend, to, first, taps, step, starts, WIDE_VECTORS);
        }
        if (i < width)
            OF(blend_vectors)
        (blend, to, first, taps, step, (int64_t[]){swi_min(i, last), last}, 2);
        to += width;
    }
}

/* Makes one number of each entry, in several lines. */
SWI_SPECIALISED void OF(blend_narrow_lines)(swi_blend blend, const swi_resampling *job, T *to,
                                            const T *from, int lines) {
    int64_t width = job->width, step = job->dilation * width;
    int64_t to_line = job->to_entries * width, from_line = job->from_entries * width;
    for (const swi_taps *taps = job->taps; taps < job->taps + job->to_entries; taps++) {
        const T *first = from + (taps->first - job->origin) * width;
        T totals[NARROW_LINES];
        UNROLLED for (int n = 0; n < lines; n++) {
            totals[n] = OF(nothing)(blend);
        }
        for (int64_t t = 0; t < taps->count; t++) {
            T weight = blend == SWI_BLEND_WEIGHTED ? (T)taps->weights[t] : 1;
            UNROLLED for (int n = 0; n < lines; n++) {
                T next = first[t * step + n * from_line];
                if (blend != SWI_BLEND_MAXIMUM)
                    totals[n] += next * weight;
                else if (__builtin_expect(next != next, 0))
                    totals[n] = next;
                else
                    totals[n] = next > totals[n] ? next : totals[n];
            }
        }
        T divisor = blend == SWI_BLEND_MEAN ? (T)taps->divisor : 1;
        UNROLLED for (int n = 0; n < lines; n++) {
            to[n * to_line] = totals[n] / divisor;
        }
        to += width;
    }
}

SWI_SPECIALISED void OF(blend_lines)(swi_blend blend, const swi_resampling *job) {
    for (int64_t line = 0, lines; line < job->lines; line += lines) {
        T *to = (T *)job->to + line * job->to_entries * job->width;
        const T *from = (const T *)job->from + line * job->from_entries * job->width;
        lines = job->width < LANES && line + NARROW_LINES <= job->lines ? NARROW_LINES : 1;
        if (job->width >= LANES)
            OF(blend_wide_line)(blend, job, to, from);
        for (int64_t i = 0; job->width < LANES && i < job->width; i++) {
            if (lines == NARROW_LINES)
                OF(blend_narrow_lines)(blend, job, to + i, from + i, NARROW_LINES);
            else
                OF(blend_narrow_lines)(blend, job, to + i, from + i, 1);
        }
    }
}

static void OF(resample)(const swi_resampling *shared) {
    const swi_resampling job = *shared;
    if (job.blend == SWI_BLEND_MAXIMUM)
        OF(blend_lines)(SWI_BLEND_MAXIMUM, &job);
    else if (job.blend == SWI_BLEND_MEAN)
        OF(blend_lines)(SWI_BLEND_MEAN, &job);
    else
        OF(blend_lines)(SWI_BLEND_WEIGHTED, &job);
}
