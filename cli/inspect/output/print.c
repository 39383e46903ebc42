#include "print.h"

#include "../arch.h"
#include "details.h"
#include "layout.h"
#include "table.h"

#include <string.h>
#include <unistd.h>

enum { MOST_WITHOUT_TABLE = 20, TABLE_WIDTH = 120 };

/* "sm_90: 4137 kernels (and 12 for sm_120)" */
static const char *counts_text(const report *all) {
    g_autoptr(GPtrArray) strays = g_ptr_array_new();
    unsigned targeted = 0;
    for (unsigned i = 0; i < all->kernels->len; i++) {
        const char *target = ((const kernel_report *)all->kernels->pdata[i])->module->target;
        if (arch_list_has(all->architectures, target))
            targeted++;
        else
            arch_list_add(strays, target);
    }
    return text("%s: %s%s", arch_list_text(all->architectures), counted(targeted, "kernel"),
                strays->len
                    ? text(" (and %u for %s)", all->kernels->len - targeted, arch_list_text(strays))
                    : "");
}

static void print_headline(const report *all, int width) {
    unsigned with_findings = 0;
    for (unsigned i = 0; i < all->kernels->len; i++)
        with_findings += has_findings(all->kernels->pdata[i]);
    const char *first = printable(all->files->pdata[0]), *files = counted(all->input_count, "file");
    const char *input = all->files->len > 1 && all->input_count > 1 ? files
                        : all->input_count > 1                      ? text("%s, %s", first, files)
                                               : printable(joined(all->files, " "));
    print_wrapped("", PLAIN,
                  text("%s, %s%s", input, counts_text(all),
                       with_findings && all->kernels->len > 1
                           ? text(", %u with findings, worst first", with_findings)
                           : ""),
                  width);
}

static void print_reservation(const report *all, int width) {
    uint32_t most = 0;
    for (unsigned i = 0; i < all->kernels->len; i++)
        most = MAX(most, ((const kernel_report *)all->kernels->pdata[i])->local_bytes);
    const gpu_model *device = &all->device;
    if (local_reservation(device, most))
        print_wrapped("", PLAIN,
                      text("The driver reserves once, for the largest stack launched. Estimates%s "
                           "are for %u SMs "
                           "of %u threads%s; see --sms.",
                           report_has_several_targets(all) ? text(" on %s", all->arch) : "",
                           device->sms, device->threads_per_sm,
                           device->name ? text(" (%s)", device->name) : ""),
                      width);
    else if (most && device->threads_per_sm)
        print_wrapped(
            "", PLAIN,
            "To estimate what the driver reserves, give the card's number of SMs with --sms.",
            width);
}

/* The first line of each reason. Standard error has the rest, if it matters. */
static void print_skipped(const report *all, unsigned top, int width) {
    for (unsigned i = 0; i < MIN(all->skipped->len, top); i++) {
        const skipped_code *skipped = &g_array_index(all->skipped, skipped_code, i);
        g_autofree char *reason = g_strdup(skipped->reason);
        char *second_line = strchr(reason, '\n');
        if (second_line) { /* "nvcc failed:" needs the line after it. */
            *second_line = ' ';
            second_line[strcspn(second_line, "\n")] = '\0';
        }
        print_wrapped("", RED, text("Skipped %s: %s", printable(skipped->name), reason), width);
    }
    if (all->skipped->len > top)
        puts(styled(RED, text("Skipped %u more: --top all lists them.", all->skipped->len - top)));
}

void report_print(const report *all, const print_options *options) {
    const bool as_table =
        options->as_table || (!options->everything && all->kernels->len > MOST_WITHOUT_TABLE);
    const int table_width = terminal_width() ? terminal_width() : TABLE_WIDTH;
    const int width = as_table ? table_width : terminal_width();
    print_headline(all, width);
    for (unsigned i = 0; i < all->notes->len; i++)
        print_wrapped("", YELLOW, printable(all->notes->pdata[i]), width);
    print_skipped(all, options->top, width);
    print_reservation(all, width);

    const detail_options details = {options->everything, all->modules->len > 1,
                                    report_has_several_targets(all), width};
    if (as_table) {
        g_autoptr(GArray) entries = table_entries(all);
        print_table(all, entries, options->top, width);
        for (unsigned i = 0; i < MIN(entries->len, options->top); i++) {
            const kernel_report *kernel = g_array_index(entries, table_entry, i).kernel;
            if (options->everything || kernel->findings->len > 0)
                print_kernel(kernel, &details);
        }
    } else {
        for (unsigned i = 0; i < all->kernels->len; i++)
            print_kernel(all->kernels->pdata[i], &details);
    }
    if (all->compared.baseline)
        print_comparison(all, options->top, width);
}

void print_failures(const report *all, bool is_gated, unsigned top) {
    /* A log gets every line whole, and a terminal what fits it. */
    enum { LONGEST_LINE = 240 };
    const bool is_brief = isatty(STDERR_FILENO);
    const unsigned count = all->regressions->len, shown = is_brief ? MIN(count, top) : count;
    for (unsigned i = 0; i < shown; i++) {
        const char *line = printable(all->regressions->pdata[i]);
        fprintf(stderr, "%s\n", is_brief ? shortened(line, LONGEST_LINE) : line);
    }
    if (shown < count)
        fprintf(stderr, "... and %u more: --top all lists them\n", count - shown);
    for (unsigned i = 0; i < all->skipped->len; i++) {
        const skipped_code *skipped = &g_array_index(all->skipped, skipped_code, i);
        if (is_gated || skipped->is_error)
            fprintf(stderr, "workmem: skipped %s: %s\n", printable(skipped->name), skipped->reason);
    }
    if (count > 0)
        fprintf(stderr, "workmem: %s\n", counted(count, "regression"));
    else if (is_gated && all->skipped->len > 0)
        fputs("workmem: the check cannot pass, since code was skipped\n", stderr);
}
