/* `workmem inspect`: the command line, and what to do with the report. */
#include "gate.h"
#include "output/print.h"
#include "output/print_json.h"
#include "parallel.h"
#include "survey.h"

#include <string.h>

enum { DEFAULT_TOP = 30, LARGEST_BLOCK = 1024 };

static const char summary[] =
    "Shows where each kernel's variables live, and why. Needs no GPU.\n"
    "A FILE is a .cu file or header, which nvcc compiles with the flags after --; PTX; a cubin,\n"
    "fatbin, object, library or executable; or a compile_commands.json, or its folder, which\n"
    "source files and folders beside it narrow.\n"
    "Exit status: 0, or 1 for a regression against a limit or the baseline, or 2 for an error,\n"
    "which includes code that a limit or the baseline could not be checked on.";

typedef struct {
    survey_request request;
    print_options print;
    const char *baseline;
    int64_t max_local, max_registers; /* -1 for none */
    gboolean json;
} options;

static void options_clear(options *given) {
    g_strfreev(given->request.files);
    g_strfreev(given->request.asked.patterns);
    g_ptr_array_unref(given->request.architectures.list);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(options, options_clear)

/* Each read_ function leaves its result alone if the option was not given. */
static bool read_number(const char *option, const char *given, int64_t least, int64_t most,
                        int64_t *number, GError **error) {
    return !given || g_ascii_string_to_signed(given, 10, least, most, number, NULL) ||
           refuse(error,
                  "--%s takes a whole number from %" G_GINT64_FORMAT " to %" G_GINT64_FORMAT
                  ", not `%s`",
                  option, least, most, printable(given));
}

static bool read_architectures(char **given, arch_choice *out, GError **error) {
    g_autofree char *list = given ? g_strjoinv(",", given) : NULL;
    if (g_strcmp0(list, "all") == 0) {
        out->how = ARCH_ALL;
        return true;
    }
    for (char *rest = list; rest;) {
        const char *arch = g_strstrip(strsep(&rest, ","));
        if (!is_arch(arch))
            return refuse(error, "--arch takes `all`, or names such as sm_90, not `%s`",
                          printable(arch));
        arch_list_add(out->list, arch);
        out->how = ARCH_NAMED;
    }
    return true;
}

static bool read_block(const char *given, analysis_options *out, GError **error) {
    if (!given)
        return true;
    g_auto(GStrv) sides = g_strsplit_set(given, "xX,", -1);
    const unsigned count = g_strv_length(sides);
    uint64_t threads = count > 0 && count <= 3;
    for (unsigned i = 0; threads && i < 3; i++) {
        guint64 side = 1;
        if (i < count && !g_ascii_string_to_unsigned(sides[i], 10, 1, LARGEST_BLOCK, &side, NULL))
            side = 0;
        threads *= side;
        out->shape[i] = count > 1 ? side : 0;
    }
    out->block = threads;
    return (threads > 0 && threads <= LARGEST_BLOCK) ||
           refuse(
               error,
               "--block takes from 1 to %d threads, as a number or a shape such as 128x3, not `%s`",
               LARGEST_BLOCK, printable(given));
}

static bool read_depth(const char *given, explain_depth *out, GError **error) {
    if (!given)
        return true;
    *out = strcmp(given, "all") == 0    ? EXPLAIN_ALL
           : strcmp(given, "none") == 0 ? EXPLAIN_NONE
                                        : EXPLAIN_WORST;
    return word_in(given, "all worst none") ||
           refuse(error, "--explain takes all, worst or none, not `%s`", printable(given));
}

static bool read_options(char **arguments, options *out, GError **error) {
    g_auto(GStrv) arch = NULL;
    g_autofree char *block = NULL, *shared = NULL, *sms = NULL, *top = NULL, *depth = NULL,
                    *jobs = NULL;
    g_autofree char *max_local = NULL, *max_registers = NULL, *baseline_path = NULL;
    gboolean sass = FALSE;
    survey_request *request = &out->request;
    /* FILENAME is GLib's kind of option that takes any bytes, whatever the locale. */
    const GOptionArg word = G_OPTION_ARG_FILENAME, words = G_OPTION_ARG_FILENAME_ARRAY;
    const GOptionEntry entries[] = {
        {"arch", 0, 0, words, &arch,
         "One or more architectures, or all (sm_90, or else the newest)", "sm_NN,..."},
        {"block", 0, 0, word, &block, "Threads a block, or its shape (256)", "N|XxYxZ"},
        {"dynamic-shared", 0, 0, word, &shared, "Dynamic shared memory, for occupancy (0)",
         "BYTES"},
        {"sms", 0, 0, word, &sms, "SMs on the card, for the driver's reservation", "N"},
        {"kernel", 0, 0, words, &request->asked.patterns,
         "Show everything about the kernels whose name has this text, or matches this * pattern",
         "PATTERN"},
        {"sass", 0, 0, G_OPTION_ARG_NONE, &sass, "Show the machine code behind each finding", NULL},
        {"top", 0, 0, word, &top, "Show a table of this many kernels (30, for more than 20)",
         "N|all"},
        {"explain", 0, 0, word, &depth,
         "The kernels to disassemble for causes (worst; all for --json and --kernel)",
         "all|worst|none"},
        {"json", 0, 0, G_OPTION_ARG_NONE, &out->json, "Write JSON", NULL},
        {"max-local", 0, 0, word, &max_local, "Fail if a kernel has more local memory", "BYTES"},
        {"max-registers", 0, 0, word, &max_registers, "Fail if a kernel has more registers", "N"},
        {"baseline", 0, 0, word, &baseline_path, "Fail if a kernel needs more than in this report",
         "OLD.json"},
        {"jobs", 'j', 0, word, &jobs, "Tools to run at once (one for each core)", "N"},
        {0}};

    g_autoptr(GPtrArray) ours = g_ptr_array_new();
    for (; *arguments && strcmp(*arguments, "--") != 0; arguments++)
        g_ptr_array_add(ours, *arguments);
    g_ptr_array_add(ours, NULL);
    request->nvcc_flags = *arguments ? arguments + 1 : arguments;
    request->files =
        parse_files((char **)ours->pdata, entries, "FILE... [-- NVCC FLAGS]", summary, error);
    if (!request->files)
        return false;

    const bool wants_everything = out->json || request->asked.patterns;
    const bool lists_all = g_strcmp0(top, "all") == 0;
    int64_t bytes = 0, count = 0, rows = lists_all ? INT32_MAX : DEFAULT_TOP,
            at_once = parallel_limit();
    request->explain = (explain_options){.depth = wants_everything ? EXPLAIN_ALL : EXPLAIN_WORST,
                                         .all_names = wants_everything,
                                         .keep_sass = sass};
    if (!read_architectures(arch, &request->architectures, error) ||
        !read_block(block, &request->asked, error) ||
        !read_depth(depth, &request->explain.depth, error) ||
        !read_number("dynamic-shared", shared, 0, INT32_MAX, &bytes, error) ||
        !read_number("sms", sms, 1, 65536, &count, error) ||
        !read_number("top", lists_all ? NULL : top, 1, INT32_MAX, &rows, error) ||
        !read_number("jobs", jobs, 1, 4096, &at_once, error) ||
        !read_number("max-local", max_local, 0, INT32_MAX, &out->max_local, error) ||
        !read_number("max-registers", max_registers, 0, INT32_MAX, &out->max_registers, error))
        return false;
    request->asked.dynamic_shared = bytes;
    request->sms = count;
    request->explain.most_kernels = rows;
    out->print = (print_options){request->asked.patterns != NULL, top != NULL, rows};
    out->baseline = intern(baseline_path);
    parallel_set_limit(at_once);
    return true;
}

static exit_status status_of(const report *all, bool is_gated) {
    bool has_error = false;
    for (unsigned i = 0; i < all->skipped->len; i++)
        has_error |= g_array_index(all->skipped, skipped_code, i).is_error;
    if (has_error)
        return EXIT_ERROR;
    if (all->regressions->len > 0)
        return EXIT_REGRESSION;
    return is_gated && all->skipped->len > 0 ? EXIT_ERROR : EXIT_DONE;
}

exit_status inspect_command(char **arguments, GError **error) {
    g_auto(options) given = {
        .request.architectures.list = g_ptr_array_new(), .max_local = -1, .max_registers = -1};
    if (!read_options(arguments, &given, error))
        return EXIT_ERROR;
    g_autoptr(baseline) old = NULL;
    if (given.baseline && !(old = baseline_load(given.baseline, error)))
        return EXIT_ERROR;
    arch_choice *wanted = &given.request.architectures;
    if (old && wanted->how == ARCH_DEFAULT) {
        wanted->how = ARCH_FROM_BASELINE;
        g_ptr_array_extend(wanted->list, old->architectures, NULL, NULL);
    } else if (wanted->list->len == 0) {
        arch_list_add(wanted->list, DEFAULT_ARCH);
    }

    /* A gate checks all that it can, and JSON may become a gate's baseline. */
    const bool is_gated = old || given.max_local >= 0 || given.max_registers >= 0;
    given.request.omits_strays = wanted->how == ARCH_NAMED && !is_gated && !given.json;

    g_autoptr(report) all = survey(&given.request, error);
    if (!all || (old && !check_baseline(all, old, &given.request.asked, error)))
        return EXIT_ERROR;
    check_limits(all, given.max_local, given.max_registers);
    if (given.json)
        report_print_json(all);
    else
        report_print(all, &given.print);
    fflush(stdout); /* so that the failures come last in a log */
    print_failures(all, is_gated, given.print.top);
    return status_of(all, is_gated);
}
