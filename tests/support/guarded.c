#include "support/guarded.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "support/testing.h"

guarded guarded_new(int64_t nbytes, uint64_t *seed) {
    int64_t page = sysconf(_SC_PAGESIZE), size = swi_divide_up(nbytes, page) * page;
    char *pages = mmap(NULL, size + 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    assert_true(pages != MAP_FAILED);
    guarded buffer = {pages + page, pages + page + size};
    assert_int_equal(mprotect(buffer.start, size, PROT_READ | PROT_WRITE), 0);
    for (char *at = buffer.start; at < buffer.end; at += sizeof(uint64_t))
        memcpy(at, &(uint64_t){random_bits(seed)}, sizeof(uint64_t));
    return buffer;
}

char *guarded_place(guarded buffer, int64_t nbytes, uint64_t *seed) {
    assert_in_range(nbytes, 0, buffer.end - buffer.start);
    return random_bits(seed) & 1 ? buffer.start : buffer.end - nbytes;
}
