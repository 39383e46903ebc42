/* Many kernels, or their changes, at a line each. */
#ifndef WORKMEM_CLI_TABLE_H
#define WORKMEM_CLI_TABLE_H

#include "../report.h"

typedef struct {
    const kernel_report *kernel;
    unsigned copies; /* in all modules, with this one */
} table_entry;

/* The kernels in their order, with copies folded into one entry. Release with g_array_unref. */
GArray *table_entries(const report *all);

/* The first `top` of `entries`, and a count of the rest. */
void print_table(const report *all, const GArray *entries, unsigned top, int width);

/* A `width` of 0 is no limit. */
void print_comparison(const report *all, unsigned top, int width);

#endif
