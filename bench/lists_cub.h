/* The calls of CUB that the rivals of lists make, in a file of their own as they compile slowly.
 * All work on the default stream, in one scratch buffer that is allocated at the first call. */
#ifndef WORKMEM_BENCH_LISTS_CUB_H
#define WORKMEM_BENCH_LISTS_CUB_H

struct pairs {
    unsigned *keys, *values;
};

void exclusive_sum(const unsigned *counts, unsigned *offsets, int count);
void sort_pairs(pairs from, pairs to, int count, int key_bits);

/* False if this toolkit's CUB has no merge. */
bool merge_pairs(pairs a, int a_count, pairs b, int b_count, pairs to);

void release_cub_scratch();

#endif
