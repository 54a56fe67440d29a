/* Telling AddressSanitizer which parts of our own blocks must not be touched. */
#ifndef SWI_BASE_POISON_H
#define SWI_BASE_POISON_H

#if defined(__has_feature)
#if __has_feature(address_sanitizer)
#define SWI_ADDRESS_SANITIZER
#endif
#endif

#if defined(SWI_ADDRESS_SANITIZER) || defined(__SANITIZE_ADDRESS__)
#include <sanitizer/asan_interface.h>
#define SWI_RED_ZONE 64
#define swi_poison(start, nbytes) __asan_poison_memory_region(start, nbytes)
#define swi_unpoison(start, nbytes) __asan_unpoison_memory_region(start, nbytes)
#else
#define SWI_RED_ZONE 0
#define swi_poison(start, nbytes) ((void)(start), (void)(nbytes))
#define swi_unpoison(start, nbytes) ((void)(start), (void)(nbytes))
#endif

#endif
