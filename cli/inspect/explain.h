/* Chooses the kernels whose code is worth reading, and has nvdisasm list them.
 *
 * Disassembly is nearly all of the cost: minutes for a large library, whose metadata takes a
 * second. */
#ifndef WORKMEM_CLI_EXPLAIN_H
#define WORKMEM_CLI_EXPLAIN_H

#include "analysis/analysis.h"
#include "unit.h"

typedef enum {
    EXPLAIN_WORST, /* all kernels if that is quick, or else the worst few */
    EXPLAIN_ALL,
    EXPLAIN_NONE /* but for those whose figures depend on their code, as in the other two */
} explain_depth;

typedef struct {
    explain_depth depth;
    unsigned most_kernels; /* of the worst few */
    bool all_names;        /* Name the arguments too, and not only the variables at fault. */
    bool keep_sass;
} explain_options;

/* Explains kernels of `all`, which is sorted and whose modules are those of `units`. */
void explain_kernels(report *all, const GPtrArray *units, const analysis_options *asked,
                     const explain_options *options);

#endif
