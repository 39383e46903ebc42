/* The format is clang's: https://clang.llvm.org/docs/JSONCompilationDatabase.html */
#include "database.h"

#include "../../command.h"

#include <string.h>

static void command_free(void *data) {
    compile_command *command = data;
    g_strfreev(command->flags);
    g_free(command);
}

/* The entry's "arguments", or its "command" split as a shell would; or NULL. */
static char **words_of(const json_t *entry) {
    const json_t *arguments = json_object_get(entry, "arguments");
    const char *line = json_string_value(json_object_get(entry, "command"));
    char **words = NULL;
    if (json_array_size(arguments) == 0)
        return line && g_shell_parse_argv(line, NULL, &words, NULL) ? words : NULL;
    g_autoptr(GStrvBuilder) listed = g_strv_builder_new();
    for (size_t i = 0; i < json_array_size(arguments); i++) {
        if (!json_is_string(json_array_get(arguments, i)))
            return NULL;
        g_strv_builder_add(listed, json_string_value(json_array_get(arguments, i)));
    }
    return g_strv_builder_end(listed);
}

/* What -x says, or else the file's extension. */
static bool is_cuda(char **words, const char *file) {
    const char *language = g_str_has_suffix(file, ".cu") ? "cu" : "";
    for (char **word = words; *word; word++)
        if (word_in(*word, "-x --x") && word[1])
            language = *++word;
        else if (g_str_has_prefix(*word, "-x") || g_str_has_prefix(*word, "--x="))
            language = *word + strspn(*word, "-x=");
    return word_in(language, "cu cuda");
}

/* The word that runs `program`, which may follow a launcher such as ccache; or NULL. */
static char **find_compiler(char **words, const char *program) {
    for (char **word = words; *word && **word != '-'; word++)
        if (g_pattern_match_simple(program, text_take(g_path_get_basename(*word))))
            return word;
    return NULL;
}

static bool read_entry(const json_t *entry, const char *base, GPtrArray *commands) {
    const char *directory = json_string_value(json_object_get(entry, "directory"));
    const char *file = json_string_value(json_object_get(entry, "file"));
    g_auto(GStrv) words = words_of(entry);
    if (!directory || !file || !words)
        return false;
    char **nvcc = find_compiler(words, "nvcc*");
    char **compiler = nvcc ? nvcc : find_compiler(words, "*clang*");
    if (!compiler || !is_cuda(compiler, file))
        return true;
    compile_command *command = g_new(compile_command, 1);
    command->directory = text_take(g_canonicalize_filename(directory, base));
    command->file = text_take(g_canonicalize_filename(file, command->directory));
    command->nvcc = nvcc ? intern(*nvcc) : NULL;
    command->flags = g_strdupv(compiler + 1);
    g_ptr_array_add(commands, command);
    return true;
}

GPtrArray *database_load(const char *path, GError **error) {
    g_autoptr(json_t) entries = load_json(path, error);
    if (!entries)
        return NULL;
    if (!json_is_array(entries)) {
        refuse(error, "%s: this is no compile_commands.json, which is a list%s", printable(path),
               json_object_get(entries, "kernels") ? "; give a report with --baseline" : "");
        return NULL;
    }
    const char *folder = text_take(g_path_get_dirname(path));
    const char *base = text_take(g_canonicalize_filename(folder, NULL));
    g_autoptr(GPtrArray) commands = g_ptr_array_new_with_free_func(command_free);
    for (size_t i = 0; i < json_array_size(entries); i++)
        if (!read_entry(json_array_get(entries, i), base, commands)) {
            refuse(error,
                   "%s: entry %zu needs \"directory\", \"file\", and either a list of "
                   "\"arguments\" or a \"command\" with matching quotes",
                   printable(path), i + 1);
            return NULL;
        }
    if (commands->len > 0)
        return g_steal_pointer(&commands);
    refuse(error, "%s: no command in it compiles CUDA with nvcc", printable(path));
    return NULL;
}

const compile_command *database_nearest(const GPtrArray *commands, const char *file) {
    const compile_command *nearest = NULL;
    size_t longest = 0;
    for (unsigned i = 0; i < commands->len; i++) {
        const compile_command *command = commands->pdata[i];
        size_t shared = 0;
        while (file[shared] && file[shared] == command->file[shared])
            shared++;
        if (!nearest || shared > longest) {
            nearest = command;
            longest = shared;
        }
    }
    return nearest;
}
