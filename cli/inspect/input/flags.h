/* Reduces an nvcc command line to the flags that decide the device code.
 *
 * Only flags that are known to write no file are kept, so a pasted compile line cannot touch the
 * user's tree: -o, -MF, -keep, -Xcompiler=-save-temps and their like never reach nvcc. */
#ifndef WORKMEM_CLI_FLAGS_H
#define WORKMEM_CLI_FLAGS_H

#include "../../text.h"

/* Lists of interned strings. A flag and its value are one word. */
typedef struct {
    GPtrArray *common;        /* for both builds */
    GPtrArray *optimising;    /* for the real build alone, since some conflict with -G */
    GPtrArray *architectures; /* -arch, -code and -gencode */
    GPtrArray *unknown;       /* left out, and worth telling the user */
} nvcc_flags;

nvcc_flags *flags_new(void);
void flags_free(nvcc_flags *flags);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(nvcc_flags, flags_free)

/* Adds the NULL-terminated `words`, with the options files that they name relative to `directory`
 * (NULL for the current one). Refuses a value that nvcc's shell would run as a command. */
bool flags_add(nvcc_flags *flags, char **words, const char *directory, GError **error);

/* The same for a line that a shell would split, such as $NVCC_APPEND_FLAGS. It may be NULL. */
bool flags_add_line(nvcc_flags *flags, const char *line, const char *directory, GError **error);

/* Appends to `kept` those of ptxas's `options` that decide the code, each as one word. */
void keep_ptxas_options(const char *options, GPtrArray *kept);

/* Whether a shell reads `word` as itself. */
bool is_shell_safe(const char *word);

/* Whether the name is that of a source file or a header. */
bool is_source_name(const char *path);

#endif
