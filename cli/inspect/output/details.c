#include "details.h"

#include "../code/demangle.h"
#include "advice.h"
#include "layout.h"

#include <string.h>

static const char *place_text(place at) {
    return at.file ? text("%s:%u", printable(at.file), at.line) : "";
}

static const char *local_summary(const kernel_report *kernel) {
    const uint64_t reserved = local_reservation(&kernel->module->device, kernel->local_bytes);
    const char *amount = local_text(kernel->unbounded, kernel->local_bytes);
    if (!reserved)
        return amount;
    return text("%s a thread, for which the driver reserves %s %s", amount,
                kernel->unbounded ? "at least" : "about", size_text(reserved));
}

static const char *occupancy_text(const occupancy *residency) {
    if (!residency->known)
        return "unknown";
    if (residency->percent >= 100)
        return text("100%% at %u threads a block", residency->block);
    return text("%.0f%% at %u threads a block, limited by %s", residency->percent, residency->block,
                limiters_text(residency));
}

static const char *shared_text(const kernel_report *kernel) {
    static const char *const dynamic[] = {[ANSWER_UNKNOWN] = "dynamic unknown without PTX",
                                          [ANSWER_NO] = "no dynamic",
                                          [ANSWER_YES] = "and dynamic"};
    return text("%u B static, %s", kernel->shared_bytes, dynamic[kernel->dynamic_shared]);
}

static const char *resources_text(const kernel_report *kernel) {
    const char *shared = kernel->shared_bytes ? text(", %u B shared", kernel->shared_bytes) : "";
    return text("%u registers%s%s, occupancy %s", kernel->registers, shared,
                kernel->dynamic_shared == ANSWER_YES ? ", dynamic shared" : "",
                occupancy_text(&kernel->residency));
}

static const char *bytes_text(const finding *found) {
    return found->bytes ? text("%s%u B", found->guessed_bytes ? "about " : "", found->bytes) : "";
}

static void print_sass(const finding *found, int width) {
    g_auto(GStrv) lines = g_strsplit(found->sass ? found->sass : "", "\n", -1);
    for (char **line = lines; *line; line++)
        print_wrapped("      | ", PLAIN, printable(*line), width);
}

static void print_findings(const kernel_report *kernel, int width) {
    const finding *findings = (const finding *)kernel->findings->data;
    int place_width = 0, bytes_width = 0;
    for (unsigned i = 0; i < kernel->findings->len; i++) {
        const char *where = place_text(findings[i].at), *bytes = bytes_text(&findings[i]);
        place_width = MAX(place_width, *where ? columns(where) + 2 : 0);
        bytes_width = MAX(bytes_width, *bytes ? columns(bytes) + 2 : 0);
    }
    const bool place_apart = width > 0 && place_width > width / 3;
    if (place_apart)
        place_width = 2;
    for (unsigned i = 0; i < kernel->findings->len; i++) {
        const finding *found = &findings[i];
        const char *where = place_text(found->at), *caller = place_text(found->inlined_at);
        if (place_apart && *where)
            printf("    %s\n", shortened(where, width - 4));
        const char *lead = text("    %s%*s", padded(place_apart ? "" : where, place_width),
                                bytes_width, bytes_width ? text("%s  ", bytes_text(found)) : "");
        print_wrapped(lead, YELLOW,
                      text("%s%s", printable(finding_message(found)),
                           *caller ? text(", inlined at %s", caller) : ""),
                      width);
        print_wrapped(padded("", columns(lead)), FAINT, text("advice: %s", finding_advice(found)),
                      width);
        print_sass(found, width);
    }
}

static const char *use_text(const argument *given) {
    const char *uses[4] = {0}, **next = uses;
    if (given->read_only_path)
        *next++ = "read through the read-only path";
    if (given->read_plainly)
        *next++ = "read with plain loads";
    if (given->written)
        *next++ = "written";
    const char *use = text_take(g_strjoinv(", ", (char **)uses));
    if (*use && given->bytes > sizeof(void *))
        use = text("its pointers: %s", use);
    return given->copied_to_local ? text("copied to local memory%s%s", *use ? "; " : "", use) : use;
}

static const char *declaration_text(const argument *given, unsigned index) {
    const char *name = given->name ? given->name : text("#%u", index + 1);
    if (!given->type)
        return printable(name);
    const char *gap = g_str_has_suffix(given->type, " *") ? "" : " ";
    return printable(text("%s%s%s", given->type, gap, name));
}

static void print_arguments(const kernel_report *kernel) {
    enum { WIDEST_ALIGNED = 48 };
    const argument *arguments = (const argument *)kernel->arguments->data;
    int width = 0;
    for (unsigned i = 0; i < kernel->arguments->len; i++)
        width = MAX(width, MIN(columns(declaration_text(&arguments[i], i)), WIDEST_ALIGNED));
    for (unsigned i = 0; i < kernel->arguments->len; i++) {
        const char *declared = declaration_text(&arguments[i], i), *use = use_text(&arguments[i]);
        printf("    %-15s%5u B  %s\n", text("c[0x0][0x%x]", arguments[i].offset),
               arguments[i].bytes, *use ? text("%s  %s", padded(declared, width), use) : declared);
    }
}

static void print_extents(const GArray *extents, bool in_constant_bank) {
    for (unsigned i = 0; extents && i < extents->len; i++) {
        const extent *variable = &g_array_index(extents, extent, i);
        printf("    %-15s%5u B  %s\n",
               in_constant_bank ? text("c[0x3][0x%x]", variable->offset) : "", variable->bytes,
               printable(variable->name));
    }
}

static bool is_in_registers(const kernel_report *kernel) {
    return !kernel->local_bytes && !kernel->unbounded;
}

static bool is_flawless(const kernel_report *kernel) {
    return kernel->explained && !has_findings(kernel);
}

static void print_everything(const kernel_report *kernel) {
    const GArray *constants = kernel->module->constants;
    uint64_t constant_bytes = 0;
    for (unsigned i = 0; i < constants->len; i++)
        constant_bytes += g_array_index(constants, extent, i).bytes;
    printf("  arguments  %u in the constant bank, %u B of the %d B allowed\n",
           kernel->arguments->len, kernel->argument_bytes, ARGUMENT_LIMIT);
    print_arguments(kernel);
    printf("  registers  %u\n", kernel->registers);
    printf("  shared     %s\n", shared_text(kernel));
    print_extents(kernel->shared_arrays, false);
    printf("  constant   %s of __constant__ data in its module\n", size_text(constant_bytes));
    print_extents(constants, true);
    printf("  occupancy  %s", occupancy_text(&kernel->residency));
    if (kernel->residency.percent >= 100)
        printf(", limited by %s", limiters_text(&kernel->residency));
    if (kernel->residency.known)
        printf(" (%s an SM)", counted(kernel->residency.blocks_per_sm, "block"));
    if (next_step_text(&kernel->residency))
        printf("\n             %s", next_step_text(&kernel->residency));
    printf("\n  local      %s\n",
           !is_in_registers(kernel) ? styled(RED, local_summary(kernel))
           : is_flawless(kernel) ? "none: the variables are in registers, and nothing needs moving"
                                 : "none: the variables are in registers");
}

static void print_briefly(const kernel_report *kernel, int width) {
    if (!is_in_registers(kernel))
        print_wrapped("  local memory: ", RED, local_summary(kernel), width);
    else
        print_wrapped("  ", is_flawless(kernel) ? GREEN : PLAIN,
                      text("%s (%u B) in the constant bank, variables in registers%s",
                           counted(kernel->arguments->len, "argument"), kernel->argument_bytes,
                           is_flawless(kernel) ? ": nothing needs moving" : ""),
                      width);
    print_wrapped("  ", PLAIN, resources_text(kernel), width);
    if (next_step_text(&kernel->residency))
        print_wrapped("  ", PLAIN, next_step_text(&kernel->residency), width);
}

/* Unless everything is asked for, a name that is too long loses its parameters, then its middle. */
static void print_title(const kernel_report *kernel, const detail_options *options) {
    enum { LONGEST_TITLE = 200 };
    const char *where = kernel->at.file         ? place_text(kernel->at)
                        : options->names_module ? printable(kernel->module->name)
                                                : NULL;
    const int width = options->width ? options->width : LONGEST_TITLE;
    const char *after =
        text("%s%s", options->names_arch ? text("  %s", kernel->module->target) : "",
             where ? text("  %s", options->everything ? where : shortened(where, width / 2)) : "");
    const char *name = printable(kernel->name);
    if (!options->everything && columns(name) + columns(after) > width)
        name = shortened(printable(short_name(kernel->symbol)), width - columns(after));
    printf("\n%s%s\n", styled(BOLD, name), after);
}

void print_kernel(const kernel_report *kernel, const detail_options *options) {
    print_title(kernel, options);
    if (options->everything)
        print_everything(kernel);
    else
        print_briefly(kernel, options->width);
    print_findings(kernel, options->width);
}
