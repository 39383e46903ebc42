/* Reports on a kernel in two steps: its figures from the metadata, then their causes from
 * its code. */
#ifndef WORKMEM_CLI_ANALYSIS_H
#define WORKMEM_CLI_ANALYSIS_H

#include "context.h"

typedef struct {
    char **patterns;   /* of the kernels wanted; NULL for all */
    unsigned block;    /* threads; 0 for the default */
    unsigned shape[3]; /* of the block; 0 unless it was given as XxYxZ */
    unsigned dynamic_shared;
} analysis_options;

bool kernel_is_wanted(const analysis_options *asked, const char *symbol);

/* Adds the module and its wanted kernels to `all`, and returns the module for naming. */
module_report *summarise_module(const cubin *module, const gpu_model *device,
                                const analysis_options *asked, report *all);

/* Completes a kernel of summarise_module, and may do so again. False if the listing lacks it. */
bool explain_kernel(const module_context *known, const analysis_options *asked, kernel_report *out,
                    GError **error);

#endif
