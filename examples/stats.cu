/* Four reductions, of different shapes and operations, in one kernel over a 2-D field:
 * a 3-D histogram of run-time extents that is added to earlier counts, the peaks of 9 features, the
 * troughs of 17, and the total energy. */
#include "support/example.h"

#include <workmem/workmem.hpp>

#include <math.h>

enum { PEAKS = 9, TROUGHS = 17 };

struct statistics {
    float peaks[PEAKS], troughs[TROUGHS];
    double energy;
};

/* Stands in for measurements: a number in [0, 1) for each point and feature. */
static __host__ __device__ float feature(unsigned x, unsigned y, unsigned which) {
    unsigned bits = (x * 0x9e3779b9u + y) * 0x85ebca6bu + which * 0xc2b2ae35u;
    bits = (bits ^ bits >> 15) * 0x2c1b3c6du;
    return (float)((bits ^ bits >> 13) >> 8) / (1 << 24);
}

static __host__ __device__ unsigned cell_of(unsigned x, unsigned y, dim3 cells) {
    const auto along = [=](unsigned axis, unsigned n) {
        return (unsigned)((double)feature(x, y, axis) * n);
    };
    return (along(0, cells.x) * cells.y + along(1, cells.y)) * cells.z + along(2, cells.z);
}

enum { COUNTS, PEAK, TROUGH, ENERGY };

template <class Space>
__global__ void survey(Space space, unsigned width, unsigned height, const unsigned *earlier,
                       unsigned *histogram, statistics *out) {
    WM_ENTER(space);
    auto counts = wm_reduction<unsigned>(space, COUNTS, wm_sum(), histogram, earlier);
    auto peaks = wm_reduction<float>(space, PEAK, wm_max(), out->peaks);
    auto troughs = wm_reduction<float>(space, TROUGH, wm_min(), out->troughs);
    auto energy = wm_reduction<double>(space, ENERGY, wm_sum(), &out->energy);

    const unsigned x = blockIdx.x * blockDim.x + threadIdx.x;
    const unsigned y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x >= width || y >= height)
        return;
    float features[TROUGHS];
    for (unsigned i = 0; i < TROUGHS; i++)
        features[i] = feature(x, y, i);

    const dim3 cells(counts.extent(0), counts.extent(1), counts.extent(2));
    wm_reduce_scatter(counts, cell_of(x, y, cells), 1);
    wm_reduce_array(peaks, features); /* the first 9 */
    wm_reduce_array(troughs, features);
    wm_reduce_scatter(energy, 0, (double)features[0] * features[0]);
}

/* Takes what the CPU finds away from `counts`, and compares the rest. */
static void check(unsigned width, unsigned height, dim3 cells, unsigned *counts,
                  const statistics *found) {
    long double energy = 0;
    for (unsigned i = 0; i < TROUGHS; i++) {
        float peak = -INFINITY, trough = INFINITY;
        for (unsigned point = 0; point < width * height; point++) {
            const unsigned x = point % width, y = point / width;
            const float value = feature(x, y, i);
            peak = fmaxf(peak, value);
            trough = fminf(trough, value);
            if (i == 0) {
                counts[cell_of(x, y, cells)]--;
                energy += (long double)value * value;
            }
        }
        CHECK(found->troughs[i] == trough && (i >= PEAKS || found->peaks[i] == peak));
    }
    CHECK(fabsl(found->energy - energy) <= 1e-12 * energy);
}

int main(int, char **argv) {
    example_start(argv);
    const unsigned width = SIZED(1999, 45), height = SIZED(1001, 21);
    const dim3 cells(7, 5, 11), block(20, 10);
    const dim3 grid((width + block.x - 1) / block.x, (height + block.y - 1) / block.y);
    const unsigned length = cells.x * cells.y * cells.z;

    unsigned *earlier, *histogram;
    statistics *out;
    CHECK_CUDA(cudaMallocManaged(&earlier, length * sizeof *earlier));
    CHECK_CUDA(cudaMallocManaged(&histogram, length * sizeof *histogram));
    CHECK_CUDA(cudaMallocManaged(&out, sizeof *out));
    for (unsigned i = 0; i < length; i++)
        earlier[i] = 1000 + i;

    const wm::plan plan(WM_KERNEL(survey), block,
                        {WM_REDUCTION(unsigned, WM_SUM, cells.x, cells.y, cells.z),
                         WM_REDUCTION(float, WM_MAX, PEAKS), WM_REDUCTION(float, WM_MIN, TROUGHS),
                         WM_REDUCTION(double, WM_SUM | WM_DETERMINISTIC, 1)});
    plan.launch(WM_KERNEL(survey), grid, 0, width, height, earlier, histogram, out);
    plan.check();
    CHECK_WM(wm_plan_print(plan, grid, stdout));

    printf(
        "%u x %u points: %u in the first cell, first peak %.7f, first trough %.7f, energy %.6f\n",
        width, height, histogram[0] - earlier[0], out->peaks[0], out->troughs[0], out->energy);
    check(width, height, cells, histogram, out);
    for (unsigned i = 0; i < length; i++)
        CHECK(histogram[i] == earlier[i]);
    printf("All four agree with the CPU.\n");

    CHECK_CUDA(cudaFree(earlier));
    CHECK_CUDA(cudaFree(histogram));
    CHECK_CUDA(cudaFree(out));
    return 0;
}
