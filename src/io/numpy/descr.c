/* NumPy's names for element types. */
#include <stdlib.h>
#include <string.h>

#include "base/dtype.h"
#include "io/byte_order.h"
#include "io/numpy/header.h"

static const char kind_letters[] = {
    [SW_NUMBER_BOOL] = 'b',  [SW_NUMBER_INT] = 'i',     [SW_NUMBER_UINT] = 'u',
    [SW_NUMBER_FLOAT] = 'f', [SW_NUMBER_COMPLEX] = 'c',
};

/* NumPy also takes these, as on 64-bit Unix. Its "float" and "int" are not PyTorch's. */
static const struct {
    const char *name;
    sw_dtype dtype;
} synonyms[] = {
    {"?", SW_BOOL},         {"b", SW_INT8},        {"B", SW_UINT8},
    {"h", SW_INT16},        {"H", SW_UINT16},      {"i", SW_INT32},
    {"I", SW_UINT32},       {"l", SW_INT64},       {"L", SW_UINT64},
    {"q", SW_INT64},        {"Q", SW_UINT64},      {"e", SW_FLOAT16},
    {"f", SW_FLOAT32},      {"d", SW_FLOAT64},     {"F", SW_COMPLEX64},
    {"D", SW_COMPLEX128},   {"half", SW_FLOAT16},  {"single", SW_FLOAT32},
    {"double", SW_FLOAT64}, {"float", SW_FLOAT64}, {"complex", SW_COMPLEX128},
    {"byte", SW_INT8},      {"ubyte", SW_UINT8},   {"short", SW_INT16},
    {"int", SW_INT64},      {"long", SW_INT64},    {"uint", SW_UINT64},
};

bool swi_npy_has_dtype(sw_dtype dtype) {
    sw_dtype standard;
    return swi_dtype_of(swi_dtypes[dtype].kind, swi_dtypes[dtype].size, &standard) &&
           standard == dtype;
}

static bool find_dtype(const char *name, sw_dtype *dtype) {
    for (size_t i = 0; i < SWI_COUNT(synonyms); i++)
        if (strcmp(name, synonyms[i].name) == 0) {
            *dtype = synonyms[i].dtype;
            return true;
        }
    if (sw_dtype_from_name(name, dtype))
        return strcmp(name, sw_dtype_name(*dtype)) == 0 && swi_npy_has_dtype(*dtype);
    const char *letter = memchr(kind_letters, name[0], sizeof kind_letters);
    return letter && strspn(name + 1, "0123456789") == strlen(name + 1) &&
           swi_dtype_of((sw_number_kind)(letter - kind_letters), strtoll(name + 1, NULL, 10),
                        dtype);
}

static const char *without_order(const char *descr) {
    return descr[0] && strchr("<>|=", descr[0]) ? descr + 1 : descr;
}

bool swi_npy_is_object(const char *descr) {
    const char *name = without_order(descr);
    return name[0] == 'O' || strcmp(name, "object") == 0;
}

static const char *refusal_of(const char *name) {
    if (swi_npy_is_object(name))
        return "it holds pickled Python objects, with no array of numbers among them\n"
               "make it an array of numbers in NumPy, or save each of its items by itself";
    if (name[0] == 'S' || name[0] == 'U')
        return "it holds strings, not numbers\nconvert them in NumPy with astype";
    if (name[0] == 'V')
        return "it holds opaque void items, as NumPy saves an add-on bfloat16 or float8\n"
               "save a view of it as uint16 or uint8, and view that as the dtype after loading";
    if ((name[0] == 'M' || name[0] == 'm') && name[1] == '8')
        return "it holds dates or durations\nconvert them in NumPy with astype('int64')";
    if (!strcmp(name, "f16") || !strcmp(name, "c32") || !strcmp(name, "g") || !strcmp(name, "G"))
        return "it holds long doubles, which no tensor can\n"
               "convert them in NumPy with astype('float64') or astype('complex128')";
    return "its element type is not a known one\nsave it again with numpy.save";
}

const char *swi_npy_parse_descr(const char *descr, sw_dtype *dtype, bool *is_swapped) {
    const char *name = without_order(descr);
    if (!find_dtype(name, dtype))
        return refusal_of(name);
    *is_swapped = descr[0] == (swi_is_big_endian() ? '<' : '>') && swi_dtypes[*dtype].size > 1;
    return NULL;
}

void swi_npy_write_descr(swi_text *text, sw_dtype dtype) {
    const swi_dtype_facts *facts = &swi_dtypes[dtype];
    const char *order = swi_is_big_endian() ? ">" : "<";
    swi_text_printf(text, "%s%c%d", facts->size == 1 ? "|" : order, kind_letters[facts->kind],
                    facts->size);
}
