#include "layout.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum { NARROWEST = 60, WIDEST = 1000 };

const char *styled(style look, const char *words) {
    const char *no_colour = g_getenv("NO_COLOR");
    const bool colour = look != PLAIN && isatty(STDOUT_FILENO) && !(no_colour && *no_colour) &&
                        g_strcmp0(g_getenv("TERM"), "dumb") != 0;
    return colour ? text("\033[%dm%s\033[0m", look, words) : words;
}

int terminal_width(void) {
    struct winsize size = {0};
    const char *given = g_getenv("COLUMNS");
    long width = given ? strtol(given, NULL, 10) : 0;
    if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0)
        width = size.ws_col;
    return width > 0 ? (int)CLAMP(width, NARROWEST, WIDEST) : 0;
}

int columns(const char *words) {
    return (int)g_utf8_strlen(words, -1);
}

const char *padded(const char *words, int width) {
    return text("%s%*s", words, MAX(width - columns(words), 0), "");
}

const char *shortened(const char *words, int width) {
    const int length = columns(words), kept = MAX(width - (int)strlen("..."), 2);
    if (length <= MAX(width, kept + 3))
        return words;
    const char *head_end = g_utf8_offset_to_pointer(words, (kept + 1) / 2);
    return text("%.*s...%s", (int)(head_end - words), words,
                g_utf8_offset_to_pointer(words, length - kept / 2));
}

void print_wrapped(const char *lead, style look, const char *words, int width) {
    const int indent = columns(lead), room = MAX(width - indent, NARROWEST / 3);
    while (width > 0 && g_utf8_strlen(words, -1) > room) {
        const char *limit = g_utf8_offset_to_pointer(words, room), *end = limit;
        while (end > words && *end != ' ')
            end--;
        if (end == words)
            end = limit;
        printf("%s%s\n", lead, styled(look, text("%.*s", (int)(end - words), words)));
        lead = padded("", indent);
        words = end + strspn(end, " ");
    }
    printf("%s%s\n", lead, styled(look, words));
}
