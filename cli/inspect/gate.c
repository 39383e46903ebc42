#include "gate.h"

#include "arch.h"
#include "code/demangle.h"

#include <inttypes.h>
#include <string.h>

static void regress(report *all, const kernel_report *kernel, bool names_arch, const char *how) {
    const char *where = kernel->at.file         ? text("%s:%u: ", kernel->at.file, kernel->at.line)
                        : all->modules->len > 1 ? text("%s: ", kernel->module->name)
                                                : "";
    const char *arch = names_arch ? text(" for %s", kernel->module->target) : "";
    g_ptr_array_add(all->regressions, (char *)text("%s%s%s: %s", where, kernel->name, arch, how));
}

void check_limits(report *all, int64_t max_local, int64_t max_registers) {
    const bool names_arch = report_has_several_targets(all);
    for (unsigned i = 0; i < all->kernels->len; i++) {
        const kernel_report *kernel = all->kernels->pdata[i];
        if (max_local >= 0 && (kernel->unbounded || kernel->local_bytes > max_local))
            regress(all, kernel, names_arch,
                    text("local memory is %s, and --max-local is %" PRId64,
                         local_text(kernel->unbounded, kernel->local_bytes), max_local));
        if (max_registers >= 0 && kernel->registers > max_registers)
            regress(all, kernel, names_arch,
                    text("%u registers, and --max-registers is %" PRId64, kernel->registers,
                         max_registers));
    }
}

/* "registers 32 -> 40, local 0 B -> 8 B", or "" */
static const char *differences(const figures *was, const figures *now) {
    g_autoptr(GPtrArray) parts = g_ptr_array_new();
    if (was->local_bytes != now->local_bytes || was->unbounded != now->unbounded)
        g_ptr_array_add(parts,
                        (char *)text("local %s -> %s", local_text(was->unbounded, was->local_bytes),
                                     local_text(now->unbounded, now->local_bytes)));
    if (was->registers != now->registers)
        g_ptr_array_add(parts, (char *)text("registers %" PRIu64 " -> %" PRIu64, was->registers,
                                            now->registers));
    if (was->shared_bytes != now->shared_bytes)
        g_ptr_array_add(parts, (char *)text("shared %" PRIu64 " B -> %" PRIu64 " B",
                                            was->shared_bytes, now->shared_bytes));
    if (was->calls_malloc != now->calls_malloc)
        g_ptr_array_add(parts, now->calls_malloc ? "now calls malloc" : "no longer calls malloc");
    return joined(parts, ", ");
}

/* Kernels are matched in rounds, each on less of the name than the last. */
typedef enum { BY_MODULE, BY_SIGNATURE, BY_NAME, BY_TEMPLATE, ROUNDS } match_round;

/* Equal keys are one interned string. NULL if this round cannot match the kernel. */
static const char *key_of(match_round round, const char *name, const char *module,
                          const char *arch) {
    /* "app#3" is a place in the link order, and not a name. */
    if (round == BY_MODULE && (!module || strchr(module, '#')))
        return NULL;
    if (round >= BY_NAME)
        name = without_parameters(name);
    if (round == BY_TEMPLATE)
        name = without_template_arguments(name);
    return text("%s %s %s", same_gpu(arch, "sm_110") ? "sm_110" : arch_base(arch),
                round == BY_MODULE ? module : "", name);
}

/* The kernels on both sides that have one key. */
typedef struct {
    figures worst; /* of the old ones */
    const char *old_name, *new_name;
    unsigned new_count;
    bool several_names; /* on either side */
    bool varies;        /* The old ones differ, so being below `worst` shows no improvement. */
} group;

typedef struct {
    const group *with; /* NULL while it is unmatched */
    match_round round;
} match;

typedef struct {
    report *all;
    const baseline *old;
    GPtrArray *groups;  /* owns them */
    match *matches;     /* by new kernel */
    const bool *wanted; /* by old kernel, as is the next */
    bool *settled;
} matcher;

static void add_name(group *into, const char **side, const char *name) {
    into->several_names |= *side && *side != name;
    *side = name;
}

static void take_worst(figures *worst, const figures *other) {
    worst->local_bytes = MAX(worst->local_bytes, other->local_bytes);
    worst->registers = MAX(worst->registers, other->registers);
    worst->shared_bytes = MAX(worst->shared_bytes, other->shared_bytes);
    worst->unbounded |= other->unbounded;
    worst->calls_malloc |= other->calls_malloc;
}

/* Whether the two sides are surely the same kernel. Overloads that all changed are not, but each
 * is still held to the worst of the old ones, so that none slips through. */
static bool is_match(const group *both) {
    return both && both->new_name && !both->several_names;
}

static void run_round(const matcher *work, match_round round) {
    const GArray *before = work->old->kernels;
    g_autoptr(GHashTable) groups = g_hash_table_new(NULL, NULL);
    group **group_of = g_new0(group *, before->len + 1);
    for (unsigned i = 0; i < before->len; i++) {
        const baseline_kernel *was = &g_array_index(before, baseline_kernel, i);
        const char *key = key_of(round, was->name, was->module, was->arch);
        /* One signature may be in many modules, and in more of them now. */
        if (!key || (!work->wanted[i] && round == BY_TEMPLATE) ||
            (work->settled[i] && round > BY_SIGNATURE))
            continue;
        if (!(group_of[i] = g_hash_table_lookup(groups, key))) {
            g_ptr_array_add(work->groups, group_of[i] = g_new0(group, 1));
            g_hash_table_insert(groups, (char *)key, group_of[i]);
        }
        group_of[i]->varies |=
            group_of[i]->old_name && *differences(&group_of[i]->worst, &was->had);
        add_name(group_of[i], &group_of[i]->old_name, was->name);
        take_worst(&group_of[i]->worst, &was->had);
    }
    for (unsigned i = 0; i < work->all->kernels->len; i++) {
        const kernel_report *now = work->all->kernels->pdata[i];
        if (work->matches[i].with)
            continue;
        group *found = g_hash_table_lookup(
            groups, key_of(round, now->name, now->module->name, now->module->target));
        if (!found)
            continue;
        add_name(found, &found->new_name, now->name);
        found->new_count++;
        work->matches[i] = (match){found, round};
    }
    /* Each new kernel accounts for one old one. The rest are left for the later rounds. */
    for (unsigned i = 0; i < before->len; i++)
        if (is_match(group_of[i]) && !work->settled[i] && group_of[i]->new_count > 0) {
            group_of[i]->new_count--;
            work->settled[i] = true;
        }
    g_free(group_of);
}

static void add_change(report *all, change_kind kind, const char *name, const char *arch,
                       const char *detail) {
    g_array_append_vals(all->compared.changes[kind], &(change){name, arch, detail}, 1);
}

static const char *figures_text(const figures *it) {
    return text("%" PRIu64 " registers%s%s%s", it->registers,
                it->local_bytes || it->unbounded
                    ? text(", local %s", local_text(it->unbounded, it->local_bytes))
                    : "",
                it->shared_bytes ? text(", shared %" PRIu64 " B", it->shared_bytes) : "",
                it->calls_malloc ? ", calls malloc" : "");
}

static figures figures_of(const kernel_report *kernel) {
    return (figures){kernel->local_bytes, kernel->registers, kernel->shared_bytes,
                     kernel->unbounded, count_findings(kernel, FINDING_MALLOC) > 0};
}

/* Adds a regression for each figure that rose, each ending in `suffix`. */
static void check_figures(report *all, const kernel_report *kernel, bool names_arch,
                          const figures *was, const char *suffix) {
    const figures now = figures_of(kernel);
    if (now.local_bytes > was->local_bytes || (now.unbounded && !was->unbounded))
        regress(all, kernel, names_arch,
                text("local memory rose from %s to %s%s",
                     local_text(was->unbounded, was->local_bytes),
                     local_text(now.unbounded, now.local_bytes), suffix));
    if (now.registers > was->registers)
        regress(all, kernel, names_arch,
                text("registers rose from %" PRIu64 " to %" PRIu64 "%s", was->registers,
                     now.registers, suffix));
    if (now.shared_bytes > was->shared_bytes)
        regress(all, kernel, names_arch,
                text("static shared memory rose from %" PRIu64 " B to %" PRIu64 " B%s",
                     was->shared_bytes, now.shared_bytes, suffix));
    if (now.calls_malloc && !was->calls_malloc)
        regress(all, kernel, names_arch, text("now calls the built-in malloc%s", suffix));
}

static void compare(report *all, const kernel_report *kernel, bool names_arch, const match *found) {
    const figures now = figures_of(kernel);
    const char *arch = kernel->module->target;
    const unsigned regressions = all->regressions->len;
    if (!is_match(found->with)) {
        add_change(all, CHANGE_NEW, kernel->name, arch, figures_text(&now));
        if (found->with)
            check_figures(all, kernel, names_arch, &found->with->worst,
                          ", against the worst of the baseline's kernels of this name");
        else if (now.local_bytes || now.unbounded)
            regress(all, kernel, names_arch,
                    text("is not in the baseline, and its local memory is %s",
                         local_text(now.unbounded, now.local_bytes)));
        return;
    }
    const bool by_name = found->round >= BY_NAME;
    all->compared.matched++;
    all->compared.matched_by_name += by_name;
    check_figures(all, kernel, names_arch, &found->with->worst,
                  by_name ? text(" (it was %s)", found->with->old_name) : "");
    const char *detail = differences(&found->with->worst, &now);
    if (all->regressions->len > regressions)
        add_change(all, CHANGE_WORSE, kernel->name, arch, detail);
    else if (*detail && !found->with->varies)
        add_change(all, CHANGE_BETTER, kernel->name, arch, detail);
}

bool check_baseline(report *all, const baseline *old, const analysis_options *asked,
                    GError **error) {
    for (unsigned i = 0; i < all->architectures->len; i++)
        if (!arch_list_has(old->architectures, all->architectures->pdata[i]))
            return refuse(error, "%s is a baseline for %s, and this code is for %s",
                          printable(old->path), arch_list_text(old->architectures),
                          arch_list_text(all->architectures));
    const unsigned count = old->kernels->len;
    g_autoptr(GPtrArray) groups = g_ptr_array_new_with_free_func(g_free);
    g_autofree match *matches = g_new0(match, all->kernels->len);
    g_autofree bool *settled = g_new0(bool, count + 1), *wanted = g_new0(bool, count + 1);
    for (unsigned i = 0; i < count; i++) {
        const baseline_kernel *was = &g_array_index(old->kernels, baseline_kernel, i);
        /* Not those for a GPU of the baseline that this run leaves out. */
        wanted[i] =
            kernel_is_wanted(asked, was->symbol) && (arch_list_has(all->architectures, was->arch) ||
                                                     !arch_list_has(old->architectures, was->arch));
    }
    for (match_round round = 0; round < ROUNDS; round++)
        run_round(&(matcher){all, old, groups, matches, wanted, settled}, round);

    all->compared.baseline = old->path;
    const bool names_arch = report_has_several_targets(all);
    for (unsigned i = 0; i < all->kernels->len; i++)
        compare(all, all->kernels->pdata[i], names_arch, &matches[i]);
    for (unsigned i = 0; i < count; i++) {
        const baseline_kernel *was = &g_array_index(old->kernels, baseline_kernel, i);
        if (wanted[i] && !settled[i])
            add_change(all, CHANGE_GONE, was->name, was->arch, figures_text(&was->had));
    }
    return true;
}
