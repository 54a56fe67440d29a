/* The dense layers and the losses of neural networks, forward only.
 *
 * Operands may have any layout, and results have the strides that PyTorch gives them. Unless a
 * contract says otherwise, all operands are of one device and one float dtype, and the half types
 * are computed in float32. Sizes that do not fit are findings of kind SW_SIZE_MISMATCH. Dropout
 * draws from the default generator. */
#ifndef STRIDEWISE_LAYERS_H
#define STRIDEWISE_LAYERS_H

#include <stridewise/tensor.h>

/* input @ weight.T + bias, for an input of (..., in), a weight of (out, in) and a bias of (out),
 * which may be NULL. It takes the dtypes that sw_matmul does. */
SW_API sw_tensor *sw_linear_at(const sw_site *site, const sw_tensor *input, const sw_tensor *weight,
                               const sw_tensor *bias);

/* For each element of `input`, of int64 or int32, that row of `weight`, of any dtype. */
SW_API sw_tensor *sw_embedding_at(const sw_site *site, const sw_tensor *input,
                                  const sw_tensor *weight);

/* ---- Normalising ---- */

/* Gives the last dims, whose sizes must be `shape`, a mean of 0 and a variance of 1, with `eps`
 * added to the old variance. `weight` and `bias`, of `shape` or NULL, then scale and shift them,
 * and may be of float32 for an input of a half type. */
SW_API sw_tensor *sw_layer_norm_at(const sw_site *site, const sw_tensor *input, sw_dims shape,
                                   const sw_tensor *weight, const sw_tensor *bias, double eps);

/* Splits the channels of (N, C, ...) into `groups`, and gives each group of each sample a mean of 0
 * and a variance of 1, with `eps` added to the old variance. `weight` and `bias`, of (C,) or NULL,
 * then scale and shift each channel, and may be of float32 for an input of a half type. */
SW_API sw_tensor *sw_group_norm_at(const sw_site *site, const sw_tensor *input, int64_t groups,
                                   const sw_tensor *weight, const sw_tensor *bias, double eps);

/* exp(input), scaled to sum to 1 along `dim`. */
SW_API sw_tensor *sw_softmax_at(const sw_site *site, const sw_tensor *input, int64_t dim);

/* The logarithm of sw_softmax, computed so that it does not underflow. */
SW_API sw_tensor *sw_log_softmax_at(const sw_site *site, const sw_tensor *input, int64_t dim);

/* sw_softmax of the input, converted to `dtype`. */
SW_API sw_tensor *sw_softmax_as_at(const sw_site *site, const sw_tensor *input, int64_t dim,
                                   sw_dtype dtype);

/* sw_log_softmax of the input, converted to `dtype`. */
SW_API sw_tensor *sw_log_softmax_as_at(const sw_site *site, const sw_tensor *input, int64_t dim,
                                       sw_dtype dtype);

/* ---- Element by element ----
 *
 * A name that ends in _ works in place, and fails if the input is read-only or overlaps itself.
 * For relu, sigmoid and tanh see elementwise.h. */

/* x times the chance that a standard normal number is below x, or the approximation by tanh. */
SW_API sw_tensor *sw_gelu_at(const sw_site *site, const sw_tensor *input, bool uses_tanh);

/* x * sigmoid(x). */
SW_API sw_tensor *sw_silu_at(const sw_site *site, const sw_tensor *input);

/* sw_silu in place. */
SW_API SW_MUST_USE sw_error *sw_silu__at(const sw_site *site, sw_tensor *input);

/* x where it is positive, and else x * slope. */
SW_API sw_tensor *sw_leaky_relu_at(const sw_site *site, const sw_tensor *input, double slope);

/* sw_leaky_relu in place. */
SW_API SW_MUST_USE sw_error *sw_leaky_relu__at(const sw_site *site, sw_tensor *input, double slope);

/* Zeroes each element with that chance, and divides the others by 1 - chance. If the chance is 0 it
 * retains the input, of any dtype. */
SW_API sw_tensor *sw_dropout_at(const sw_site *site, const sw_tensor *input, double chance);

/* sw_dropout in place. */
SW_API SW_MUST_USE sw_error *sw_dropout__at(const sw_site *site, sw_tensor *input, double chance);

/* ---- Attention ---- */

/* Start from SW_ATTENTION_DEFAULTS. */
typedef struct sw_attention_options {
    size_t struct_size;
    /* NULL, or it broadcasts to the scores: of bool, true where a query may see a key, or of the
     * query's dtype or float32, added to them. */
    const sw_tensor *attn_mask;
    bool is_causal;  /* query i sees keys 0 to i; there may then be no mask */
    bool enable_gqa; /* in dim -3, each head of keys or values serves several of queries */
    bool has_scale;  /* if not, the scale is 1 / sqrt(features) */
    double scale;
    double dropout_p; /* the chance for each weight */
} sw_attention_options;

#define SW_ATTENTION_DEFAULTS                                                                      \
    { sizeof(sw_attention_options), NULL, false, false, false, 0, 0 }

/* softmax(query @ key.mT * scale) @ value, for (..., queries, features), (..., keys, features) and
 * (..., keys, any), whose leading dims broadcast. A query that sees no key gives zeros. The scores
 * are never all held at once. `options` may be NULL. */
SW_API sw_tensor *sw_scaled_dot_product_attention_at(const sw_site *site, const sw_tensor *query,
                                                     const sw_tensor *key, const sw_tensor *value,
                                                     const sw_attention_options *options);

/* ---- Recurrent layers ---- */

/* Start from SW_RECURRENT_DEFAULTS. */
typedef struct sw_recurrent_options {
    size_t struct_size;
    int64_t num_layers;
    bool has_biases;
    bool bidirectional;
    bool batch_first; /* swaps the first two dims of the input and the output */
    double dropout;   /* the chance for each output of every layer but the last */
} sw_recurrent_options;

#define SW_RECURRENT_DEFAULTS                                                                      \
    { sizeof(sw_recurrent_options), 1, true, false, false, 0 }

/* The output at every step, and the last states. Release all three. If the call fails, they are
 * failed tensors. A GRU's `cell` is always NULL. */
typedef struct sw_recurrent_result {
    sw_tensor *output, *hidden, *cell;
} sw_recurrent_result;

/* Runs an LSTM. The input is (steps, batch, features), and each state (layers x directions, batch,
 * units), or NULL for zeros. `parameters` holds, for each layer and within it each direction, what
 * PyTorch calls weight_ih and weight_hh, then bias_ih and bias_hh if there are biases, then
 * weight_hr if the hidden state is projected. `options` may be NULL. */
SW_API sw_recurrent_result sw_lstm_at(const sw_site *site, const sw_tensor *input,
                                      const sw_tensor *hidden, const sw_tensor *cell,
                                      sw_tensors parameters, const sw_recurrent_options *options);

/* Runs a GRU, whose arguments are those of sw_lstm without the cell's state and weight_hr. */
SW_API sw_recurrent_result sw_gru_at(const sw_site *site, const sw_tensor *input,
                                     const sw_tensor *hidden, sw_tensors parameters,
                                     const sw_recurrent_options *options);

/* ---- Losses ---- */

typedef enum sw_loss_reduction {
    SW_LOSS_MEAN,
    SW_LOSS_SUM,
    SW_LOSS_NONE /* a loss for each element or position */
} sw_loss_reduction;

/* (input - target)^2. The two broadcast, and their promoted dtype must be a float. */
SW_API sw_tensor *sw_mse_loss_at(const sw_site *site, const sw_tensor *input,
                                 const sw_tensor *target, sw_loss_reduction reduction);

/* Start from SW_CLASS_LOSS_DEFAULTS. */
typedef struct sw_class_loss_options {
    size_t struct_size;
    const sw_tensor *weight; /* NULL, or a factor for each class; a mean divides by those used */
    sw_loss_reduction reduction;
    int64_t ignore_index;   /* a target that counts for nothing */
    double label_smoothing; /* the share of each target that is spread over all classes */
} sw_class_loss_options;

#define SW_CLASS_LOSS_DEFAULTS                                                                     \
    { sizeof(sw_class_loss_options), NULL, SW_LOSS_MEAN, -100, 0 }

/* For scores of (batch, classes, ...) or (classes). The target has that shape without the classes,
 * and holds them as int64 or uint8; or it has the same shape, and holds probabilities of any float
 * dtype. `options` may be NULL. */
SW_API sw_tensor *sw_cross_entropy_at(const sw_site *site, const sw_tensor *input,
                                      const sw_tensor *target,
                                      const sw_class_loss_options *options);

/* sw_cross_entropy for an input that has been through sw_log_softmax, and a target of classes. */
SW_API sw_tensor *sw_nll_loss_at(const sw_site *site, const sw_tensor *input,
                                 const sw_tensor *target, const sw_class_loss_options *options);

#define sw_linear(...) sw_linear_at(SW_HERE, __VA_ARGS__)
#define sw_embedding(...) sw_embedding_at(SW_HERE, __VA_ARGS__)
#define sw_layer_norm(...) sw_layer_norm_at(SW_HERE, __VA_ARGS__)
#define sw_group_norm(...) sw_group_norm_at(SW_HERE, __VA_ARGS__)
#define sw_softmax(...) sw_softmax_at(SW_HERE, __VA_ARGS__)
#define sw_log_softmax(...) sw_log_softmax_at(SW_HERE, __VA_ARGS__)
#define sw_softmax_as(...) sw_softmax_as_at(SW_HERE, __VA_ARGS__)
#define sw_log_softmax_as(...) sw_log_softmax_as_at(SW_HERE, __VA_ARGS__)
#define sw_gelu(...) sw_gelu_at(SW_HERE, __VA_ARGS__)
#define sw_silu(...) sw_silu_at(SW_HERE, __VA_ARGS__)
#define sw_silu_(...) sw_silu__at(SW_HERE, __VA_ARGS__)
#define sw_leaky_relu(...) sw_leaky_relu_at(SW_HERE, __VA_ARGS__)
#define sw_leaky_relu_(...) sw_leaky_relu__at(SW_HERE, __VA_ARGS__)
#define sw_dropout(...) sw_dropout_at(SW_HERE, __VA_ARGS__)
#define sw_dropout_(...) sw_dropout__at(SW_HERE, __VA_ARGS__)
#define sw_scaled_dot_product_attention(...)                                                       \
    sw_scaled_dot_product_attention_at(SW_HERE, __VA_ARGS__)
#define sw_lstm(...) sw_lstm_at(SW_HERE, __VA_ARGS__)
#define sw_gru(...) sw_gru_at(SW_HERE, __VA_ARGS__)
#define sw_mse_loss(...) sw_mse_loss_at(SW_HERE, __VA_ARGS__)
#define sw_cross_entropy(...) sw_cross_entropy_at(SW_HERE, __VA_ARGS__)
#define sw_nll_loss(...) sw_nll_loss_at(SW_HERE, __VA_ARGS__)

#endif
