#include "source.h"

#include <string.h>

enum { LONGEST_SIGNATURE = 200 }; /* in lines */

static const char *replaced(const char *string, const char *pattern, const char *replacement) {
    g_autoptr(GRegex) regex = g_regex_new(pattern, G_REGEX_RAW | G_REGEX_DOTALL, 0, NULL);
    return text_take(g_regex_replace(regex, string, -1, 0, replacement, 0, NULL));
}

const char *recorded_path(const char *recorded) {
    if (!recorded || !strchr(recorded, '\\') || g_str_has_suffix(recorded, "\\"))
        return intern(recorded);
    const char *path = text_take(g_strcompress(recorded));
    if (g_utf8_validate(path, -1, NULL))
        return path;
    /* ptxas takes the last backslash for the end of the folder: "\303\251.cu" is "\303/251.cu". */
    return text_take(
        g_strcompress(replaced(recorded, "^(.*\\\\[23]\\d\\d)/(2\\d\\d)", "\\1\\\\\\2")));
}

static GPtrArray *read_lines(const char *file) {
    GPtrArray *lines = g_ptr_array_new();
    g_autofree char *contents = NULL;
    if (g_file_test(file, G_FILE_TEST_IS_REGULAR))
        g_file_get_contents(file, &contents, NULL, NULL);
    for (char *rest = contents; rest;)
        g_ptr_array_add(lines, (char *)intern(strsep(&rest, "\n")));
    return lines;
}

const char *source_line(const char *file, unsigned line) {
    static GMutex lock;
    static GHashTable *files; /* path -> its lines */
    g_mutex_lock(&lock);
    if (!files)
        files = g_hash_table_new(g_str_hash, g_str_equal);
    GPtrArray *lines = g_hash_table_lookup(files, file);
    if (!lines)
        g_hash_table_insert(files, (char *)intern(file), lines = read_lines(file));
    g_mutex_unlock(&lock);
    return line - 1 < lines->len ? lines->pdata[line - 1] : "";
}

GPtrArray *source_parameters(const char *file, unsigned line, const char *name) {
    GPtrArray *parameters = g_ptr_array_new();
    g_autoptr(GString) lines = g_string_new(NULL);
    for (unsigned i = 0; i < LONGEST_SIGNATURE && !strchr(lines->str, '{'); i++)
        g_string_append_printf(lines, "%s\n", source_line(file, line + i));
    const char *code = replaced(lines->str, "/\\*.*?\\*/|//[^\\n]*", " ");
    const char *at = code;
    while (*name && (at = strstr(at, name))) {
        at += strlen(name);
        if (at[strspn(at, " \t\r\n")] == '(')
            break;
    }
    if (!at || !*name)
        return parameters;
    const char *start = at = strchr(at, '(') + 1;
    for (int depth = 0; *at && depth >= 0; at++) {
        depth += (strchr("(<[", *at) != NULL) - (strchr(")>]", *at) != NULL);
        if (depth < 0 || (depth == 0 && *at == ',')) {
            g_ptr_array_add(parameters, (char *)text_take(g_strndup(start, at - start)));
            start = at + 1;
        }
    }
    return parameters;
}
