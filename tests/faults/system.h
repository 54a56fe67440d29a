/* Faults in system calls. The linker's --wrap sends the library's calls through system.c. */
#ifndef TESTS_FAULTS_SYSTEM_H
#define TESTS_FAULTS_SYSTEM_H

#include "support/faults.h"

/* NULL past the last. */
const fault *system_fault(size_t index);
const fault *system_fault_named(const char *name);

/* While this is set, O_TMPFILE is refused, as on NFS. */
extern bool lacks_nameless_files;

/* How many descriptors and mappings are open. */
int64_t open_resources(void);

#endif
