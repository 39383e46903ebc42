#include "support.h"

#include "../command.h"
#include "../inspect/tools.h"

#include <sys/wait.h>
#include <unistd.h>

static GPtrArray *kept; /* so that the leak checker sees them */

static void *keep(void *pointer) {
    if (!kept)
        kept = g_ptr_array_new();
    g_ptr_array_add(kept, pointer);
    return pointer;
}

const char *workmem_path(void) {
    const char *self = text_take(g_file_read_link("/proc/self/exe", NULL));
    return text("%s/../workmem", text_take(g_path_get_dirname(self)));
}

static const char *scratch;

static void remove_scratch(void) {
    tools_remove_folder(scratch);
}

void enter_scratch_folder(void) {
    g_unsetenv("COLUMNS"); /* which would wrap the reports */
    scratch = text_take(g_dir_make_tmp("workmem-test-XXXXXX", NULL));
    if (!scratch || chdir(scratch) != 0 || atexit(remove_scratch) != 0)
        abort();
}

bool has_cuda_tools(void) {
    static const char *const needed[] = {"nvcc", "cuobjdump", "nvdisasm"};
    for (size_t i = 0; i < G_N_ELEMENTS(needed); i++)
        if (!tools_find(needed[i])) {
            printf("Skipped: no %s, which comes with the CUDA toolkit.\n", needed[i]);
            return false;
        }
    return true;
}

int run_with_toolkit(int argc, char **argv, const test_case *cases, size_t count) {
    if (!WM_HAS_TOOLKIT) {
        puts("Skipped: this build uses no CUDA toolkit.");
        return EXIT_SKIPPED;
    }
    if (!has_cuda_tools())
        return EXIT_SKIPPED;
    enter_scratch_folder();
    return test_main(argc, argv, cases, count, false);
}

static outcome run_program(const char *const *arguments) {
    g_auto(GStrv) command = g_strdupv((char **)arguments);
    const char *found = tools_find(command[0]);
    if (found) {
        g_free(command[0]);
        command[0] = g_strdup(found);
    }
    char *out, *err;
    int status;
    assert_true(
        g_spawn_sync(NULL, command, NULL, G_SPAWN_DEFAULT, NULL, NULL, &out, &err, &status, NULL));
    return (outcome){WIFEXITED(status) ? WEXITSTATUS(status) : -1, keep(out), keep(err)};
}

outcome run_expecting(int status, const char *const *arguments) {
    const outcome ended = run_program(arguments);
    if (ended.status != status)
        fail_msg("`%s` ended with %d, not %d:\n%s", text_take(g_strjoinv(" ", (char **)arguments)),
                 ended.status, status, ended.err);
    return ended;
}

void write_file(const char *path, const char *bytes, size_t size) {
    remove(path); /* which spares GLib a wait for the disk */
    assert_true(g_file_set_contents(path, bytes, (gssize)size, NULL));
}

void write_text(const char *path, const char *words) {
    write_file(path, words, strlen(words));
}

const char *read_file(const char *path, size_t *size) {
    char *contents = NULL;
    assert_true(g_file_get_contents(path, &contents, size, NULL));
    return keep(contents);
}

json_t *parse_json(const char *source) {
    json_error_t damage;
    json_t *parsed = json_loads(source, 0, &damage);
    if (!parsed)
        fail_msg("not JSON: %s", damage.text);
    return keep(parsed);
}

json_t *member(const json_t *from, const char *path) {
    g_auto(GStrv) steps = g_strsplit(path, ".", -1);
    json_t *at = (json_t *)from;
    for (char **step = steps; *step; step++)
        at = json_is_array(at) ? json_array_get(at, strtoul(*step, NULL, 10))
                               : json_object_get(at, *step);
    if (!at)
        fail_msg("no %s in %s", path, (char *)keep(json_dumps(from, JSON_COMPACT)));
    return at;
}

long long number_at(const json_t *from, const char *path) {
    assert_true(json_is_integer(member(from, path)));
    return json_integer_value(member(from, path));
}

const char *string_at(const json_t *from, const char *path) {
    assert_true(json_is_string(member(from, path)));
    return json_string_value(member(from, path));
}

json_t *kernel_named(const json_t *report, const char *name) {
    json_t *kernels = member(report, "kernels"), *found = NULL;
    for (size_t i = 0; i < json_array_size(kernels); i++) {
        const char *full = string_at(json_array_get(kernels, i), "name");
        if (strcmp(full, name) == 0 || g_str_has_prefix(full, text("%s(", name)) ||
            g_str_has_prefix(full, text("void %s<", name))) {
            assert_null(found);
            found = json_array_get(kernels, i);
        }
    }
    if (!found)
        fail_msg("no kernel %s", name);
    return found;
}

long long marked_line(const char *path, const char *mark) {
    g_auto(GStrv) lines = g_strsplit(read_file(path, NULL), "\n", -1);
    for (long long i = 0; lines[i]; i++)
        if (strstr(lines[i], text("/* blame: %s */", mark)))
            return i + 1;
    fail_msg("no line of %s is marked %s", path, mark);
    return 0;
}

const char *kinds_of(const json_t *kernel) {
    const char *kinds = "";
    for (size_t i = 0; i < json_array_size(member(kernel, "findings")); i++)
        kinds =
            text("%s%s%s", kinds, i ? " " : "", string_at(kernel, text("findings.%zu.kind", i)));
    return kinds;
}

const char *cubin_with(int floats) {
    const char *path = text("table-%d.cubin", floats);
    if (access(path, R_OK) != 0)
        RUN(0, "nvcc", "-cubin", "-arch=sm_90", "-lineinfo", "-DNAME=table",
            text("-DFLOATS=%d", floats), "-o", path, DATA("frame.cu"));
    return path;
}
