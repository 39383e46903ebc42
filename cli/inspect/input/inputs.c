#include "inputs.h"

#include "../tools.h"
#include "database.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

typedef struct {
    GPtrArray *inputs;
    GHashTable *seen; /* a line for each input, so that one that is given twice counts once */
    char **flags;
    GError **error;
} gatherer;

static void input_free(void *data) {
    input_file *input = data;
    g_clear_pointer(&input->flags, flags_free);
    g_free(input);
}

const char *short_path(const char *path) {
    g_autofree char *here = g_get_current_dir();
    const char *whole = text_take(g_canonicalize_filename(path, here));
    const size_t length = strlen(here);
    return g_str_has_prefix(whole, here) && whole[length] == '/' ? intern(whole + length + 1)
                                                                 : whole;
}

/* The same for every way to name a file, through links too. */
static const char *identity_of(const char *path) {
    g_autofree char *real = realpath(path, NULL);
    return real ? intern(real) : text_take(g_canonicalize_filename(path, NULL));
}

static void add_input(const gatherer *found, input_file input) {
    const nvcc_flags *flags = input.flags;
    const char *line = identity_of(input.path);
    if (flags)
        line = text("%s %s %s %s", line, joined(flags->common, " "), joined(flags->optimising, " "),
                    joined(flags->architectures, " "));
    if (g_hash_table_add(found->seen, (char *)line))
        g_ptr_array_add(found->inputs, g_memdup2(&input, sizeof input));
    else if (flags)
        flags_free(input.flags);
}

/* The build's own nvcc, unless the database comes from a machine that keeps it elsewhere. */
static const char *nvcc_of(const compile_command *command) {
    const char *path = text_take(g_canonicalize_filename(command->nvcc, command->directory));
    return strchr(command->nvcc, '/') && tools_find(path) ? path : "nvcc";
}

/* `command` is NULL without a database. Bad flags in a database stop only their own file. */
static bool add_source(const gatherer *found, const char *path, const compile_command *command) {
    input_file input = {.path = intern(path), .flags = flags_new(), .nvcc = "nvcc"};
    bool sound = flags_add_line(input.flags, g_getenv("NVCC_PREPEND_FLAGS"), NULL, found->error);
    if (command) {
        g_autoptr(GError) refusal = NULL;
        input.from_database = true;
        input.directory = command->directory;
        if (!command->nvcc)
            input.obstacle = "clang compiles it, and nvcc's code would differ: inspect its object";
        else if (!g_file_test(command->directory, G_FILE_TEST_IS_DIR))
            input.obstacle = text("its build folder %s is missing", printable(command->directory));
        else if (!flags_add(input.flags, command->flags, command->directory, &refusal))
            input.obstacle = intern(refusal->message);
        else
            input.nvcc = nvcc_of(command);
    }
    sound = sound && flags_add(input.flags, found->flags, NULL, found->error) &&
            flags_add_line(input.flags, g_getenv("NVCC_APPEND_FLAGS"), NULL, found->error);
    add_input(found, input);
    return sound;
}

/* Adds the commands for `path`, a file or a folder. A file that has none borrows its flags. */
static bool add_from_database(const gatherer *found, const GPtrArray *commands, const char *path) {
    const bool is_folder = g_file_test(path, G_FILE_TEST_IS_DIR);
    const char *wanted = identity_of(path);
    const char *within = g_str_has_suffix(wanted, "/") ? wanted : text("%s/", wanted);
    bool listed = false;
    for (unsigned i = 0; i < commands->len; i++) {
        const compile_command *command = commands->pdata[i];
        const char *file = identity_of(command->file);
        if (file != wanted && !g_str_has_prefix(file, within))
            continue;
        listed = true;
        if (!add_source(found, short_path(command->file), command))
            return false;
    }
    if (!listed && is_folder)
        return refuse(found->error, "%s: the compile_commands.json has no CUDA file in this folder",
                      printable(path));
    return listed || add_source(found, path, database_nearest(commands, wanted));
}

/* The database that `path` is or holds, or NULL. */
static const char *database_at(const char *path) {
    const char *inside = text_take(g_build_filename(path, "compile_commands.json", NULL));
    if (g_file_test(inside, G_FILE_TEST_EXISTS))
        return inside;
    return g_str_has_suffix(path, ".json") ? path : NULL;
}

static bool add_path(const gatherer *found, const GPtrArray *commands, const char *path,
                     bool *narrowed) {
    struct stat about;
    if (stat(path, &about) != 0 || access(path, R_OK) != 0)
        return refuse(found->error, "%s: %s", printable(path), g_strerror(errno));
    if (commands->len > 0 && (S_ISDIR(about.st_mode) || is_source_name(path))) {
        *narrowed = true;
        return add_from_database(found, commands, path);
    }
    if (!S_ISREG(about.st_mode))
        return refuse(found->error, "%s: this is not a regular file%s", printable(path),
                      S_ISDIR(about.st_mode) ? ", and holds no compile_commands.json" : "");
    if (is_source_name(path))
        return add_source(found, path, NULL);
    add_input(found, (input_file){.path = intern(path)});
    return true;
}

GPtrArray *inputs_gather(char **paths, char **flags, GError **error) {
    g_autoptr(GPtrArray) inputs = g_ptr_array_new_with_free_func(input_free);
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    const gatherer found = {inputs, seen, flags, error};

    /* The first database is the project. A later folder that holds one too is a source folder. */
    char **project = paths;
    while (*project && !database_at(*project))
        project++;
    g_autoptr(GPtrArray) commands =
        *project ? database_load(database_at(*project), error) : g_ptr_array_new();
    if (!commands)
        return NULL;
    bool narrowed = false;
    for (char **path = paths; *path; path++) {
        if (path != project && g_str_has_suffix(*path, ".json")) {
            refuse(error, "%s: name one compile_commands.json at a time", printable(*path));
            return NULL;
        }
        if (path != project && !add_path(&found, commands, *path, &narrowed))
            return NULL;
    }
    if (commands->len > 0 && !narrowed && !add_from_database(&found, commands, "/"))
        return NULL;

    bool compiles = false;
    for (unsigned i = 0; i < inputs->len; i++)
        compiles |= ((const input_file *)inputs->pdata[i])->flags != NULL;
    if (compiles || !*flags)
        return g_steal_pointer(&inputs);
    refuse(error, "flags after -- are for nvcc, and only a .cu file is compiled, or a header");
    return NULL;
}
