#include "survey.h"

#include "binary.h"
#include "compile.h"
#include "tools.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { LONGEST_ARGUMENT = 100000 };

typedef struct {
    analysis_options asked;
    const char *arch;
    names *source; /* of a .cu file, which is one fatbin, so that one thread uses it; or NULL */
    size_t total_bytes;
    atomic_size_t done_bytes;
    atomic_bool failed;
    bool show_progress;
} shared_work;

typedef struct {
    const fatbin *code;
    report *part;
    unsigned kernels_seen;
    GError *error;
} job;

static bool has_wanted_kernel(const cubin *module, const analysis_options *asked) {
    for (unsigned i = 0; i < module->kernels->len; i++)
        if (kernel_is_wanted(asked, ((const function *)module->kernels->pdata[i])->symbol))
            return true;
    return false;
}

/* nvdisasm takes most of the time, so it skips unwanted kernels, if a command line can say so. */
static char *disassemble(const char *path, const cubin *module, const analysis_options *asked,
                         GError **error) {
    g_autoptr(GString) only = g_string_new("-fun");
    GHashTableIter each;
    g_hash_table_iter_init(&each, module->functions);
    for (void *next; asked->patterns && g_hash_table_iter_next(&each, NULL, &next);) {
        const function *code = next;
        if (code->is_kernel ? kernel_is_wanted(asked, code->symbol) : *code->symbol != '$')
            g_string_append_printf(only, "%c%u", only->len == strlen("-fun") ? '=' : ',',
                                   code->symbol_index);
    }
    const bool is_short = asked->patterns && only->len < LONGEST_ARGUMENT;
    return tools_run(
        (const char *[]){"nvdisasm", "-c", "-gi", path, is_short ? only->str : NULL, NULL}, NULL,
        error);
}

static bool survey_cubin(const unpacked *files, const shared_work *work, job *task) {
    g_autofree char *image = NULL;
    gsize size = 0;
    if (!g_file_get_contents(files->cubin, &image, &size, &task->error))
        return false;
    g_autoptr(Elf) elf = elf_memory(image, size);
    g_autoptr(cubin) module = cubin_read(elf, &task->error);
    if (!module)
        return false;
    task->kernels_seen += module->kernels->len;
    if (!has_wanted_kernel(module, &work->asked))
        return true;

    g_autofree char *listing = disassemble(files->cubin, module, &work->asked, &task->error);
    g_autofree char *ptx_text = NULL;
    if (!listing || (files->ptx && !g_file_get_contents(files->ptx, &ptx_text, NULL, &task->error)))
        return false;
    g_autoptr(GPtrArray) sites = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GHashTable) routines = routines_read(listing, module, sites);
    g_autoptr(GHashTable) ptx = ptx_read(ptx_text ? ptx_text : module->ptx->str);
    g_autoptr(names) own_names = names_read(module->debug ? elf : NULL);
    const module_context known = {module, routines, ptx, work->source ? work->source : own_names};
    module_report *summary = analyse_module(&known, &work->asked, task->part, &task->error);
    if (summary) {
        summary->name = task->code->name;
        summary->arch = files->arch;
    }
    return summary != NULL;
}

static void run_job(void *data, void *shared) {
    job *task = data;
    shared_work *work = shared;
    const char *folder = work->failed ? NULL : tools_folder(&task->error);
    g_autoptr(GArray) found = g_array_new(FALSE, FALSE, sizeof(unpacked));
    bool sound = folder && fatbin_unpack(task->code, work->arch, folder, found, &task->error);
    for (unsigned i = 0; sound && i < found->len; i++)
        sound = survey_cubin(&g_array_index(found, unpacked, i), work, task);
    if (folder)
        tools_remove_folder(folder);
    if (!sound)
        work->failed = true;
    const size_t done = atomic_fetch_add(&work->done_bytes, task->code->size) + task->code->size;
    if (work->show_progress)
        fprintf(stderr, "\rReading the %s code: %zu%%", work->arch, done * 100 / work->total_bytes);
}

/* Returns how many kernels there are, wanted or not. */
static unsigned survey_fatbins(const binary *input, shared_work *work, report *all,
                               GError **error) {
    const unsigned count = input->fatbins->len;
    g_autofree job *jobs = g_new0(job, count);
    for (unsigned i = 0; i < count; i++) {
        jobs[i] = (job){.code = &g_array_index(input->fatbins, fatbin, i), .part = report_new("")};
        work->total_bytes += jobs[i].code->size;
    }
    work->show_progress = count > 1 && isatty(STDERR_FILENO);
    GThreadPool *pool = g_thread_pool_new(run_job, work, (int)g_get_num_processors(), FALSE, NULL);
    for (unsigned i = 0; i < count; i++)
        g_thread_pool_push(pool, &jobs[i], NULL);
    g_thread_pool_free(pool, FALSE, TRUE);
    if (work->show_progress)
        fputs("\r\033[K", stderr);

    unsigned kernels = 0;
    for (job *task = jobs; task < jobs + count; task++) {
        if (task->error && !*error)
            refuse(error, "%s%s", count > 1 ? text("in %s: ", printable(task->code->name)) : "",
                   task->error->message);
        g_clear_error(&task->error);
        kernels += task->kernels_seen;
        report_absorb(all, task->part);
    }
    return kernels;
}

/* The names in the debug build at `path`; NULL if there is no reading them. */
static names *read_debug_build(const char *path, const char *arch) {
    g_autoptr(binary) input = path ? binary_open(path, NULL) : NULL;
    g_autoptr(GArray) found = g_array_new(FALSE, FALSE, sizeof(unpacked));
    const char *folder = input ? tools_folder(NULL) : NULL;
    g_autofree char *image = NULL;
    gsize size = 0;
    if (!folder || !fatbin_unpack((fatbin *)input->fatbins->data, arch, folder, found, NULL) ||
        found->len == 0 ||
        !g_file_get_contents(g_array_index(found, unpacked, 0).cubin, &image, &size, NULL))
        return NULL;
    g_autoptr(Elf) elf = elf_memory(image, size);
    return names_read(elf);
}

/* As the user knows it, and from the current folder if it is within. */
static void localise(place *at, const compilation *built, const char *here) {
    if (!at->file)
        return;
    const char *file = compilation_restore(built, at->file);
    if (g_path_is_absolute(file))
        file = text_take(g_canonicalize_filename(file, NULL));
    at->file = g_str_has_prefix(file, here) ? intern(file + strlen(here)) : file;
}

static void localise_all(report *all, const compilation *built) {
    const char *here = text("%s/", text_take(g_get_current_dir()));
    for (unsigned i = 0; i < all->kernels->len; i++) {
        kernel_report *kernel = all->kernels->pdata[i];
        localise(&kernel->at, built, here);
        for (unsigned k = 0; k < kernel->findings->len; k++) {
            localise(&g_array_index(kernel->findings, finding, k).at, built, here);
            localise(&g_array_index(kernel->findings, finding, k).inlined_at, built, here);
        }
    }
}

static void add_note(report *all, bool applies, const char *note) {
    if (applies && !g_ptr_array_find(all->notes, note, NULL))
        g_ptr_array_add(all->notes, (char *)note);
}

static void add_notes(report *all) {
    for (unsigned i = 0; i < all->kernels->len; i++) {
        const kernel_report *kernel = all->kernels->pdata[i];
        add_note(all, kernel->module->debug,
                 "This is a debug build (-G), which keeps far more in local memory than an "
                 "optimised one. Inspect a build made with -lineinfo instead.");
        add_note(all, kernel->module->relocatable,
                 "This code is not linked yet (-rdc), so its figures may still rise.");
        add_note(all, !kernel->module->has_lines && kernel->findings->len > 0,
                 "For source lines, build with -lineinfo; for names too, inspect the .cu file.");
        add_note(all, !kernel->residency.known,
                 "Occupancy is unknown: it takes a workmem built with a CUDA toolkit that knows "
                 "this architecture.");
    }
}

static bool survey_file(const survey_request *request, report *all, GError **error) {
    struct stat about;
    if (stat(request->file, &about) != 0 || access(request->file, R_OK) != 0)
        return refuse(error, "%s", g_strerror(errno));
    if (!S_ISREG(about.st_mode))
        return refuse(error, "this is not a regular file");
    const bool is_source = g_str_has_suffix(request->file, ".cu");
    if (!is_source && *request->nvcc_flags)
        return refuse(error, "flags after -- are for nvcc, and only a .cu file is compiled");
    compilation built = {.binary = request->file};
    if (is_source &&
        !compile(request->file, request->arch ? request->arch : request->preferred_arch,
                 request->nvcc_flags, &built, error))
        return false;

    g_autoptr(binary) input = binary_open(built.binary, error);
    const char *others = NULL;
    if (!input || !(all->arch = binary_choose_arch(input, request->arch, request->preferred_arch,
                                                   &others, error)))
        return false;
    if (is_source)
        ((fatbin *)input->fatbins->data)->name = text_take(g_path_get_basename(request->file));
    all->device = gpu_model_of(arch_number(all->arch), request->sms);
    g_autoptr(names) source = read_debug_build(built.debug_binary, all->arch);
    shared_work work = {.asked = request->asked, .arch = all->arch, .source = source};
    work.asked.device = all->device;
    const unsigned kernels = survey_fatbins(input, &work, all, error);
    if (*error)
        return false;
    if (kernels == 0)
        return refuse(error, "no device code for %s holds a kernel%s", all->arch,
                      is_source ? " (a template has code only once it is instantiated)" : "");
    if (all->kernels->len == 0)
        return refuse(error, "--kernel matches none of its %s", counted(kernels, "kernel"));

    localise_all(all, &built);
    report_sort(all);
    add_notes(all);
    add_note(all, is_source && !source, "Names are missing, as the file does not compile with -G.");
    if (others && !request->arch)
        add_note(all, true, text("The file also has code for %s: choose with --arch.", others));
    return true;
}

report *survey(const survey_request *request, GError **error) {
    elf_version(EV_CURRENT);
    if (!tools_open(error))
        return NULL;
    g_autoptr(report) all = report_new(request->file);
    g_autoptr(GError) failure = NULL;
    survey_file(request, all, &failure);
    tools_close();
    if (!failure)
        return g_steal_pointer(&all);
    refuse(error, "%s: %s", printable(request->file), failure->message);
    return NULL;
}
