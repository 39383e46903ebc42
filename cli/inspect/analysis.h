/* Turns what is known of one module into reports on its kernels. */
#ifndef WORKMEM_CLI_ANALYSIS_H
#define WORKMEM_CLI_ANALYSIS_H

#include "context.h"

typedef struct {
    char **patterns; /* of the kernels wanted; NULL for all */
    unsigned block;  /* 0 for the default */
    unsigned dynamic_shared;
    gpu_model device;
} analysis_options;

bool kernel_is_wanted(const analysis_options *asked, const char *symbol);

/* Adds the module and its wanted kernels to `all`, and returns the module for naming; or NULL if
 * the listing lacks one of them. */
module_report *analyse_module(const module_context *known, const analysis_options *asked,
                              report *all, GError **error);

#endif
