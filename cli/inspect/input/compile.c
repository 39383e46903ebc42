#include "compile.h"

#include "../tools.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct compilation {
    const input_file *source;
    const char *folder, *original;
    const char *copy, *link;  /* NULL unless a copy is compiled */
    GPtrArray *architectures; /* the flags that choose them */
    GMutex debug_lock;        /* guards the next two */
    bool debug_tried;
    const char *debug_binary;
};

/* Whether a shell reads `path` as itself between double quotes. */
static bool is_plain(const char *path) {
    g_autofree char *unspaced = path ? g_strdelimit(g_strdup(path), " ", '_') : NULL;
    return path && is_shell_safe(unspaced) && !strchr(path, ',') && g_utf8_validate(path, -1, NULL);
}

/* nvcc pastes paths into shell commands, so that it would run the middle of "a$(b).cu". Such a
 * file is compiled as a copy, with a link to its folder for the headers that it includes. The copy
 * lies deep enough for "../x.h" to find nothing beside it. */
static bool make_copy(compilation *build, GError **error) {
    const char *nest = text("%s/1/2/3/4/5/6/7/8", build->folder);
    build->copy = text("%s/input.cu", nest);
    build->link = text("%s/source", build->folder);
    g_autofree char *parent = g_path_get_dirname(build->original);
    if (g_mkdir_with_parents(nest, 0700) != 0 || symlink(parent, build->link) != 0)
        return refuse(error, "cannot write in %s: %s", printable(build->folder), g_strerror(errno));
    g_autofree char *contents = NULL;
    gsize size = 0;
    return g_file_get_contents(build->original, &contents, &size, error) &&
           g_file_set_contents(build->copy, contents, (gssize)size, error);
}

const char *compilation_restore(const compilation *build, const char *string) {
    if (!build->copy || !string)
        return string;
    g_autofree char *parent = g_path_get_dirname(build->original);
    GString *restored = g_string_new(string);
    g_string_replace(restored, build->copy, build->original, 0);
    g_string_replace(restored, build->link, parent, 0);
    return text_take(g_string_free(restored, FALSE));
}

/* Adds to `list` the architectures for which `flag` asks for machine code. */
static void list_named(const char *flag, GPtrArray *list) {
    for (const char *at = flag; (at = strstr(at, "sm_")); at++)
        arch_list_add(list, arch_base(at));
}

void compilation_architectures(const compilation *build, GPtrArray *list) {
    const GPtrArray *flags = build->source->flags->architectures;
    for (unsigned i = 0; i < flags->len; i++)
        list_named(flags->pdata[i], list);
}

/* `arch` as this nvcc spells it: sm_101 up to CUDA 12.9, and sm_110 since. */
static const char *spelling_of(const char *arch, const char *nvcc) {
    if (!same_gpu(arch, "sm_110"))
        return arch;
    g_autofree char *known = tools_run((const char *[]){nvcc, "--list-gpu-code", NULL}, NULL, NULL);
    return text("%s%s", known && strstr(known, "sm_101") ? "sm_101" : "sm_110",
                arch + strlen("sm_110"));
}

/* The flags decide, but of several -gencode only the wanted are compiled. An --arch that they do
 * not name overrides a database's flags, and not those that the user typed. */
static void choose_architectures(compilation *build, const arch_choice *wanted) {
    const GPtrArray *given = build->source->flags->architectures;
    g_autoptr(GPtrArray) covered = g_ptr_array_new();
    bool only_gencode = true, every_gpu = false;
    for (unsigned i = 0; i < given->len; i++) {
        const char *flag = given->pdata[i];
        g_autoptr(GPtrArray) named = g_ptr_array_new();
        list_named(flag, named);
        only_gencode &= strstr(flag, "arch=compute_") && strstr(flag, ",");
        every_gpu |= strstr(flag, "=all") != NULL;
        bool is_wanted = false;
        for (unsigned k = 0; k < named->len; k++)
            if (arch_list_has(wanted->list, named->pdata[k])) {
                arch_list_add(covered, named->pdata[k]);
                is_wanted = true;
            }
        if (is_wanted)
            g_ptr_array_add(build->architectures, (char *)flag);
    }
    const bool is_covered = covered->len == wanted->list->len;
    if (wanted->how != ARCH_ALL && only_gencode && is_covered)
        return;
    g_ptr_array_set_size(build->architectures, 0);
    const bool is_chosen = wanted->how == ARCH_NAMED || wanted->how == ARCH_FROM_BASELINE;
    const bool overrides = (every_gpu && wanted->how != ARCH_ALL) ||
                           (build->source->from_database && is_chosen && !is_covered);
    if (given->len > 0 && !overrides) {
        g_ptr_array_extend(build->architectures, (GPtrArray *)given, NULL, NULL);
        return;
    }
    for (unsigned i = 0; i < wanted->list->len; i++) {
        const char *number =
            spelling_of(wanted->list->pdata[i], build->source->nvcc) + strlen("sm_");
        g_ptr_array_add(build->architectures,
                        (char *)text("-gencode=arch=compute_%s,code=[sm_%s,compute_%s]", number,
                                     number, number));
    }
}

compilation *compilation_new(const input_file *source, const arch_choice *wanted, GError **error) {
    g_autofree char *resolved = realpath(source->path, NULL);
    if (source->obstacle || !resolved) {
        refuse(error, "%s", source->obstacle ? source->obstacle : g_strerror(errno));
        return NULL;
    }
    g_autofree char *here = g_get_current_dir();
    compilation *build = g_new0(compilation, 1);
    build->source = source;
    build->original =
        g_path_is_absolute(source->path) ? source->path : text("%s/%s", here, source->path);
    build->architectures = g_ptr_array_new();
    g_mutex_init(&build->debug_lock);
    choose_architectures(build, wanted);
    if ((build->folder = tools_folder(error)) &&
        ((is_plain(build->original) && is_plain(resolved)) || make_copy(build, error)))
        return build;
    compilation_free(build);
    return NULL;
}

void compilation_free(compilation *build) {
    g_ptr_array_unref(build->architectures);
    g_mutex_clear(&build->debug_lock);
    g_free(build);
}

static const char *run_nvcc(const compilation *build, bool debug, GError **error) {
    const input_file *source = build->source;
    const char *output = text("%s/%s.fatbin", build->folder, debug ? "debug" : "optimised");
    const char *const fixed[] = {source->nvcc,
                                 "-fatbin",
                                 debug ? "-G" : "-lineinfo",
                                 "-o",
                                 output,
                                 "-x=cu",
                                 build->copy ? build->copy : build->original};
    g_autoptr(GPtrArray) command = g_ptr_array_new();
    for (size_t i = 0; i < G_N_ELEMENTS(fixed); i++)
        g_ptr_array_add(command, (char *)fixed[i]);
    if (build->copy)
        g_ptr_array_add(command, (char *)text("-Xcompiler=-iquote%s", build->link));
    g_ptr_array_extend(command, build->architectures, NULL, NULL);
    g_ptr_array_extend(command, source->flags->common, NULL, NULL);
    if (!debug)
        g_ptr_array_extend(command, source->flags->optimising, NULL, NULL);
    g_ptr_array_add(command, NULL);
    g_autofree char *said = tools_run((const char **)command->pdata, source->directory, error);
    return said ? output : NULL;
}

const char *compile_optimised(compilation *build, GError **error) {
    g_autoptr(GError) refusal = NULL;
    const char *output = run_nvcc(build, false, &refusal);
    if (!output)
        refuse(error, "%s", printable_lines(compilation_restore(build, refusal->message)));
    return output;
}

const char *compile_debug(compilation *build) {
    g_mutex_lock(&build->debug_lock);
    if (!build->debug_tried)
        build->debug_binary = run_nvcc(build, true, NULL);
    build->debug_tried = true;
    g_mutex_unlock(&build->debug_lock);
    return build->debug_binary;
}
