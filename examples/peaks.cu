/* Four parts in one kernel. Each block smooths a signal with taps that came with the launch (args)
 * into a buffer of the signal's length (workspace), keeps a list of its peaks, however many there
 * are (lists), and adds them to a count of the peaks at each position (reduce). */
#include "support/device_array.h"

#include <workmem/workmem.hpp>

#include <vector>

enum { SMOOTH, PEAKS_AT };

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
__global__ void find_peaks(Space space, const __grid_constant__ wm_args<int> args,
                           wm_lists_ref peaks, unsigned *peaks_at) {
    WM_ENTER(space);
    auto smooth = wm_block_array<int>(space, SMOOTH);
    auto peak_counts = wm_reduction<unsigned>(space, PEAKS_AT, wm_sum(), peaks_at);
    const auto taps = wm_args_array<0>(args);

    for (unsigned at = threadIdx.x; at < smooth.size(); at += blockDim.x)
        smooth[at] = smoothed(taps.data(), taps.size(), blockIdx.x, at);
    __syncthreads();

    for (unsigned at = threadIdx.x; at < smooth.size(); at += blockDim.x) {
        if (is_peak(smooth, smooth.size(), at)) {
            wm_lists_push(peaks, blockIdx.x, at);
            wm_reduce_scatter(peak_counts, at, 1);
        }
    }
}

static void check_against_cpu(const std::vector<int> &taps, const std::vector<unsigned> &offsets,
                              const std::vector<unsigned> &positions,
                              const std::vector<unsigned> &peaks_at) {
    const unsigned length = (unsigned)peaks_at.size();
    std::vector<unsigned> expected, expected_at(length);
    std::vector<int> smooth(length);
    for (unsigned signal = 0; signal + 1 < offsets.size(); signal++) {
        for (unsigned at = 0; at < length; at++)
            smooth[at] = smoothed(taps.data(), (unsigned)taps.size(), signal, at);
        for (unsigned at = 0; at < length; at++)
            if (is_peak(smooth.data(), length, at)) {
                expected.push_back(at);
                expected_at[at]++;
            }
        CHECK(offsets[signal + 1] == expected.size());
    }
    CHECK(positions == expected && peaks_at == expected_at);
}

static void run(wm_heap *heap, unsigned signals, unsigned length, const std::vector<int> &taps) {
    const wm::lists<unsigned> peaks(heap, signals);
    const device_array<unsigned> peaks_at(length);
    const wm::plan plan(WM_KERNEL(find_peaks), 128,
                        {WM_PER_BLOCK(int, length), WM_REDUCTION(unsigned, WM_SUM, length)});
    wm_args<int> args;
    wm::check(wm_args_pack(&args, NULL, 0, {taps.data(), taps.size()}));
    plan.launch(WM_KERNEL(find_peaks), signals, 0, args, peaks.ref(), peaks_at.data());
    plan.check();

    const device_array<unsigned> offsets(signals + 1), positions(peaks.stats().items);
    peaks.to_sorted_csr(offsets.data(), positions.data(), positions.size());
    peaks.check();
    check_against_cpu(taps, offsets.to_host(), positions.to_host(), peaks_at.to_host());
    wm::check(wm_plan_print(plan, signals, stdout));
    printf("%zu peaks, as on the CPU.\n\n", positions.size());
}

int main(int, char **argv) {
    example_start(argv);
    const wm::heap heap;
    run(heap, SIZED(2000, 12), 1000, {1, 2, 1});
    run(heap, SIZED(300, 3), 70000, {1, 4, 6, 4, 1});
    return 0;
}
