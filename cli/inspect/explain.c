#include "explain.h"

#include "parallel.h"
#include "tools.h"

#include <string.h>

/* Costs are in bytes of machine code, of which a core explains about 700 KiB a second. They do not
 * depend on the clock or the cores, so that a file gets the same report everywhere. */
enum {
    COST_OF_A_RUN = 256 << 10, /* nvdisasm's start */
    BUDGET_FOR_ALL = 12 << 20,
    BUDGET_FOR_WORST = 1 << 20,
    LARGEST_BATCH = 2 << 20, /* so that one large cubin uses every core, and bounded memory */
    LONGEST_ARGUMENT = 100000
};

/* Kernels of one unit, for one run of nvdisasm. */
typedef struct {
    unit *code;
    GPtrArray *kernels;
    uint64_t bytes;
    bool is_needed; /* for the figures of some kernel, and not only for causes */
    bool lacks_names;
    GError *error;
} batch;

typedef struct {
    const analysis_options *asked;
    const explain_options *options;
} settings;

typedef struct {
    GHashTable *units; /* module_report -> unit */
    GHashTable *open;  /* module_report -> its latest batch */
    GPtrArray *batches;
} planner;

static void batch_free(void *data) {
    batch *old = data;
    g_ptr_array_unref(old->kernels);
    g_clear_error(&old->error);
    g_free(old);
}

static batch *batch_with_room(const planner *plan, const kernel_report *kernel) {
    batch *latest = g_hash_table_lookup(plan->open, kernel->module);
    return latest && latest->bytes < LARGEST_BATCH ? latest : NULL;
}

static void add_kernel(const planner *plan, kernel_report *kernel) {
    batch *into = batch_with_room(plan, kernel);
    if (!into) {
        into = g_new(batch, 1);
        *into = (batch){.code = g_hash_table_lookup(plan->units, kernel->module),
                        .kernels = g_ptr_array_new()};
        g_hash_table_insert(plan->open, (void *)kernel->module, into);
        g_ptr_array_add(plan->batches, into);
    }
    g_ptr_array_add(into->kernels, kernel);
    into->is_needed |= kernel->needs_code;
    into->bytes += kernel->code_bytes;
}

/* Code that was compiled here has cost more already than its explanation will. */
static bool was_compiled(const planner *plan, const kernel_report *kernel) {
    return ((const unit *)g_hash_table_lookup(plan->units, kernel->module))->from->build != NULL;
}

static bool all_are_quick(const planner *plan, const report *all) {
    g_autoptr(GHashTable) modules = g_hash_table_new(NULL, NULL);
    uint64_t cost = 0;
    for (unsigned i = 0; i < all->kernels->len; i++) {
        const kernel_report *kernel = all->kernels->pdata[i];
        if (!was_compiled(plan, kernel))
            cost += kernel->code_bytes +
                    (g_hash_table_add(modules, (void *)kernel->module) ? COST_OF_A_RUN : 0);
    }
    return cost <= BUDGET_FOR_ALL;
}

static void choose_kernels(const planner *plan, const report *all, const explain_options *options) {
    const bool chooses = options->depth == EXPLAIN_WORST;
    const bool every = options->depth == EXPLAIN_ALL || (chooses && all_are_quick(plan, all));
    g_autoptr(GHashTable) listed = g_hash_table_new(NULL, NULL); /* as a table lists them */
    uint64_t spent = 0;
    for (unsigned i = 0; i < all->kernels->len; i++) {
        kernel_report *kernel = all->kernels->pdata[i];
        const bool is_listed = g_hash_table_size(listed) < options->most_kernels &&
                               g_hash_table_add(listed, (char *)kernel_identity(kernel));
        if (every || kernel->needs_code || (chooses && was_compiled(plan, kernel))) {
            add_kernel(plan, kernel);
        } else if (chooses && is_listed && has_findings(kernel) && spent < BUDGET_FOR_WORST) {
            spent += kernel->code_bytes + (batch_with_room(plan, kernel) ? 0 : COST_OF_A_RUN);
            add_kernel(plan, kernel);
        }
    }
}

/* Lists the batch's kernels, and the functions that they may call. */
static char *disassemble(const batch *job, const loaded_unit *loaded, GError **error) {
    g_autoptr(GHashTable) wanted = g_hash_table_new(NULL, NULL);
    for (unsigned i = 0; i < job->kernels->len; i++)
        g_hash_table_add(wanted, (char *)((const kernel_report *)job->kernels->pdata[i])->symbol);
    g_autoptr(GString) only = g_string_new("-fun");
    bool has_jump_table = false;
    GHashTableIter each;
    g_hash_table_iter_init(&each, loaded->module->functions);
    for (void *next; g_hash_table_iter_next(&each, NULL, &next);) {
        const function *code = next;
        if (code->is_kernel ? !g_hash_table_contains(wanted, code->symbol) : *code->symbol == '$')
            continue;
        g_string_append_printf(only, "%c%u", only->len == strlen("-fun") ? '=' : ',',
                               code->symbol_index);
        has_jump_table |= code->has_jump_table;
    }
    const char *command[] = {"nvdisasm", "-c", "-gi", loaded->path, NULL, NULL, NULL};
    const char **next = &command[4];
    if (job->kernels->len < loaded->module->kernels->len && only->len < LONGEST_ARGUMENT)
        *next++ = only->str;
    /* nvdisasm's dataflow pass doubles its time, and adds only the targets of jump tables. */
    if (!has_jump_table)
        *next = "-ndf";
    return tools_run(command, NULL, error);
}

static bool explain_each(batch *job, const module_context *known, const analysis_options *asked) {
    for (unsigned i = 0; i < job->kernels->len; i++)
        if (!explain_kernel(known, asked, job->kernels->pdata[i], &job->error))
            return false;
    return true;
}

static bool any_has_findings(const GPtrArray *kernels) {
    for (unsigned i = 0; i < kernels->len; i++)
        if (has_findings(kernels->pdata[i]))
            return true;
    return false;
}

static void run_batch(void *data, void *shared) {
    batch *job = data;
    const settings *given = shared;
    g_autoptr(loaded_unit) loaded = unit_load(job->code, true, &job->error);
    g_autofree char *listing = loaded ? disassemble(job, loaded, &job->error) : NULL;
    g_autofree char *ptx_text = NULL;
    if (!listing ||
        (loaded->ptx_path && !g_file_get_contents(loaded->ptx_path, &ptx_text, NULL, &job->error)))
        return;
    const cubin *module = loaded->module;
    g_autoptr(GPtrArray) sites = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GHashTable) routines =
        routines_read(listing, module, sites, given->options->keep_sass);
    g_autoptr(GHashTable) ptx = ptx_read(ptx_text ? ptx_text : module->ptx->str);
    g_autoptr(names) own_names = names_read(module->debug ? loaded->elf : NULL);
    module_context known = {module, routines, ptx, own_names};
    if (!explain_each(job, &known, given->asked))
        return;

    /* The debug build doubles the time to compile, so it is made only if there is a use
     * for names. */
    if (!job->code->from->build || module->debug ||
        !(given->options->all_names || any_has_findings(job->kernels)))
        return;
    g_autoptr(loaded_unit) debug = unit_load_debug(job->code);
    g_autoptr(names) debug_names = names_read(debug ? debug->elf : NULL);
    job->lacks_names = !debug;
    known.source = debug_names;
    explain_each(job, &known, given->asked);
}

static int largest_first(const void *left, const void *right) {
    const batch *a = *(batch *const *)left, *b = *(batch *const *)right;
    return (a->bytes < b->bytes) - (a->bytes > b->bytes);
}

void explain_kernels(report *all, const GPtrArray *units, const analysis_options *asked,
                     const explain_options *options) {
    g_autoptr(GHashTable) by_module = g_hash_table_new(NULL, NULL),
                          open = g_hash_table_new(NULL, NULL);
    g_autoptr(GPtrArray) batches = g_ptr_array_new_with_free_func(batch_free);
    for (unsigned i = 0; i < units->len; i++)
        g_hash_table_insert(by_module, ((unit *)units->pdata[i])->summary, units->pdata[i]);
    choose_kernels(&(planner){by_module, open, batches}, all, options);
    g_ptr_array_sort(batches, largest_first);
    parallel_run("Disassembling", batches, run_batch, &(settings){asked, options});

    for (unsigned i = 0; i < batches->len; i++) {
        const batch *job = batches->pdata[i];
        /* A new nvdisasm refuses old architectures, which is no fault of code not asked for. */
        if (job->error && (job->is_needed || !job->code->is_stray))
            report_skip(all, job->code->name, job->error->message, !job->code->is_stray);
        if (job->lacks_names)
            report_add_note(
                all, text("Names are missing, as %s does not compile with -G.", job->code->name));
    }
}
