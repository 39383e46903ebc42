/* The subcommands, and what they share. */
#ifndef WORKMEM_CLI_COMMAND_H
#define WORKMEM_CLI_COMMAND_H

#include "text.h"

#include <jansson.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(json_t, json_decref)

typedef enum { EXIT_DONE, EXIT_REGRESSION, EXIT_ERROR } exit_status;

/* Each takes its own name and arguments, and sets `error` for a failure that it has not printed. */
exit_status inspect_command(char **arguments, GError **error);
exit_status map_command(char **arguments, GError **error);

/* Reads `arguments` into `entries`, and returns the files that they name, at least one, or NULL.
 * Release them with g_strfreev. Answers --help and --version itself, and exits. `usage` follows
 * the command's name in the help. */
char **parse_files(char **arguments, const GOptionEntry *entries, const char *usage,
                   const char *summary, GError **error);

/* The same for a command that takes one file. */
const char *parse_command_line(char **arguments, const GOptionEntry *entries, const char *usage,
                               const char *summary, GError **error);

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

/* A text file as UTF-8, without a byte order mark; or NULL. Release it with g_free. */
char *load_text(const char *path, GError **error);

/* A JSON file, in which 400.0 and 4e2 have become the integer 400; or NULL. Release it with
 * json_decref. */
json_t *load_json(const char *path, GError **error);

/* Loads a JSON file whose "format" is `format` and whose "version" is `version`, or returns NULL.
 * Release it with json_decref. */
json_t *load_document(const char *path, const char *format, int version, GError **error);

void print_version(void);

#endif
