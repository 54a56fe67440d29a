/* Python.h, made to give one extension for every Python from 3.11, whichever's headers these are.
 * Py_LIMITED_API alone does not: newer headers assume two things of the running interpreter. */
#ifndef PY_STABLE_ABI_H
#define PY_STABLE_ABI_H

#define PY_SSIZE_T_CLEAN
#include <Python.h>

/* From 3.12 the singletons are immortal, and these macros return them without a reference. On 3.11
 * that frees None in the end. Py_RETURN_RICHCOMPARE expands to them. */
#undef Py_RETURN_NONE
#undef Py_RETURN_TRUE
#undef Py_RETURN_FALSE
#undef Py_RETURN_NOTIMPLEMENTED
#define Py_RETURN_NONE return Py_NewRef(Py_None)
#define Py_RETURN_TRUE return Py_NewRef(Py_True)
#define Py_RETURN_FALSE return Py_NewRef(Py_False)
#define Py_RETURN_NOTIMPLEMENTED return Py_NewRef(Py_NotImplemented)

/* From 3.13 the headers ignore PY_SSIZE_T_CLEAN, and call functions that refuse every format with
 * a '#' on 3.11 and 3.12. The variants that take those are in the stable ABI for good. */
#if PY_VERSION_HEX >= 0x030d0000
extern __typeof__(PyArg_Parse) _PyArg_Parse_SizeT;
extern __typeof__(PyArg_ParseTuple) _PyArg_ParseTuple_SizeT;
extern __typeof__(PyArg_ParseTupleAndKeywords) _PyArg_ParseTupleAndKeywords_SizeT;
extern __typeof__(PyArg_VaParse) _PyArg_VaParse_SizeT;
extern __typeof__(PyArg_VaParseTupleAndKeywords) _PyArg_VaParseTupleAndKeywords_SizeT;
extern __typeof__(Py_BuildValue) _Py_BuildValue_SizeT;
extern __typeof__(Py_VaBuildValue) _Py_VaBuildValue_SizeT;
extern __typeof__(PyObject_CallFunction) _PyObject_CallFunction_SizeT;
extern __typeof__(PyObject_CallMethod) _PyObject_CallMethod_SizeT;
#define PyArg_Parse _PyArg_Parse_SizeT
#define PyArg_ParseTuple _PyArg_ParseTuple_SizeT
#define PyArg_ParseTupleAndKeywords _PyArg_ParseTupleAndKeywords_SizeT
#define PyArg_VaParse _PyArg_VaParse_SizeT
#define PyArg_VaParseTupleAndKeywords _PyArg_VaParseTupleAndKeywords_SizeT
#define Py_BuildValue _Py_BuildValue_SizeT
#define Py_VaBuildValue _Py_VaBuildValue_SizeT
#define PyObject_CallFunction _PyObject_CallFunction_SizeT
#define PyObject_CallMethod _PyObject_CallMethod_SizeT
#endif

#endif
