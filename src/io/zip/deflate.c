#include "io/zip/deflate.h"

#include <errno.h>

#ifdef SWI_WITH_ZLIB
#include <zlib.h>

#include "base/memory.h"
#include "base/pool.h"
#include "kernels/kernels.h"
#include "tensor/access.h"

enum {
    MOST_PARTS = 16,
    FEWEST_FOLDED_BLOCKS = 4,
    SMALLEST_PART = 1 << 20,
    LONGEST_STEP = 1 << 30 /* zlib counts in 32 bits. */
};

bool swi_need_zlib(swi_io_context *io) {
    (void)io;
    return true;
}

static uint32_t sum(uint32_t crc, const unsigned char *bytes, int64_t count) {
    const swi_kernels *kernels = swi_active_kernels();
    size_t blocks = (size_t)count / SWI_CRC_BLOCK, done = 0;
    if (kernels->fold_crc && blocks >= FEWEST_FOLDED_BLOCKS) {
        unsigned char folded[SWI_CRC_BLOCK];
        kernels->fold_crc(crc, bytes, blocks, folded);
        crc = (uint32_t)crc32_z(UINT32_MAX, folded, sizeof folded);
        done = blocks * SWI_CRC_BLOCK;
    }
    return (uint32_t)crc32_z(crc, bytes + done, (size_t)count - done);
}

typedef struct parted_sum {
    const unsigned char *bytes;
    int64_t count, part_size;
    uLong sums[MOST_PARTS];
} parted_sum;

static int64_t size_of_part(const parted_sum *job, int64_t part) {
    return swi_min(job->part_size, job->count - part * job->part_size);
}

static void sum_parts(void *context, int64_t begin, int64_t end) {
    parted_sum *job = context;
    for (int64_t i = begin; i < end; i++)
        job->sums[i] = sum(0, job->bytes + i * job->part_size, size_of_part(job, i));
}

uint32_t swi_crc32(uint32_t crc, const void *bytes, int64_t count) {
    if (count <= SMALLEST_PART)
        return count ? sum(crc, bytes, count) : crc;
    parted_sum job = {.bytes = bytes,
                      .count = count,
                      .part_size = swi_max(SMALLEST_PART, swi_divide_up(count, MOST_PARTS))};
    int64_t parts = swi_divide_up(count, job.part_size);
    swi_loop loop = swi_loop_begin(count);
    swi_parallel_for(parts, 1, sum_parts, &job);
    swi_loop_end(loop);
    for (int64_t i = 0; i < parts; i++)
        crc = (uint32_t)crc32_combine(crc, job.sums[i], size_of_part(&job, i));
    return crc;
}

static void *allocate(void *unused, unsigned count, unsigned size) {
    (void)unused;
    return swi_allocate((size_t)count * size);
}

static void release(void *unused, void *block) {
    (void)unused;
    swi_free(block);
}

swi_inflater *swi_inflater_new(void) {
    swi_inflater *inflater = swi_allocate(sizeof *inflater);
    if (!inflater)
        return NULL;
    *inflater = (z_stream){.zalloc = allocate, .zfree = release};
    if (inflateInit2(inflater, -MAX_WBITS) == Z_OK)
        return inflater;
    swi_free(inflater);
    return NULL;
}

void swi_inflater_free(swi_inflater *inflater) {
    if (inflater)
        inflateEnd(inflater);
    swi_free(inflater);
}

int swi_inflate(swi_inflater *inflater, swi_bytes *packed, swi_bytes *room) {
    inflater->next_in = packed->bytes;
    inflater->avail_in = (uInt)swi_min(packed->count, LONGEST_STEP);
    inflater->next_out = room->bytes;
    inflater->avail_out = (uInt)swi_min(room->count, LONGEST_STEP);
    swi_loop loop = swi_loop_begin(room->count);
    int status = inflate(inflater, Z_NO_FLUSH);
    swi_loop_end(loop);
    int64_t made = inflater->next_out - room->bytes;
    *packed = (swi_bytes){inflater->next_in, packed->count - (inflater->next_in - packed->bytes)};
    *room = (swi_bytes){inflater->next_out, room->count - made};
    if (status == Z_OK || (status == Z_STREAM_END && made))
        return 0;
    return status == Z_MEM_ERROR ? ENOMEM : EILSEQ;
}

#else

bool swi_need_zlib(swi_io_context *io) {
    return swi_refuse_request(io, SW_RUNTIME_ERROR,
                              ".npz and .pt files are zip archives, and this build lacks zlib\n"
                              "install it (zlib1g-dev on Debian), and build Stridewise again",
                              NULL);
}

uint32_t swi_crc32(uint32_t crc, const void *bytes, int64_t count) {
    (void)bytes, (void)count;
    return crc;
}

swi_inflater *swi_inflater_new(void) {
    return NULL;
}

void swi_inflater_free(swi_inflater *inflater) {
    (void)inflater;
}

int swi_inflate(swi_inflater *inflater, swi_bytes *packed, swi_bytes *room) {
    (void)inflater, (void)packed, (void)room;
    return ENOSYS;
}

#endif
