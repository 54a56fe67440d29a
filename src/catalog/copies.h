/* The adapters of copies.def. */
#ifndef SWI_CATALOG_COPIES_H
#define SWI_CATALOG_COPIES_H

#include "catalog/adapters.h"

/* PyTorch's to(), which copies if it is told to or if the device changes. */
static inline sw_tensor *convert(const sw_site *site, const sw_tensor *tensor, sw_dtype dtype,
                                 sw_device device, sw_memory_format format, bool copy) {
    if (copy || device != sw_tensor_device(tensor))
        return sw_to_copy_at(site, tensor, dtype, device, format);
    return sw_to_at(site, tensor, dtype, format);
}

#endif
