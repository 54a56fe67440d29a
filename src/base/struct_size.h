/* The public structs that start with `struct_size`, and so may grow from release to release.
 *
 * To grow one, append a field whose default keeps the old behaviour. The field must not lie in the
 * padding at the end of the old struct, because older callers count those bytes and never set them.
 * An sw_source_type is used where it lies, so a new callback must test `struct_size` itself. */
#ifndef SWI_BASE_STRUCT_SIZE_H
#define SWI_BASE_STRUCT_SIZE_H

#include <stridewise.h>

#define SWI_END_OF(type, field) (offsetof(type, field) + sizeof(((type *)0)->field))

/* The bytes that every caller's struct has: up to the end of the last field of its first release.
 * A new struct gets a row here, and a row never changes. */
#define SWI_RELEASED_SIZE(object)                                                                  \
    _Generic((object), sw_lookup                                                                   \
             : SWI_END_OF(sw_lookup, ignored), sw_shortage                                         \
             : SWI_END_OF(sw_shortage, is_loss), sw_graph_failure                                  \
             : SWI_END_OF(sw_graph_failure, earlier_pass), sw_kept_graphs                          \
             : SWI_END_OF(sw_kept_graphs, is_retained), sw_failure                                 \
             : SWI_END_OF(sw_failure, claim_count), sw_allocator                                   \
             : SWI_END_OF(sw_allocator, context), sw_attention_options                             \
             : SWI_END_OF(sw_attention_options, dropout_p), sw_blob                                \
             : SWI_END_OF(sw_blob, context), sw_class_loss_options                                 \
             : SWI_END_OF(sw_class_loss_options, label_smoothing), sw_copy_event                   \
             : SWI_END_OF(sw_copy_event, seconds), sw_copy_record                                  \
             : SWI_END_OF(sw_copy_record, is_hidden), sw_event                                     \
             : SWI_END_OF(sw_event, storage_nbytes), sw_finding_record                             \
             : SWI_END_OF(sw_finding_record, layout), sw_memory_record                             \
             : SWI_END_OF(sw_memory_record, samples), sw_print_options                             \
             : SWI_END_OF(sw_print_options, sci_mode), sw_recurrent_options                        \
             : SWI_END_OF(sw_recurrent_options, dropout), sw_save_options                          \
             : SWI_END_OF(sw_save_options, context), sw_size_origin                                \
             : SWI_END_OF(sw_size_origin, is_shared))

/* Copies the fields that two versions of a struct have in common, and leaves the rest of `to`, and
 * its `struct_size`, as they are. It copies nothing and returns false if the `struct_size` of
 * either is under `released_size`. A NULL `from` has no fields to copy, and is not refused. */
bool swi_copy_struct(void *to, const void *from, size_t released_size);

/* To read a caller's struct, copy it to a local one that holds the defaults. To fill a caller's
 * struct, copy a local one to it. The comparison makes the compiler check that the types agree. */
#define SWI_COPY_STRUCT(to, from)                                                                  \
    ((void)sizeof((to) == (from)), swi_copy_struct(to, from, SWI_RELEASED_SIZE(*(to))))

#endif
