/* Views: new tensors over the same storage. Only the reshapes, ravel, flatten and indexing by a
 * tensor ever copy. Dimension numbers may count from the end, so that -1 is the last. */
#ifndef STRIDEWISE_VIEWS_H
#define STRIDEWISE_VIEWS_H

#include <stridewise/tensor.h>

/* A separate handle with the same layout. */
SW_API sw_tensor *sw_detach_at(const sw_site *site, const sw_tensor *tensor);

/* ---- Regrouping dimensions ---- */

/* The same elements in the same order under a new shape, one size of which may be -1. It fails if
 * dimensions that must merge are not adjacent in memory. */
SW_API sw_tensor *sw_view_at(const sw_site *site, const sw_tensor *tensor, sw_dims shape);

/* A view if there is one, else a copy, to which later writes go instead. */
SW_API sw_tensor *sw_reshape_at(const sw_site *site, const sw_tensor *tensor, sw_dims shape);

/* sw_reshape that always gives a row-major copy. */
SW_API sw_tensor *sw_reshape_copy_at(const sw_site *site, const sw_tensor *tensor, sw_dims shape);

/* A contiguous tensor of one dim: a view if there is such a view, and else a copy. */
SW_API sw_tensor *sw_ravel_at(const sw_site *site, const sw_tensor *tensor);

/* Merges start_dim to end_dim as reshape would. With nothing to merge, it retains `tensor`. */
SW_API sw_tensor *sw_flatten_at(const sw_site *site, const sw_tensor *tensor, int64_t start_dim,
                                int64_t end_dim);

/* Splits one dimension into several, one of whose sizes may be -1. */
SW_API sw_tensor *sw_unflatten_at(const sw_site *site, const sw_tensor *tensor, int64_t dim,
                                  sw_dims sizes);

/* ---- Adding, dropping and reordering dimensions ---- */

/* Drops every dimension of size 1. */
SW_API sw_tensor *sw_squeeze_at(const sw_site *site, const sw_tensor *tensor);

/* Drops those among `dims` that have size 1. */
SW_API sw_tensor *sw_squeeze_dims_at(const sw_site *site, const sw_tensor *tensor, sw_dims dims);

/* Inserts a dimension of size 1, which becomes number `dim`. */
SW_API sw_tensor *sw_unsqueeze_at(const sw_site *site, const sw_tensor *tensor, int64_t dim);

/* Swaps two dimensions. */
SW_API sw_tensor *sw_transpose_at(const sw_site *site, const sw_tensor *tensor, int64_t dim0,
                                  int64_t dim1);

/* Transposes a tensor of at most 2 dims. */
SW_API sw_tensor *sw_t_at(const sw_site *site, const sw_tensor *tensor);

/* Reverses all the dims. */
SW_API sw_tensor *sw_T_at(const sw_site *site, const sw_tensor *tensor);

/* Swaps the last two dims. */
SW_API sw_tensor *sw_mT_at(const sw_site *site, const sw_tensor *tensor);

/* Dimension i of the result is dimension dims[i] of `tensor`. */
SW_API sw_tensor *sw_permute_at(const sw_site *site, const sw_tensor *tensor, sw_dims dims);

/* Moves each of `source` to its place in `destination`; the rest keep their order. */
SW_API sw_tensor *sw_movedim_at(const sw_site *site, const sw_tensor *tensor, sw_dims source,
                                sw_dims destination);

/* ---- Taking a part ---- */

/* `length` entries of `dim`, from `start`. */
SW_API sw_tensor *sw_narrow_at(const sw_site *site, const sw_tensor *tensor, int64_t dim,
                               int64_t start, int64_t length);

/* One entry of `dim`, which is dropped. */
SW_API sw_tensor *sw_select_at(const sw_site *site, const sw_tensor *tensor, int64_t dim,
                               int64_t index);

/* tensor[subscripts]. Unlike in PyTorch, a slice's step may be negative. With SW_BY among the
 * subscripts the result is a copy, unless each such tensor is an integer with no dims. */
SW_API sw_tensor *sw_index_at(const sw_site *site, const sw_tensor *tensor,
                              sw_subscripts subscripts);

/* Replaces dim1 and dim2 by a last dimension along their diagonal, `offset` above the main one. */
SW_API sw_tensor *sw_diagonal_at(const sw_site *site, const sw_tensor *tensor, int64_t offset,
                                 int64_t dim1, int64_t dim2);

/* The results of cutting a tensor. Each view is made when asked for, so a billion cost nothing.
 * When a cut fails, `*pieces` is NULL. */
typedef struct sw_pieces sw_pieces;

/* Pieces of `size` entries of `dim`; the last may be shorter. */
SW_API SW_MUST_USE sw_error *sw_split_at(const sw_site *site, const sw_tensor *tensor, int64_t size,
                                         int64_t dim, sw_pieces **pieces);

/* Pieces of the given sizes, which must add up to the size of `dim`. */
SW_API SW_MUST_USE sw_error *sw_split_with_sizes_at(const sw_site *site, const sw_tensor *tensor,
                                                    sw_dims sizes, int64_t dim, sw_pieces **pieces);

/* At most `chunks` pieces of equal size; the last may be shorter. */
SW_API SW_MUST_USE sw_error *sw_chunk_at(const sw_site *site, const sw_tensor *tensor,
                                         int64_t chunks, int64_t dim, sw_pieces **pieces);

/* Every entry of `dim`, which is dropped. */
SW_API SW_MUST_USE sw_error *sw_unbind_at(const sw_site *site, const sw_tensor *tensor, int64_t dim,
                                          sw_pieces **pieces);

/* How many pieces there are; 0 for NULL. */
SW_API int64_t sw_pieces_count(const sw_pieces *pieces);

/* A view of the piece numbered `index`, which may count from the end. */
SW_API sw_tensor *sw_pieces_get(const sw_pieces *pieces, int64_t index);

/* Frees the pieces. The views that were got from them live on. */
SW_API void sw_pieces_release(sw_pieces *pieces);

/* ---- Repeating elements ---- */

/* Stretches dimensions of size 1, and adds leading ones, with stride 0. -1 keeps a size. */
SW_API sw_tensor *sw_expand_at(const sw_site *site, const sw_tensor *tensor, sw_dims shape);

/* Another name for sw_expand. */
SW_API sw_tensor *sw_broadcast_to_at(const sw_site *site, const sw_tensor *tensor, sw_dims shape);

/* Windows of `size` entries along `dim`, `step` apart, each laid along a new last dimension. */
SW_API sw_tensor *sw_unfold_at(const sw_site *site, const sw_tensor *tensor, int64_t dim,
                               int64_t size, int64_t step);

/* Any layout inside the storage. `offset` counts from the storage's start, and SW_OMITTED keeps
 * the tensor's. */
SW_API sw_tensor *sw_as_strided_at(const sw_site *site, const sw_tensor *tensor, sw_dims shape,
                                   sw_dims strides, int64_t offset);

/* ---- Reading the bytes as another type ---- */

/* The same bytes as elements of `dtype`. The last dimension grows or shrinks when the element sizes
 * differ. */
SW_API sw_tensor *sw_view_dtype_at(const sw_site *site, const sw_tensor *tensor, sw_dtype dtype);

/* Views complex numbers as a last dimension of size 2. */
SW_API sw_tensor *sw_view_as_real_at(const sw_site *site, const sw_tensor *tensor);

/* Views a last dimension of size 2 as complex numbers. */
SW_API sw_tensor *sw_view_as_complex_at(const sw_site *site, const sw_tensor *tensor);

#define sw_detach(...) sw_detach_at(SW_HERE, __VA_ARGS__)
#define sw_view(...) sw_view_at(SW_HERE, __VA_ARGS__)
#define sw_reshape(...) sw_reshape_at(SW_HERE, __VA_ARGS__)
#define sw_reshape_copy(...) sw_reshape_copy_at(SW_HERE, __VA_ARGS__)
#define sw_ravel(...) sw_ravel_at(SW_HERE, __VA_ARGS__)
#define sw_flatten(...) sw_flatten_at(SW_HERE, __VA_ARGS__)
#define sw_unflatten(...) sw_unflatten_at(SW_HERE, __VA_ARGS__)
#define sw_squeeze(...) sw_squeeze_at(SW_HERE, __VA_ARGS__)
#define sw_squeeze_dims(...) sw_squeeze_dims_at(SW_HERE, __VA_ARGS__)
#define sw_unsqueeze(...) sw_unsqueeze_at(SW_HERE, __VA_ARGS__)
#define sw_transpose(...) sw_transpose_at(SW_HERE, __VA_ARGS__)
#define sw_t(...) sw_t_at(SW_HERE, __VA_ARGS__)
#define sw_T(...) sw_T_at(SW_HERE, __VA_ARGS__)
#define sw_mT(...) sw_mT_at(SW_HERE, __VA_ARGS__)
#define sw_permute(...) sw_permute_at(SW_HERE, __VA_ARGS__)
#define sw_movedim(...) sw_movedim_at(SW_HERE, __VA_ARGS__)
#define sw_narrow(...) sw_narrow_at(SW_HERE, __VA_ARGS__)
#define sw_select(...) sw_select_at(SW_HERE, __VA_ARGS__)
#define sw_index(...) sw_index_at(SW_HERE, __VA_ARGS__)
#define sw_diagonal(...) sw_diagonal_at(SW_HERE, __VA_ARGS__)
#define sw_split(...) sw_split_at(SW_HERE, __VA_ARGS__)
#define sw_split_with_sizes(...) sw_split_with_sizes_at(SW_HERE, __VA_ARGS__)
#define sw_chunk(...) sw_chunk_at(SW_HERE, __VA_ARGS__)
#define sw_unbind(...) sw_unbind_at(SW_HERE, __VA_ARGS__)
#define sw_expand(...) sw_expand_at(SW_HERE, __VA_ARGS__)
#define sw_broadcast_to(...) sw_broadcast_to_at(SW_HERE, __VA_ARGS__)
#define sw_unfold(...) sw_unfold_at(SW_HERE, __VA_ARGS__)
#define sw_as_strided(...) sw_as_strided_at(SW_HERE, __VA_ARGS__)
#define sw_view_dtype(...) sw_view_dtype_at(SW_HERE, __VA_ARGS__)
#define sw_view_as_real(...) sw_view_as_real_at(SW_HERE, __VA_ARGS__)
#define sw_view_as_complex(...) sw_view_as_complex_at(SW_HERE, __VA_ARGS__)

#endif
