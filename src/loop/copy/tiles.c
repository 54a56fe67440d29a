/* Copying tile by tile. */
#include <stdatomic.h>
#include <string.h>

#include "base/pool.h"
#include "base/workspace.h"
#include "loop/copy/tiling.h"
#include "loop/copy/writer.h"

enum {
    LONG_RUN = 64, /* A run of so many elements repays a conversion of its own. */
    PIECE = 1024   /* So many bytes are streamed between two prefetches. */
};

typedef struct tiled_copy {
    atomic_bool lacks_stage;
    swi_walk rest;
    swi_kernel_choice choice;
    swi_tiling tiling;
} tiled_copy;

typedef struct placed_tile {
    char *to;
    const char *from;
    const swi_tile_form *form;
    bool follows, is_followed; /* A neighbouring tile shares a margin with this one. */
} placed_tile;

static placed_tile place_tile(const swi_tiling *tiling, const swi_odometer *at) {
    const swi_walk *tiles = &tiling->tiles;
    int form = 0;
    for (int cut = 0; cut < 2 && tiling->cuts[cut] >= 0; cut++)
        if (at->index[tiling->cuts[cut]] == tiles->axes[tiling->cuts[cut]].size - 1)
            form |= 1 << cut;
    return (placed_tile){.to = tiles->data[SWI_TO] + at->offsets[SWI_TO],
                         .from = tiles->data[SWI_FROM] + at->offsets[SWI_FROM],
                         .form = &tiling->forms[form],
                         .follows = tiling->margin && at->index[tiling->cuts[0]] > 0,
                         .is_followed = tiling->margin && !(form & 1)};
}

/* Takes the first chunks off a list, to be spread over `nbytes` of work. */
static swi_lookahead take_chunks(swi_lookahead *left, int64_t count, int64_t nbytes) {
    swi_lookahead taken = *left;
    taken.end = left->next += count;
    taken.interval = count ? nbytes / count : 0;
    return taken;
}

static int64_t chunks_in(const swi_lookahead *list) {
    return list->end - list->next;
}

static void run_kernel(const swi_tiling *tiling, swi_tile *tile, swi_lookahead *left,
                       int64_t chunks) {
    tile->ahead = take_chunks(left, chunks, tile->slices * tile->rows * tile->columns * tile->size);
    if (tiling->pattern)
        tiling->plan->kernels->shuffle_tile(tile, tiling->pattern);
    else
        tiling->plan->kernels->copy_tile(tile);
}

static int64_t to_next_line(const char *address) {
    return (int64_t)(-(uintptr_t)address % SWI_CACHE_LINE);
}

/* The part of a line at either end of a run is not streamed, so that line has to be read. */
static void prefetch_ends(const placed_tile *placed, int64_t nbytes) {
    for (int64_t run = 0; run < placed->form->run_count; run++) {
        const char *to = placed->to + placed->form->runs[run];
        if (!placed->follows && to_next_line(to))
            swi_prefetch(to, 0);
        if (!placed->is_followed && to_next_line(to + nbytes))
            swi_prefetch(to, nbytes);
    }
}

/* Streaming part of a line is slow. So each run moves the boundary between two tiles on to its next
 * line, and the margin supplies the bytes. */
static void stream_runs(const swi_tiling *tiling, const placed_tile *placed, const char *stage,
                        swi_lookahead *left) {
    const swi_tile_form *form = placed->form;
    int64_t pitch = form->run_items * tiling->plan->to_size, own = pitch - tiling->margin;
    swi_lookahead ahead = take_chunks(left, chunks_in(left), pitch * form->run_count);
    for (int64_t run = 0; run < form->run_count; run++, stage += pitch) {
        char *to = placed->to + form->runs[run];
        int64_t done = placed->follows ? to_next_line(to) : 0;
        int64_t end = placed->is_followed ? own + to_next_line(to + own) : pitch;
        for (int64_t stop; done < end; done = stop) {
            stop = end - done < 2 * PIECE ? end : done + PIECE + to_next_line(to + done);
            swi_look_ahead(&ahead, stop - done);
            tiling->plan->kernels->stream(to + done, stage + done, stop - done);
        }
    }
}

static void write_runs(const swi_copy_plan *plan, const placed_tile *placed, const char *stage,
                       bool is_converted, swi_lookahead *left) {
    const swi_tile_form *form = placed->form;
    int64_t pitch = form->run_items * (is_converted ? plan->to_size : plan->from_size);
    swi_lookahead ahead = take_chunks(left, chunks_in(left), pitch * form->run_count);
    for (int64_t run = 0; run < form->run_count; run++, stage += pitch) {
        char *to = placed->to + form->runs[run];
        swi_look_ahead(&ahead, pitch);
        if (!is_converted)
            swi_write(plan, to, stage, form->run_items);
        else if (plan->to_step == plan->to_size)
            memcpy(to, stage, (size_t)pitch);
        else
            plan->kernels->copy_run(to, plan->to_step, stage, plan->to_size, form->run_items,
                                    plan->to_size);
    }
}

/* Long runs are converted straight into the destination, and others all at once on the stage. */
static void copy_through_stage(const swi_tiling *tiling, const placed_tile *placed, swi_tile *tile,
                               char *stage, swi_lookahead *left) {
    const swi_copy_plan *plan = tiling->plan;
    const swi_tile_form *form = placed->form;
    char *ready = tile->to = stage;
    if (plan->streams)
        prefetch_ends(placed, form->run_items * plan->to_size);
    run_kernel(tiling, tile, left, chunks_in(left) / 2);
    bool is_converted = plan->to_dtype == plan->from_dtype;
    if (!is_converted && (plan->streams || form->run_items * plan->item_elements < LONG_RUN)) {
        int64_t items = form->run_items * form->run_count;
        ready += items * plan->from_size;
        ready += to_next_line(ready);
        swi_convert(ready, plan->to_dtype, stage, plan->from_dtype, items * plan->item_elements);
        is_converted = true;
    }
    if (plan->streams)
        stream_runs(tiling, placed, ready, left);
    else
        write_runs(plan, placed, ready, is_converted, left);
}

static void copy_range(void *context, int64_t begin, int64_t end) {
    tiled_copy *job = context;
    const swi_tiling *tiling = &job->tiling;
    char *stage = tiling->staged ? swi_workspace_take(SWI_STAGE_CAPACITY) : NULL;
    if (tiling->staged && !stage) {
        job->lacks_stage = true;
        return;
    }
    swi_odometer at;
    swi_seek(&at, tiling->tiles.axes, tiling->tiles.rank, begin);
    for (placed_tile next = place_tile(tiling, &at); begin++ < end;) {
        const placed_tile placed = next;
        swi_advance(&at);
        next = place_tile(tiling, &at);
        const int64_t *chunks = next.form->chunks;
        swi_next_tile coming = {
            .from = next.from, .to = next.to, .first_of_to = chunks + next.form->source_chunks};
        swi_lookahead ahead = {.tile = &coming,
                               .next = chunks,
                               .end = begin < end ? chunks + next.form->chunk_count : chunks};
        swi_tile tile = placed.form->tile;
        tile.to = placed.to;
        tile.from = placed.from;
        if (stage)
            copy_through_stage(tiling, &placed, &tile, stage, &ahead);
        else
            run_kernel(tiling, &tile, &ahead, chunks_in(&ahead));
    }
    swi_finish_writing(tiling->plan);
    swi_workspace_release(stage);
}

/* Runs need no memory. The source is as it was, so they can go over what tiles have done. */
bool swi_copy_by_tiles(swi_copy_plan *plan) {
    tiled_copy *job = swi_workspace_take(sizeof *job);
    if (!job) {
        swi_copy_by_runs(plan);
        return true;
    }
    atomic_init(&job->lacks_stage, false);
    if (plan->to_size < SWI_LONG_ITEM) /* Long items stream when runs do. */
        plan->streams = swi_outgrows_cache(plan, SWI_TILED_SHARE) && swi_can_stream(plan);
    swi_choose_tile_kernel(&job->choice, plan, &job->rest);
    swi_plan_tiles(&job->tiling, plan, &job->choice);
    const swi_tile *tile = &job->tiling.forms[0].tile;
    int64_t nbytes =
        tile->slices * tile->rows * tile->columns * swi_max(plan->to_size, plan->from_size);
    swi_parallel_for(job->tiling.tiles.count, swi_divide_up(SWI_BYTES_PER_THREAD, nbytes),
                     copy_range, job);
    if (job->lacks_stage)
        swi_copy_by_runs(plan);
    const swi_walk *rest = &job->rest;
    bool is_done = rest->count == 0;
    if (!is_done)
        memcpy(&plan->walk, rest, offsetof(swi_walk, axes) + rest->rank * sizeof(swi_axis));
    swi_workspace_release(job);
    return is_done;
}
