/* The report, for a person. */
#ifndef WORKMEM_CLI_PRINT_H
#define WORKMEM_CLI_PRINT_H

#include "../report.h"

typedef struct {
    bool everything; /* about each kernel, as --kernel shows it */
    bool as_table;   /* even for a few kernels */
    unsigned top;    /* the most rows of a table, and of each list of changes */
} print_options;

void report_print(const report *all, const print_options *options);

/* What went wrong, for standard error: a line for each regression, then the code that
 * was skipped. */
void print_failures(const report *all, bool is_gated, unsigned top);

#endif
