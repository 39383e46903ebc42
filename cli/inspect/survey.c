#include "survey.h"

#include "input/selection.h"
#include "notes.h"
#include "parallel.h"
#include "tools.h"

#include <string.h>

typedef struct {
    const survey_request *request;
    GPtrArray *inputs; /* opened_input */
    GPtrArray *units;
    unsigned kernels_seen; /* wanted or not */
    report *all;
} surveyor;

static void input_close(void *data) {
    opened_input *input = data;
    g_clear_pointer(&input->build, compilation_free);
    g_clear_pointer(&input->code, binary_close);
    g_clear_error(&input->error);
    g_free(input);
}

typedef struct {
    opened_input *input;
    const char *name;
    bool is_debug_build;
} opening;

static void open_input(void *data, void *unused) {
    (void)unused;
    const opening *job = data;
    opened_input *input = job->input;
    if (job->is_debug_build) {
        compile_debug(input->build);
        return;
    }
    const char *path =
        input->build ? compile_optimised(input->build, &input->error) : input->file->path;
    if (path)
        input->code = binary_open(path, job->name, &input->error);
}

static void open_inputs(surveyor *run, const GPtrArray *files) {
    const explain_options *explain = &run->request->explain;
    g_autoptr(GPtrArray) jobs = g_ptr_array_new_with_free_func(g_free);
    bool compiles = false;
    for (unsigned i = 0; i < files->len; i++) {
        opened_input *input = g_new0(opened_input, 1);
        input->file = files->pdata[i];
        g_ptr_array_add(run->inputs, input);
        if (input->file->flags && !(input->build = compilation_new(
                                        input->file, &run->request->architectures, &input->error)))
            continue;
        const char *path = input->file->path;
        const bool is_alone = files->len == 1 && !input->file->from_database;
        opening job = {input, is_alone ? text_take(g_path_get_basename(path)) : path, false};
        g_ptr_array_add(jobs, g_memdup2(&job, sizeof job));
        compiles |= input->build != NULL;
        /* With cores to spare, the debug build runs beside the real one, in case it is needed. */
        job.is_debug_build = true;
        if (input->build && explain->depth != EXPLAIN_NONE && 2 * files->len <= parallel_limit())
            g_ptr_array_add(jobs, g_memdup2(&job, sizeof job));
    }
    parallel_run(compiles ? "Compiling" : "Opening", jobs, open_input, NULL);
}

static bool list_all_units(surveyor *run, GError **error) {
    report *all = run->all;
    g_autoptr(GPtrArray) binaries = g_ptr_array_new();
    for (unsigned i = 0; i < run->inputs->len; i++) {
        const opened_input *input = run->inputs->pdata[i];
        if (input->code)
            g_ptr_array_add(binaries, input->code);
        else
            report_skip(all, input->file->path, input->error->message, !input->file->obstacle);
    }
    if (!choose_targets(binaries, &run->request->architectures, all->architectures, error))
        return false;
    for (unsigned i = 0; i < all->architectures->len; i++)
        if (!all->arch || !same_gpu(all->arch, DEFAULT_ARCH))
            all->arch = all->architectures->pdata[i];
    all->device = gpu_model_of(arch_number(all->arch), run->request->sms);
    list_units(run->inputs, run->units, all);
    return true;
}

typedef struct {
    unit *code;
    report *part;
    unsigned kernels_seen;
    GError *error;
} reading;

static void read_metadata(void *data, void *shared) {
    reading *job = data;
    const survey_request *request = shared;
    unit *code = job->code;
    g_autoptr(loaded_unit) loaded = unit_load(code, false, &job->error);
    if (!loaded)
        return;
    const image *first = code->images->pdata[0];
    const gpu_model device = gpu_model_of(arch_number(code->target), request->sms);
    job->kernels_seen = loaded->module->kernels->len;
    module_report *summary = summarise_module(loaded->module, &device, &request->asked, job->part);
    summary->name = code->name;
    summary->target = code->target;
    summary->arch = first->kind == IMAGE_CUBIN ? first->arch : cubin_arch(loaded->elf);
    summary->built_from = first->kind == IMAGE_PTX   ? "ptx"
                          : first->kind == IMAGE_LTO ? "lto"
                                                     : NULL;
}

static void add_reading(surveyor *run, reading *job) {
    unit *code = job->code;
    const image *first = code->images->pdata[0];
    report *all = run->all;
    run->kernels_seen += job->kernels_seen;
    if (job->error && first->kind != IMAGE_CUBIN) {
        report_skip(all, code->name,
                    text("it has only %s (for %s), and %s",
                         first->kind == IMAGE_PTX ? "PTX" : "LTO code", first->arch,
                         job->error->message),
                    false);
    } else if (job->error) {
        report_skip(all, code->name, job->error->message, !code->is_stray);
    } else if (job->part->kernels->len > 0 && code->is_stray && run->request->omits_strays) {
        report_skip(
            all, code->name,
            text("it has no code for %s, only for %s: add that to --arch, or leave --arch out",
                 arch_list_text(all->architectures), first->arch),
            false);
    } else if (job->part->kernels->len > 0) {
        code->summary = job->part->modules->pdata[0];
        report_absorb(all, g_steal_pointer(&job->part));
    }
    g_clear_pointer(&job->part, report_free);
    g_clear_error(&job->error);
}

static void read_units(surveyor *run) {
    g_autoptr(GPtrArray) jobs = g_ptr_array_new_with_free_func(g_free);
    for (unsigned i = 0; i < run->units->len; i++) {
        const reading job = {.code = run->units->pdata[i], .part = report_new()};
        g_ptr_array_add(jobs, g_memdup2(&job, sizeof job));
    }
    parallel_run("Reading", jobs, read_metadata, (void *)run->request);
    for (unsigned i = 0; i < jobs->len; i++)
        add_reading(run, jobs->pdata[i]);
}

/* As the user knows it, and from the current folder if it is within. */
static void localise(place *at, const compilation *build) {
    if (at->file && build)
        at->file = compilation_restore(build, at->file);
    if (at->file && g_path_is_absolute(at->file))
        at->file = short_path(at->file);
}

static void localise_all(const surveyor *run) {
    g_autoptr(GHashTable) builds = g_hash_table_new(NULL, NULL);
    for (unsigned i = 0; i < run->units->len; i++) {
        const unit *code = run->units->pdata[i];
        g_hash_table_insert(builds, code->summary, code->from->build);
    }
    for (unsigned i = 0; i < run->all->kernels->len; i++) {
        kernel_report *kernel = run->all->kernels->pdata[i];
        const compilation *build = g_hash_table_lookup(builds, kernel->module);
        localise(&kernel->at, build);
        for (unsigned k = 0; k < kernel->findings->len; k++) {
            localise(&g_array_index(kernel->findings, finding, k).at, build);
            localise(&g_array_index(kernel->findings, finding, k).inlined_at, build);
        }
    }
}

/* An error in the only input leaves nothing to report, as does finding no kernel. */
static bool has_a_report(const surveyor *run, GError **error) {
    const report *all = run->all;
    const opened_input *only = run->inputs->len == 1 ? run->inputs->pdata[0] : NULL;
    g_autoptr(GPtrArray) reasons = g_ptr_array_new();
    for (unsigned i = 0; i < all->skipped->len && !(only && reasons->len > 0); i++) {
        const skipped_code *skipped = &g_array_index(all->skipped, skipped_code, i);
        const bool is_whole = only && strcmp(run->request->files[0], only->file->path) == 0 &&
                              (!only->code || only->code->fatbins->len == 1);
        if (all->kernels->len == 0 || (only && skipped->is_error))
            g_ptr_array_add(reasons, (char *)(is_whole ? skipped->reason
                                                       : text("in %s: %s", printable(skipped->name),
                                                              skipped->reason)));
    }
    if (reasons->len > 0)
        return refuse(error, "%s", joined(reasons, "\n"));
    if (run->units->len == 0)
        return refuse(error, only ? "the file has no device code" : "no file has device code");
    if (run->kernels_seen == 0)
        return refuse(error, "no device code for %s holds a kernel%s",
                      arch_list_text(all->architectures),
                      ((const unit *)run->units->pdata[0])->from->build
                          ? " (a template has code only once it is instantiated)"
                          : "");
    return all->kernels->len > 0 ||
           refuse(error, "--kernel matches none of its %s", counted(run->kernels_seen, "kernel"));
}

static bool survey_files(const survey_request *request, const GPtrArray *files, report *all,
                         GError **error) {
    g_autoptr(GPtrArray) inputs = g_ptr_array_new_with_free_func(input_close);
    g_autoptr(GPtrArray) units = g_ptr_array_new_with_free_func(unit_free);
    surveyor run = {request, inputs, units, 0, all};
    open_inputs(&run, files);
    if (!list_all_units(&run, error))
        return false;
    read_units(&run);
    report_sort(all);
    explain_kernels(all, units, &request->asked, &request->explain);
    if (!has_a_report(&run, error))
        return false;
    localise_all(&run);
    report_sort(all); /* The code may have shown a stack to be unbounded. */
    add_notes(all, inputs, units, &request->architectures);
    return true;
}

report *survey(const survey_request *request, GError **error) {
    elf_version(EV_CURRENT);
    g_autoptr(GPtrArray) files = inputs_gather(request->files, request->nvcc_flags, error);
    if (!files || !tools_open(error))
        return NULL;
    g_autoptr(report) all = report_new();
    for (char **file = request->files; *file; file++)
        g_ptr_array_add(all->files, (char *)intern(*file));
    all->input_count = files->len;
    g_autoptr(GError) failure = NULL;
    survey_files(request, files, all, &failure);
    tools_close();
    if (!failure)
        return g_steal_pointer(&all);
    refuse(error, "%s%s", request->files[1] ? "" : text("%s: ", printable(request->files[0])),
           failure->message);
    return NULL;
}
