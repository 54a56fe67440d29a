/* The classes of nn that code may use. Each is written in the language of expressions. */
#ifndef SWI_CLI_LAYER_CLASSES_H
#define SWI_CLI_LAYER_CLASSES_H

/* The constructor's parameters and the variables that `setup` assigns are the layer's attributes,
 * and so is `training`. Each call runs `forward` with those and its own `inputs`. Tensors are made
 * as float32 on the CPU, and converted afterwards if there is a `device` or a `dtype`. */
typedef struct swi_layer_class {
    const char *name;
    const char *parameters; /* as in Python: "in_features, out_features, bias=True" */
    const char *setup;      /* or NULL */
    const char *inputs;     /* NULL for "input" */
    const char *forward;    /* NULL for a class that runs its arguments in turn */
} swi_layer_class;

/* The list ends with an entry that has no name. */
extern const swi_layer_class swi_layer_classes[];

#endif
