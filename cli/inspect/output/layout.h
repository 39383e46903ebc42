/* Colour, and fitting text to the terminal. Text must be printable() already. */
#ifndef WORKMEM_CLI_LAYOUT_H
#define WORKMEM_CLI_LAYOUT_H

#include "../../text.h"

typedef enum { PLAIN, BOLD = 1, FAINT = 2, RED = 31, GREEN = 32, YELLOW = 33 } style;

/* `words`, in colour if standard output is a terminal that wants it. */
const char *styled(style look, const char *words);

/* The terminal's width, or else $COLUMNS, or else 0. */
int terminal_width(void);

int columns(const char *words);
const char *padded(const char *words, int width);

/* `words` in at most `width` columns, with "..." in place of its middle. */
const char *shortened(const char *words, int width);

/* Prints `lead`, then `words` broken at spaces to fit `width` and indented as far as `lead`
 * reaches. A `width` of 0 breaks nothing. */
void print_wrapped(const char *lead, style look, const char *words, int width);

#endif
