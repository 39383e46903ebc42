/* space/dtw: blocks that need very different amounts of scratch. Every variant runs the body of
 * examples/dtw.cu on the same batch, largest pair first. */
#define DTW_WITHOUT_MAIN
#include "../examples/dtw.cu" /* NOLINT(bugprone-suspicious-include): it is what is measured */

#include "space_job.cuh"

namespace {

/* As the pairs are sorted, a slice that holds a block's first pair holds all its later ones. */
__global__ void persistent(const dtw_pair *pairs, const short *samples, dtw_step *scratch,
                           const size_t *slices, unsigned *taken, dtw_result *results) {
    __shared__ unsigned next;
    for (unsigned k = blockIdx.x; k < DTW_PAIRS; k = next) {
        dtw_align(pairs[k], samples, scratch + slices[blockIdx.x], results + k);
        if (threadIdx.x == 0)
            next = gridDim.x + atomicAdd(taken, 1);
        __syncthreads();
    }
}

enum { DIAGONALS, A, B, STEPS };

template <class Space, class Small>
__device__ void align_in(const Space &space, const Small &small, const dtw_pair *pairs,
                         const short *samples, dtw_result *results) {
    dtw_align(pairs[blockIdx.x], samples, wm_block_array<short>(small, A),
              wm_block_array<short>(small, B), wm_block_array<int>(small, DIAGONALS),
              wm_block_array<dtw_step>(space, STEPS), results + blockIdx.x);
}

__global__ void planned(wm_space space, const dtw_pair *pairs, const short *samples,
                        dtw_result *results) {
    WM_ENTER(space);
    align_in(space, wm_in_shared(space), pairs, samples, results);
}

__global__ void planned_generic(wm_space space, const dtw_pair *pairs, const short *samples,
                                dtw_result *results) {
    WM_ENTER(space);
    align_in(space, space, pairs, samples, results);
}

__global__ void planned_static(wm_space space, const dtw_pair *pairs, const short *samples,
                               dtw_result *results) {
    WM_ENTER(space);
    dtw_align(pairs[blockIdx.x], samples, wm_block_array<dtw_step>(space, 0), results + blockIdx.x);
}

struct alignment_job : job<dtw_result> {
    dtw_batch batch;
    dtw_pair *pairs = bench_upload(batch.pairs);
    short *samples = bench_upload(batch.samples);

    using job::job;
    ~alignment_job() {
        cudaFree(pairs);
        cudaFree(samples);
    }

    /* Its results, checked against the CPU's, are what the other variants must give. */
    void time_persistent() {
        const unsigned grid = resident_blocks(persistent, DTW_THREADS);
        std::vector<size_t> starts(grid + 1);
        for (unsigned block = 0; block < grid; block++)
            starts[block + 1] = starts[block] + (batch.pairs[block].cells() + 255) / 256 * 256;
        size_t *slices = bench_upload(starts);
        dtw_step *scratch = bench_zeroed<dtw_step>(starts[grid]);
        unsigned *taken = bench_zeroed<unsigned>(1);
        const auto launch = [&] {
            BENCH_CUDA(cudaMemsetAsync(taken, 0, sizeof *taken));
            persistent<<<grid, DTW_THREADS>>>(pairs, samples, scratch, slices, taken, out);
        };
        launch();
        expected = bench_download(out, DTW_PAIRS);
        bench_require(batch.agrees_with(expected), "%s: the GPU and the CPU differ", name);
        time("persistent", starts[grid], launch);
        BENCH_CUDA(cudaFree(slices));
        BENCH_CUDA(cudaFree(scratch));
        BENCH_CUDA(cudaFree(taken));
    }

    void time_heap(const char *variant, size_t bytes) const {
        wm_heap *heap;
        BENCH_OK(wm_heap_create(&heap, bytes, nullptr));
        time(variant, bytes, [&] {
            align_pairs<<<DTW_PAIRS, DTW_THREADS>>>(wm_heap_get_ref(heap), pairs, samples, out);
        });
        BENCH_OK(wm_heap_check(heap, 0));
        BENCH_OK(wm_heap_destroy(heap));
    }

    void time_plan(const char *variant, decltype(planned) kernel, const wm_array *arrays,
                   size_t count) const {
        wm_plan *plan;
        wm_plan_info info = WM_PLAN_INFO_INIT;
        BENCH_OK(wm_plan_create(&plan, kernel, DTW_THREADS, arrays, count, nullptr));
        BENCH_OK(wm_plan_get_info(plan, DTW_PAIRS, &info));
        time(variant, info.scratch_bytes,
             [&] { BENCH_OK(wm_launch(plan, kernel, DTW_PAIRS, 0, pairs, samples, out)); });
        BENCH_OK(wm_plan_check(plan, 0));
        BENCH_OK(wm_plan_destroy(plan));
    }
};

void dtw() {
    if (!bench_wanted("space/dtw"))
        return;
    alignment_job run("space/dtw", DTW_PAIRS);
    run.time_persistent();
    run.time_heap("workmem", (size_t)1200 << 20);
    run.time_heap("workmem-700MiB", (size_t)700 << 20);
    wm_array arrays[] = {WM_PER_BLOCK(int, 3, DTW_LONGEST), WM_PER_BLOCK(short, DTW_LONGEST),
                         WM_PER_BLOCK(short, DTW_LONGEST),
                         WM_PER_BLOCK(dtw_step, DTW_LONGEST, DTW_LONGEST)};
    arrays[DIAGONALS].flags = arrays[A].flags = arrays[B].flags = WM_SHARED;
    run.time_plan("workmem-plan", planned, arrays, 4);
    run.time_plan("workmem-plan-generic", planned_generic, arrays, 4);
    run.time_plan("workmem-plan-static", planned_static, &arrays[STEPS], 1);
}

} // namespace

BENCH_GROUP(dtw)
