#include "base/affinity.h"

#include <unistd.h>

#ifdef __linux__
#include <dlfcn.h>
#include <link.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/checked.h"

/* These are OpenMP's functions of the same names. */
typedef struct runtime {
    int (*get_num_places)(void);
    int (*get_place_num)(void);
    int (*get_place_num_procs)(int place);
    void (*get_place_proc_ids)(int place, int *ids);
} runtime;

static bool find_function(void *library, const char *name, void *function) {
    void *address = dlsym(library, name);
    memcpy(function, &address, sizeof address);
    return address != NULL;
}

static bool find_runtime(void *library, runtime *omp) {
    return find_function(library, "omp_get_num_places", &omp->get_num_places) &&
           find_function(library, "omp_get_place_num", &omp->get_place_num) &&
           find_function(library, "omp_get_place_num_procs", &omp->get_place_num_procs) &&
           find_function(library, "omp_get_place_proc_ids", &omp->get_place_proc_ids);
}

static void list_place(const runtime *omp, int place, cpu_set_t *cpus) {
    int ids[CPU_SETSIZE], count = omp->get_place_num_procs(place);
    CPU_ZERO(cpus);
    if (count > CPU_SETSIZE)
        return;
    omp->get_place_proc_ids(place, ids);
    for (int i = 0; i < count; i++)
        CPU_SET(ids[i], cpus);
}

/* Widens `cpus` to all the places if it is this thread's place, or else the first, which threads
 * inherit from the main one. Any other set is the program's own choice. */
static bool widen_to_places(const runtime *omp, cpu_set_t *cpus) {
    cpu_set_t all, place, now;
    CPU_ZERO(&all);
    bool is_bound = false;
    int count = omp->get_num_places(), own = omp->get_place_num();
    for (int number = 0; number < count; number++) {
        list_place(omp, number, &place);
        is_bound |= (number == 0 || number == own) && CPU_EQUAL(&place, cpus);
        CPU_OR(&all, &all, &place);
    }
    /* LLVM's runtime binds a thread when that first calls it. */
    if (sched_getaffinity(0, sizeof now, &now) == 0 && !CPU_EQUAL(&now, cpus))
        sched_setaffinity(0, sizeof *cpus, cpus);
    if (is_bound)
        *cpus = all;
    return is_bound;
}

typedef struct library_search {
    int to_skip;
    char path[1024];
} library_search;

/* Wheels rename their copies of libgomp, libomp and libiomp5, and load them privately. */
static int match_library(struct dl_phdr_info *library, size_t size, void *context) {
    (void)size;
    library_search *search = context;
    const char *name = library->dlpi_name ? strrchr(library->dlpi_name, '/') : NULL;
    if (!name || !strstr(name, "omp") || search->to_skip-- > 0)
        return 0;
    snprintf(search->path, sizeof search->path, "%s", library->dlpi_name);
    return 1;
}

/* A question may start a runtime that the program has not used yet, so none is asked without
 * cause. */
static bool may_be_bound(const cpu_set_t *cpus) {
    static const char *const settings[] = {"OMP_PROC_BIND", "OMP_PLACES", "GOMP_CPU_AFFINITY",
                                           "KMP_AFFINITY"};
    for (size_t i = 0; i < SWI_COUNT(settings); i++)
        if (getenv(settings[i]))
            return CPU_COUNT(cpus) < sysconf(_SC_NPROCESSORS_CONF);
    return false;
}

/* Widens this thread's `cpus`, and returns true, if a runtime has bound the thread to them. */
static bool undo_binding(cpu_set_t *cpus) {
    if (!may_be_bound(cpus))
        return false;
    bool is_bound = false;
    for (int tried = 0; !is_bound; tried++) {
        library_search search = {.to_skip = tried};
        if (!dl_iterate_phdr(match_library, &search))
            break;
        void *library = dlopen(search.path, RTLD_LAZY | RTLD_NOLOAD);
        if (!library)
            continue;
        runtime omp;
        is_bound = find_runtime(library, &omp) && widen_to_places(&omp, cpus);
        dlclose(library);
    }
    return is_bound;
}

int swi_allowed_cpu_count(void) {
    cpu_set_t cpus;
    if (sched_getaffinity(0, sizeof cpus, &cpus) != 0)
        return (int)sysconf(_SC_NPROCESSORS_ONLN);
    undo_binding(&cpus);
    return CPU_COUNT(&cpus);
}

void swi_unpin_thread(pthread_t thread) {
    cpu_set_t cpus;
    if (sched_getaffinity(0, sizeof cpus, &cpus) == 0 && undo_binding(&cpus))
        pthread_setaffinity_np(thread, sizeof cpus, &cpus);
}
#else
int swi_allowed_cpu_count(void) {
    return (int)sysconf(_SC_NPROCESSORS_ONLN);
}

void swi_unpin_thread(pthread_t thread) {
    (void)thread;
}
#endif
