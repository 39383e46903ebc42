/* Dynamic time warping of many pairs of series, with traceback, for examples/dtw.cu and the
 * benchmark. A block aligns one pair, and needs a byte for each cell of its n x m matrix. */
#ifndef WORKMEM_SUPPORT_DTW_CUH
#define WORKMEM_SUPPORT_DTW_CUH

#include "portable.h"

#include <algorithm>
#include <math.h>
#include <random>
#include <stdlib.h>
#include <vector>

enum {
    DTW_PAIRS = SIZED(8192, 24),
    DTW_LONGEST = SIZED(2048, 96),
    DTW_THREADS = SIZED(256, 8),
    DTW_UNREACHABLE = 1 << 30
};

/* Series of n and m samples, which start at a and b. */
struct dtw_pair {
    int a, n, b, m;

    __host__ __device__ size_t cells() const {
        return (size_t)n * m;
    }
};

struct dtw_result {
    int cost;
    unsigned path; /* a hash of its steps */

    bool operator==(dtw_result other) const {
        return cost == other.cost && path == other.path;
    }
};

enum dtw_step : unsigned char { DTW_DIAGONAL, DTW_UP, DTW_LEFT };

/* Where cell (i, j) is kept: in an order that makes an anti-diagonal's stores coalesce. */
static __host__ __device__ inline int dtw_cell(dtw_pair pair, int i, int j) {
    return (i + j) % pair.m * pair.n + i;
}

/* Follows the steps from the last cell back to the first. */
static __host__ __device__ inline unsigned dtw_trace(dtw_pair pair, const dtw_step *steps) {
    unsigned hash = 0;
    for (int i = pair.n - 1, j = pair.m - 1; i > 0 || j > 0;) {
        const dtw_step step = steps[dtw_cell(pair, i, j)];
        hash = (hash + step + 1) * 0x9e3779b1u;
        i -= step != DTW_LEFT;
        j -= step != DTW_UP;
    }
    return hash;
}

/* The block works along anti-diagonals. `a` and `b` hold DTW_LONGEST samples, `diagonals` three
 * times as many costs, and `steps` pair.cells(). */
static __device__ __forceinline__ void dtw_align(dtw_pair pair, const short *samples, short *a,
                                                 short *b, int *diagonals, dtw_step *steps,
                                                 dtw_result *result) {
    const int n = pair.n, m = pair.m, thread = (int)threadIdx.x;
    for (int i = thread; i < n; i += DTW_THREADS)
        a[i] = samples[pair.a + i];
    for (int j = thread; j < m; j += DTW_THREADS)
        b[j] = samples[pair.b + j];
    __syncthreads();
    int *now = diagonals, *last = now + n, *older = last + n;
    for (int sum = 0, row = 0; sum < n + m - 1; sum++, row = row + 1 == m ? 0 : row + 1) {
        for (int i = max(0, sum - m + 1) + thread; i <= min(sum, n - 1); i += DTW_THREADS) {
            const int j = sum - i;
            int best = i > 0 && j > 0 ? older[i - 1] : sum > 0 ? DTW_UNREACHABLE : 0;
            dtw_step step = DTW_DIAGONAL;
            if (i > 0 && last[i - 1] < best)
                best = last[i - 1], step = DTW_UP;
            if (j > 0 && last[i] < best)
                best = last[i], step = DTW_LEFT;
            now[i] = best + abs(a[i] - b[j]);
            steps[row * n + i] = step;
        }
        __syncthreads();
        int *const reused = older;
        older = last, last = now, now = reused;
    }
    if (thread == 0)
        *result = {last[n - 1], dtw_trace(pair, steps)};
}

/* The same, with the small arrays in static shared memory. */
static __device__ __forceinline__ void dtw_align(dtw_pair pair, const short *samples,
                                                 dtw_step *steps, dtw_result *result) {
    __shared__ int diagonals[3 * DTW_LONGEST];
    __shared__ short a[DTW_LONGEST], b[DTW_LONGEST];
    dtw_align(pair, samples, a, b, diagonals, steps, result);
}

/* Random walks whose lengths span five doublings, with the largest pair first. */
struct dtw_batch {
    std::vector<dtw_pair> pairs;
    std::vector<short> samples;

    dtw_batch() : pairs(DTW_PAIRS) {
        std::mt19937 random(3); /* NOLINT(cert-msc32-c,cert-msc51-cpp): the same batch each run */
        const auto add_series = [&](int &start, int &length) {
            start = (int)samples.size();
            length = (int)(DTW_LONGEST / 32.0 * exp2(5 * ((double)random() * 0x1p-32)));
            for (int k = 0, level = 0; k < length; k++)
                samples.push_back((short)(level += (int)(random() % 21) - 10));
        };
        for (dtw_pair &pair : pairs) {
            add_series(pair.a, pair.n);
            add_series(pair.b, pair.m);
        }
        std::sort(pairs.begin(), pairs.end(),
                  [](dtw_pair x, dtw_pair y) { return x.cells() > y.cells(); });
    }

    /* Row by row, on the CPU. */
    dtw_result expected(dtw_pair pair) const {
        std::vector<dtw_step> steps(pair.cells());
        std::vector<int> above(pair.m), row(pair.m);
        for (int i = 0; i < pair.n; i++, above.swap(row)) {
            for (int j = 0; j < pair.m; j++) {
                const int from[] = {i > 0 && j > 0 ? above[j - 1]
                                    : i + j > 0    ? DTW_UNREACHABLE
                                                   : 0,
                                    i > 0 ? above[j] : DTW_UNREACHABLE,
                                    j > 0 ? row[j - 1] : DTW_UNREACHABLE};
                const int *best = std::min_element(from, from + 3);
                row[j] = *best + abs(samples[pair.a + i] - samples[pair.b + j]);
                steps[dtw_cell(pair, i, j)] = dtw_step(best - from);
            }
        }

        return {above.back(), dtw_trace(pair, steps.data())};
    }

    /* Checks some 128 evenly spread results, as all would take the CPU many seconds. */
    bool agrees_with(const std::vector<dtw_result> &results) const {
        for (size_t k = 0; k < pairs.size(); k += (pairs.size() + 127) / 128)
            if (!(results[k] == expected(pairs[k])))
                return false;
        return true;
    }
};

#endif
