/* The space/ cases: workspaces beside the ways that people do without them. Every variant of a case
 * runs the same body, and differs only in where its array is. */
#include "space_job.cuh"

/* An array cut by hand, whose elements lie `Step` apart. */
template <class T, int Step>
struct by_hand {
    T *first;
    __device__ T &operator[](int i) const {
        return first[i * Step];
    }
};

/* Runs `body` on `count` elements from the built-in malloc, one allocation for the block. */
template <class T, class Body>
static __device__ void with_malloc(size_t count, Body body) {
    __shared__ T *memory;
    if (threadIdx.x == 0)
        memory = (T *)malloc(count * sizeof(T));
    __syncthreads();
    if (memory)
        body(memory);
    __syncthreads();
    if (threadIdx.x == 0)
        free(memory);
}

/* ---- Spectrum: each thread makes 4,320 doubles, and the block sums them by element ---- */

enum { SPECTRA = 1024, SOURCES = 1024, LINES = 4320, BATCH = 10 };
#if __CUDA_ARCH__ == 800 || __CUDA_ARCH__ == 900 || __CUDA_ARCH__ == 1000
enum { BLOCKS_AN_SM = 2 }; /* These hold 2,048 threads. */
#else
enum { BLOCKS_AN_SM = 1 };
#endif
static const size_t SPECTRUM_ELEMENTS = (size_t)SOURCES * LINES;

/* `array_of(t)` is thread t's array. */
template <class ArrayOf>
static __device__ void make_lines(ArrayOf array_of, unsigned block) {
    const auto own = array_of(threadIdx.x);
    for (int i = 0; i < LINES; i++)
        own[i] = i * 0.5 + (threadIdx.x + block);
    __syncthreads();
}

template <class ArrayOf>
static __device__ void sum_interleaved(ArrayOf array_of, unsigned block, double *out) {
    make_lines(array_of, block);
    for (int i = (int)(threadIdx.x / 32); i < LINES; i += 32) {
        double sum = 0;
#pragma unroll 8
        for (int t = (int)(threadIdx.x % 32); t < SOURCES; t += 32)
            sum += array_of(t)[i];
        for (int distance = 16; distance; distance /= 2)
            sum += __shfl_down_sync(~0u, sum, distance);
        if (threadIdx.x % 32 == 0)
            out[block * LINES + i] = sum;
    }
}

template <class Space>
__global__ void __launch_bounds__(SOURCES, BLOCKS_AN_SM) spectrum(Space space, double *out) {
    WM_ENTER(space);
    const auto lines = wm_thread_array<double>(space, 0);
    sum_interleaved([=](int t) { return lines.of(t); }, blockIdx.x, out);
}

static __device__ void spectrum_in(double *memory, unsigned block, double *out) {
    sum_interleaved([=](int t) { return by_hand<double, SOURCES>{memory + t}; }, block, out);
}

static __global__ void __launch_bounds__(SOURCES, BLOCKS_AN_SM)
    spectrum_whole_grid(double *all, double *out) {
    spectrum_in(all + blockIdx.x * SPECTRUM_ELEMENTS, blockIdx.x, out);
}

static __global__ void __launch_bounds__(SOURCES, BLOCKS_AN_SM)
    spectrum_persistent(double *slices, double *out) {
    for (unsigned block = blockIdx.x; block < SPECTRA; block += gridDim.x) {
        spectrum_in(slices + blockIdx.x * SPECTRUM_ELEMENTS, block, out);
        __syncthreads();
    }
}

static __global__ void __launch_bounds__(SOURCES, BLOCKS_AN_SM) spectrum_malloc(double *out) {
    with_malloc<double>(SPECTRUM_ELEMENTS,
                        [=](double *memory) { spectrum_in(memory, blockIdx.x, out); });
}

static __global__ void __launch_bounds__(SOURCES, BLOCKS_AN_SM)
    spectrum_thread_major(double *all, unsigned first_block, double *out) {
    const unsigned block = first_block + blockIdx.x;
    if (block >= SPECTRA)
        return;
    double *memory = all + blockIdx.x * SPECTRUM_ELEMENTS;
    make_lines([=](int t) { return memory + t * LINES; }, block);
    for (unsigned i = threadIdx.x; i < LINES; i += SOURCES) {
        double sum = 0;
        for (int t = 0; t < SOURCES; t++)
            sum += memory[t * LINES + i];
        out[block * LINES + i] = sum;
    }
}

static void spectrum_case(const char *name, size_t budget) {
    if (!bench_wanted(name))
        return;
    job<double> run(name, SPECTRA * LINES);
    for (int block = 0; block < SPECTRA; block++)
        for (int i = 0; i < LINES; i++)
            run.expected[block * LINES + i] = SOURCES * (i * 0.5 + (SOURCES - 1) * 0.5 + block);
    const size_t block_bytes = SPECTRUM_ELEMENTS * sizeof(double);
    run.time_workspace(WM_KERNEL(spectrum), SPECTRA, SOURCES, WM_PER_THREAD(double, LINES), budget);
    const unsigned slices =
        min(resident_blocks(spectrum_persistent, SOURCES), (unsigned)(budget / block_bytes));
    run.time_with_buffer("persistent", slices * block_bytes, [&](double *all) {
        spectrum_persistent<<<slices, SOURCES>>>(all, run.out);
    });
    run.time_with_buffer("whole-grid", SPECTRA * block_bytes, [&](double *all) {
        spectrum_whole_grid<<<SPECTRA, SOURCES>>>(all, run.out);
    });
    run.time_with_buffer("thread-major", SPECTRA * block_bytes, [&](double *all) {
        spectrum_thread_major<<<SPECTRA, SOURCES>>>(all, 0, run.out);
    });
    run.time_with_buffer("batches-of-10", BATCH * block_bytes, [&](double *all) {
        for (unsigned first = 0; first < SPECTRA; first += BATCH)
            spectrum_thread_major<<<BATCH, SOURCES>>>(all, first, run.out);
    });
    run.time_with_builtin_heap([&] { spectrum_malloc<<<SPECTRA, SOURCES>>>(run.out); });
}

/* ---- Private array: each thread fills n floats, and walks them some number of times ---- */

enum { BLOCKS = 131072, THREADS = 128, LONGEST = 256, DISTINCT = 1009 };

template <class Array>
static __host__ __device__ float walk(Array array, int n, int passes, unsigned thread) {
    float sum = 0;
    const int start = (int)(thread % DISTINCT);
    for (int i = 0; i < n; i++)
        array[i] = (float)(i + start);
    for (int pass = 0; pass < passes; pass++) {
        for (int i = 0; i < n; i++) {
            float &element = array[(i * 5 + pass) & (n - 1)];
            sum += element;
            element = sum;
        }
    }
    return sum;
}

template <class Array>
static __device__ void walk_into(float *out, Array array, int n, int passes) {
    const unsigned thread = blockIdx.x * THREADS + threadIdx.x;
    out[thread] = walk(array, n, passes, thread);
}

template <class Space>
__global__ void private_array(Space space, int n, int passes, float *out) {
    WM_ENTER(space);
    walk_into(out, wm_thread_array<float>(space, 0), n, passes);
}

static __device__ void walk_in(float *memory, int n, int passes, float *out) {
    walk_into(out, by_hand<float, THREADS>{memory + threadIdx.x}, n, passes);
}

extern __shared__ float dynamic_floats[];

static __global__ void private_shared(int n, int passes, float *out) {
    walk_in(dynamic_floats, n, passes, out);
}

static __global__ void private_generic(float *elsewhere, int n, int passes, float *out) {
    walk_in(elsewhere ? elsewhere : dynamic_floats, n, passes, out);
}

static __global__ void private_whole_grid(float *all, int n, int passes, float *out) {
    walk_in(all + (size_t)blockIdx.x * THREADS * n, n, passes, out);
}

static __global__ void private_persistent(float *slices, int n, int passes, float *out) {
    const by_hand<float, THREADS> array = {slices + (size_t)blockIdx.x * THREADS * n + threadIdx.x};
    for (unsigned block = blockIdx.x; block < BLOCKS; block += gridDim.x)
        out[block * THREADS + threadIdx.x] = walk(array, n, passes, block * THREADS + threadIdx.x);
}

static __global__ void private_local(int n, int passes, float *out) {
    float local[LONGEST];
    walk_into(out, local, n, passes);
}

static __global__ void private_malloc(int n, int passes, float *out) {
    with_malloc<float>(THREADS * n, [=](float *memory) { walk_in(memory, n, passes, out); });
}

static void private_array_case(const char *name, int n, int passes, unsigned flags) {
    if (!bench_wanted(name))
        return;
    job<float> run(name, BLOCKS * THREADS);
    float array[LONGEST], *out = run.out;
    for (unsigned t = 0; t < BLOCKS * THREADS; t++)
        run.expected[t] = t < DISTINCT ? walk(array, n, passes, t) : run.expected[t - DISTINCT];
    wm_array listed = WM_PER_THREAD(float, n);
    listed.flags = flags;
    run.time_workspace(WM_KERNEL(private_array), BLOCKS, THREADS, listed, 0, n, passes);

    const int bytes = THREADS * n * (int)sizeof(float);
    const cudaFuncAttribute limit = cudaFuncAttributeMaxDynamicSharedMemorySize;
    BENCH_CUDA(cudaFuncSetAttribute(private_shared, limit, bytes));
    BENCH_CUDA(cudaFuncSetAttribute(private_generic, limit, bytes));
    run.time("by-hand", 0, [&] { private_shared<<<BLOCKS, THREADS, bytes>>>(n, passes, out); });
    run.time("generic-pointer", 0,
             [&] { private_generic<<<BLOCKS, THREADS, bytes>>>(nullptr, n, passes, out); });
    run.time_with_buffer("whole-grid", (size_t)BLOCKS * bytes, [&](float *all) {
        private_whole_grid<<<BLOCKS, THREADS>>>(all, n, passes, out);
    });
    const unsigned slices = resident_blocks(private_persistent, THREADS);
    run.time_with_buffer("persistent", (size_t)slices * bytes, [&](float *all) {
        private_persistent<<<slices, THREADS>>>(all, n, passes, out);
    });
    cudaDeviceProp card;
    BENCH_CUDA(cudaGetDeviceProperties(&card, 0));
    run.time("local-array",
             sizeof array * card.multiProcessorCount * card.maxThreadsPerMultiProcessor,
             [&] { private_local<<<BLOCKS, THREADS>>>(n, passes, out); });
    run.time_with_builtin_heap([&] { private_malloc<<<BLOCKS, THREADS>>>(n, passes, out); });
}

/* ---- Stencil: each block smooths a 16 KiB tile, where a short kernel hides no overhead ---- */

enum { TILES = 32768, TILE = 4096, STENCIL_THREADS = 256 };

static __host__ __device__ float sample(unsigned tile, int i) {
    return (float)((tile % 8 + i) % 64);
}

static __host__ __device__ float smooth_at(const float *tile, int i) {
    return tile[(i - 1) & (TILE - 1)] + 2 * tile[i] + tile[(i + 1) & (TILE - 1)];
}

static __host__ __device__ float smooth(const float *tile, int thread) {
    float sum = 0;
    for (int i = thread; i < TILE; i += STENCIL_THREADS)
        sum += smooth_at(tile, i);
    return sum;
}

static __device__ void stencil_in(float *tile, float *out) {
    for (int i = (int)threadIdx.x; i < TILE; i += STENCIL_THREADS)
        tile[i] = sample(blockIdx.x, i);
    __syncthreads();
    out[blockIdx.x * STENCIL_THREADS + threadIdx.x] = smooth(tile, (int)threadIdx.x);
}

template <class Space>
__global__ void stencil(Space space, float *out) {
    WM_ENTER(space);
    stencil_in(wm_block_array<float>(space, 0), out);
}

static __global__ void stencil_by_hand(float *out) {
    stencil_in(dynamic_floats, out);
}

static void stencil_case(const char *name) {
    if (!bench_wanted(name))
        return;
    job<float> run(name, TILES * STENCIL_THREADS);
    float tile[TILE];
    for (unsigned block = 0; block < TILES; block++) {
        for (int i = 0; i < TILE; i++)
            tile[i] = sample(block, i);
        for (int t = 0; t < STENCIL_THREADS; t++)
            run.expected[block * STENCIL_THREADS + t] = smooth(tile, t);
    }
    run.time_workspace(WM_KERNEL(stencil), TILES, STENCIL_THREADS, WM_PER_BLOCK(float, TILE), 0);
    run.time("by-hand", 0,
             [&] { stencil_by_hand<<<TILES, STENCIL_THREADS, sizeof tile>>>(run.out); });
}

/* The same with a stencil's usual traffic: the tile comes from global memory, and goes back. */
static __device__ void filter_in(float *tile, const float *in, float *out) {
    for (unsigned i = threadIdx.x; i < TILE; i += STENCIL_THREADS)
        tile[i] = in[blockIdx.x * TILE + i];
    __syncthreads();
    for (int i = (int)threadIdx.x; i < TILE; i += STENCIL_THREADS)
        out[blockIdx.x * TILE + i] = smooth_at(tile, i);
}

template <class Space>
__global__ void filter(Space space, const float *in, float *out) {
    WM_ENTER(space);
    filter_in(wm_block_array<float>(space, 0), in, out);
}

static __global__ void filter_by_hand(const float *in, float *out) {
    filter_in(dynamic_floats, in, out);
}

static void filter_case(const char *name) {
    if (!bench_wanted(name))
        return;
    enum { FILTERED = 8192 };
    job<float> run(name, FILTERED * TILE);
    std::vector<float> samples(FILTERED * TILE);
    for (unsigned i = 0; i < samples.size(); i++)
        samples[i] = sample(i / TILE, (int)(i % TILE));
    for (unsigned i = 0; i < samples.size(); i++)
        run.expected[i] = smooth_at(&samples[i - i % TILE], (int)(i % TILE));
    float *in;
    BENCH_CUDA(cudaMalloc(&in, samples.size() * sizeof *in));
    BENCH_CUDA(cudaMemcpy(in, samples.data(), samples.size() * sizeof *in, cudaMemcpyDefault));
    run.time_workspace(WM_KERNEL(filter), FILTERED, STENCIL_THREADS, WM_PER_BLOCK(float, TILE), 0,
                       in);
    run.time("by-hand", 0, [&] {
        filter_by_hand<<<FILTERED, STENCIL_THREADS, TILE * sizeof *in>>>(in, run.out);
    });
    BENCH_CUDA(cudaFree(in));
}

/* ---- Launch: a kernel that does nothing, back to back ---- */

template <class Space>
__global__ void only_enter(Space space) {
    WM_ENTER(space);
}

static __global__ void do_nothing() {}

static wm_plan *plan_to_enter(wm_pool *pool, unsigned flags) {
    wm_array array = WM_PER_THREAD(float, 4);
    array.flags = flags;
    wm_plan_options options = WM_PLAN_OPTIONS_INIT;
    options.pool = pool;
    wm_plan *plan;
    BENCH_OK(wm_plan_create(&plan, WM_KERNEL(only_enter), THREADS, &array, 1, &options));
    return plan;
}

static void launch_case(const char *name) {
    if (!bench_wanted(name))
        return;
    enum { FITS, LEASED, NEW_PLAN, PLAIN, VARIANTS, ROUNDS = 15, LAUNCHES = 5000 };
    const char *const variants[] = {"workmem", "workmem-leased", "workmem-new-plan", "plain"};
    wm_pool *pool;
    BENCH_OK(wm_pool_create(&pool, 0, nullptr));
    wm_plan *const plans[] = {plan_to_enter(pool, 0), plan_to_enter(pool, WM_GLOBAL)};
    const auto launch = [&](int variant) {
        if (variant == PLAIN)
            return do_nothing<<<1, THREADS>>>();
        wm_plan *plan = variant == NEW_PLAN ? plan_to_enter(pool, 0) : plans[variant];
        BENCH_OK(wm_launch(plan, WM_KERNEL(only_enter), 1, 0));
        if (variant == NEW_PLAN)
            BENCH_OK(wm_plan_destroy(plan));
    };
    double times[VARIANTS][ROUNDS];
    for (int round = 0; round < ROUNDS; round++) /* in turns, as the host's speed drifts */
        for (int variant = 0; variant < VARIANTS; variant++)
            times[variant][round] = bench_time_us([&] {
                for (int i = 0; i < LAUNCHES; i++)
                    launch(variant);
            });
    for (int variant = 0; variant < VARIANTS; variant++)
        if (bench_variant_wanted(variants[variant]))
            bench_row(name, variants[variant], bench_median(times[variant], ROUNDS) / LAUNCHES,
                      "us");
    BENCH_OK(wm_plan_check(plans[FITS], 0));
    BENCH_OK(wm_plan_destroy(plans[FITS]));
    BENCH_OK(wm_plan_destroy(plans[LEASED]));
    BENCH_OK(wm_pool_destroy(pool));
}

static void space(void) {
    spectrum_case("space/spectrum-4.7GB", 4700000000);
    spectrum_case("space/spectrum-1GiB", 1 << 30);
    private_array_case("space/fits", 32, 8, 0);
    private_array_case("space/spilled", LONGEST, 1, WM_GLOBAL);
    private_array_case("space/short-blocks", 4, 1, WM_GLOBAL);
    stencil_case("space/stencil");
    filter_case("space/stencil-with-traffic");
    launch_case("space/launch");
}
BENCH_GROUP(space)
