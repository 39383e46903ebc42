#include "command.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

void print_version(void) {
    puts("workmem " WM_COMMAND_VERSION);
}

char **parse_files(char **arguments, const GOptionEntry *entries, const char *usage,
                   const char *summary, GError **error) {
    gboolean version = FALSE;
    g_auto(GStrv) files = NULL;
    const GOptionEntry common[] = {
        {"version", 0, 0, G_OPTION_ARG_NONE, &version, "Show the version", NULL},
        {G_OPTION_REMAINING, 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &files, NULL, NULL},
        {0}};
    const char *command = text("workmem %s", arguments[0]);
    g_set_prgname(command);
    g_autoptr(GOptionContext) context = g_option_context_new(usage);
    g_option_context_set_summary(context, summary);
    g_option_context_add_main_entries(context, entries, NULL);
    g_option_context_add_main_entries(context, common, NULL);

    g_auto(GStrv) words = g_strdupv(arguments);
    g_autoptr(GError) refusal = NULL;
    if (!g_option_context_parse_strv(context, &words, &refusal)) {
        g_autofree char *reason = g_str_to_ascii(refusal->message, "C");
        refuse(error, "%s (see `%s --help`)", printable(reason), command);
        return NULL;
    }
    if (version) {
        print_version();
        exit(EXIT_DONE);
    }
    if (!files)
        refuse(error, "name a file (see `%s --help`)", command);
    return g_steal_pointer(&files);
}

const char *parse_command_line(char **arguments, const GOptionEntry *entries, const char *usage,
                               const char *summary, GError **error) {
    g_auto(GStrv) files = parse_files(arguments, entries, usage, summary, error);
    if (files && files[1])
        refuse(error, "name one file (see `%s --help`)", g_get_prgname());
    return files && !files[1] ? intern(files[0]) : NULL;
}

char *load_text(const char *path, GError **error) {
    g_autofree char *bytes = NULL;
    gsize size = 0;
    g_autoptr(GError) failure = NULL;
    if (!g_file_get_contents(path, &bytes, &size, &failure)) {
        const char *cause = g_strrstr(failure->message, ": "); /* GLib's own words come before. */
        refuse(error, "%s%s", printable(path), cause ? cause : ": cannot read it");
        return NULL;
    }
    if (g_str_has_prefix(bytes, "\xff\xfe") || g_str_has_prefix(bytes, "\xfe\xff")) {
        char *converted = g_convert(bytes, (gssize)size, "UTF-8", "UTF-16", NULL, NULL, NULL);
        if (!converted)
            refuse(error, "%s: damaged UTF-16", printable(path));
        return converted;
    }
    return g_strdup(bytes +
                    (g_str_has_prefix(bytes, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0));
}

/* Returns the integer that should replace `value`, or NULL. Jansson limits the depth. */
static json_t *make_integers(json_t *value) {
    const char *key;
    size_t index;
    json_t *member, *whole;
    json_object_foreach(value, key, member) {
        if ((whole = make_integers(member)))
            json_object_set_new(value, key, whole);
    }
    json_array_foreach(value, index, member) {
        if ((whole = make_integers(member)))
            json_array_set_new(value, index, whole);
    }
    const double number = json_real_value(value);
    return json_is_real(value) && number == trunc(number) && fabs(number) <= 0x1p53
               ? json_integer((json_int_t)number)
               : NULL;
}

json_t *load_json(const char *path, GError **error) {
    g_autofree char *source = load_text(path, error);
    json_error_t damage;
    json_t *document = source ? json_loads(source, 0, &damage) : NULL;
    if (document)
        make_integers(document);
    else if (source)
        refuse(error, "%s:%d:%d: damaged JSON: %s", printable(path), damage.line, damage.column,
               printable(damage.text));
    return document;
}

json_t *load_document(const char *path, const char *format, int version, GError **error) {
    g_autoptr(json_t) document = load_json(path, error);
    if (!document)
        return NULL;
    const json_t *its_version = json_object_get(document, "version");
    if (g_strcmp0(json_string_value(json_object_get(document, "format")), format) != 0)
        refuse(error, "%s: expected \"format\": \"%s\"", printable(path), format);
    else if (json_integer_value(its_version) != version)
        refuse(error, "%s: this workmem reads version %d of \"%s\", and the file %s",
               printable(path), version, format,
               json_is_integer(its_version)
                   ? text("is version %lld", json_integer_value(its_version))
                   : "gives no version number");
    else
        return g_steal_pointer(&document);
    return NULL;
}
