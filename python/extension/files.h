/* What loading and saving share. binding.h gives the conventions. */
#ifndef PY_FILES_H
#define PY_FILES_H

#include "binding.h"

/* nodes_to_objects.c: a node of an opened file, with its tensors loaded. */
PyObject *py_from_node(sw_file *file, const sw_node *node);

/* objects_to_nodes.c: makes `object` the root of new contents. */
bool py_add_root(sw_file *file, PyObject *object);

#endif
