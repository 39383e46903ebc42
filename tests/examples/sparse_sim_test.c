/* The Matrix Market reader and the checker that examples/spgemm.cu relies on. */
#include "../support/test.h"

#include "../../examples/support/sparse.h"

#define BANNER "%%MatrixMarket matrix coordinate "

static bool read_bytes(const char *bytes, size_t count, sparse_matrix *matrix,
                       sparse_error *error) {
    FILE *file = tmpfile();
    assert_non_null(file);
    assert_int_equal(fwrite(bytes, 1, count, file), count);
    rewind(file);
    const bool read = sparse_read(file, matrix, error);
    fclose(file);
    return read;
}

static sparse_matrix read_text(const char *text) {
    sparse_matrix matrix;
    sparse_error error;
    if (!read_bytes(text, strlen(text), &matrix, &error))
        fail_msg("%s", error.text);
    return matrix;
}

/* `expected` lists the entries in order, as "row,column=value ". */
static void assert_reads_as(const char *text, const char *expected) {
    sparse_matrix matrix = read_text(text);
    char listed[256] = "", *end = listed;
    for (unsigned row = 0; row < matrix.height; row++)
        for (unsigned i = matrix.starts[row]; i < matrix.starts[row + 1]; i++)
            end += snprintf(end, 32, "%u,%u=%g ", row + 1, matrix.columns[i] + 1, matrix.values[i]);
    sparse_free(&matrix);
    assert_string_equal(listed, expected);
}

static void assert_refused(const char *text, const char *message) {
    sparse_matrix matrix;
    sparse_error error;
    assert_false(read_bytes(text, strlen(text), &matrix, &error));
    assert_contains(error.text, message);
}

static void every_field_and_symmetry_is_read(void) {
    assert_reads_as(BANNER "real general\n2 3 3\n2 1 .5\n1 3 -2e1\n1 2 0\n",
                    "1,2=0 1,3=-20 2,1=0.5 ");
    assert_reads_as(BANNER "integer symmetric\n2 2 2\n1 1 4\n2 1 7\n", "1,1=4 1,2=7 2,1=7 ");
    assert_reads_as(BANNER "real skew-symmetric\n2 2 1\n2 1 3\n", "1,2=-3 2,1=3 ");
    assert_reads_as(BANNER "pattern symmetric\n3 3 1\n1 3\n", "1,3=1 3,1=1 ");
    assert_reads_as(BANNER "real general\n2 2 3\n1 1 1\n2 2 5\n1 1 2\n", "1,1=3 2,2=5 ");
    assert_reads_as(BANNER "real general\n0 0 0\n", "");
}

static void files_as_people_save_them_read_alike(void) {
    static const char *const files[] = {
        "\xef\xbb\xbf" BANNER "real general\r\n% note\r\n\r\n2 2 2\r\n1 1 150\r\n2 1 -0.25\r\n\r\n",
        BANNER "real general\r2 2 2\r1 1 150\r2 1 -0.25",
        "\n%matrixmarket MATRIX Coordinate Double GENERAL \n 2\t2  2 \n%\n1 1 +150 % note\n\n2 1 "
        "-.25\n",
        BANNER "real general\n2 2 2\n1 1 1.5D+02\n2 1 -0.25d0\n",
        BANNER "real general\n2 2 2\n1.0e+00 1.0e+00 0.15+003\n02 1 -2.5-001\n",
    };
    for (size_t i = 0; i < sizeof files / sizeof *files; i++)
        assert_reads_as(files[i], "1,1=150 2,1=-0.25 ");
}

static void a_malformed_file_is_refused_by_line(void) {
    assert_refused("", "line 1: expected a banner");
    assert_refused("2 2 1\n1 1 1\n", "line 1: expected a banner");
    assert_refused("%%MatrixMarket matrix array real general\n", "line 1: the format is \"array\"");
    assert_refused(BANNER "complex general\n", "line 1: the values are \"complex\"");
    assert_refused(BANNER "real hermitian\n", "line 1: the matrix is \"hermitian\"");
    assert_refused(BANNER "real general\n%\n2 2\n", "line 3: expected the sizes");
    assert_refused(BANNER "real symmetric\n2 3 0\n", "line 2: the banner says symmetric");
    assert_refused(BANNER "real general\r\n2 2 1\r\n\r\n3 1 1\r\n", "line 4: the row is \"3\"");
    assert_refused(BANNER "real general\n2 2 1\n1 0 1\n", "line 3: the column is \"0\"");
    assert_refused(BANNER "real general\n2 2 1\n1 1\n", "line 3: expected a row, a column and a");
    assert_refused(BANNER "pattern general\n2 2 1\n1 1 1\n", "line 3: expected only a row");
    assert_refused(BANNER "real general\n2 2 1\n1 1 1,5\n", "line 3: the value is \"1,5\"");
    assert_refused(BANNER "real general\n2 2 1\n1 1 1-2\n", "line 3: the value is \"1-2\"");
    assert_refused(BANNER "real general\n2 2 1\n1 1 1e999\n", "line 3: the value is \"1e999\"");
    assert_refused(BANNER "real general\n2 2 1\n1 1 \x1b[2J\n", "line 3: the value is \"?[2J\"");
    assert_refused(BANNER "integer general\n2 2 1\n1 1 1.5\n", "but the banner says integer");
    assert_refused(BANNER "real skew-symmetric\n2 2 1\n1 1 1\n", "line 3: a skew-symmetric");
    assert_refused(BANNER "real symmetric\n2 2 2\n2 1 1\n1 2 1\n", "line 4: entries lie on both");
    assert_refused(BANNER "real general\n2 2 1\n1 1 1\n2 2 1\n", "line 4: there are more entries");
}

static void limits_hold_without_taking_memory(void) {
    assert_refused(BANNER "real general\n50000001 1 0\n", "line 2: the row count");
    assert_refused(BANNER "real general\n1 1 99999999999999999999\n", "line 2: the entry count");
    assert_refused(BANNER "real general\n9 9 1000000000\n1 1 1\n",
                   "line 3: the file ends after 1 of");
    char text[4096];
    snprintf(text, sizeof text, "%sreal general\n%%%2000s\n1 1 1\n1 1 2\n", BANNER, "long comment");
    assert_reads_as(text, "1,1=2 ");
    snprintf(text, sizeof text, "%sreal general\n1 1 1\n1 1 %2000s\n", BANNER, "2");
    assert_refused(text, "line 3: it is longer");
    sparse_matrix matrix;
    sparse_error error;
    assert_false(read_bytes("\xff\xfe%\0%\0", 6, &matrix, &error));
    assert_contains(error.text, "line 1: this is not plain text");
}

static void the_checker_notices_any_difference(void) {
    static const struct {
        const char *entries;
        bool right;
    } products[] = {
        {"3 3 5\n1 1 2\n1 2 0\n2 1 0\n2 2 2\n3 3 9\n", true},
        {"3 3 3\n1 1 2\n2 2 2\n3 3 9\n", false},
        {"3 3 5\n1 1 2\n1 3 0\n2 1 0\n2 2 2\n3 3 9\n", false},
        {"3 3 5\n1 1 2\n1 2 0\n2 1 0\n2 2 2\n3 3 9.000000000001\n", false},
    };
    sparse_matrix a = read_text(BANNER "real symmetric\n3 3 4\n1 1 1\n2 1 1\n2 2 -1\n3 3 3\n");
    assert_true(sparse_frobenius_norm(&a) > 3.6055 && sparse_frobenius_norm(&a) < 3.6056);
    for (size_t i = 0; i < sizeof products / sizeof *products; i++) {
        char text[256];
        snprintf(text, sizeof text, "%sreal general\n%s", BANNER, products[i].entries);
        sparse_matrix product = read_text(text);
        assert_int_equal(sparse_is_square_of(&product, &a), products[i].right);
        sparse_free(&product);
    }
    sparse_free(&a);
}

HOST_TEST_MAIN(TEST_ONCE(every_field_and_symmetry_is_read),
               TEST_ONCE(files_as_people_save_them_read_alike),
               TEST_ONCE(a_malformed_file_is_refused_by_line),
               TEST_ONCE(limits_hold_without_taking_memory),
               TEST_ONCE(the_checker_notices_any_difference))
