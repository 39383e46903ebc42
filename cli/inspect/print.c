/* The report, for a person. */
#include "report.h"

#include <string.h>
#include <unistd.h>

typedef enum { BOLD = 1, FAINT = 2, RED = 31, GREEN = 32, YELLOW = 33 } style;

static const char *styled(style look, const char *words) {
    const char *no_colour = g_getenv("NO_COLOR");
    const bool colour = isatty(STDOUT_FILENO) && !(no_colour && *no_colour) &&
                        g_strcmp0(g_getenv("TERM"), "dumb") != 0;
    return colour ? text("\033[%dm%s\033[0m", look, words) : words;
}

static const char *place_text(place at) {
    return at.file ? text("%s:%u", printable(at.file), at.line) : "";
}

static int columns(const char *words) {
    return (int)g_utf8_strlen(words, -1);
}

static const char *padded(const char *words, int width) {
    return text("%s%*s", words, MAX(width - columns(words), 0), "");
}

static const char *local_summary(const report *all, const kernel_report *kernel) {
    const uint64_t reserved = local_reservation(&all->device, kernel->local_bytes);
    const char *amount = styled(RED, local_text(kernel->unbounded, kernel->local_bytes));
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

static void print_findings(const kernel_report *kernel) {
    const finding *findings = (const finding *)kernel->findings->data;
    int place_width = 0, bytes_width = 0;
    for (unsigned i = 0; i < kernel->findings->len; i++) {
        const char *where = place_text(findings[i].at), *bytes = bytes_text(&findings[i]);
        place_width = MAX(place_width, *where ? columns(where) + 2 : 0);
        bytes_width = MAX(bytes_width, *bytes ? columns(bytes) + 2 : 0);
    }
    for (unsigned i = 0; i < kernel->findings->len; i++) {
        const finding *found = &findings[i];
        const char *caller = place_text(found->inlined_at);
        printf("    %s%*s%s%s\n", padded(place_text(found->at), place_width), bytes_width,
               bytes_width ? text("%s  ", bytes_text(found)) : "",
               styled(YELLOW, printable(finding_message(found))),
               *caller ? text(", inlined at %s", caller) : "");
        printf("    %*s%s\n", place_width + bytes_width, "",
               styled(FAINT, text("advice: %s", finding_advice(found))));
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

static void print_everything(const report *all, const kernel_report *kernel) {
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
    printf("\n  local      %s\n",
           !is_in_registers(kernel) ? local_summary(all, kernel)
           : kernel->findings->len
               ? "none: the variables are in registers"
               : "none: the variables are in registers, and nothing needs moving");
}

static void print_briefly(const report *all, const kernel_report *kernel) {
    if (!is_in_registers(kernel))
        printf("  local memory: %s\n", local_summary(all, kernel));
    else
        printf("  %s (%u B) in the constant bank, variables in registers%s\n",
               counted(kernel->arguments->len, "argument"), kernel->argument_bytes,
               kernel->findings->len ? "" : styled(GREEN, ": nothing needs moving"));
    printf("  %s\n", resources_text(kernel));
}

static void print_reservation(const report *all) {
    uint32_t most = 0;
    for (unsigned i = 0; i < all->kernels->len; i++)
        most = MAX(most, ((const kernel_report *)all->kernels->pdata[i])->local_bytes);
    const gpu_model *device = &all->device;
    if (local_reservation(device, most))
        printf("The driver reserves once, for the largest stack launched. Estimates are for %u SMs "
               "of %u threads%s; see --sms.\n",
               device->sms, device->threads_per_sm,
               device->name ? text(" (%s)", device->name) : "");
    else if (most && device->threads_per_sm)
        puts("To estimate what the driver reserves, give the card's number of SMs with --sms.");
}

void report_print(const report *all, bool everything) {
    unsigned with_findings = 0;
    for (unsigned i = 0; i < all->kernels->len; i++)
        with_findings += ((const kernel_report *)all->kernels->pdata[i])->findings->len > 0;
    printf("%s, %s: %s%s\n", printable(all->file), all->arch, counted(all->kernels->len, "kernel"),
           with_findings && all->kernels->len > 1
               ? text(", %u with findings, worst first", with_findings)
               : "");
    for (unsigned i = 0; i < all->notes->len; i++)
        puts(styled(YELLOW, all->notes->pdata[i]));
    print_reservation(all);

    for (unsigned i = 0; i < all->kernels->len; i++) {
        const kernel_report *kernel = all->kernels->pdata[i];
        const char *where = kernel->at.file         ? place_text(kernel->at)
                            : all->modules->len > 1 ? printable(kernel->module->name)
                                                    : NULL;
        printf("\n%s%s\n", styled(BOLD, printable(kernel->name)), where ? text("  %s", where) : "");
        if (everything)
            print_everything(all, kernel);
        else
            print_briefly(all, kernel);
        print_findings(kernel);
    }
}
