/* Stridewise: strided tensors that behave as PyTorch's do, and say why when a view fails.
 *
 * Six rules hold for every function, and the topic headers do not repeat them.
 *
 * Ownership  Arguments are borrowed. A result that is a pointer to non-const is yours to release;
 *            a pointer to const is lent. Every release function takes NULL.
 * Failure    A call that makes a tensor never returns NULL. When it fails it returns a failed
 *            tensor, which later calls pass on, so one sw_failed() at the end is enough. Other
 *            calls that can fail return an sw_error *, NULL for success. A failed call changes
 *            nothing. The library never prints, aborts or exits.
 * NULL       A NULL tensor counts as a failed one. Accessors give zero, false, NULL or no dims for
 *            a failed tensor. A NULL pointer where a call must read or write is an error, unless
 *            the contract allows it. Calls that return text return NULL when memory runs out.
 * Sites      sw_view(...) is a macro for sw_view_at(SW_HERE, ...), and likewise for each function
 *            whose name ends in _at. That is how an explanation knows your line.
 * Structs    One that starts with `struct_size` may grow: set that to its sizeof, or start from its
 *            macro. A later library gives the fields that your struct lacks their defaults, and
 *            writes nothing past its end. The other structs never grow.
 * Threads    Counts are atomic, and threads may share tensors that they only read.
 */
#ifndef STRIDEWISE_H
#define STRIDEWISE_H

#include <stridewise/base.h>
#include <stridewise/copy.h>
#include <stridewise/create.h>
#include <stridewise/dlpack.h>
#include <stridewise/dtype.h>
#include <stridewise/elementwise.h>
#include <stridewise/error.h>
#include <stridewise/explain.h>
#include <stridewise/files.h>
#include <stridewise/gather.h>
#include <stridewise/graphs.h>
#include <stridewise/join.h>
#include <stridewise/layers.h>
#include <stridewise/layout.h>
#include <stridewise/ledger.h>
#include <stridewise/matmul.h>
#include <stridewise/operands.h>
#include <stridewise/positions.h>
#include <stridewise/reduce.h>
#include <stridewise/resize.h>
#include <stridewise/runtime.h>
#include <stridewise/shapes.h>
#include <stridewise/spatial.h>
#include <stridewise/storage.h>
#include <stridewise/tensor.h>
#include <stridewise/views.h>
#include <stridewise/watch.h>

#endif
