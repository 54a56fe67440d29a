/* Copying tile by tile. */
#include "base/pool.h"
#include "loop/tiling.h"
#include "loop/writer.h"

enum {
    SHORTEST_PREFETCHED = 8,
    CROWDING_PITCH = 512, /* rows a multiple of this apart compete for a few sets of the cache */
    LONGEST_JOINED = 2048 /* bytes written between two prefetches */
};

/* Tiles are numbered down the rows first, so that each column is read in one long run. */
typedef struct tile_cursor {
    int64_t row, column;
    swi_cursor rest;
} tile_cursor;

static void seek_tile(tile_cursor *at, const swi_tiling *tiling, int64_t number) {
    int64_t down = swi_tiles_along(&tiling->rows), across = swi_tiles_along(&tiling->columns);
    at->row = number % down * tiling->rows.side;
    at->column = number / down % across * tiling->columns.side;
    swi_seek(&at->rest, tiling->rest.axes, tiling->rest.rank, number / down / across);
}

static void advance_tile(tile_cursor *at, const swi_tiling *tiling) {
    if ((at->row += tiling->rows.side) < tiling->rows.count)
        return;
    at->row = 0;
    if ((at->column += tiling->columns.side) < tiling->columns.count)
        return;
    at->column = 0;
    swi_advance(&at->rest);
}

/* A tile with its lists, which are kept for as long as the next tile has the same ones. */
typedef struct listed_tile {
    swi_tile tile;
    int64_t row, column;
    int64_t to_rows[SWI_TILE_SIDE], from_columns[SWI_TILE_SIDE];
} listed_tile;

static void list_tile(listed_tile *listed, const swi_tiling *tiling, const tile_cursor *at) {
    const swi_copy_plan *plan = tiling->plan;
    const swi_group *rows = &tiling->rows, *columns = &tiling->columns;
    int64_t from_step = rows->axes[0].strides[SWI_FROM];
    const int64_t *rest = at->rest.offsets;
    listed->tile =
        (swi_tile){.to = tiling->rest.data[SWI_TO] + (rest[SWI_TO] + at->column * plan->to_step),
                   .from = tiling->rest.data[SWI_FROM] + (rest[SWI_FROM] + at->row * from_step),
                   .to_rows = listed->to_rows,
                   .from_columns = listed->from_columns,
                   .rows = swi_min(rows->side, rows->count - at->row),
                   .columns = swi_min(columns->side + tiling->margin, columns->count - at->column),
                   .from_step = from_step,
                   .size = plan->from_size};
    if (listed->row != at->row)
        swi_list_offsets(listed->to_rows, rows->axes, rows->rank, SWI_TO, at->row,
                         listed->tile.rows);
    if (listed->column != at->column)
        swi_list_offsets(listed->from_columns, columns->axes, columns->rank, SWI_FROM, at->column,
                         listed->tile.columns);
    listed->row = at->row;
    listed->column = at->column;
}

/* Asks for the lines of some runs, a few at a time so that waiting for them overlaps other work.
 * The CPU's own prefetcher does not foresee so many short runs. */
typedef struct prefetcher {
    const char *base;
    const int64_t *starts;
    int64_t runs, length;
    int64_t lines;       /* in all */
    int64_t run, offset; /* the next line */
} prefetcher;

static prefetcher prefetcher_for(const char *base, const int64_t *starts, int64_t runs,
                                 int64_t length) {
    bool ragged = ((uintptr_t)base | starts[0] | starts[runs > 1]) % SWI_CACHE_LINE != 0;
    if (ragged && length > SWI_CACHE_LINE)
        length += SWI_CACHE_LINE - 1;
    return (prefetcher){base, starts, runs, length, runs * swi_divide_up(length, SWI_CACHE_LINE),
                        0,    0};
}

static void prefetch(prefetcher *ahead, int64_t lines) {
    int64_t run = ahead->run, offset = ahead->offset;
    for (; lines > 0 && run < ahead->runs; lines--) {
        swi_prefetch(ahead->base, ahead->starts[run] + offset);
        offset += SWI_CACHE_LINE;
        if (offset >= ahead->length) {
            offset = 0;
            run++;
        }
    }
    ahead->run = run;
    ahead->offset = offset;
}

/* The next tile's lines, on both sides. */
typedef struct lookahead {
    prefetcher input, output;
} lookahead;

static void look_ahead(lookahead *ahead, const swi_copy_plan *plan, const swi_tile *next) {
    int64_t height = next->rows * next->from_step;
    if (height >= SHORTEST_PREFETCHED && next->from_step <= swi_max(next->size, SWI_CACHE_LINE))
        ahead->input = prefetcher_for(next->from, next->from_columns, next->columns, height);
    if (!plan->streams && plan->to_step <= swi_max(plan->to_size, SWI_CACHE_LINE))
        ahead->output =
            prefetcher_for(next->to, next->to_rows, next->rows, next->columns * plan->to_step);
}

/* Copies the tile in bands of columns. On the way it prefetches `lines` of the next tile's input
 * and all of its output. */
static void gather(const swi_kernels *kernels, const swi_tile *tile, lookahead *ahead,
                   int64_t lines) {
    int64_t width = lines || ahead->output.lines ? swi_max(8, 32 / tile->size) : tile->columns;
    int64_t bands = swi_max(tile->columns / width, 1);
    int64_t input_share = swi_divide_up(lines, bands);
    int64_t output_share = swi_divide_up(ahead->output.lines, bands);
    swi_tile band = *tile;
    for (int64_t i = 0; i < bands; i++) {
        band.to = tile->to + i * width * tile->size;
        band.from_columns = tile->from_columns + i * width;
        band.columns = i + 1 < bands ? width : tile->columns - i * width;
        prefetch(&ahead->input, input_share);
        prefetch(&ahead->output, output_share);
        kernels->copy_tile(&band);
    }
}

/* Streaming part of a line is slow. So where rows start at differing places in their lines, each
 * row moves the boundary between two tiles on to its next line, and the margin supplies the items.
 * This returns the boundary near `column` of a tile, given the address of one of its rows. */
static int64_t row_boundary(const swi_tiling *tiling, const listed_tile *listed, const char *row,
                            int64_t column) {
    if (tiling->margin && listed->column + column > 0) {
        uintptr_t address = (uintptr_t)row + column * tiling->plan->to_size;
        column += (int64_t)(-address % SWI_CACHE_LINE) * tiling->margin / SWI_CACHE_LINE;
    }
    return swi_min(column, listed->tile.columns);
}

/* Rows that follow each other both on the stage and in the destination are written together. */
static void write_stage(const swi_tiling *tiling, const listed_tile *listed, const char *stage,
                        int64_t pitch, prefetcher *ahead, int64_t lines) {
    const swi_tile *tile = &listed->tile;
    int64_t share = swi_divide_up(lines, tile->rows);
    bool joinable = !tiling->margin && pitch == tile->columns * tile->size;
    for (int64_t row = 0, count; row < tile->rows; row += count) {
        const int64_t *offsets = tile->to_rows + row;
        for (count = 1; joinable && row + count < tile->rows && count * pitch < LONGEST_JOINED;
             count++) {
            if (offsets[count] - offsets[0] != count * tile->columns * tiling->plan->to_step)
                break;
        }
        char *to = tile->to + offsets[0];
        int64_t first = row_boundary(tiling, listed, to, 0);
        int64_t end = row_boundary(tiling, listed, to, tiling->columns.side);
        prefetch(ahead, share * count);
        swi_write(tiling->plan, to + first * tiling->plan->to_step,
                  stage + row * pitch + first * tile->size, (end - first) * count);
    }
}

static void copy_through_stage(const swi_tiling *tiling, const listed_tile *listed,
                               lookahead *ahead) {
    alignas(SWI_CACHE_LINE) char
        stage[SWI_TILE_BYTES + SWI_TILE_BYTES / (CROWDING_PITCH / SWI_CACHE_LINE)];
    int64_t rows[SWI_TILE_SIDE];
    swi_tile tile = listed->tile;
    int64_t pitch = tile.columns * tile.size;
    pitch += pitch % CROWDING_PITCH == 0 ? SWI_CACHE_LINE : 0;
    for (int64_t row = 0; row < tile.rows; row++)
        rows[row] = row * pitch;
    tile.to = stage;
    tile.to_rows = rows;
    int64_t lines = ahead->input.lines;
    gather(tiling->plan->kernels, &tile, ahead, lines / 4);
    write_stage(tiling, listed, stage, pitch, &ahead->input, lines - lines / 4);
}

static void copy_range(void *context, int64_t begin, int64_t end) {
    const swi_tiling *tiling = context;
    listed_tile tiles[2];
    tiles[0].row = tiles[0].column = tiles[1].row = tiles[1].column = -1;
    tile_cursor at;
    seek_tile(&at, tiling, begin);
    list_tile(&tiles[begin % 2], tiling, &at);
    for (int64_t number = begin; number < end; number++) {
        listed_tile *current = &tiles[number % 2], *next = &tiles[(number + 1) % 2];
        lookahead ahead = {0};
        if (number + 1 < end) {
            advance_tile(&at, tiling);
            list_tile(next, tiling, &at);
            if (tiling->prefetches)
                look_ahead(&ahead, tiling->plan, &next->tile);
        }
        if (tiling->staged)
            copy_through_stage(tiling, current, &ahead);
        else
            gather(tiling->plan->kernels, &current->tile, &ahead, ahead.input.lines);
    }
    swi_finish_writing(tiling->plan);
}

void swi_copy_by_tiles(swi_copy_plan *plan) {
    swi_tiling tiling;
    swi_plan_tiles(&tiling, plan);
    int64_t count =
        swi_tiles_along(&tiling.rows) * swi_tiles_along(&tiling.columns) * tiling.rest.count;
    int64_t tile_bytes =
        tiling.rows.side * tiling.columns.side * swi_max(plan->to_size, plan->from_size);
    swi_parallel_for(count, swi_divide_up(SWI_BYTES_PER_THREAD, tile_bytes), copy_range, &tiling);
}
