/* Compiles a source file as the user would, and on demand as a debug build, for its names. */
#ifndef WORKMEM_CLI_COMPILE_H
#define WORKMEM_CLI_COMPILE_H

#include "../arch.h"
#include "inputs.h"

typedef struct compilation compilation;

/* Compiles nothing yet. Release the result with compilation_free. */
compilation *compilation_new(const input_file *source, const arch_choice *wanted, GError **error);
void compilation_free(compilation *build);

/* These two return the path of a fatbin, which lasts until tools_close, or NULL. The debug build
 * is made once, and any thread may ask for it. */
const char *compile_optimised(compilation *build, GError **error);
const char *compile_debug(compilation *build);

/* Adds to `list` the architectures that the flags name, whether or not they were compiled. */
void compilation_architectures(const compilation *build, GPtrArray *list);

/* `string`, with the user's own paths in place of those of a temporary copy. */
const char *compilation_restore(const compilation *build, const char *string);

#endif
