/* Signatures, initial weights and results are those of torch.nn. */
#include "layer_classes.h"

#include <stddef.h>

/* clang-format off */

#define FACTORY ", device=None, dtype=None"

/* This follows code that sets `_shape` and `_outputs`. */
#define RANDOM_WEIGHT_AND_BIAS                                                                     \
    "weight = empty(_shape)\n"                                                                     \
    "_bound = weight[0].numel() ** -0.5 if weight.numel() else 0\n"                                \
    "weight.uniform_(-_bound, _bound)\n"                                                           \
    "bias = empty(_outputs).uniform_(-_bound, _bound) if bias else None\n"

#define CONVOLUTION_SETUP(dims, first, second)                                                     \
    "assert groups > 0, 'groups must be positive'\n"                                               \
    "assert in_channels % groups == 0, 'in_channels must be divisible by groups'\n"                \
    "assert out_channels % groups == 0, 'out_channels must be divisible by groups'\n"              \
    "kernel_size = _per_dim(kernel_size, " #dims ")\n"                                             \
    "_shape, _outputs = (" first ", " second " // groups, *kernel_size), out_channels\n"           \
    RANDOM_WEIGHT_AND_BIAS

#define CONVOLUTION(dims)                                                                          \
    {.name = "Conv" #dims "d",                                                                     \
     .parameters = "in_channels, out_channels, kernel_size, stride=1, padding=0, dilation=1, "     \
                   "groups=1, bias=True, padding_mode='zeros'" FACTORY,                            \
     .setup = CONVOLUTION_SETUP(dims, "out_channels", "in_channels")                               \
              "_has_zeros, _sides = padding_mode == 'zeros', _per_dim(padding, " #dims ")\n"       \
              "assert True if _has_zeros else padding != 'same', "                                 \
              "'padding=\"same\" is known here only with zeros: give the padding as a number'\n"   \
              "_margins = (_sides[-1], _sides[-1], _sides[0], _sides[0])[:2 * " #dims "]",         \
     .forward = "input = input if _has_zeros else F.pad(input, _margins, padding_mode)\n"          \
                "F.conv" #dims "d(input, weight, bias, stride, padding if _has_zeros else 0, "     \
                "dilation, groups)"}

#define TRANSPOSED_CONVOLUTION(dims)                                                               \
    {.name = "ConvTranspose" #dims "d",                                                            \
     .parameters = "in_channels, out_channels, kernel_size, stride=1, padding=0, "                 \
                   "output_padding=0, groups=1, bias=True, dilation=1, padding_mode='zeros'"       \
                   FACTORY,                                                                        \
     .setup = "assert padding_mode == 'zeros', 'a transposed convolution pads only with zeros'\n"  \
              CONVOLUTION_SETUP(dims, "in_channels", "out_channels"),                              \
     .forward = "F.conv_transpose" #dims "d(input, weight, bias, stride, padding, "                \
                "output_padding, groups, dilation)"}

#define POOLS(dims)                                                                                \
    {.name = "MaxPool" #dims "d",                                                                  \
     .parameters = "kernel_size, stride=None, padding=0, dilation=1, return_indices=False, "       \
                   "ceil_mode=False",                                                              \
     .forward = "F.max_pool" #dims "d(input, kernel_size, stride, padding, dilation, ceil_mode, "  \
                "return_indices)"},                                                                \
    {.name = "AvgPool" #dims "d",                                                                  \
     .parameters = "kernel_size, stride=None, padding=0, ceil_mode=False, count_include_pad=True", \
     .forward = "F.avg_pool" #dims "d(input, kernel_size, stride, padding, ceil_mode, "            \
                "count_include_pad)"},                                                             \
    {.name = "AdaptiveAvgPool" #dims "d",                                                          \
     .parameters = "output_size",                                                                  \
     .forward = "F.adaptive_avg_pool" #dims "d(input, output_size)"}

#define PAD(class_name, mode)                                                                      \
    {.name = class_name "Pad1d", .parameters = "padding",                                          \
     .forward = "F.pad(input, _per_dim(padding, 2), '" mode "')"},                                 \
    {.name = class_name "Pad2d", .parameters = "padding",                                          \
     .forward = "F.pad(input, _per_dim(padding, 4), '" mode "')"}

/* The library normalises only by statistics that it is given, so the batch's are gathered here.
 * The first call is there for its explanation of a wrong size. */
#define BATCH_NORM(class_name, has_right_rank, ranks)                                              \
    {.name = (class_name),                                                                         \
     .parameters = "num_features, eps=1e-05, momentum=0.1, affine=True, track_running_stats=True"  \
                   FACTORY,                                                                        \
     .setup = "weight = ones(num_features) if affine else None\n"                                  \
              "bias = zeros(num_features) if affine else None\n"                                   \
              "running_mean, running_var = zeros(num_features), ones(num_features)\n"              \
              "_batches = zeros(())",                                                              \
     .forward = "assert " has_right_rank ", '" class_name " expects " ranks "'\n"                  \
                "output = F.batch_norm(input, running_mean, running_var, weight, bias, eps=eps)\n" \
                "gathers = training if track_running_stats else True\n"                            \
                "dims, count = (0, 2, 3)[:input.dim() - 1], input.numel() // input.size(1)\n"      \
                "assert count != 1 if gathers else True, 'in training, " class_name " needs more " \
                "than one value for each channel\\nuse a larger batch, or call eval() on it'\n"    \
                "mean = input.mean(dims).type_as(running_mean) if gathers else running_mean\n"     \
                "var = input.var(dims).type_as(running_var) if gathers else running_var\n"         \
                "_batches += gathers\n"                                                            \
                "share = (1 / _batches if momentum is None else momentum) if gathers else 0\n"     \
                "running_mean += (mean - running_mean) * share\n"                                  \
                "running_var += (var - running_var) * share\n"                                     \
                "F.batch_norm(input, mean, var * (count - 1) / count, weight, bias, eps=eps) "     \
                "if gathers else output"}

#define RECURRENT_PARAMETERS                                                                       \
    "input_size, hidden_size, num_layers=1, bias=True, batch_first=False, dropout=0.0, "           \
    "bidirectional=False" FACTORY
#define RECURRENT_SETUP(gates)                                                                     \
    "assert hidden_size > 0, 'hidden_size must be positive'\n"                                     \
    "assert (num_layers > 0) & (num_layers <= 1000), 'num_layers must be from 1 to 1000 here'\n"   \
    "_ways, _rows = 2 if bidirectional else 1, " #gates " * hidden_size\n"                         \
    "_rest = [(_rows, hidden_size)] + ([(_rows,), (_rows,)] if bias else [])\n"                    \
    "_first, _later = [(_rows, input_size)] + _rest, [(_rows, _ways * hidden_size)] + _rest\n"     \
    "_flat_weights = _uniform_each(_first * _ways + _later * _ways * (num_layers - 1), "           \
    "hidden_size ** -0.5)"
#define RECURRENT_START                                                                            \
    "assert input.dim() // 2 == 1, 'a recurrent layer expects 2 or 3 dims'\n"                      \
    "is_batched, batch_dim = input.dim() == 3, 0 if batch_first else 1\n"                          \
    "input = input if is_batched else input.unsqueeze(batch_dim)\n"                                \
    "zero = input.new_zeros(num_layers * _ways, input.size(batch_dim), hidden_size)\n"
#define RECURRENT_OPTIONS                                                                          \
    "_flat_weights, bias, num_layers, dropout, training, bidirectional, batch_first"

#define CLASS_LOSS_INPUTS "input, target, weight, ignore_index=ignore_index, reduction=reduction"

const swi_layer_class swi_layer_classes[] = {
    {.name = "Sequential", .parameters = "*layers"},
    {.name = "Identity", .parameters = "", .forward = "input"},
    {.name = "Linear",
     .parameters = "in_features, out_features, bias=True" FACTORY,
     .setup = "_shape, _outputs = (out_features, in_features), out_features\n"
              RANDOM_WEIGHT_AND_BIAS,
     .forward = "F.linear(input, weight, bias)"},
    {.name = "Embedding",
     .parameters = "num_embeddings, embedding_dim, padding_idx=None" FACTORY,
     .setup = "weight = empty(num_embeddings, embedding_dim).normal_()\n"
              "None if padding_idx is None else weight[padding_idx].zero_()",
     .forward = "F.embedding(input, weight, padding_idx)"},

    CONVOLUTION(1), CONVOLUTION(2), TRANSPOSED_CONVOLUTION(1), TRANSPOSED_CONVOLUTION(2),
    POOLS(1), POOLS(2),
    PAD("Zero", "constant"), PAD("Reflection", "reflect"), PAD("Replication", "replicate"),
    {.name = "Upsample",
     .parameters = "size=None, scale_factor=None, mode='nearest', align_corners=None",
     .forward = "F.interpolate(input, size, scale_factor, mode, align_corners)"},
    {.name = "PixelShuffle", .parameters = "upscale_factor",
     .forward = "F.pixel_shuffle(input, upscale_factor)"},
    {.name = "PixelUnshuffle", .parameters = "downscale_factor",
     .forward = "F.pixel_unshuffle(input, downscale_factor)"},
    {.name = "Flatten", .parameters = "start_dim=1, end_dim=-1",
     .forward = "input.flatten(start_dim, end_dim)"},
    {.name = "Unflatten", .parameters = "dim, unflattened_size",
     .forward = "input.unflatten(dim, unflattened_size)"},

    BATCH_NORM("BatchNorm1d", "input.dim() // 2 == 1", "2 or 3 dims: (N, C) or (N, C, L)"),
    BATCH_NORM("BatchNorm2d", "input.dim() == 4", "4 dims: (N, C, H, W)"),
    {.name = "LayerNorm",
     .parameters = "normalized_shape, eps=1e-05, elementwise_affine=True, bias=True" FACTORY,
     .setup = "normalized_shape = _per_dim(normalized_shape, 1)\n"
              "weight = ones(normalized_shape) if elementwise_affine else None\n"
              "bias = zeros(normalized_shape) if elementwise_affine & bias else None",
     .forward = "F.layer_norm(input, normalized_shape, weight, bias, eps)"},
    {.name = "GroupNorm",
     .parameters = "num_groups, num_channels, eps=1e-05, affine=True" FACTORY,
     .setup = "assert num_channels % num_groups == 0, "
              "'num_channels must be divisible by num_groups'\n"
              "weight = ones(num_channels) if affine else None\n"
              "bias = zeros(num_channels) if affine else None",
     .forward = "F.group_norm(input, num_groups, weight, bias, eps)"},

    {.name = "ReLU", .parameters = "inplace=False", .forward = "F.relu(input, inplace)"},
    {.name = "ReLU6", .parameters = "inplace=False",
     .forward = "input.clamp_(0, 6) if inplace else input.clamp(0, 6)"},
    {.name = "LeakyReLU", .parameters = "negative_slope=0.01, inplace=False",
     .forward = "F.leaky_relu(input, negative_slope, inplace)"},
    {.name = "GELU", .parameters = "approximate='none'", .forward = "F.gelu(input, approximate)"},
    {.name = "SiLU", .parameters = "inplace=False", .forward = "F.silu(input, inplace)"},
    {.name = "Sigmoid", .parameters = "", .forward = "F.sigmoid(input)"},
    {.name = "Tanh", .parameters = "", .forward = "F.tanh(input)"},
    {.name = "Softmax", .parameters = "dim=None", .forward = "F.softmax(input, dim)"},
    {.name = "LogSoftmax", .parameters = "dim=None", .forward = "F.log_softmax(input, dim)"},
    {.name = "Dropout", .parameters = "p=0.5, inplace=False",
     .forward = "F.dropout(input, p, training, inplace)"},
    {.name = "Dropout2d", .parameters = "p=0.5, inplace=False",
     .forward = "mask = input.new_ones(input.shape[:2] + (1,) * (input.dim() - 2))\n"
                "mask = F.dropout(mask, p, training)\n"
                "(input.mul_(mask) if inplace else input * mask) if training else input"},

    {.name = "LSTM", .parameters = RECURRENT_PARAMETERS, .setup = RECURRENT_SETUP(4),
     .inputs = "input, hx=None",
     .forward = RECURRENT_START
                "h, c = (zero, zero) if hx is None else hx\n"
                "h, c = (h, c) if is_batched | (hx is None) else (h.unsqueeze(1), c.unsqueeze(1))\n"
                "output, h, c = lstm(input, (h, c), " RECURRENT_OPTIONS ")\n"
                "(output, (h, c)) if is_batched else "
                "(output.squeeze(batch_dim), (h.squeeze(1), c.squeeze(1)))"},
    {.name = "GRU", .parameters = RECURRENT_PARAMETERS, .setup = RECURRENT_SETUP(3),
     .inputs = "input, hx=None",
     .forward = RECURRENT_START
                "h = zero if hx is None else hx if is_batched else hx.unsqueeze(1)\n"
                "output, h = gru(input, h, " RECURRENT_OPTIONS ")\n"
                "(output, h) if is_batched else (output.squeeze(batch_dim), h.squeeze(1))"},

    {.name = "MultiheadAttention",
     .parameters = "embed_dim, num_heads, dropout=0.0, bias=True, batch_first=False" FACTORY,
     .setup = "assert embed_dim % num_heads == 0, 'embed_dim must be divisible by num_heads'\n"
              "head_dim, _bound = embed_dim // num_heads, (1.5 / embed_dim) ** 0.5\n"
              "in_proj_weight = empty(3 * embed_dim, embed_dim).uniform_(-_bound, _bound)\n"
              "_out_weight = _uniform_each([(embed_dim, embed_dim)], embed_dim ** -0.5)[0]",
     .inputs = "query, key, value, key_padding_mask=None, need_weights=True, attn_mask=None",
     .forward = "assert query.dim() == 3, 'MultiheadAttention takes only batches, of 3 dims, here'\n"
                "order, heads = (0, 2, 1, 3) if batch_first else (1, 2, 0, 3), (num_heads, -1)\n"
                "weights = in_proj_weight.chunk(3)\n"
                "q = F.linear(query, weights[0]).unflatten(2, heads).permute(order)\n"
                "k = F.linear(key, weights[1]).unflatten(2, heads).permute(order)\n"
                "v = F.linear(value, weights[2]).unflatten(2, heads).permute(order)\n"
                "assert (q.size(0), k.shape) == (k.size(0), v.shape), 'query, key and value must "
                "have one batch size, and key and value one length\\nis batch_first right?'\n"
                "scores = q @ k.mT * head_dim ** -0.5\n"
                "mask = attn_mask\n"
                "assert True if mask is None else mask.shape[-2:] == scores.shape[-2:], "
                "'attn_mask must have a row for each query and a column for each key'\n"
                "mask = mask if mask is None else mask.view(scores.shape) if mask.dim() == 3 else "
                "mask\n"
                "scores = scores if mask is None else scores + mask if mask.is_floating_point() "
                "else scores.masked_fill(mask, -inf)\n"
                "mask = key_padding_mask\n"
                "assert True if mask is None else mask.shape == (k.size(0), k.size(2)), "
                "'key_padding_mask must have a row for each sample and a column for each key'\n"
                "mask = mask if mask is None else mask[:, None, None]\n"
                "scores = scores if mask is None else scores + mask if mask.is_floating_point() "
                "else scores.masked_fill(mask, -inf)\n"
                "shares = F.dropout(scores.softmax(-1), dropout, training)\n"
                "output = F.linear((shares @ v).permute(2, 0, 1, 3).flatten(2), _out_weight)\n"
                "output.transpose(0, 1) if batch_first else output, "
                "shares.mean(1) if need_weights else None"},

    {.name = "MSELoss", .parameters = "reduction='mean'", .inputs = "input, target",
     .forward = "F.mse_loss(input, target, reduction=reduction)"},
    {.name = "NLLLoss", .parameters = "weight=None, ignore_index=-100, reduction='mean'",
     .inputs = "input, target", .forward = "F.nll_loss(" CLASS_LOSS_INPUTS ")"},
    {.name = "CrossEntropyLoss",
     .parameters = "weight=None, ignore_index=-100, reduction='mean', label_smoothing=0.0",
     .inputs = "input, target",
     .forward = "F.cross_entropy(" CLASS_LOSS_INPUTS ", label_smoothing=label_smoothing)"},
    {NULL}};
