/* Lists to which any thread adds.
 *
 *     keyed   2^26 items go to 2^21 lists, of which the longest gets half a million
 *     graph   20 batches of 2^20 edges go to 2^20 vertices, readable after each; no export
 *
 *     two-passes           count, scan and fill
 *     radix-sort           write (list, item) pairs, sort them, and search for the offsets
 *     sort-and-merge       sort each batch, merge it into the edges so far, and search likewise
 *     one-sort-at-the-end  as radix-sort, so the graph is readable only after the last batch */
#include "lists_race.cuh"

namespace {

enum { KEY_BITS = 21, KEYED_ITEMS = 1 << 26 };

/* The cube of a uniform number, spread over the lists. */
__device__ unsigned key_of(unsigned item) {
    const float uniform = (float)scramble(item) * 0x1p-32f;
    return (unsigned)(uniform * uniform * uniform * (1 << KEY_BITS)) * 2654435761u %
           (1 << KEY_BITS);
}

__global__ void count_keys(unsigned *counts) {
    atomicAdd(counts + key_of(thread_number()), 1);
}

__global__ void fill_keys(unsigned *counts, const unsigned *offsets, unsigned *values) {
    const unsigned key = key_of(thread_number());
    values[offsets[key] + atomicAdd(counts + key, 1)] = thread_number();
}

__global__ void write_pairs(pairs to) {
    to.keys[thread_number()] = key_of(thread_number());
    to.values[thread_number()] = thread_number();
}

__global__ void push_keys(wm_lists_ref lists) {
    wm_lists_push(lists, key_of(thread_number()), thread_number());
}

void keyed(const char *name) {
    if (!bench_wanted(name))
        return;
    race job = {name, 1 << KEY_BITS, KEYED_ITEMS, false};
    const unsigned blocks = blocks_for(KEYED_ITEMS);
    job.rival("two-passes", [&] {
        BENCH_CUDA(cudaMemsetAsync(job.counts, 0, job.lists * sizeof *job.counts));
        count_keys<<<blocks, BLOCK>>>(job.counts);
        exclusive_sum(job.counts, job.offsets, (int)job.lists + 1);
        BENCH_CUDA(cudaMemsetAsync(job.counts, 0, job.lists * sizeof *job.counts));
        fill_keys<<<blocks, BLOCK>>>(job.counts, job.offsets, job.values);
    });
    const pairs unsorted = job.pair_arrays(KEYED_ITEMS);
    const pairs sorted = {job.array<unsigned>(KEYED_ITEMS), job.values};
    job.rival("radix-sort", [&] {
        write_pairs<<<blocks, BLOCK>>>(unsorted);
        sort_pairs(unsorted, sorted, KEYED_ITEMS, KEY_BITS);
        search_offsets<<<blocks_for(job.lists + 1), BLOCK>>>(sorted.keys, KEYED_ITEMS, job.lists,
                                                             job.offsets);
    });
    job.workmem(true, [&](const wm_lists_ref &lists) { push_keys<<<blocks, BLOCK>>>(lists); });
}

enum { VERTEX_BITS = 20, BATCH = 1 << 20, BATCHES = 20, EDGES = BATCH * BATCHES };

/* The vertex of rank k gets a share of the edges that falls as 1 / k: a twentieth for the first. */
__global__ void make_edges(pairs edges) {
    const unsigned e = thread_number();
    const unsigned rank = (unsigned)exp2(VERTEX_BITS * (scramble(2 * e) * 0x1p-32));
    edges.keys[e] = rank * 2654435761u % (1 << VERTEX_BITS);
    edges.values[e] = scramble(2 * e + 1) % (1 << VERTEX_BITS);
}

__global__ void push_edges(wm_lists_ref lists, pairs edges) {
    wm_lists_push(lists, edges.keys[thread_number()], edges.values[thread_number()]);
}

void graph(const char *name) {
    if (!bench_wanted(name))
        return;
    race job = {name, 1 << VERTEX_BITS, EDGES, false};
    const pairs edges = job.pair_arrays(EDGES), latest = job.pair_arrays(BATCH);
    const pairs so_far[] = {job.pair_arrays(EDGES), {job.array<unsigned>(EDGES), job.values}};
    const auto batch = [=](size_t b) {
        return pairs{edges.keys + b * BATCH, edges.values + b * BATCH};
    };
    const auto search = [&](pairs sorted, unsigned count) {
        search_offsets<<<blocks_for(job.lists + 1), BLOCK>>>(sorted.keys, count, job.lists,
                                                             job.offsets);
    };
    make_edges<<<blocks_for(EDGES), BLOCK>>>(edges);
    job.rival("one-sort-at-the-end", [&] {
        sort_pairs(edges, so_far[1], EDGES, VERTEX_BITS);
        search(so_far[1], EDGES);
    });
    if (merge_pairs(latest, 1, latest, 1, so_far[0]))
        job.rival("sort-and-merge", [&] {
            for (int b = 0; b < BATCHES; b++) {
                sort_pairs(batch(b), b ? latest : so_far[0], BATCH, VERTEX_BITS);
                if (b > 0)
                    merge_pairs(so_far[1 - b % 2], b * BATCH, latest, BATCH, so_far[b % 2]);
                search(so_far[b % 2], (b + 1) * BATCH);
            }
        });
    job.workmem(false, [&](const wm_lists_ref &lists) {
        for (int b = 0; b < BATCHES; b++)
            push_edges<<<blocks_for(BATCH), BLOCK>>>(lists, batch(b));
    });
}

} // namespace

static void lists_shared(void) {
    keyed("lists/keyed");
    graph("lists/graph");
}
BENCH_GROUP(lists_shared)
