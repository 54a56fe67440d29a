/* The files of this folder define each elementwise operation on single numbers, and loops.h makes
 * kernels of the definitions. They are included once for each dtype, with DTYPE as its name and T
 * as its C type, and every function that they define is named through OF. */
#ifndef SWI_KERNELS_SCALARS_NAMES_H
#define SWI_KERNELS_SCALARS_NAMES_H

#include <tgmath.h>

#include "kernels/instruction_sets.h"
#include "kernels/template.h"

/* This marks a definition, which a dtype may have no use for. */
#define SCALAR static inline __attribute__((unused))

/* These define an operation that is just C's operator, or the C library's function of its name. */
#define C_OPERATOR(Result, name, symbol)                                                           \
    SCALAR Result OF(name)(T x, T y) {                                                             \
        return x symbol y;                                                                         \
    }
#define C_FUNCTION(name)                                                                           \
    SCALAR T OF(name)(T x) {                                                                       \
        return name(x);                                                                            \
    }

/* IF_REALS(code) keeps the code if the dtype is one of the REALS. A file of definitions sets KIND
 * to one of these four, which pick their own column. */
#define BOOL_KIND(b, i, f, c) b
#define INTEGER_KIND(b, i, f, c) i
#define FLOAT_KIND(b, i, f, c) f
#define COMPLEX_KIND(b, i, f, c) c
#define KEEP(...) __VA_ARGS__
#define DROP(...)
#define IF_ALL KEEP
#define IF_ORDERED KIND(KEEP, KEEP, KEEP, DROP)
#define IF_NUMBERS KIND(DROP, KEEP, KEEP, KEEP)
#define IF_REALS KIND(DROP, KEEP, KEEP, DROP)
#define IF_INEXACT KIND(DROP, DROP, KEEP, KEEP)
#define IF_FLOATS KIND(DROP, DROP, KEEP, DROP)
#define IF_INTEGERS KIND(DROP, KEEP, DROP, DROP)
#define IF_BOOLS KIND(KEEP, DROP, DROP, DROP)
#define IF_BITS KIND(KEEP, KEEP, DROP, DROP)

/* The C type of each sort of result. PART is that of a complex number's parts. */
#define TYPE_SAME T
#define TYPE_FLOAT T
#define TYPE_REAL PART
#define TYPE_TRUTH uint8_t
#define TYPE_TEST uint8_t
#define TYPE_LOGICAL uint8_t

/* Any byte but 0 is true, so a bool is made 0 or 1 when it is read and when it is written. */
#define NORMAL(x) KIND((x) != 0, x, x, x)

/* The output of a loop is an input or lies apart from them all, so its iterations are
 * independent. */
#if defined(__clang__)
#define INDEPENDENT _Pragma("clang loop vectorize(assume_safety)")
#else
#define INDEPENDENT _Pragma("GCC ivdep")
#endif

#endif
