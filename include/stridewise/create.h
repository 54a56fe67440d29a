/* Making tensors. */
#ifndef STRIDEWISE_CREATE_H
#define STRIDEWISE_CREATE_H

#include <stridewise/tensor.h>

/* ---- In new memory ---- */

/* A tensor whose values are whatever the memory held. */
SW_API sw_tensor *sw_empty_at(const sw_site *site, sw_dims shape, sw_dtype dtype, sw_device device,
                              sw_memory_format format);

/* A tensor with these strides, in a storage just large enough, whose values are unset. */
SW_API sw_tensor *sw_empty_strided_at(const sw_site *site, sw_dims shape, sw_dims strides,
                                      sw_dtype dtype, sw_device device);

/* A row-major tensor of zeros. */
SW_API sw_tensor *sw_zeros_at(const sw_site *site, sw_dims shape, sw_dtype dtype, sw_device device);

/* A row-major tensor of ones. */
SW_API sw_tensor *sw_ones_at(const sw_site *site, sw_dims shape, sw_dtype dtype, sw_device device);

/* A row-major tensor of one value. It fails if `value` does not fit the dtype. */
SW_API sw_tensor *sw_full_at(const sw_site *site, sw_dims shape, sw_scalar value, sw_dtype dtype,
                             sw_device device);

/* A tensor of the shape of `model`, with unset values. SW_PRESERVE_FORMAT keeps its dims' order. */
SW_API sw_tensor *sw_empty_like_at(const sw_site *site, const sw_tensor *model, sw_dtype dtype,
                                   sw_device device, sw_memory_format format);

/* sw_empty_like, filled with `value`. It fails if `value` does not fit the dtype. */
SW_API sw_tensor *sw_full_like_at(const sw_site *site, const sw_tensor *model, sw_scalar value,
                                  sw_dtype dtype, sw_device device, sw_memory_format format);

/* start, start + step, ... up to but not including `end`. */
SW_API sw_tensor *sw_arange_at(const sw_site *site, sw_scalar start, sw_scalar end, sw_scalar step,
                               sw_dtype dtype, sw_device device);

/* `steps` evenly spaced numbers from `start` to `end`, both included. */
SW_API sw_tensor *sw_linspace_at(const sw_site *site, sw_scalar start, sw_scalar end, int64_t steps,
                                 sw_dtype dtype, sw_device device);

/* Ones on the diagonal and zeros elsewhere. */
SW_API sw_tensor *sw_eye_at(const sw_site *site, int64_t rows, int64_t columns, sw_dtype dtype,
                            sw_device device);

/* A tensor of the given values, one for each element in row-major order. */
SW_API sw_tensor *sw_from_scalars_at(const sw_site *site, const sw_scalar *values, sw_dims shape,
                                     sw_dtype dtype, sw_device device);

/* ---- Random ---- */

/* A stream of random numbers, which threads may share. A seed gives the same numbers whatever the
 * thread count and instruction set, but not PyTorch's. Wherever a generator is taken, NULL means
 * the default one, which the system seeds unless you do. None is fit for cryptography. */
typedef struct sw_generator sw_generator;

/* A stream that starts from `seed`, or NULL when memory runs out. */
SW_API sw_generator *sw_generator_new(uint64_t seed);

/* Frees a generator that no call is using. */
SW_API void sw_generator_release(sw_generator *generator);

/* Restarts the stream from `seed`. */
SW_API void sw_manual_seed(sw_generator *generator, uint64_t seed);

/* The seed that the stream last started from. */
SW_API uint64_t sw_initial_seed(sw_generator *generator);

/* A tensor of numbers that are uniform in [0, 1). */
SW_API sw_tensor *sw_rand_at(const sw_site *site, sw_dims shape, sw_dtype dtype, sw_device device,
                             sw_generator *generator);

/* A tensor of standard normal numbers. */
SW_API sw_tensor *sw_randn_at(const sw_site *site, sw_dims shape, sw_dtype dtype, sw_device device,
                              sw_generator *generator);

/* A tensor of integers that are uniform in [low, high). */
SW_API sw_tensor *sw_randint_at(const sw_site *site, int64_t low, int64_t high, sw_dims shape,
                                sw_dtype dtype, sw_device device, sw_generator *generator);

/* The numbers that sw_rand would give, in a tensor that sw_empty_like lays out. */
SW_API sw_tensor *sw_rand_like_at(const sw_site *site, const sw_tensor *model, sw_dtype dtype,
                                  sw_device device, sw_memory_format format,
                                  sw_generator *generator);

/* The numbers that sw_randn would give, in a tensor that sw_empty_like lays out. */
SW_API sw_tensor *sw_randn_like_at(const sw_site *site, const sw_tensor *model, sw_dtype dtype,
                                   sw_device device, sw_memory_format format,
                                   sw_generator *generator);

/* The numbers that sw_randint would give, in a tensor that sw_empty_like lays out. */
SW_API sw_tensor *sw_randint_like_at(const sw_site *site, const sw_tensor *model, int64_t low,
                                     int64_t high, sw_dtype dtype, sw_device device,
                                     sw_memory_format format, sw_generator *generator);

/* Fills a float or complex tensor with numbers that are uniform in [low, high). It fails if the
 * tensor is read-only or overlaps itself. */
SW_API SW_MUST_USE sw_error *sw_uniform__at(const sw_site *site, sw_tensor *tensor, double low,
                                            double high, sw_generator *generator);

/* Fills a float or complex tensor with normal numbers. It fails as sw_uniform_ does. */
SW_API SW_MUST_USE sw_error *sw_normal__at(const sw_site *site, sw_tensor *tensor, double mean,
                                           double deviation, sw_generator *generator);

/* ---- Over memory that exists ---- */

/* Memory of your own, for sw_from_blob. Start from SW_BLOB(data). */
typedef struct sw_blob {
    size_t struct_size;
    void *data;          /* element [0, 0, ...], aligned for its dtype */
    bool read_only;      /* makes every write an error */
    sw_deleter *deleter; /* if not NULL, called with `context` when the last view is released */
    void *context;
} sw_blob;

#define SW_BLOB(data)                                                                              \
    { sizeof(sw_blob), (data), false, NULL, NULL }

/* Wraps a buffer without copying it. `strides` may be negative, or SW_NO_DIMS for row-major. If
 * the call fails, the buffer stays yours and the deleter is not called. */
SW_API sw_tensor *sw_from_blob_at(const sw_site *site, const sw_blob *blob, sw_dims shape,
                                  sw_dims strides, sw_dtype dtype);

/* A meta tensor with the layout, storage size and history of `tensor`: try operations on it to
 * learn what they would do. */
SW_API sw_tensor *sw_meta_twin_at(const sw_site *site, const sw_tensor *tensor);

/* A meta tensor that stands for another library's tensor, in a storage of `storage_nbytes`, or of
 * just enough if that is SW_OMITTED. */
SW_API sw_tensor *sw_from_layout_at(const sw_site *site, sw_dims shape, sw_dims strides,
                                    int64_t offset, int64_t storage_nbytes, sw_dtype dtype);

#define sw_empty(...) sw_empty_at(SW_HERE, __VA_ARGS__)
#define sw_empty_strided(...) sw_empty_strided_at(SW_HERE, __VA_ARGS__)
#define sw_zeros(...) sw_zeros_at(SW_HERE, __VA_ARGS__)
#define sw_ones(...) sw_ones_at(SW_HERE, __VA_ARGS__)
#define sw_full(...) sw_full_at(SW_HERE, __VA_ARGS__)
#define sw_empty_like(...) sw_empty_like_at(SW_HERE, __VA_ARGS__)
#define sw_full_like(...) sw_full_like_at(SW_HERE, __VA_ARGS__)
#define sw_arange(...) sw_arange_at(SW_HERE, __VA_ARGS__)
#define sw_linspace(...) sw_linspace_at(SW_HERE, __VA_ARGS__)
#define sw_eye(...) sw_eye_at(SW_HERE, __VA_ARGS__)
#define sw_from_scalars(...) sw_from_scalars_at(SW_HERE, __VA_ARGS__)
#define sw_rand(...) sw_rand_at(SW_HERE, __VA_ARGS__)
#define sw_randn(...) sw_randn_at(SW_HERE, __VA_ARGS__)
#define sw_randint(...) sw_randint_at(SW_HERE, __VA_ARGS__)
#define sw_rand_like(...) sw_rand_like_at(SW_HERE, __VA_ARGS__)
#define sw_randn_like(...) sw_randn_like_at(SW_HERE, __VA_ARGS__)
#define sw_randint_like(...) sw_randint_like_at(SW_HERE, __VA_ARGS__)
#define sw_uniform_(...) sw_uniform__at(SW_HERE, __VA_ARGS__)
#define sw_normal_(...) sw_normal__at(SW_HERE, __VA_ARGS__)
#define sw_from_blob(...) sw_from_blob_at(SW_HERE, __VA_ARGS__)
#define sw_meta_twin(...) sw_meta_twin_at(SW_HERE, __VA_ARGS__)
#define sw_from_layout(...) sw_from_layout_at(SW_HERE, __VA_ARGS__)

#endif
