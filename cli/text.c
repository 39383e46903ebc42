#include "text.h"

#include <inttypes.h>
#include <string.h>

/* Not g_intern_string, whose table leaks as it grows, which would hide real leaks from
 * the checker. */
const char *intern(const char *string) {
    static GMutex lock;
    static GStringChunk *strings;
    if (!string)
        return NULL;
    g_mutex_lock(&lock);
    if (!strings)
        strings = g_string_chunk_new(1 << 16);
    const char *interned = g_string_chunk_insert_const(strings, string);
    g_mutex_unlock(&lock);
    return interned;
}

const char *text_take(char *string) {
    const char *interned = intern(string);
    g_free(string);
    return interned;
}

const char *text(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    const char *result = text_take(g_strdup_vprintf(format, arguments));
    va_end(arguments);
    return result;
}

static const char *escape_all_but(const char *kept, const char *string) {
    GString *out = g_string_new(NULL);
    while (*string) {
        const gunichar letter = g_utf8_get_char_validated(string, -1);
        if (g_unichar_isprint(letter) || strchr(kept, *string)) {
            g_string_append_unichar(out, letter);
            string = g_utf8_next_char(string);
        } else {
            g_string_append_printf(out, "\\x%02x", (unsigned char)*string++);
        }
    }
    return text_take(g_string_free(out, FALSE));
}

const char *printable(const char *name) {
    return escape_all_but("", name);
}

const char *printable_lines(const char *message) {
    return escape_all_but("\n\t", message);
}

const char *size_text(uint64_t bytes) {
    if (bytes < 100000 && (bytes < 4096 || bytes % 1024))
        return text("%" PRIu64 " B", bytes);
    /* GLib joins number and unit with a no-break space, which defeats grep. */
    g_autofree char *size = g_format_size_full(bytes, G_FORMAT_SIZE_IEC_UNITS);
    return text_take(g_utf8_normalize(size, -1, G_NORMALIZE_ALL));
}

const char *counted(uint64_t count, const char *thing) {
    return text("%" PRIu64 " %s%s", count, thing, count == 1 ? "" : "s");
}

bool word_in(const char *word, const char *list) {
    const size_t length = strlen(word);
    while (*list) {
        const size_t span = strcspn(list, " .");
        if (span == length && memcmp(list, word, length) == 0)
            return true;
        list += span + (list[span] != '\0');
    }
    return false;
}

const char *joined(const GPtrArray *strings, const char *separator) {
    GString *list = g_string_new(NULL);
    for (unsigned i = 0; i < strings->len; i++)
        g_string_append_printf(list, "%s%s", i ? separator : "", (const char *)strings->pdata[i]);
    return text_take(g_string_free(list, FALSE));
}

bool refuse(GError **error, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    g_propagate_error(
        error, g_error_new_valist(g_quark_from_static_string("workmem"), 0, format, arguments));
    va_end(arguments);
    return false;
}
