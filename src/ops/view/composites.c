/* Reshapes that are made of two operations. They bypass the driver, as views do, and because the
 * watch must judge their reshape as it would the user's own. */
#include <stridewise.h>

#include "history/site.h"

sw_tensor *sw_ravel_at(const sw_site *site, const sw_tensor *tensor) {
    sw_site spelt = swi_site_spelt(site, "ravel()");
    SW_AUTO sw_tensor *flat = sw_reshape_at(&spelt, tensor, SW_DIMS(-1));
    return sw_contiguous_at(&spelt, flat, SW_CONTIGUOUS_FORMAT);
}

sw_tensor *sw_reshape_copy_at(const sw_site *site, const sw_tensor *tensor, sw_dims shape) {
    sw_site spelt = swi_site_spelt(site, "reshape(..., copy=True)");
    SW_AUTO sw_tensor *reshaped = sw_reshape_at(&spelt, tensor, shape);
    return sw_shares_storage(reshaped, tensor) ? sw_clone_at(&spelt, reshaped, SW_CONTIGUOUS_FORMAT)
                                               : sw_retain(reshaped);
}
