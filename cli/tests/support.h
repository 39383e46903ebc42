/* Runs build/workmem and other programs for the tests, and reads its JSON.
 * Whatever these return lasts until the test program ends. */
#ifndef WORKMEM_CLI_TESTS_SUPPORT_H
#define WORKMEM_CLI_TESTS_SUPPORT_H

#include "../../tests/support/test.h"

#include <jansson.h>

#ifdef __cplusplus
extern "C" {
#endif

#define DATA(name) (WM_SOURCE_DIR "/cli/tests/data/" name)

typedef struct {
    int status; /* -1 if a signal ended it */
    const char *out, *err;
} outcome;

/* build/workmem, found from the test's own place in build/tests. */
const char *workmem_path(void);

/* Makes a new folder the current one, to be removed at exit. */
void enter_scratch_folder(void);

/* Whether nvcc, cuobjdump and nvdisasm are all there. If not, says that the tests are skipped. */
bool has_cuda_tools(void);

/* test_main in a scratch folder; skipped in a build without a toolkit. */
int run_with_toolkit(int argc, char **argv, const test_case *cases, size_t count);

/* Runs a program that must end with `status`. */
outcome run_expecting(int status, const char *const *arguments);

#ifndef __cplusplus
#define RUN(status, ...) run_expecting(status, (const char *[]){__VA_ARGS__, NULL})
#define NVCC(...) RUN(0, "nvcc", __VA_ARGS__)
#define WORKMEM(status, ...) RUN(status, workmem_path(), __VA_ARGS__)
#define INSPECT(...) parse_json(WORKMEM(0, "inspect", "--json", __VA_ARGS__).out)
#endif

void write_file(const char *path, const char *bytes, size_t size);
void write_text(const char *path, const char *words);
const char *read_file(const char *path, size_t *size); /* `size` may be NULL */

json_t *parse_json(const char *source);

/* The member at a path such as "findings.0.source.line", which must exist. */
json_t *member(const json_t *from, const char *path);
long long number_at(const json_t *from, const char *path);
const char *string_at(const json_t *from, const char *path);

/* The report's one kernel whose name, less return type and parameters, is `name`. */
json_t *kernel_named(const json_t *report, const char *name);

/* The kinds of its findings: "indexed maths_slow_path". */
const char *kinds_of(const json_t *kernel);

/* The line of the file that has the comment "blame: MARK". */
long long marked_line(const char *path, const char *mark);

/* A cubin for sm_90 whose one kernel, `table`, has a frame of so many floats. */
const char *cubin_with(int floats);

#define assert_lacks(text, part) assert_null(strstr(text, part))

#ifdef __cplusplus
}
#endif
#endif
