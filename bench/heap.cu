/* The heap's cases: heap/ beside its rivals, heap-sweep/ for other sizes, shapes and heaps,
 * heap-tight/ for heaps with little room, and heap-fullness/ for the same work in ever
 * less room. */
#include "heap_race.cuh"

#include <algorithm>
#include <initializer_list>
#include <string>

using std::string, std::to_string;

static const sizes mixed = {16, 4096}, large = {16 << 10, 1 << 20};

static string name_of(workload work, sizes size) {
    const string name = string(workload_names[work]) + "-" + to_string(size.low);
    return size.low == size.high ? name : name + ".." + to_string(size.high);
}

static string name_of(size_t bytes) {
    return bytes % GiB ? to_string(bytes / MiB) + "MiB" : to_string(bytes / GiB) + "GiB";
}

static void run_against_rivals(const char *prefix, const heap_case &spec) {
    const string name = string("heap/") + prefix + name_of(spec.work, spec.size);
    if (!bench_wanted(name.c_str()))
        return;
    race<workmem_allocator>{spec, name.c_str(), {}, nullptr}.run();
    race<floor_allocator>{spec, name.c_str(), {}, nullptr}.run();
    race<builtin_allocator>{spec, name.c_str(), {}, nullptr}.run();
#ifdef WM_BENCH_PEER
    race<peer_allocator>{spec, name.c_str(), {}, nullptr}.run();
#endif
}

/* Such a case is named for all that it sets. */
static void run_alone(const char *group, const heap_case &spec) {
    const string name =
        string(group) + "/" + name_of(spec.work, spec.size) + "," + name_of(spec.heap_bytes) + "," +
        to_string((spec.threads + spec.block - 1) / spec.block) + "x" + to_string(spec.block);
    if (bench_wanted(name.c_str()))
        race<workmem_allocator>{spec, name.c_str(), {}, nullptr}.run();
}

static void raced_cases() {
    const heap_case cases[] = {{BURST, {16, 16}},
                               {BURST, {256, 256}},
                               {BURST, {4096, 4096}},
                               {BURST, mixed},
                               {SCATTER, mixed},
                               {CHURN, {64, 64}},
                               {CHURN, mixed},
                               {BLOCK, large},
                               {LONE, {64, 64}},
                               {LONE, {16, 1024}},
                               {AGE, mixed, 2 * GiB},
                               {AGE, {64, 64}, 2 * GiB},
                               {FILL, mixed, 2 * GiB},
                               {FILL, {48, 48}, 2 * GiB},
                               {FILL, {1050, 1050}, 2 * GiB},
                               {FILL, {70000, 70000}, 2 * GiB},
                               {HOLES, mixed, 2 * GiB},
                               {RESIZE, {256, 256}, 2 * GiB},
                               {REFUSE, mixed, 2 * GiB}};
    for (const heap_case &spec : cases)
        run_against_rivals("", spec);
    run_against_rivals("small-", {BURST, mixed, GiB, 10000});
    run_against_rivals("small-", {CHURN, {64, 64}, GiB, 256});
}

static void sweep_cases() {
    /* What an 80 GB card has room for, as the built-in malloc never gives back its 16 GiB. */
    const size_t largest = 56 * GiB;
    const heap_case sweep[] = {{BURST, {16, 16}, 2 * GiB},
                               {BURST, {256, 256}, 2 * GiB},
                               {BURST, {1000, 1000}, 2 * GiB},
                               {BURST, mixed, 2 * GiB},
                               {CHURN, {64, 64}, 2 * GiB},
                               {CHURN, mixed, 2 * GiB},
                               {BLOCK, large, 2 * GiB},
                               {BURST, mixed, largest},
                               {AGE, mixed, 16 * GiB},
                               {AGE, {200, 200}, 2 * GiB},
                               {SCATTER, {4096, 4096}},
                               {BURST, {16, 16}, 16 * GiB, 10 * million},
                               {BURST, mixed, 16 * GiB, 10 * million},
                               {CHURN, mixed, 16 * GiB, 10 * million},
                               {BURST, {4096, 65536}, 16 * GiB, million / 4},
                               {BURST, {1 << 20, 1 << 20}, 16 * GiB, 8192},
                               {AGE, large, 16 * GiB, 16384},
                               {FILL, {16, 1 << 20}, 2 * GiB},
                               {FILL, {1 << 16, 1 << 26}, 2 * GiB},
                               {HOLES, {4096, 65536}, 2 * GiB},
                               {REFUSE, {4096, 4096}, largest},
                               {REFUSE, {1 << 20, 1 << 26}, 16 * GiB}};
    for (const heap_case &spec : sweep)
        run_alone("heap-sweep", spec);
    for (const uint32_t bytes : {48, 100, 600, 1100, 2000, 3000, 5000, 8192})
        run_alone("heap-sweep", {BURST, {bytes, bytes}});
    for (const uint32_t block : {32, 100, 1024})
        for (const sizes size : {sizes{256, 256}, mixed})
            run_alone("heap-sweep", {BURST, size, 16 * GiB, million, block});
    /* Sizes just past a class or a number of pages lose the most to rounding. */
    for (const uint32_t bytes : {129, 257, 2049, 3073, 4097, 9217, 32769, 65537, 262145, 524289,
                                 (1 << 20) + 1, (4 << 20) + 1, (33 << 20) + 1, 64 << 20})
        run_alone("heap-sweep", {FILL, {bytes, bytes}, 2 * GiB});
}

static void tight_cases() {
    const heap_case cases[] = {{AGE, {256, 2048}, 2 * GiB},
                               {AGE, mixed, GiB},
                               {AGE, {64, 64}, 80 * MiB},
                               {AGE, mixed, 64 * MiB, 65536},
                               {AGE, {16, 1 << 20}, 8 * GiB, 54528},
                               {CHURN, mixed, 640 * MiB},
                               {CHURN, {16, 65536}, 6 * GiB},
                               {BURST, mixed, 900 * MiB},
                               {FIRST_NULL, mixed, 8 * MiB},
                               {FIRST_NULL, mixed, 64 * MiB},
                               {FIRST_NULL, mixed, 2 * GiB},
                               {REFUSE_LARGE, mixed, 2 * GiB}};
    for (const heap_case &spec : cases)
        run_alone("heap-tight", spec);
}

/* The mean of `size` once a heap of `heap_bytes` has rounded it up to a class or to whole pages. */
static double mean_rounded(sizes size, size_t heap_bytes) {
    workmem_allocator sample;
    wm_heap_stats stats = WM_HEAP_STATS_INIT;
    sample.open(heap_bytes);
    BENCH_OK(wm_heap_get_stats(sample.heap, &stats, 0));
    BENCH_OK(wm_heap_destroy(sample.heap));
    double sum = 0, weights = 0;
    size_t fitting = 0;
    for (size_t bytes = size.low, base = bytes; bytes < std::max(size.high, size.low + 1);
         bytes += 4) {
        base *= bytes == 2 * base ? 2 : 1;
        while (fitting < stats.class_count && stats.classes[fitting].slot_bytes < bytes)
            fitting++;
        const size_t rounded = fitting < stats.class_count
                                   ? stats.classes[fitting].slot_bytes
                                   : ((bytes - 1) | (stats.page_bytes - 1)) + 1;
        sum += (double)rounded / (double)base;
        weights += 1 / (double)base;
    }
    return sum / weights;
}

static uint32_t resident_churn_threads(int block) {
    int sms, blocks;
    BENCH_CUDA(cudaDeviceGetAttribute(&sms, cudaDevAttrMultiProcessorCount, 0));
    BENCH_CUDA(
        cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, churn<workmem_allocator>, block, 0));
    return (uint32_t)(sms * blocks * block);
}

/* Work that keeps about `live_bytes` allocated, in a heap of which that is `percent`. A churn keeps
 * two allocations for each thread, and has no more threads than the GPU holds at once. */
static heap_case at_fullness(workload work, sizes size, size_t live_bytes, unsigned percent) {
    heap_case spec = {work, size};
    const double per_thread = mean_rounded(size, live_bytes) * (work == CHURN ? 2 : 1);
    spec.threads = (uint32_t)((double)live_bytes / per_thread) / spec.block * spec.block;
    if (work == CHURN)
        spec.threads = std::min(spec.threads, resident_churn_threads((int)spec.block));
    spec.heap_bytes = (size_t)(per_thread * spec.threads * 100 / percent);
    spec.may_run_out = true;
    return spec;
}

static void fullness_cases() {
    const struct {
        sizes size;
        size_t live_bytes;
    } loads[] = {{{256, 256}, 64 * MiB},
                 {mixed, 64 * MiB},
                 {{16, 65536}, 64 * MiB},
                 {mixed, GiB},
                 {{16, 1 << 20}, 2 * GiB}};
    for (const workload work : {BURST, CHURN, AGE})
        for (const auto &load : loads)
            for (const unsigned percent : {20, 40, 60, 70, 80, 90, 95, 100}) {
                const string name = "heap-fullness/" + name_of(work, load.size) + "," +
                                    name_of(load.live_bytes) + "/" + to_string(percent) + "%";
                if (bench_wanted(name.c_str()))
                    race<workmem_allocator>{at_fullness(work, load.size, load.live_bytes, percent),
                                            name.c_str(),
                                            {},
                                            nullptr}
                        .run();
            }
}

static void heap_cases() {
    raced_cases();
    sweep_cases();
    tight_cases();
    fullness_cases();
}
BENCH_GROUP(heap_cases)
