/* The soak: 10^10 allocations on four streams, with spells of running out and workspace kernels
 * alongside. It is a benchmark case, not a test, because it also measures drift in speed. */
#include "bench.h"
#include "mix.cuh"

#include <workmem/workmem.cuh>

#include <string>

struct soak_case {
    const char *name;
    size_t heap_bytes;
    double allocations;
};

/* About 2 GiB is live between kernels, and up to a third more while they run. */
static const soak_case roomy = {"soak", (size_t)16 << 30, 1e10};
static const soak_case tight = {"tight-soak", (size_t)3 << 30, 1e9};

enum {
    STREAMS = 4,
    THREADS = 1 << 17,
    TURNS = 16,
    CELLS = 1 << 19,
    HOGS = 16384,
    ROUNDS_TO_A_SPELL = 64,
    MOST_ROUNDS = 4096
};

struct soak_counts {
    unsigned long long granted, refused, damaged, largest;
};

/* A live allocation, in a word that threads can swap:   nonce:7 | bytes:27 | start/16:30 */
typedef unsigned long long allocation;

struct soak_state {
    wm_heap_ref heap;
    char *base;
    soak_counts *counts;

    /* Stamps or reads back bytes 0, 16, 64, 256 and so on, then one in each MiB, and the last. They
     * depend on the allocation, so an overlap shows. */
    __device__ bool visit(allocation held, bool stamp) const {
        const uint32_t bytes = held >> 30 & ((1 << 27) - 1), key = mix(held ^ mix(held >> 32));
        char *memory = base + (held & ((1 << 30) - 1)) * 16;
        bool intact = true;
        for (uint32_t at = 0; at < bytes;) {
            if (stamp)
                memory[at] = (char)mix(key + at);
            else
                intact &= memory[at] == (char)mix(key + at);
            const uint32_t next = at + max(16u, min(at * 3, 1u << 20));
            at = next >= bytes && at < bytes - 1 ? bytes - 1 : next;
        }
        return intact;
    }

    __device__ allocation take(uint32_t bytes, uint32_t nonce) const {
        const char *memory = (char *)wm_malloc(heap, bytes);
        if (!memory)
            return 0;
        const allocation held =
            (allocation)nonce << 57 | (allocation)bytes << 30 | (memory - base) / 16;
        visit(held, true);
        return held;
    }

    __device__ void give(allocation held) const {
        if (held == 0)
            return;
        if (!visit(held, false))
            atomicAdd(&counts->damaged, 1);
        wm_free(heap, base + (held & ((1 << 30) - 1)) * 16);
    }
};

/* From 1 B to 64 MiB. Each doubling is equally likely up to 4 KiB, and half as likely as the last
 * from there on, so that each holds as many bytes. */
static __device__ uint32_t random_bytes(uint32_t random) {
    uint32_t doubling = mix(random) % 13;
    if (doubling == 12)
        doubling += min(__clz((int)mix(random + 1)), 14);
    return min((1u << doubling) + (mix(random + 2) & ((1u << doubling) - 1)), 64u << 20);
}

/* Each allocation goes into a random cell, and is freed by whoever displaces it, on any stream. */
static __global__ void swap_allocations(soak_state soak, allocation *cells, uint32_t seed,
                                        uint32_t turns) {
    uint32_t granted = 0, largest = 0;
#pragma unroll 1
    for (uint32_t turn = 0; turn < turns; turn++) {
        const uint32_t random = mix(mix(seed) + thread_id() * TURNS + turn);
        const uint32_t bytes = random_bytes(random);
        const allocation mine = soak.take(bytes, random);
        granted += mine != 0;
        largest = max(largest, mine ? bytes : 0);
        __threadfence();
        const allocation theirs = atomicExch(&cells[mix(random + 3) % CELLS], mine);
        __threadfence();
        soak.give(theirs);
    }
    atomicAdd(&soak.counts->granted, granted);
    atomicAdd(&soak.counts->refused, turns - granted);
    atomicMax(&soak.counts->largest, largest);
}

/* Between them, these ask for more than the whole heap. */
static __global__ void hog(soak_state soak, allocation *cells) {
    const allocation held = soak.take(64 << 10 << thread_id() % 8, 0);
    cells[thread_id()] = held;
    atomicAdd(held ? &soak.counts->granted : &soak.counts->refused, 1);
}

static __global__ void empty_cells(soak_state soak, allocation *cells) {
    soak.give(cells[thread_id()]);
    cells[thread_id()] = 0;
}

static __global__ void use_scratch(wm_space space, soak_counts *counts, uint32_t seed) {
    WM_ENTER(space);
    const auto words = wm_block_array<uint32_t>(space, 0);
    for (uint32_t i = threadIdx.x; i < words.size(); i += blockDim.x)
        words[i] = seed + blockIdx.x + i;
    __syncthreads();
    for (uint32_t i = blockDim.x - 1 - threadIdx.x; i < words.size(); i += blockDim.x)
        if (words[i] != seed + blockIdx.x + i)
            atomicAdd(&counts->damaged, 1);
}

static wm_heap_stats sound_stats(wm_heap *heap) {
    wm_heap_stats stats = WM_HEAP_STATS_INIT;
    BENCH_OK(wm_heap_validate(heap, 0));
    BENCH_OK(wm_heap_get_stats(heap, &stats, 0));
    return stats;
}

/* A heap that `grows` has no size, and is emptied and trimmed after each spell, to grow again. */
static void soak_heap(const soak_case &spec, const char *variant, bool grows) {
    if (!bench_variant_wanted(variant))
        return;
    wm_heap *heap;
    wm_heap_options cap = WM_HEAP_OPTIONS_INIT;
    cap.max_bytes = spec.heap_bytes;
    BENCH_OK(grows ? wm_heap_create_auto(&heap, &cap)
                   : wm_heap_create(&heap, spec.heap_bytes, NULL));
    const soak_state state = {wm_heap_get_ref(heap), (char *)sound_stats(heap).base,
                              bench_zeroed<soak_counts>(1)};
    allocation *cells = bench_zeroed<allocation>(CELLS + HOGS), *hogs = cells + CELLS;

    /* Each stream has slots of its own size, in a pool too small for all of its blocks. */
    wm_plan_options options = WM_PLAN_OPTIONS_INIT;
    BENCH_OK(wm_pool_create(&options.pool, 8 << 20, NULL));
    cudaStream_t streams[STREAMS];
    wm_plan *plans[STREAMS];
    for (int i = 0; i < STREAMS; i++) {
        wm_array array = WM_PER_BLOCK(uint32_t, 5000 << i);
        array.flags = WM_GLOBAL;
        BENCH_CUDA(cudaStreamCreate(&streams[i]));
        BENCH_OK(wm_plan_create(&plans[i], use_scratch, 128, &array, 1, &options));
    }

    static double times[MOST_ROUNDS];
    soak_counts counts = {};
    uint32_t rounds = 0, seed = 0, spells = 0;
    const auto work = [&](uint32_t threads, uint32_t turns) {
        for (int i = 0; i < STREAMS; i++) {
            swap_allocations<<<threads / 256, 256, 0, streams[i]>>>(state, cells, ++seed, turns);
            BENCH_OK(wm_launch(plans[i], use_scratch, 512, streams[i], state.counts, seed));
        }
    };
    for (; (double)counts.granted < spec.allocations && rounds < MOST_ROUNDS; rounds++) {
        times[rounds] = bench_time_us([&] { work(THREADS, TURNS); });
        if (rounds % ROUNDS_TO_A_SPELL == 0) {
            hog<<<HOGS / 256, 256, 0, streams[0]>>>(state, hogs);
            work(THREADS / 4, 4);
            empty_cells<<<HOGS / 256, 256, 0, streams[0]>>>(state, hogs);
            spells += wm_heap_check(heap, 0) == WM_ERROR_NO_MEMORY;
            sound_stats(heap);
            if (grows) {
                empty_cells<<<CELLS / 256, 256>>>(state, cells);
                BENCH_OK(wm_heap_trim(heap, 0));
            }
        }
        BENCH_CUDA(cudaMemcpy(&counts, state.counts, sizeof counts, cudaMemcpyDeviceToHost));
    }
    empty_cells<<<CELLS / 256, 256>>>(state, cells);
    BENCH_CUDA(cudaMemcpy(&counts, state.counts, sizeof counts, cudaMemcpyDeviceToHost));

    const auto row = [&](const char *part, double value, const char *unit) {
        bench_row((std::string(spec.name) + part).c_str(), variant, value, unit);
    };
    const uint32_t tenth = rounds / 10;
    row("/allocations", (double)counts.granted, "requests");
    row("/refused", (double)counts.refused, "requests");
    row("/largest", (double)counts.largest, "B");
    row("/spells", spells, "spells");
    row("/round-early", bench_median(times, tenth), "us");
    row("/round-late", bench_median(times + rounds - tenth, tenth), "us");

    const wm_heap_stats stats = sound_stats(heap);
    bench_require((double)counts.granted >= spec.allocations, "soak: too many were refused");
    bench_require(spells > 0, "soak: the heap never ran out");
    bench_require(counts.damaged == 0, "soak: %llu allocations or words were damaged",
                  counts.damaged);
    bench_require(stats.largest_free_bytes == stats.capacity_bytes, "soak: the heap is not whole");
    bench_require(wm_heap_check(heap, 0) != WM_ERROR_MISUSE, "soak: %s", wm_last_error());
    for (int i = 0; i < STREAMS; i++) {
        BENCH_OK(wm_plan_check(plans[i], 0));
        BENCH_OK(wm_plan_destroy(plans[i]));
        BENCH_CUDA(cudaStreamDestroy(streams[i]));
    }
    BENCH_OK(wm_pool_destroy(options.pool));
    BENCH_OK(wm_heap_destroy(heap));
    BENCH_CUDA(cudaFree(cells));
    BENCH_CUDA(cudaFree(state.counts));
}

static void soak() {
    if (bench_wanted(roomy.name)) {
        soak_heap(roomy, "workmem", false);
        soak_heap(roomy, "workmem-auto", true);
    }
    if (bench_wanted(tight.name))
        soak_heap(tight, "workmem", false);
}
BENCH_GROUP(soak)
