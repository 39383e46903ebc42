/* Lists that one thread or warp fills: each point's neighbours on a grid of cells.
 *
 *     own-N        a thread for each of 2^21 points, which have about N neighbours
 *     neighbours   a warp for each of 2,000,000 points, which have 184 on average
 *
 *     two-passes          count, scan and fill; `neighbours` counts by threads and fills by warps
 *     workmem-by-threads  `neighbours` with a thread for each point */
#include "lists_race.cuh"

namespace {

/* Points sorted by cell, in units of the radius, which is also a cell's side. */
struct cloud {
    const float4 *points;
    const unsigned *starts;
    unsigned count;
    int side;

    /* Calls visit(begin, end) for the nine rows of three cells around `p`. */
    template <class Visit>
    __device__ void for_rows_around(float4 p, Visit visit) const {
        for (int z = max((int)p.z - 1, 0); z <= min((int)p.z + 1, side - 1); z++)
            for (int y = max((int)p.y - 1, 0); y <= min((int)p.y + 1, side - 1); y++) {
                const unsigned row = (z * side + y) * side;
                visit(starts[row + max((int)p.x - 1, 0)],
                      starts[row + min((int)p.x + 1, side - 1) + 1]);
            }
    }

    __device__ bool is_near(float4 p, unsigned j) const {
        const float4 q = points[j];
        return (p.x - q.x) * (p.x - q.x) + (p.y - q.y) * (p.y - q.y) + (p.z - q.z) * (p.z - q.z) <
               1;
    }

    template <class Emit>
    __device__ void search(unsigned i, Emit emit) const {
        const float4 p = points[i];
        for_rows_around(p, [&](unsigned begin, unsigned end) {
            for (unsigned j = begin; j < end; j++)
                if (is_near(p, j))
                    emit(j);
        });
    }

    /* Every lane calls emit(whether j is near, j). */
    template <class Emit>
    __device__ void search_by_warp(unsigned i, Emit emit) const {
        const float4 p = points[i];
        for_rows_around(p, [&](unsigned begin, unsigned end) {
            for (; begin < end; begin += 32) {
                const unsigned j = begin + threadIdx.x % 32;
                emit(j < end && is_near(p, j), j);
            }
        });
    }
};

/* Uniform in a cube; or else the density rises along x and along y. */
__device__ float4 point_at(unsigned i, int side, bool uniform) {
    const auto along = [=](unsigned axis, bool even) {
        const unsigned bits = scramble(3 * i + axis);
        if (uniform)
            return (float)(bits % (side << 12)) / 4096;
        const float share = (float)(bits >> 8) * 0x1p-24f;
        return floorf(32767 * (even ? share : sqrtf(share))) / 765;
    };
    return make_float4(along(0, false), along(1, false), along(2, true), 0);
}

__global__ void find_cells(unsigned count, int side, bool uniform, pairs cells) {
    const unsigned i = thread_number();
    const float4 p = point_at(i, side, uniform);
    if (i < count) {
        cells.keys[i] = ((int)p.z * side + (int)p.y) * side + (int)p.x;
        cells.values[i] = i;
    }
}

__global__ void place_points(unsigned count, int side, bool uniform, const unsigned *order,
                             float4 *points) {
    if (thread_number() < count)
        points[thread_number()] = point_at(order[thread_number()], side, uniform);
}

cloud make_cloud(race &job, int side, bool uniform) {
    const unsigned count = job.lists, cells = side * side * side;
    const pairs unsorted = job.pair_arrays(count), sorted = job.pair_arrays(count);
    float4 *points = job.array<float4>(count);
    unsigned *starts = job.array<unsigned>(cells + 1);
    find_cells<<<blocks_for(count), BLOCK>>>(count, side, uniform, unsorted);
    sort_pairs(unsorted, sorted, (int)count, 32);
    place_points<<<blocks_for(count), BLOCK>>>(count, side, uniform, sorted.values, points);
    search_offsets<<<blocks_for(cells + 1), BLOCK>>>(sorted.keys, count, cells, starts);
    return {points, starts, count, side};
}

__global__ void count_near(cloud near, unsigned *counts) {
    unsigned count = 0;
    if (thread_number() >= near.count)
        return;
    near.search(thread_number(), [&](unsigned) { count++; });
    counts[thread_number()] = count;
}

__global__ void fill_near(cloud near, const unsigned *offsets, unsigned *values) {
    unsigned *to = values + offsets[thread_number()];
    near.search(thread_number(), [&](unsigned j) { *to++ = j; });
}

__global__ void fill_near_by_warps(cloud near, const unsigned *offsets, unsigned *values) {
    unsigned *to = values + offsets[thread_number() / 32], filled = 0;
    near.search_by_warp(thread_number() / 32, [&](bool hit, unsigned j) {
        const unsigned hits = __ballot_sync(~0u, hit);
        if (hit)
            to[filled + __popc(hits & ((1u << threadIdx.x % 32) - 1))] = j;
        filled += __popc(hits);
    });
}

__global__ void write_near(cloud near, wm_lists_ref lists) {
    if (thread_number() >= near.count)
        return;
    wm_lists_writer<unsigned> mine(lists, thread_number());
    near.search(thread_number(), [&](unsigned j) { mine.push(j); });
}

__global__ void write_near_by_warps(cloud near, wm_lists_ref lists) {
    __shared__ unsigned staging[BLOCK / 32][512];
    wm_lists_warp_writer<unsigned> ours(lists, thread_number() / 32, staging[threadIdx.x / 32]);
    near.search_by_warp(thread_number() / 32, [&](bool hit, unsigned j) { ours.push_if(hit, j); });
}

void own(const char *name, int side) {
    if (!bench_wanted(name))
        return;
    race job = {name, 1 << 21, 1 << 28, true};
    const cloud near = make_cloud(job, side, true);
    const unsigned blocks = blocks_for(job.lists);
    job.rival("two-passes", [&] {
        count_near<<<blocks, BLOCK>>>(near, job.counts);
        exclusive_sum(job.counts, job.offsets, (int)job.lists + 1);
        fill_near<<<blocks, BLOCK>>>(near, job.offsets, job.values);
    });
    job.workmem(true,
                [&](const wm_lists_ref &lists) { write_near<<<blocks, BLOCK>>>(near, lists); });
}

void neighbours(const char *name) {
    if (!bench_wanted(name))
        return;
    race job = {name, 2000000, 400000000, true};
    const cloud near = make_cloud(job, 43, false);
    const unsigned blocks = blocks_for(job.lists * (size_t)32);
    job.rival("two-passes", [&] {
        count_near<<<blocks_for(job.lists), BLOCK>>>(near, job.counts);
        exclusive_sum(job.counts, job.offsets, (int)job.lists + 1);
        fill_near_by_warps<<<blocks, BLOCK>>>(near, job.offsets, job.values);
    });
    job.workmem(
        true,
        [&](const wm_lists_ref &lists) { write_near_by_warps<<<blocks, BLOCK>>>(near, lists); },
        "workmem-by-threads",
        [&](const wm_lists_ref &lists) {
            write_near<<<blocks_for(job.lists), BLOCK>>>(near, lists);
        });
}

} // namespace

static void lists_owned(void) {
    own("lists/own-9", 102);
    own("lists/own-50", 56);
    own("lists/own-100", 44);
    neighbours("lists/neighbours");
}
BENCH_GROUP(lists_owned)
