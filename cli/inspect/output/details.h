/* One kernel, for a person. */
#ifndef WORKMEM_CLI_DETAILS_H
#define WORKMEM_CLI_DETAILS_H

#include "../report.h"

typedef struct {
    bool everything, names_module, names_arch;
    int width; /* 0 for no limit */
} detail_options;

void print_kernel(const kernel_report *kernel, const detail_options *options);

#endif
