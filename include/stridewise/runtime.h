/* Settings of the whole process: threads, instruction set and memory. */
#ifndef STRIDEWISE_RUNTIME_H
#define STRIDEWISE_RUNTIME_H

#include <stridewise/base.h>

/* The SW_VERSION of the library that is running. */
SW_API const char *sw_version(void);

/* The optional libraries that are in use or lacking, in words. */
SW_API const char *sw_libraries(void);

/* The kernels in use: "avx512", "avx2", "neon" or "portable". It is the best that the CPU runs,
 * unless the environment variable STRIDEWISE_ISA names another that it runs. */
SW_API const char *sw_instruction_set(void);

/* How many threads an operation may use, the caller's included. The default is the environment
 * variable STRIDEWISE_NUM_THREADS, or else OMP_NUM_THREADS, or else the CPUs that affinity and
 * cgroup limits allow. */
SW_API int sw_get_num_threads(void);

/* Sets that number for the whole process. A count below 1 restores the default. Results never
 * depend on it. */
SW_API void sw_set_num_threads(int count);

/* Large blocks that were freed are kept for reuse, up to a bound. This returns them to the system,
 * and gives the number of bytes. */
SW_API int64_t sw_empty_cache(void);

/* A replacement for malloc and free. Both must be safe to call from any thread. */
typedef struct sw_allocator {
    size_t struct_size;
    void *(*allocate)(void *context, size_t nbytes); /* aligned as malloc's; NULL on failure */
    void (*release)(void *context, void *block);
    void *context;
} sw_allocator;

/* Sends every allocation through `allocator`, which is copied; NULL restores the default. Call it
 * only while the library has nothing allocated. */
SW_API void sw_set_allocator(const sw_allocator *allocator);

/* For bindings with an interpreter lock, which they must then hold for every call that takes or
 * releases a tensor, a storage, pieces or a report. `leave` is called before a long loop or file
 * operation, and `rejoin` after it, on the same thread, with what `leave` returned. In between, the
 * library touches no tensor handle, and the storages that it works on are pinned. Set both or
 * neither, before other threads use the library. */
SW_API void sw_set_blocking_hooks(void *(*leave)(void), void (*rejoin)(void *token));

/* Lets long work be cut short, as by Ctrl-C. Loads, saves and operations that make a new tensor
 * call `is_interrupted` about every 50 ms, and at once when a signal ends a wait. They call it on
 * the caller's thread, often between the blocking hooks. Once it has returned true, it must do so
 * until the library's call returns. That call fails with the error number EINTR, and changes no
 * tensor. A write in place always runs to its end. NULL, the default, never interrupts. Set it
 * before other threads use the library. */
SW_API void sw_set_interrupt_hook(bool (*is_interrupted)(void));

#endif
