/* Sizes that a person sets in the environment. */
#ifndef WORKMEM_SRC_COMMON_SIZE_VARIABLE_H
#define WORKMEM_SRC_COMMON_SIZE_VARIABLE_H

#include <workmem/status.h>

/* Reads a size such as "256M" or "1.5 GiB", up to 1 TiB; 0 if the variable is unset or empty. */
wm_status wmi_size_variable(const char *call, const char *name, size_t *bytes);

#endif
