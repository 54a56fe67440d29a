/* What watch.c needs of signals.c. */
#ifndef STRIDEWISE_PYTHON_SIGNALS_H
#define STRIDEWISE_PYTHON_SIGNALS_H

#include "binding.h"

extern PyMethodDef py_signal_functions[];

#endif
