/* Four parts in one kernel. Each block smooths a signal with taps that came with the launch (args)
 * into a buffer of the signal's length (workspace), keeps a list of its peaks, however many there
 * are (heap), and adds them to a count of the peaks at each position (reduce). */
#include "support/example.h"

#include <workmem/workmem.cuh>

#include <algorithm>
#include <vector>

enum { SMOOTH, PEAKS_AT };

struct peak_list {
    unsigned *positions;
    size_t count;
};

static __host__ __device__ int smoothed(const int *taps, unsigned tap_count, unsigned signal,
                                        unsigned at) {
    int sum = 0;
    for (unsigned k = 0; k < tap_count; k++) {
        const unsigned phase = (at + k) * (signal + 1);
        sum += taps[k] * (int)(phase * phase % 1009);
    }
    return sum;
}

static __host__ __device__ bool is_peak(const int *values, unsigned length, unsigned at) {
    return at > 0 && at + 1 < length && values[at] > values[at - 1] && values[at] > values[at + 1];
}

template <class Space>
__global__ void find_peaks(Space space, const __grid_constant__ wm_args<int> args, wm_heap_ref heap,
                           peak_list *lists, unsigned *peaks_at) {
    WM_ENTER(space);
    auto smooth = wm_block_array<int>(space, SMOOTH);
    auto peak_counts = wm_reduction<unsigned>(space, PEAKS_AT, wm_sum(), peaks_at);
    const auto taps = wm_args_array<0>(args);
    __shared__ unsigned listed;
    if (threadIdx.x == 0)
        listed = 0;

    for (unsigned at = threadIdx.x; at < smooth.size(); at += blockDim.x)
        smooth[at] = smoothed(taps.data(), taps.size(), blockIdx.x, at);
    __syncthreads();

    unsigned mine = 0;
    for (unsigned at = threadIdx.x; at < smooth.size(); at += blockDim.x)
        mine += is_peak(smooth, smooth.size(), at);
    const unsigned count = wm_block_reduce(wm_sum(), mine);
    auto *positions = (unsigned *)wm_block_malloc(heap, count * sizeof(unsigned));
    if (threadIdx.x == 0)
        lists[blockIdx.x] = {positions, count};
    if (!positions)
        return;

    unsigned next = atomicAdd(&listed, mine);
    for (unsigned at = threadIdx.x; at < smooth.size(); at += blockDim.x) {
        if (is_peak(smooth, smooth.size(), at)) {
            positions[next++] = at;
            wm_reduce_scatter(peak_counts, at, 1);
        }
    }
}

template <class T>
static std::vector<T> copy_of(const T *on_card, size_t count) {
    std::vector<T> copy(count);
    CHECK_CUDA(cudaMemcpy(copy.data(), on_card, count * sizeof(T), cudaMemcpyDeviceToHost));
    return copy;
}

/* Returns how many peaks there are. */
static size_t check_against_cpu(const std::vector<int> &taps, const std::vector<peak_list> &lists,
                                const std::vector<unsigned> &peaks_at) {
    const unsigned length = (unsigned)peaks_at.size();
    std::vector<unsigned> expected_at(length);
    std::vector<int> smooth(length);
    size_t total = 0;
    for (unsigned signal = 0; signal < lists.size(); signal++) {
        for (unsigned at = 0; at < length; at++)
            smooth[at] = smoothed(taps.data(), (unsigned)taps.size(), signal, at);
        std::vector<unsigned> expected;
        for (unsigned at = 0; at < length; at++)
            if (is_peak(smooth.data(), length, at)) {
                expected.push_back(at);
                expected_at[at]++;
            }
        std::vector<unsigned> found = copy_of(lists[signal].positions, lists[signal].count);
        std::sort(found.begin(), found.end());
        CHECK(found == expected);
        total += found.size();
    }
    CHECK(peaks_at == expected_at);
    return total;
}

static void run(wm_heap *heap, unsigned signals, unsigned length, const std::vector<int> &taps) {
    peak_list *lists;
    unsigned *peaks_at;
    CHECK_CUDA(cudaMalloc(&lists, signals * sizeof *lists));
    CHECK_CUDA(cudaMalloc(&peaks_at, length * sizeof *peaks_at));

    const wm_array arrays[] = {WM_PER_BLOCK(int, length), WM_REDUCTION(unsigned, WM_SUM, length)};
    wm_plan *plan;
    CHECK_WM(wm_plan_create(&plan, WM_KERNEL(find_peaks), 128, arrays, 2, NULL));
    wm_args<int> args;
    CHECK_WM(wm_args_pack(&args, NULL, 0, {taps.data(), taps.size()}));
    CHECK_WM(wm_launch(plan, WM_KERNEL(find_peaks), signals, 0, args, wm_heap_get_ref(heap), lists,
                       peaks_at));
    CHECK_WM(wm_plan_check(plan, 0));
    CHECK_WM(wm_heap_check(heap, 0));

    CHECK_WM(wm_plan_print(plan, signals, stdout));
    printf("%zu peaks, as on the CPU.\n\n",
           check_against_cpu(taps, copy_of(lists, signals), copy_of(peaks_at, length)));
    CHECK_WM(wm_heap_reset(heap, 0));
    CHECK_WM(wm_plan_destroy(plan));
    CHECK_CUDA(cudaFree(lists));
    CHECK_CUDA(cudaFree(peaks_at));
}

int main(int, char **argv) {
    example_start(argv);
    wm_heap *heap;
    CHECK_WM(wm_heap_create_auto(&heap, NULL));
    run(heap, SIZED(2000, 12), 1000, {1, 2, 1});
    run(heap, SIZED(300, 3), 70000, {1, 4, 6, 4, 1});
    CHECK_WM(wm_heap_destroy(heap));
    return 0;
}
