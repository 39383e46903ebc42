/* Minimum, maximum and rounding of sizes. */
#ifndef WORKMEM_SRC_COMMON_BOUNDS_H
#define WORKMEM_SRC_COMMON_BOUNDS_H

#include <stddef.h>

static inline size_t wmi_least(size_t a, size_t b) {
    return a < b ? a : b;
}

static inline size_t wmi_most(size_t a, size_t b) {
    return a > b ? a : b;
}

/* Rounds up to a multiple of `unit`. */
static inline size_t wmi_align(size_t bytes, size_t unit) {
    return (bytes + unit - 1) / unit * unit;
}

#endif
