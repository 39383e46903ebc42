/* sparse_read: the Matrix Market coordinate format, as NIST defines it and as programs write it. */
#include "sparse.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum { LONGEST_LINE = 1024, MOST_WORDS = 6 };
enum field { REAL, INTEGER, PATTERN };
enum symmetry { GENERAL, SYMMETRIC, SKEW };

typedef struct reader {
    FILE *file;
    sparse_error *error; /* its text is empty until something fails */
    size_t line_number;
    char line[LONGEST_LINE + 1];
    char *words[MOST_WORDS];
    int word_count;
    int field, symmetry;
    unsigned height, width, declared;
    int triangle; /* of a symmetric file's entries so far: 1 lower, -1 upper, 0 neither yet */
    sparse_entry *entries;
    size_t count, room;
} reader;

/* Keeps the first failure, and returns false. */
__attribute__((format(printf, 2, 3))) static bool fail(reader *in, const char *format, ...) {
    char *text = in->error->text;
    if (*text)
        return false;
    const int used = snprintf(text, sizeof in->error->text, "line %zu: ", in->line_number);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text + used, sizeof in->error->text - used, format, arguments);
    va_end(arguments);
    for (; *text; text++) /* it may quote the file, and is bound for a terminal */
        if (!isprint((unsigned char)*text))
            *text = '?';
    return false;
}

/* Reads one line, without its comment if `comments` is set. False at the end, or on failure. */
static bool read_line(reader *in, bool comments) {
    size_t length = 0;
    bool in_comment = false;
    int c = getc(in->file);
    if (c == EOF && !ferror(in->file))
        return false;
    in->line_number++;
    for (; c != EOF && c != '\n' && c != '\r'; c = getc(in->file)) {
        if (c == '\0')
            return fail(in, "this is not plain text: unpack it, or save it as ASCII or UTF-8");
        in_comment |= comments && c == '%';
        if (!in_comment && length == LONGEST_LINE)
            return fail(in, "it is longer than the format's %d characters", LONGEST_LINE);
        if (!in_comment)
            in->line[length++] = (char)c;
    }
    if (c == '\r' && (c = getc(in->file)) != '\n')
        ungetc(c, in->file);
    in->line[length] = '\0';
    return !ferror(in->file) || fail(in, "%s", strerror(errno));
}

/* Splits the next line that has any words. */
static bool read_words(reader *in, bool comments) {
    for (in->word_count = 0; in->word_count == 0;) {
        if (!read_line(in, comments))
            return false;
        const bool marked = in->line_number == 1 && strncmp(in->line, "\xef\xbb\xbf", 3) == 0;
        char *rest, *word = strtok_r(in->line + (marked ? 3 : 0), " \t", &rest);
        for (; word && in->word_count < MOST_WORDS; word = strtok_r(NULL, " \t", &rest))
            in->words[in->word_count++] = word;
    }
    return true;
}

/* The position of `word` in `names`, which ends with NULL; or -1. */
static int find_name(const char *word, const char *const *names) {
    for (int i = 0; names[i]; i++)
        if (strcasecmp(word, names[i]) == 0)
            return i;
    return -1;
}

static bool read_banner(reader *in) {
    static const char *const fields[] = {"real", "integer", "pattern", NULL};
    static const char *const symmetries[] = {"general", "symmetric", "skew-symmetric", NULL};
    char **words = in->words;
    if (!read_words(in, false) || in->word_count != 5 ||
        strcasecmp(words[0] + strspn(words[0], "%"), "MatrixMarket") != 0 ||
        strcasecmp(words[1], "matrix") != 0) {
        in->line_number += in->line_number == 0;
        return fail(in,
                    "expected a banner like \"%%%%MatrixMarket matrix coordinate real general\"");
    }
    if (strcasecmp(words[2], "coordinate") != 0)
        return fail(in, "the format is \"%.40s\", and only coordinate is read", words[2]);
    in->field = strcasecmp(words[3], "double") == 0 ? REAL : find_name(words[3], fields);
    if (in->field < 0)
        return fail(in, "the values are \"%.40s\", not real, integer or pattern", words[3]);
    in->symmetry = find_name(words[4], symmetries);
    if (in->symmetry < 0)
        return fail(in, "the matrix is \"%.40s\", not general, symmetric or skew-symmetric",
                    words[4]);
    return true;
}

/* A finite decimal number. Fortran writes 1.5e+120 as 1.5D+120, or as 0.15+121. */
static bool parse_number(const char *word, double *number) {
    char text[2 * LONGEST_LINE + 1], *out = text, *end;
    for (const char *c = word; *c; c++) {
        if (!strchr("0123456789+-.eEdD", *c))
            return false;
        if ((*c == '+' || *c == '-') && c > word && isdigit((unsigned char)c[-1]) &&
            strchr(word, '.'))
            *out++ = 'e';
        *out++ = *c == 'd' || *c == 'D' ? 'e' : *c;
    }
    *out = '\0';
    *number = strtod(text, &end);
    return *end == '\0' && isfinite(*number);
}

static bool parse_whole(reader *in, int word, const char *what, unsigned least, unsigned most,
                        unsigned *whole) {
    double number;
    if (!parse_number(in->words[word], &number) || number != floor(number) || number < least ||
        number > most)
        return fail(in, "the %s is \"%.40s\", and must be a whole number from %u to %u", what,
                    in->words[word], least, most);
    *whole = (unsigned)number;
    return true;
}

static bool read_sizes(reader *in) {
    if (!read_words(in, true) || in->word_count != 3)
        return fail(in, "expected the sizes: rows, columns and entries");
    if (!parse_whole(in, 0, "row count", 0, SPARSE_MOST_ROWS, &in->height) ||
        !parse_whole(in, 1, "column count", 0, SPARSE_MOST_ROWS, &in->width) ||
        !parse_whole(in, 2, "entry count", 0, SPARSE_MOST_ENTRIES, &in->declared))
        return false;
    if (in->symmetry != GENERAL && in->height != in->width)
        return fail(in, "the banner says symmetric, but %u x %u is not square", in->height,
                    in->width);
    return true;
}

static bool add_entry(reader *in, unsigned row, unsigned column, double value) {
    if (in->count == in->room) {
        in->room = 2 * in->room + 1024;
        sparse_entry *larger = realloc(in->entries, in->room * sizeof *larger);
        if (!larger)
            return fail(in, "the host has no memory for more entries");
        in->entries = larger;
    }
    in->entries[in->count++] = (sparse_entry){row - 1, column - 1, value};
    return true;
}

static bool parse_entry(reader *in) {
    unsigned row = 0, column = 0;
    double value = 1;
    if (in->word_count != (in->field == PATTERN ? 2 : 3))
        return fail(in, "expected %s, separated by spaces",
                    in->field == PATTERN ? "only a row and a column, as the banner says pattern"
                                         : "a row, a column and a value");
    if (!parse_whole(in, 0, "row", 1, in->height, &row) ||
        !parse_whole(in, 1, "column", 1, in->width, &column))
        return false;
    if (in->field != PATTERN && !parse_number(in->words[2], &value))
        return fail(in, "the value is \"%.40s\", and must be a finite number like -1.5e3",
                    in->words[2]);
    if (in->field == INTEGER && value != floor(value))
        return fail(in, "the value is \"%.40s\", but the banner says integer", in->words[2]);
    if (in->symmetry == SKEW && row == column && value != 0)
        return fail(in, "a skew-symmetric matrix has only zeros on its diagonal");
    if (in->symmetry == GENERAL || row == column)
        return add_entry(in, row, column, value);
    /* Mirroring a file that lists both triangles would double its values. */
    const int triangle = row > column ? 1 : -1;
    if (in->triangle == -triangle)
        return fail(in, "entries lie on both sides of the diagonal: list one triangle, or make the "
                        "banner say general");
    in->triangle = triangle;
    return add_entry(in, row, column, value) &&
           add_entry(in, column, row, in->symmetry == SKEW ? -value : value);
}

static bool read_entries(reader *in) {
    for (unsigned i = 0; i < in->declared; i++) {
        if (!read_words(in, true))
            return fail(in, "the file ends after %u of its %u entries", i, in->declared);
        if (!parse_entry(in))
            return false;
    }
    if (read_words(in, true))
        return fail(in, "there are more entries than the %u declared", in->declared);
    return !*in->error->text;
}

bool sparse_read(FILE *file, sparse_matrix *matrix, sparse_error *error) {
    reader in = {.file = file, .error = error};
    *error->text = '\0';
    const bool read = read_banner(&in) && read_sizes(&in) && read_entries(&in);
    if (read)
        *matrix = sparse_from_entries(in.height, in.width, in.entries, in.count);
    free(in.entries);
    return read;
}

bool sparse_load_square(const char *path, sparse_matrix *matrix) {
    FILE *file = fopen(path, "rb");
    if (!file) {
        perror(path);
        return false;
    }
    sparse_error error;
    const bool read = sparse_read(file, matrix, &error);
    fclose(file);
    if (!read) {
        fprintf(stderr, "%s: %s\n", path, error.text);
        return false;
    }
    if (matrix->height == matrix->width)
        return true;
    fprintf(stderr, "%s: the matrix is %u x %u, which is not square\n", path, matrix->height,
            matrix->width);
    sparse_free(matrix);
    return false;
}
