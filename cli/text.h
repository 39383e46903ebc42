/* Text for messages and reports. Every string returned here is interned: it is never freed, any
 * thread may keep it, and two equal ones have the same address. */
#ifndef WORKMEM_CLI_TEXT_H
#define WORKMEM_CLI_TEXT_H

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

const char *intern(const char *string); /* NULL stays NULL */
const char *text(const char *format, ...) G_GNUC_PRINTF(1, 2);

/* Interns a string from GLib, and frees it. */
const char *text_take(char *string);

/* `name` with control characters and broken UTF-8 spelt as \xNN, fit for a terminal or XML. */
const char *printable(const char *name);

/* The same for a tool's message, whose line breaks and tabs stay. */
const char *printable_lines(const char *message);

const char *size_text(uint64_t bytes);                  /* "800 B", "206.2 MiB" */
const char *counted(uint64_t count, const char *thing); /* "1 page", "2 pages" */

const char *joined(const GPtrArray *strings, const char *separator);

/* Whether `word` is in `list`, whose words have one space or one dot between them. */
bool word_in(const char *word, const char *list);

/* Sets `error`, whose message is printed as it is, and returns false. */
bool refuse(GError **error, const char *format, ...) G_GNUC_PRINTF(2, 3);

#endif
