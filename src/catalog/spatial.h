/* The spatial layers whose PyTorch signature takes more than one C call. Where they take
 * `arguments`, those are all that spatial.def lists. */
#ifndef SWI_CATALOG_SPATIAL_H
#define SWI_CATALOG_SPATIAL_H

#include "catalog/catalog.h"

/* Reads "valid" or "same". If it is neither, it sets `out->error` and returns false. */
bool swi_name_padding(const swi_context *context, const char *op, const swi_argument *name,
                      int64_t *padding, swi_result *out);

void swi_adaptive_avg_pool2d(const swi_context *context, const sw_tensor *input,
                             const swi_value *size, swi_result *out);
void swi_batch_norm(const swi_context *context, const swi_argument *arguments, swi_result *out);
void swi_pad(const swi_context *context, const swi_argument *arguments, swi_result *out);
void swi_interpolate(const swi_context *context, const swi_argument *arguments, swi_result *out);

#endif
