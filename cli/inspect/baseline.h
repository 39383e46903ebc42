/* An earlier report, as the figures that a gate compares. */
#ifndef WORKMEM_CLI_BASELINE_H
#define WORKMEM_CLI_BASELINE_H

#include "report.h"

typedef struct {
    uint64_t local_bytes, registers, shared_bytes;
    bool unbounded, calls_malloc;
} figures;

/* Strings are interned. */
typedef struct {
    const char *name, *symbol, *arch;
    const char *module; /* NULL if the file does not say */
    figures had;
} baseline_kernel;

typedef struct {
    const char *path;
    GPtrArray *architectures; /* at least one */
    GArray *kernels;
} baseline;

/* Release the result with baseline_free. */
baseline *baseline_load(const char *path, GError **error);
void baseline_free(baseline *old);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(baseline, baseline_free)

#endif
