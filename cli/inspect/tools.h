/* Runs NVIDIA's programs, in a private folder that is removed whatever happens. */
#ifndef WORKMEM_CLI_TOOLS_H
#define WORKMEM_CLI_TOOLS_H

#include "../text.h"

/* Makes the folder, and holds back signals that would end the process. tools_close releases both,
 * and ends the process then if a signal came. */
bool tools_open(GError **error);
void tools_close(void);

/* A new folder inside the private one, as an interned absolute path; or NULL. */
const char *tools_folder(GError **error);
void tools_remove_folder(const char *folder);

/* The absolute path of a program on PATH, or else in the toolkit; or NULL. */
const char *tools_find(const char *name);

/* Runs the NULL-terminated `arguments`, without a shell, in `folder` (NULL for the current one).
 * Returns what it printed, to release with g_free; or NULL, with its message in `error`. */
char *tools_run(const char *const *arguments, const char *folder, GError **error);

/* The toolkit's folder as nvcc reports it, since a program on PATH may be a wrapper; or NULL. */
const char *tools_toolkit(GError **error);

#endif
