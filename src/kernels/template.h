/* The convention for templates. A template is a header without a guard that is included once for
 * each dtype. Its includer defines T as the C type of an element, and DTYPE as the dtype's name,
 * such as FLOAT32. The template names whatever it defines through OF, so OF(add) is add_FLOAT32. */
#ifndef SWI_KERNELS_TEMPLATE_H
#define SWI_KERNELS_TEMPLATE_H

#define JOIN_EXPANDED(a, b) a##_##b
#define JOIN(a, b) JOIN_EXPANDED(a, b)
#define OF(name) JOIN(name, DTYPE)

#endif
