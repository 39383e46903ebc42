/* The `workmem` command. */
#include "command.h"

#include <errno.h>
#include <locale.h>
#include <string.h>

static const char usage[] =
    "Usage: workmem COMMAND [OPTION...]\n"
    "\n"
    "  inspect FILE...   Show where each kernel's variables live, and why\n"
    "  map DUMP.json     Draw a heap, from the file that wm_heap_dump wrote\n"
    "  --version         Show the version\n"
    "\n"
    "`workmem COMMAND --help` lists a command's options.\n";

static exit_status dispatch(char **arguments, GError **error) {
    const char *command = arguments[0];
    if (strcmp(command, "inspect") == 0)
        return inspect_command(arguments, error);
    if (strcmp(command, "map") == 0)
        return map_command(arguments, error);
    if (strcmp(command, "--version") == 0) {
        print_version();
    } else if (strcmp(command, "--help") == 0 || strcmp(command, "-h") == 0) {
        fputs(usage, stdout);
    } else {
        refuse(error, "there is no command `%s` (see `workmem --help`)", printable(command));
        return EXIT_ERROR;
    }
    return EXIT_DONE;
}

int main(int argc, char **argv) {
    setlocale(LC_CTYPE, ""); /* Numbers stay as JSON and SVG need them. */
    if (argc < 2) {
        fputs(usage, stderr);
        return EXIT_ERROR;
    }
    g_autoptr(GError) error = NULL;
    const exit_status status = dispatch(argv + 1, &error);
    if (!error && (fflush(stdout) != 0 || ferror(stdout)))
        refuse(&error, "cannot write the output: %s", g_strerror(errno));
    if (!error)
        return status;
    fprintf(stderr, "workmem: %s\n", error->message);
    return EXIT_ERROR;
}
