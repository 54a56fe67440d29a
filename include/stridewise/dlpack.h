/* Exchanging tensors with other libraries through DLPack, without copying. The structs are those
 * of DLPack's own dlpack.h, or of <stridewise/dlpack_abi.h> if you have no such header. */
#ifndef STRIDEWISE_DLPACK_H
#define STRIDEWISE_DLPACK_H

#include <stridewise/tensor.h>

struct DLManagedTensorVersioned;
struct DLManagedTensor;

/* Exports a CPU tensor, pinning its storage until the receiver calls the struct's deleter. */
SW_API SW_MUST_USE sw_error *sw_to_dlpack_at(const sw_site *site, const sw_tensor *tensor,
                                             struct DLManagedTensorVersioned **managed);

/* sw_to_dlpack for the older, unversioned struct. That cannot mark memory as read-only, so a
 * read-only tensor is refused. */
SW_API SW_MUST_USE sw_error *sw_to_dlpack_legacy_at(const sw_site *site, const sw_tensor *tensor,
                                                    struct DLManagedTensor **managed);

/* A tensor over the memory of `managed`, which it takes over: its deleter is called when the last
 * view is released. If the call fails, `managed` stays yours. */
SW_API sw_tensor *sw_from_dlpack_at(const sw_site *site, struct DLManagedTensorVersioned *managed);

/* sw_from_dlpack for the older, unversioned struct. */
SW_API sw_tensor *sw_from_dlpack_legacy_at(const sw_site *site, struct DLManagedTensor *managed);

#define sw_to_dlpack(...) sw_to_dlpack_at(SW_HERE, __VA_ARGS__)
#define sw_to_dlpack_legacy(...) sw_to_dlpack_legacy_at(SW_HERE, __VA_ARGS__)
#define sw_from_dlpack(...) sw_from_dlpack_at(SW_HERE, __VA_ARGS__)
#define sw_from_dlpack_legacy(...) sw_from_dlpack_legacy_at(SW_HERE, __VA_ARGS__)

#endif
