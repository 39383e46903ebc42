#include "table.h"

#include "../code/demangle.h"
#include "advice.h"
#include "layout.h"

#include <string.h>

/* In the order in which they are printed. A column whose cells are all empty is left out. */
enum {
    NAME,
    ARCH,
    COPIES,
    LOCAL,
    REGISTERS,
    SHARED,
    OCCUPANCY,
    NEXT_STEP,
    FINDINGS,
    MODULE,
    COLUMNS
};
enum { GAP = 2, NARROWEST_NAME = 28, WIDEST_TEXT = 30, WIDEST_CHANGED_NAME = 80 };

typedef struct {
    const char *cells[COLUMNS];
} row;

static const row heading = {{"kernel", "arch", "copies", "local", "regs", "shared", "occup.",
                             "next step", "findings", "in"}};

GArray *table_entries(const report *all) {
    GArray *entries = g_array_new(FALSE, FALSE, sizeof(table_entry));
    g_autoptr(GHashTable) firsts = g_hash_table_new(NULL, NULL); /* identity -> index + 1 */
    for (unsigned i = 0; i < all->kernels->len; i++) {
        const kernel_report *kernel = all->kernels->pdata[i];
        const char *identity = kernel_identity(kernel);
        const unsigned after = GPOINTER_TO_UINT(g_hash_table_lookup(firsts, identity));
        table_entry *first = after ? &g_array_index(entries, table_entry, after - 1) : NULL;
        /* Static kernels of two files may be alike in all but their place. */
        if (first && (!kernel->explained ||
                      (first->kernel->explained && first->kernel->at.file == kernel->at.file))) {
            first->copies++;
        } else {
            g_array_append_vals(entries, &(table_entry){kernel, 1}, 1);
            g_hash_table_insert(firsts, (char *)identity, GUINT_TO_POINTER(entries->len));
        }
    }
    return entries;
}

static const char *findings_cell(const kernel_report *kernel) {
    g_autoptr(GPtrArray) keys = g_ptr_array_new();
    for (unsigned i = 0; i < kernel->findings->len; i++) {
        const finding *found = &g_array_index(kernel->findings, finding, i);
        const char *key = text("%s%s", finding_key(found->kind),
                               found->guessed_kind || found->conditional ? "?" : "");
        if (!g_ptr_array_find(keys, key, NULL))
            g_ptr_array_add(keys, (char *)key);
    }
    if (!kernel->explained)
        g_ptr_array_add(keys, "(not read)");
    return joined(keys, " ");
}

static const char *step_cell(const occupancy *residency) {
    const occupancy_step *next = &residency->next;
    if (!next->blocks_per_sm)
        return "";
    if (next->block != residency->block)
        return text("block %u", next->block);
    return text("%s%s%s", next->fewer_registers ? text("-%u regs", next->fewer_registers) : "",
                next->fewer_registers && next->fewer_shared_bytes ? " " : "",
                next->fewer_shared_bytes ? text("-%u B", next->fewer_shared_bytes) : "");
}

static row row_of(const report *all, const table_entry *entry, bool names_arch) {
    const kernel_report *kernel = entry->kernel;
    return (row){
        {[NAME] = printable(short_name(kernel->symbol)),
         [COPIES] = entry->copies > 1 ? text("%u", entry->copies) : "",
         [ARCH] = names_arch ? kernel->module->target : "",
         [LOCAL] = kernel->unbounded ? "unknown" : text("%u", kernel->local_bytes),
         [REGISTERS] = text("%u", kernel->registers),
         [SHARED] = text("%u", kernel->shared_bytes),
         [OCCUPANCY] = kernel->residency.known ? text("%.0f%%", kernel->residency.percent) : "",
         [NEXT_STEP] = step_cell(&kernel->residency),
         [FINDINGS] = findings_cell(kernel),
         [MODULE] =
             all->modules->len > all->architectures->len ? printable(kernel->module->name) : ""}};
}

static int room_for_names(const int *widths, int width) {
    for (int column = NAME + 1; column < COLUMNS; column++)
        width -= widths[column] ? widths[column] + GAP : 0;
    return width;
}

/* Names take the room that is left, and the least useful columns give way to them. */
static void fit_columns(const row *rows, unsigned count, int width, int *widths) {
    for (int column = 0; column < COLUMNS; column++) {
        for (unsigned i = 0; i < count; i++)
            widths[column] = MAX(widths[column], columns(rows[i].cells[column]));
        if (widths[column])
            widths[column] = MAX(widths[column], columns(heading.cells[column]));
        if (column != NAME)
            widths[column] = MIN(widths[column], WIDEST_TEXT);
    }
    static const int dispensable[] = {MODULE, NEXT_STEP, COPIES, SHARED, FINDINGS};
    for (size_t i = 0; i < G_N_ELEMENTS(dispensable); i++) {
        const int wanted = dispensable[i] == MODULE ? width / 2 : NARROWEST_NAME;
        if (room_for_names(widths, width) < MIN(widths[NAME], wanted))
            widths[dispensable[i]] = 0;
    }
    widths[NAME] = MIN(widths[NAME], room_for_names(widths, width));
}

static void print_row(const row *shown, const int *widths, style look) {
    g_autoptr(GString) line = g_string_new(NULL);
    for (int column = 0; column < COLUMNS; column++) {
        if (!widths[column])
            continue;
        const char *cell = shortened(shown->cells[column], widths[column]);
        const bool is_number = column >= COPIES && column <= OCCUPANCY;
        g_string_append_printf(
            line, "%s%*s",
            is_number ? text("%*s", widths[column], cell) : padded(cell, widths[column]), GAP, "");
    }
    puts(styled(look, g_strchomp(line->str)));
}

void print_table(const report *all, const GArray *entries, unsigned top, int width) {
    const table_entry *entry = (const table_entry *)entries->data;
    const unsigned count = MIN(top, entries->len);
    const bool names_arch = report_has_several_targets(all);
    g_autofree row *rows = g_new(row, count);
    for (unsigned i = 0; i < count; i++)
        rows[i] = row_of(all, &entry[i], names_arch);
    int widths[COLUMNS] = {0};
    fit_columns(rows, count, width, widths);
    putchar('\n');
    print_row(&heading, widths, BOLD);
    for (unsigned i = 0; i < count; i++)
        print_row(&rows[i], widths, has_findings(entry[i].kernel) ? YELLOW : PLAIN);

    unsigned rest = 0, with_findings = 0;
    for (unsigned i = count; i < entries->len; i++) {
        rest += entry[i].copies;
        with_findings += has_findings(entry[i].kernel) ? entry[i].copies : 0;
    }
    if (rest > 0)
        print_wrapped(
            "", PLAIN,
            text("... and %u more, %u with findings: --top all lists them", rest, with_findings),
            width);
}

static void print_changes(const GArray *changes, const char *title, style look, bool names_arch,
                          unsigned top, int width) {
    const unsigned count = MIN(top, changes->len);
    int name_width = 0;
    for (unsigned i = 0; i < count; i++)
        name_width = MAX(name_width, columns(printable(g_array_index(changes, change, i).name)));
    name_width = MIN(name_width, width ? width * 2 / 5 : WIDEST_CHANGED_NAME);
    for (unsigned i = 0; i < count; i++) {
        const change *it = &g_array_index(changes, change, i);
        const char *name = printable(it->name);
        if (columns(name) > name_width)
            name = shortened(printable(without_parameters(it->name)), name_width);
        print_wrapped(text("  %-6s  %s  %s", title, padded(name, name_width),
                           names_arch ? padded(it->arch, 8) : ""),
                      look, it->detail, width);
    }
    if (count < changes->len)
        printf("  %-6s  ... and %u more\n", title, changes->len - count);
}

void print_comparison(const report *all, unsigned top, int width) {
    static const char *const titles[CHANGE_KINDS] = {"worse", "better", "new", "gone"};
    static const style looks[CHANGE_KINDS] = {RED, GREEN, PLAIN, PLAIN};
    const comparison *compared = &all->compared;
    GArray *const *changes = compared->changes;
    putchar('\n');
    print_wrapped(
        "", BOLD,
        text("Against %s: %u of %s matched%s; %u worse, %u better, %u new, %u gone",
             printable(compared->baseline), compared->matched, counted(all->kernels->len, "kernel"),
             compared->matched_by_name ? text(", %u by name alone", compared->matched_by_name) : "",
             changes[CHANGE_WORSE]->len, changes[CHANGE_BETTER]->len, changes[CHANGE_NEW]->len,
             changes[CHANGE_GONE]->len),
        width);
    for (change_kind kind = 0; kind < CHANGE_KINDS; kind++)
        print_changes(changes[kind], titles[kind], looks[kind], report_has_several_targets(all),
                      top, width);
}
