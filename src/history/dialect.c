#include "history/dialect.h"

#include "base/checked.h"
#include "base/struct_size.h"

/* NumPy and JAX have the same methods. */
#define ARRAY_SPELLINGS(module)                                                                    \
    [SWI_DEED_RESHAPE] = {"", ".reshape(%l)"}, [SWI_DEED_PERMUTE] = {"", ".transpose(%l)"},        \
    [SWI_DEED_FLIP] = {"", ".T"}, [SWI_DEED_SQUEEZE] = {"", ".squeeze(axis=%o)"},                  \
    [SWI_DEED_INDEX] = {"", "[%x]"}, [SWI_DEED_BROADCAST] = {module ".broadcast_to(", ", %t)"},    \
    [SWI_DEED_REPEAT] = {"", ".repeat(%i, axis=%a)"}, [SWI_DEED_CONVERT] = {"", ".astype(\"%n\")"}

/* TensorFlow and keras.ops have the same functions. */
#define FUNCTION_SPELLINGS(module)                                                                 \
    [SWI_DEED_RESHAPE] = {module ".reshape(", ", %t)"},                                            \
    [SWI_DEED_PERMUTE] = {module ".transpose(", ", %t)"},                                          \
    [SWI_DEED_FLIP] = {module ".transpose(", ")"},                                                 \
    [SWI_DEED_SQUEEZE] = {module ".squeeze(", ", axis=%o)"}, [SWI_DEED_INDEX] = {"", "[%x]"},      \
    [SWI_DEED_BROADCAST] = {module ".broadcast_to(", ", %t)"},                                     \
    [SWI_DEED_REPEAT] = {module ".repeat(", ", %i, axis=%a)"},                                     \
    [SWI_DEED_CONVERT] = {module ".cast(", ", \"%n\")"}

static const swi_spelling numpy[SWI_DEEDS] =
    {ARRAY_SPELLINGS("np"), [SWI_DEED_COPY] = {"", ".copy()"},
     [SWI_DEED_PACK] = {"np.ascontiguousarray(", ")"}},
                          jax[SWI_DEEDS] = {ARRAY_SPELLINGS("jnp")},
                          tensorflow[SWI_DEEDS] = {FUNCTION_SPELLINGS("tf")},
                          keras[SWI_DEEDS] = {FUNCTION_SPELLINGS("ops")};

/* These are the words that all four have from NumPy. */
#define WORDS(module, article, thing, join)                                                        \
    .noun = (thing), .a_noun = article " " thing, .entries = thing "s", .view = "reshape",         \
    .expanded = "a broadcast", .resize = "resize", .keepdim = "keepdims=True", .dim = "axis={0}",  \
    .cat = module "." join "(" thing "s, axis={0})",                                               \
    .stack = module ".stack(" thing "s, axis={0})",                                                \
    .interleave = module ".repeat(x, {0}, axis={1})", .tile = module ".tile(x, {})"

static const swi_dialect dialects[] = {
    [SW_DIALECT_PYTORCH] = {.has_strides = true,
                            .noun = "tensor",
                            .a_noun = "a tensor",
                            .entries = "tensors",
                            .view = "view",
                            .expanded = "an expanded",
                            .resize = "resize_",
                            .keepdim = "keepdim=True",
                            .dim = "dim={0}",
                            .cat = "cat(tensors, {0})",
                            .stack = "stack(tensors, {0})",
                            .interleave = "repeat_interleave({0}, dim={1})",
                            .tile = "tile({})"},
    [SW_DIALECT_NUMPY] = {WORDS("np", "an", "array", "concatenate"), .has_strides = true,
                          .spellings = numpy},
    [SW_DIALECT_JAX] = {WORDS("jnp", "an", "array", "concatenate"), .has_channels_last = true,
                        .spellings = jax},
    [SW_DIALECT_TENSORFLOW] = {WORDS("tf", "a", "tensor", "concat"), .has_channels_last = true,
                               .spellings = tensorflow},
    [SW_DIALECT_KERAS] = {WORDS("ops", "a", "tensor", "concatenate"), .has_channels_last = true,
                          .spellings = keras}};

sw_dialect swi_dialect_name(const sw_site *site) {
    const sw_source_type *type = site ? site->source_type : NULL;
    bool is_known = type && type->struct_size >= SWI_END_OF(sw_source_type, dialect) &&
                    (uint64_t)type->dialect < SWI_COUNT(dialects);
    return is_known ? (sw_dialect)type->dialect : SW_DIALECT_PYTORCH;
}

const swi_dialect *swi_dialect_called(sw_dialect name) {
    return &dialects[name];
}
