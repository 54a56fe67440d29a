/* The list of operations, under PyTorch's names and signatures. It feeds the command line, the
 * Python package and the reference, and does its work through the public C functions. */
#ifndef SWI_CATALOG_CATALOG_H
#define SWI_CATALOG_CATALOG_H

#include "base/arena.h"
#include "base/text.h"
#include "catalog/value.h"

enum {
    SWI_MAX_PARAMETERS = 12,
    SWI_MAX_ENTRY_POINTS = 1024, /* methods and functions that the Python package has room for */
    SWI_MAX_TUPLE = 3
};

typedef enum swi_parameter_type {
    SWI_TAKES_TENSOR,
    SWI_TAKES_TENSORS, /* a sequence */
    SWI_TAKES_INTEGER,
    SWI_TAKES_INTEGERS, /* a sequence */
    SWI_TAKES_SIZES,    /* a sequence, or all the remaining positional arguments */
    SWI_TAKES_DIMS,     /* a sequence, or one integer */
    SWI_TAKES_NUMBER,
    SWI_TAKES_REAL,           /* a number that is not complex, as a double */
    SWI_TAKES_REALS,          /* a sequence of them, or one */
    SWI_TAKES_OPERAND,        /* a tensor or a number */
    SWI_TAKES_TENSOR_OPERAND, /* a tensor, passed on as an operand */
    SWI_TAKES_BOOL,
    SWI_TAKES_STRING,
    SWI_TAKES_DTYPE,
    SWI_TAKES_DEVICE,
    SWI_TAKES_FORMAT,
    SWI_TAKES_STORAGE,
    SWI_TAKES_GENERATOR,
    SWI_TAKES_DATA,  /* anything that tensor() takes */
    SWI_TAKES_GRAD,  /* requires_grad, which must be False */
    SWI_TAKES_LAYOUT /* which must be torch.strided */
} swi_parameter_type;

/* A parameter's default, under the names of swi_argument's members. */
typedef union swi_default {
    int64_t integer;
    double real;
    const char *string;
    sw_dims list;
    sw_scalar number;
} swi_default;

typedef struct swi_parameter {
    const char *name;
    swi_parameter_type type;
    bool keyword_only;
    const char *fallback; /* the default as Python code, or NULL if the argument is required */
    swi_default initial;
} swi_parameter;

typedef struct swi_reals {
    const double *values;
    size_t count;
} swi_reals;

/* An argument, converted for its parameter. Bools, dtypes, devices and formats are integers. */
typedef struct swi_argument {
    bool given; /* false if it was left out or was None */
    union {
        swi_default initial;
        int64_t integer;
        double real;
        sw_tensor *tensor;
        sw_tensors tensors;
        sw_dims list;
        swi_reals reals;
        sw_scalar number;
        sw_operand operand;
        const char *string;
        sw_generator *generator;
        const swi_value *value; /* for a storage, or data */
    };
} swi_argument;

/* What an operation gives. Each comment names the member of swi_result that is set. */
typedef enum swi_result_type {
    SWI_GIVES_TENSOR,  /* tensor, owned */
    SWI_GIVES_PAIR,    /* tuple, both owned: values and indices */
    SWI_GIVES_TUPLE,   /* tuple, all owned: the tensors up to the first NULL */
    SWI_GIVES_SELF,    /* nothing: the result is the first argument */
    SWI_GIVES_PIECES,  /* pieces, owned */
    SWI_GIVES_INTEGER, /* integer */
    SWI_GIVES_BOOL,    /* truth */
    SWI_GIVES_DTYPE,   /* dtype */
    SWI_GIVES_DEVICE,  /* integer */
    SWI_GIVES_NUMBER,  /* number */
    SWI_GIVES_SIZE,    /* list, lent by the first argument or the arena: a torch.Size */
    SWI_GIVES_INTEGERS /* list, likewise: a plain tuple */
} swi_result_type;

typedef struct swi_result {
    swi_result_type type;
    sw_error *error; /* owned; if it is set, nothing else is */
    bool is_misuse;  /* the error is that the arguments do not suit the signature */
    union {
        sw_tensor *tensor;
        sw_tensor *tuple[SWI_MAX_TUPLE];
        sw_pieces *pieces;
        int64_t integer;
        bool truth;
        sw_dtype dtype;
        sw_scalar number;
        sw_dims list;
    };
} swi_result;

/* The circumstances of a call. The arena must outlive the call's result. */
typedef struct swi_context {
    sw_site site;
    swi_arena *arena;
    bool layouts_only; /* make every tensor a meta tensor, and read only a file's header */
    bool maps_files;   /* unless the call says otherwise */
} swi_context;

/* How an operation is reached. A method or property takes its tensor as the first argument. */
enum {
    SWI_METHOD = 1,
    SWI_FUNCTION = 2,
    SWI_PROPERTY = 4,
    SWI_FUNCTIONAL = 8 /* a function of nn.functional */
};

/* One signature. Those of one name and access are neighbours, and are tried in order. */
typedef struct swi_operation {
    const char *name;
    const char *family; /* the title of its .def file, such as "Views" */
    bool is_overload;   /* of the entry before */
    unsigned access;
    swi_result_type result_type;
    void (*run)(const swi_context *context, const swi_argument *arguments, swi_result *result);
    const char *summary;
    const swi_parameter *parameters; /* ended by one with no name */
} swi_operation;

static inline size_t swi_tuple_count(const swi_result *result) {
    size_t count = 0;
    while (count < SWI_MAX_TUPLE && result->tuple[count])
        count++;
    return count;
}

/* Every signature. The list ends with an entry that has no name. */
extern const swi_operation swi_operations[];

/* The first signature of that name that can be reached in one of these ways, or NULL. */
const swi_operation *swi_find_operation(const char *name, unsigned access);

/* Whether a keyword stands for the parameter. PyTorch also takes NumPy's words for some. */
bool swi_is_named(const swi_parameter *parameter, const char *keyword);

/* The arguments of a call: first the positional ones, then one for each keyword. */
typedef struct swi_arguments {
    const swi_value *values;
    size_t positional_count;
    const char *const *keywords;
    size_t keyword_count;
} swi_arguments;

/* Runs the first signature, from `operation` on, that has this access and suits the arguments. */
void swi_run(const swi_context *context, const swi_operation *operation, unsigned access,
             const swi_arguments *arguments, swi_result *result);

/* Runs a property, which has no arguments to match. */
void swi_run_property(const swi_context *context, const swi_operation *property, sw_tensor *tensor,
                      swi_result *result);

/* tensor[index], and tensor[index] = value. */
sw_tensor *swi_get_item(const swi_context *context, const sw_tensor *tensor,
                        const swi_value *index);
sw_error *swi_set_item(const swi_context *context, sw_tensor *tensor, const swi_value *index,
                       const swi_value *value);

/* PyTorch's load() takes a device where ours takes a tensor's name. Such a name is taken for a
 * device, unless map_location is given too. */
bool swi_names_a_device(const char *name);

/* Appends a signature as Python writes it: "narrow(dim, start, length)". */
void swi_write_signature(swi_text *text, const swi_operation *operation, unsigned access);

/* These give types as Python annotates them. A "*" in front marks a parameter of varargs. */
const char *swi_parameter_annotation(const swi_parameter *parameter);
const char *swi_result_annotation(const swi_operation *operation);

/* The search for the name that a misspelt one stands for. `best` stays NULL until one is close. */
typedef struct swi_suggestion {
    const char *misspelt, *best;
    int distance;
} swi_suggestion;

/* Makes `candidate` the best, if it is close and closer than those offered before. */
void swi_suggest(swi_suggestion *suggestion, const char *candidate);

#endif
