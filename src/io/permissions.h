/* Making a new file as open, and as closed, as the one that it replaces. */
#ifndef SWI_IO_PERMISSIONS_H
#define SWI_IO_PERMISSIONS_H

#include <sys/stat.h>

/* Gives the open file the owner, group and mode of the one at `path`, whose status is `old`, and on
 * Linux its access control list and whatever other extended attributes can be copied. Returns 0,
 * ENOMEM, or the errno of a permission that could not be kept. */
int swi_copy_permissions(int descriptor, const char *path, const struct stat *old);

#endif
