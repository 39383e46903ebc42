/* heap-chunks/: the heap in a real kernel's divergent loop. Each thread finds a point's neighbours
 * on a grid of cells, and appends them to a linked list of chunks; a scan and a gather then make
 * CSR. The rival takes its chunks from a bump allocator, and can never free them. */
#include "bench.h"
#include "mix.cuh"

#include <workmem/heap.cuh>

#include <cub/device/device_scan.cuh>

#include <algorithm>
#include <numeric>
#include <random>
#include <vector>

namespace {

constexpr uint32_t POINTS = 1 << 21, MOST_NEIGHBOURS = 1 << 27, CHUNK_ITEMS = 28;
constexpr int SIDE = 56; /* cells, which gives about 50 neighbours a point */

struct alignas(16) chunk {
    uint32_t items[CHUNK_ITEMS];
    void *next;
};

struct cell_grid {
    float4 *points; /* sorted by cell */
    uint32_t *starts;
};

struct csr_output {
    void **heads;
    uint32_t *counts, *offsets, *values;
};

struct heap_chunks {
    wm_heap_ref heap;

    void restart() const {} /* the heap holds the chunks of all runs */
    __device__ chunk *take() const {
        return (chunk *)wm_malloc(heap, sizeof(chunk));
    }
};

/* One add for the lanes that are here together, on one of many cursors with a share each. */
struct bump_chunks {
    static constexpr uint32_t shares = 1024, share_chunks = 1 << 15;
    chunk *base;
    wmi_line *cursors;

    void restart() const {
        BENCH_CUDA(cudaMemsetAsync(cursors, 0, shares * sizeof *cursors));
    }
    __device__ chunk *take() const {
        const uint32_t lanes = wmi_active_lanes(), share = blockIdx.x % shares;
        uint32_t at = 0;
        if (wmi_rank_in(lanes) == 0)
            at = atomicAdd(&cursors[share].word, wmi_bit_count(lanes));
        at = __shfl_sync(lanes, at, (int)wmi_lowest_bit(lanes)) + wmi_rank_in(lanes);
        return base + (share * share_chunks + at);
    }
};

template <typename Source>
__global__ void search(cell_grid grid, csr_output out, Source source) {
    const float4 p = grid.points[thread_id()];
    void **link = out.heads + thread_id();
    uint32_t count = 0, room = 0, *next = nullptr;
    for (int z = max((int)p.z - 1, 0); z <= min((int)p.z + 1, SIDE - 1); z++)
        for (int y = max((int)p.y - 1, 0); y <= min((int)p.y + 1, SIDE - 1); y++) {
            const int row = (z * SIDE + y) * SIDE;
            const uint32_t end = grid.starts[row + min((int)p.x + 1, SIDE - 1) + 1];
            for (uint32_t j = grid.starts[row + max((int)p.x - 1, 0)]; j < end; j++) {
                const float4 q = grid.points[j];
                const float dx = p.x - q.x, dy = p.y - q.y, dz = p.z - q.z;
                if (dx * dx + dy * dy + dz * dz >= 1)
                    continue;
                if (room == 0) {
                    chunk *added = source.take();
                    if (!added)
                        return; /* wm_heap_check reports it */
                    *link = added;
                    link = &added->next, next = added->items, room = CHUNK_ITEMS;
                }
                *next++ = j;
                count++, room--;
            }
        }
    out.counts[thread_id()] = count;
}

/* Eight threads copy a list. */
__global__ void gather(csr_output out) {
    const uint32_t list = thread_id() / 8, end = out.offsets[list + 1];
    const chunk *from = (const chunk *)out.heads[list];
    for (uint32_t to = out.offsets[list]; to < end;
         to += CHUNK_ITEMS, from = (const chunk *)from->next)
        for (uint32_t i = thread_id() % 8; i < CHUNK_ITEMS && to + i < end; i += 8)
            out.values[to + i] = from->items[i];
}

__global__ void add_checksum(csr_output out, unsigned long long *total) {
    unsigned long long sum = 0;
    for (uint32_t i = out.offsets[thread_id()]; i < out.offsets[thread_id() + 1]; i++)
        sum += mix(out.values[i] ^ mix(thread_id()));
    atomicAdd(total, sum);
}

template <typename T>
T *uploaded(const std::vector<T> &values) {
    T *copy = bench_zeroed<T>(values.size());
    BENCH_CUDA(cudaMemcpy(copy, values.data(), values.size() * sizeof(T), cudaMemcpyHostToDevice));
    return copy;
}

cell_grid random_grid() {
    std::mt19937 random;
    const auto coordinate = [&] { return (float)(random() % (SIDE << 12)) / 4096; };
    const auto cell = [](float4 p) { return ((int)p.z * SIDE + (int)p.y) * SIDE + (int)p.x; };
    std::vector<float4> points(POINTS);
    for (float4 &p : points)
        p = {coordinate(), coordinate(), coordinate(), 0};
    std::sort(points.begin(), points.end(), [&](float4 a, float4 b) { return cell(a) < cell(b); });
    std::vector<uint32_t> starts(SIDE * SIDE * SIDE + 1);
    for (const float4 p : points)
        starts[cell(p) + 1]++;
    std::partial_sum(starts.begin(), starts.end(), starts.begin());
    return {uploaded(points), uploaded(starts)};
}

const char name[] = "heap-chunks/neighbours";

/* Returns a checksum of the lists. */
template <typename Source>
unsigned long long run_variant(const char *variant, cell_grid grid, Source source) {
    const csr_output out = {bench_zeroed<void *>(POINTS), bench_zeroed<uint32_t>(POINTS + 1),
                            bench_zeroed<uint32_t>(POINTS + 1),
                            bench_zeroed<uint32_t>(MOST_NEIGHBOURS)};
    size_t scratch_bytes = 1 << 20;
    char *scratch = bench_zeroed<char>(scratch_bytes);
    const double time = bench_median_us(7, [&] {
        source.restart();
        search<<<POINTS / 256, 256>>>(grid, out, source);
        BENCH_CUDA(cub::DeviceScan::ExclusiveSum(scratch, scratch_bytes, out.counts, out.offsets,
                                                 POINTS + 1));
        gather<<<POINTS * 8 / 256, 256>>>(out);
    });
    if (bench_variant_wanted(variant))
        bench_row(name, variant, time, "us");
    unsigned long long *total = bench_zeroed<unsigned long long>(1), checksum;
    add_checksum<<<POINTS / 256, 256>>>(out, total);
    BENCH_CUDA(cudaMemcpy(&checksum, total, sizeof checksum, cudaMemcpyDeviceToHost));
    for (void *memory : std::initializer_list<void *>{out.heads, out.counts, out.offsets,
                                                      out.values, scratch, total})
        BENCH_CUDA(cudaFree(memory));
    return checksum;
}

} // namespace

static void heap_chunk_lists() {
    if (!bench_wanted(name))
        return;
    const cell_grid grid = random_grid();
    wm_heap *heap;
    BENCH_OK(wm_heap_create(&heap, (size_t)16 << 30, NULL));
    const bump_chunks bump = {
        bench_zeroed<chunk>((size_t)bump_chunks::shares * bump_chunks::share_chunks),
        bench_zeroed<wmi_line>(bump_chunks::shares)};
    const auto ours = run_variant("workmem", grid, heap_chunks{wm_heap_get_ref(heap)});
    bench_require(ours == run_variant("bump", grid, bump), "%s: the lists differ", name);
    BENCH_OK(wm_heap_check(heap, 0));
    BENCH_OK(wm_heap_destroy(heap));
    for (void *memory :
         std::initializer_list<void *>{grid.points, grid.starts, bump.base, bump.cursors})
        BENCH_CUDA(cudaFree(memory));
}
BENCH_GROUP(heap_chunk_lists)
