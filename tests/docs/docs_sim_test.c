/* A snippet that the manual says is from a file stands in that file, give or take indentation. */
#include "../support/test.h"

#include <glob.h>
#include <stdio.h>

static const char MARK[] = "<!-- from: ";

/* The whole file, or NULL. Release with free. */
static char *read_file(const char *path) {
    FILE *file = fopen(path, "r");
    char *text = NULL;
    size_t room = 0;
    if (file && getdelim(&text, &room, '\0', file) < 0) {
        free(text);
        text = NULL;
    }
    if (file)
        fclose(file);
    return text;
}

static const char *next_line(const char *line) {
    line = strchrnul(line, '\n');
    return *line ? line + 1 : line;
}

static bool is_fence(const char *line) {
    return strncmp(line, "```", 3) == 0;
}

/* Whether the lines up to the closing fence are those at `source`, all indented by as much more. */
static bool matches_at(const char *source, const char *snippet) {
    const size_t indent = strspn(source, " ") - strspn(snippet, " ");
    for (; *snippet && !is_fence(snippet);
         snippet = next_line(snippet), source = next_line(source)) {
        const size_t skipped = *snippet == '\n' ? 0 : indent;
        if (strspn(source, " ") < skipped ||
            strncmp(source + skipped, snippet, (size_t)(next_line(snippet) - snippet)) != 0)
            return false;
    }
    return is_fence(snippet);
}

static bool stands_in(const char *source, const char *fence) {
    const char *snippet = next_line(fence);
    for (; is_fence(fence) && !is_fence(snippet) && *source; source = next_line(source))
        if (matches_at(source, snippet))
            return true;
    return false;
}

static void only_the_same_lines_match(void) {
    static const char source[] = "f() {\n    a;\n\n    if (b)\n        c;\n}\n";
    assert_true(stands_in(source, "```c\na;\n\nif (b)\n    c;\n```\n"));
    assert_true(stands_in(source, "```c\n    a;\n```\n"));
    assert_false(stands_in(source, "```c\na;\nif (b)\n```\n"));
    assert_false(stands_in(source, "```c\nif (b)\nc;\n```\n"));
    assert_false(stands_in(source, "```c\nif\n```\n"));
    assert_false(stands_in(source, "```c\n```\n"));
    assert_false(stands_in(source, "text\na;\n```\n"));
}

static void check_page(const char *page, unsigned *snippets, unsigned *stale) {
    char *text = read_file(page);
    unsigned number = 1;
    for (const char *line = text; line && *line; line = next_line(line), number++) {
        if (strncmp(line, MARK, strlen(MARK)) != 0)
            continue;
        const char *name = line + strlen(MARK);
        char path[4096];
        snprintf(path, sizeof path, "%s/%.*s", WM_SOURCE_DIR, (int)strcspn(name, " \n"), name);
        char *source = read_file(path);
        if (!source || !stands_in(source, next_line(line))) {
            print_error("%s:%u: the snippet below is not in %s\n", page, number, path);
            ++*stale;
        }
        ++*snippets;
        free(source);
    }
    free(text);
}

static void snippets_stand_in_their_files(void) {
    glob_t pages;
    unsigned snippets = 0, stale = 0;
    assert_int_equal(glob(WM_SOURCE_DIR "/{.,docs}/*.md", GLOB_BRACE, NULL, &pages), 0);
    for (size_t i = 0; i < pages.gl_pathc; i++)
        check_page(pages.gl_pathv[i], &snippets, &stale);
    globfree(&pages);
    assert_int_not_equal(snippets, 0);
    assert_int_equal(stale, 0);
}

HOST_TEST_MAIN(TEST_ONCE(only_the_same_lines_match), TEST_ONCE(snippets_stand_in_their_files))
