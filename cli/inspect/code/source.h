/* The user's source text, where it is at hand. Any thread may call these. */
#ifndef WORKMEM_CLI_SOURCE_H
#define WORKMEM_CLI_SOURCE_H

#include "../../text.h"

/* The path that a compiler recorded, in which ptxas spells bytes outside ASCII as
 * \303. Interned. */
const char *recorded_path(const char *recorded);

/* The line, interned; "" if the file cannot be read. */
const char *source_line(const char *file, unsigned line);

/* The text of each parameter of the function `name`, whose definition begins at `line`; empty if
 * it is not there. Release with g_ptr_array_unref. */
GPtrArray *source_parameters(const char *file, unsigned line, const char *name);

#endif
