/* `workmem map`, on dumps made by hand so that each figure is known. */
#include "../text.h"
#include "support.h"

#include <math.h>

/* What an XML parser makes of a picture. */
typedef struct {
    GString *words;
    double solid_area; /* of the map's squares that are drawn as in use */
    bool in_square;
} picture;

static void enter(GMarkupParseContext *parser, const char *element, const char **names,
                  const char **values, void *data, GError **error) {
    (void)parser, (void)error;
    picture *seen = data;
    assert_contains(" svg style rect text g title pattern path ", text(" %s ", element));
    double area = seen->in_square && strcmp(element, "rect") == 0;
    for (; *names; names++, values++) {
        assert_lacks(*values, "nan");
        assert_lacks(*values, "inf");
        if (strcmp(*names, "width") == 0 || strcmp(*names, "height") == 0)
            area *= g_ascii_strtod(*values, NULL);
        else if (strcmp(*names, "class") == 0)
            area = 0;
    }
    seen->solid_area += area;
}

static void leave(GMarkupParseContext *parser, const char *element, void *data, GError **error) {
    (void)parser, (void)error;
    ((picture *)data)->in_square &= strcmp(element, "g") != 0;
}

static void read_words(GMarkupParseContext *parser, const char *words, gsize length, void *data,
                       GError **error) {
    (void)parser, (void)error;
    picture *seen = data;
    seen->in_square |= g_str_has_prefix(words, "Page");
    g_string_append_printf(seen->words, "%.*s|", (int)length, words);
}

/* Draws the dump at `path`, and returns its words with | between. `solid_area` may be NULL. */
static const char *draw(const char *path, double *solid_area) {
    WORKMEM(0, "map", path, "-o", "heap.svg");
    picture seen = {.words = g_string_new(NULL)};
    const GMarkupParser events = {.start_element = enter, .end_element = leave, .text = read_words};
    g_autoptr(GMarkupParseContext) parser = g_markup_parse_context_new(&events, 0, &seen, NULL);
    assert_true(g_markup_parse_context_parse(parser, read_file("heap.svg", NULL), -1, NULL));
    assert_true(g_markup_parse_context_end_parse(parser, NULL));
    if (solid_area)
        *solid_area = seen.solid_area;
    return text_take(g_string_free(seen.words, FALSE));
}

static const char *dump_of(const char *members) {
    write_text("dump.json", text("{\"format\": \"workmem-heap\", \"version\": 1, %s}", members));
    return "dump.json";
}

#define FOUR_MIB "\"page_bytes\": 65536, \"pages\": 64, "

/* Never regenerate this file: it stands for the dumps that users have kept. */
static void a_version_1_dump_always_opens(void) {
    const char *words = draw(DATA("heap-1.json"), NULL);
    assert_contains(words, "|3840 pages of 1 KiB, on the CPU simulator|");
    assert_contains(words, "|898.2 KiB in use|");
    assert_contains(words, "in 1230 allocations|");
    assert_contains(words, "|981.0 KiB largest gap|");
}

static void the_figures_add_up(void) {
    double area;
    const char *words = draw(dump_of(FOUR_MIB "\"runs\": [[60, 4], [10, 2]], \"slabs\": "
                                              "[[0, 1, 16, 4096, 4096], [2, 3, 49152, 4, 1]]"),
                             &area);
    assert_contains(words, "|496.0 KiB in use|");
    assert_contains(words, "|12% of the heap, in 4099 allocations|");
    assert_contains(words, "|144.0 KiB vacant|");
    assert_contains(words, "|84%, in 3 gaps|");
    assert_contains(words, "|3.0 MiB largest gap|");
    assert_contains(words, "|Page 3: 49152 B slots, 1 in use (25% full)|");
    assert_contains(words, "|Page 11: a run of 128.0 KiB|");
    assert_contains(words, "|320.0 KiB in 1 gap of 256 KiB or more|");
    assert_true(fabs(area / (64 * 64) - 7.75) < 0.25); /* pages, less the lines between them */
}

static void empty_and_full_heaps_are_drawn(void) {
    assert_contains(draw(dump_of(FOUR_MIB "\"slabs\": [], \"runs\": []"), NULL),
                    "|4.0 MiB largest gap|");
    assert_contains(draw(dump_of(FOUR_MIB "\"slabs\": [], \"runs\": [[0, 64]]"), NULL),
                    "|no page is free|");
    assert_contains(
        draw(dump_of("\"page_bytes\": 1, \"pages\": 1, \"slabs\": [], \"runs\": []"), NULL),
        "|1 page of 1 B|");
}

static void a_large_heap_makes_a_small_picture(void) {
    g_autoptr(GString) members =
        g_string_new("\"page_bytes\": 65536, \"pages\": 1048576, \"runs\": [], \"slabs\": [");
    for (unsigned page = 0; page < 1048576; page += 32)
        g_string_append_printf(members, "%s[%u, 1, 64, 1024, 1]", page ? "," : "", page);
    double area;
    const char *words = draw(dump_of(g_string_append_c(members, ']')->str), &area);
    assert_contains(words, "a heap of 64.0 GiB|");
    assert_contains(words, "|62.0 GiB free|");
    assert_contains(words, "|1.9 MiB largest gap|");
    assert_contains(words, "|A square is 128 pages (8 MiB)");
    assert_true(area >= 8192 * 7); /* However little a square holds, it shows. */
    size_t size;
    read_file("heap.svg", &size);
    assert_in_range(size, 1, 2 << 20);
}

static void names_stay_text(void) {
    const char *name = "<b>&\033.json";
    rename(dump_of(FOUR_MIB "\"slabs\": [], \"runs\": [], \"later\": 1, "
                            "\"device\": \"</text><script>\\\"\\u0001\\uffff\\u00e9\""),
           name);
    const char *words = draw(name, NULL);
    assert_contains(words, "|<b>&\\x1b.json: a heap");
    assert_contains(words, "on </text><script>\"\\x01\\xef\\xbf\\xbf\xc3\xa9|");
}

static void a_damaged_dump_names_its_fault(void) {
    static const char *const cases[][2] = {
        {FOUR_MIB "\"slabs\": [[0, 1,", "dump.json:1:"},
        {"\"pages\": 64", "\"page_bytes\" must be a number"},
        {"\"page_bytes\": 65536, \"pages\": 1e99", "\"pages\" must be a number"},
        {"\"page_bytes\": 65536, \"pages\": -1", "\"pages\" must be a number"},
        {FOUR_MIB "\"slabs\": []", "\"runs\" must be a list"},
        {FOUR_MIB "\"slabs\": [], \"runs\": [[64, 1]]", "entry 1 of \"runs\": its first page"},
        {FOUR_MIB "\"slabs\": [], \"runs\": [[0, 1], [63, 2]]", "entry 2 of \"runs\": its number"},
        {FOUR_MIB "\"slabs\": [], \"runs\": [[0, 4], [3, 2]]", "page 3 belongs to two"},
        {FOUR_MIB "\"slabs\": [[0, 1, 0, 1, 1]]", "slot size"},
        {FOUR_MIB "\"slabs\": [[0, 1, 16, 4097, 1]]", "fit its pages"},
        {FOUR_MIB "\"slabs\": [[0, 1, 16, 4096, 4097]]", "slots in use"},
        {FOUR_MIB "\"slabs\": [\"0\"]", "entry 1 of \"slabs\""}};
    write_text("kept.svg", "an earlier picture");
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        assert_contains(WORKMEM(2, "map", dump_of(cases[i][0]), "-o", "kept.svg").err, cases[i][1]);
    assert_string_equal(read_file("kept.svg", NULL), "an earlier picture");
    assert_contains(WORKMEM(2, "map", DATA("baseline-1.json")).err, "\"workmem-heap\"");
    assert_contains(WORKMEM(2, "map", "absent.json").err, "absent.json: No such file");
    assert_contains(WORKMEM(2, "map", ".").err, "Is a directory");
}

static void the_output_goes_where_it_is_told(void) {
    const char *dump = dump_of(FOUR_MIB "\"slabs\": [], \"runs\": []");
    WORKMEM(0, "map", "--output", "heap.svg", dump);
    assert_string_equal(WORKMEM(0, "map", dump).out, read_file("heap.svg", NULL));
    assert_contains(WORKMEM(2, "map", dump, "-o", "./dump.json").err, "the dump itself");
    assert_contains(WORKMEM(2, "map", dump, "-o", "heap.PNG").err, "the picture is SVG");
    assert_false(g_file_test("heap.PNG", G_FILE_TEST_EXISTS));
    assert_contains(WORKMEM(2, "map", dump, "-o", "absent/heap.svg").err, "cannot write absent/");
    assert_contains(WORKMEM(2, "map", dump, "-o", "/dev/full").err, "No space left");
}

int main(int argc, char **argv) {
    static const test_case cases[] = {TEST_ONCE(a_version_1_dump_always_opens),
                                      TEST_ONCE(the_figures_add_up),
                                      TEST_ONCE(empty_and_full_heaps_are_drawn),
                                      TEST_ONCE(a_large_heap_makes_a_small_picture),
                                      TEST_ONCE(names_stay_text),
                                      TEST_ONCE(a_damaged_dump_names_its_fault),
                                      TEST_ONCE(the_output_goes_where_it_is_told)};
    enter_scratch_folder();
    return test_main(argc, argv, cases, G_N_ELEMENTS(cases), false);
}
