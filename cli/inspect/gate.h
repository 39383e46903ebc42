/* The checks that let a build fail: fixed limits, and an earlier report. */
#ifndef WORKMEM_CLI_GATE_H
#define WORKMEM_CLI_GATE_H

#include "analysis/analysis.h"
#include "baseline.h"

/* Adds to the regressions of `all`. A negative limit is none. */
void check_limits(report *all, int64_t max_local, int64_t max_registers);

/* Fills in the comparison of `all` with those kernels of `old` that are `asked` for, and adds to
 * its regressions. False if the two cannot be compared. */
bool check_baseline(report *all, const baseline *old, const analysis_options *asked,
                    GError **error);

#endif
