#include "kernels/kernels.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include <stridewise/runtime.h>

#include "base/checked.h"
#include "base/cpu.h"
#include "kernels/instruction_sets.h"

enum {
    MAX_INSTALLERS = 12
};

/* The sets go from the plainest to the best. Each table starts as a copy of the one before it. */
static const struct {
    const char *name;
    bool (*is_supported)(void); /* It is NULL if every CPU of the architecture runs the set. */
    swi_installer *installers[MAX_INSTALLERS];
} instruction_sets[] = {
    {.name = "portable",
     .installers = {swi_portable_install_conversions, swi_portable_install_copies,
                    swi_portable_install_maps, swi_portable_install_reducers,
                    swi_portable_install_arithmetic}},
#ifdef SWI_WITH_AVX2
    {.name = "avx2",
     .is_supported = swi_cpu_has_avx2,
     .installers = {swi_avx2_install_conversions, swi_avx2_install_runs, swi_avx2_install_tiles,
                    swi_avx2_install_channels, swi_avx2_install_maps, swi_avx2_install_complex_maps,
                    swi_avx2_install_reducers, swi_avx2_install_arithmetic, swi_avx2_install_crc}},
#endif
#ifdef SWI_WITH_AVX512
    {.name = "avx512",
     .is_supported = swi_cpu_has_avx512,
     .installers = {swi_avx512_install_halves, swi_avx512_install_runs, swi_avx512_install_tiles,
                    swi_avx512_install_maps, swi_avx512_install_reducers,
                    swi_avx512_install_arithmetic}},
#endif
#ifdef SWI_WITH_NEON
    {.name = "neon",
     .installers = {swi_neon_install_conversions, swi_neon_install_runs, swi_neon_install_tiles,
                    swi_neon_install_channels, swi_neon_install_maps, swi_neon_install_arithmetic}},
#endif
};

static swi_kernels tables[SWI_COUNT(instruction_sets)];
static int table_count;
static _Atomic(const swi_kernels *) active;

static void build_tables(void) {
    const char *wanted = getenv("STRIDEWISE_ISA");
    const swi_kernels *named = NULL;
    for (size_t i = 0; i < SWI_COUNT(instruction_sets); i++) {
        if (instruction_sets[i].is_supported && !instruction_sets[i].is_supported())
            continue;
        swi_kernels *table = &tables[table_count++];
        if (table > tables)
            *table = table[-1];
        table->name = instruction_sets[i].name;
        for (size_t k = 0; instruction_sets[i].installers[k]; k++)
            instruction_sets[i].installers[k](table);
        if (wanted && strcmp(wanted, table->name) == 0)
            named = table;
    }
    swi_activate_kernels(named ? named : &tables[table_count - 1]);
}

const swi_kernels *swi_kernels_at(int index) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, build_tables);
    return index < table_count ? &tables[index] : NULL;
}

const swi_kernels *swi_active_kernels(void) {
    if (!atomic_load_explicit(&active, memory_order_acquire))
        swi_kernels_at(0);
    return atomic_load_explicit(&active, memory_order_acquire);
}

void swi_activate_kernels(const swi_kernels *kernels) {
    atomic_store_explicit(&active, kernels, memory_order_release);
}

const char *sw_instruction_set(void) {
    return swi_active_kernels()->name;
}
