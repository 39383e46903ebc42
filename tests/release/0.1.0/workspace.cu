/* Workspaces. It is built twice: as it is, and with -DWM_CHECKED. */
#include <workmem/space.cuh>

#include "expect.cuh"

enum { BLOCKS = 4, THREADS = 64 };
enum { TILE, PER_WARP, INTERLEAVED, CONTIGUOUS, LATE, ARRAYS };

template <class Space, int Step>
static __global__ void use_every_view(Space space, unsigned *threads_done) {
    WM_ENTER(space);
    const unsigned t = threadIdx.x;
    const wm_span<int> tile = wm_block_array<int>(space, TILE);
    const wm_span<short> warp = wm_warp_array<short>(space, PER_WARP);
    const wm_strided<float> own = wm_thread_array<float>(space, INTERLEAVED);
    double *plain = wm_contiguous_array<double>(space, CONTIGUOUS);
    REQUIRE(tile.size() == THREADS * 6 && tile.extent(0) == THREADS && tile.extent(2) == 3);
    REQUIRE(tile(t, 1, 2) == 0 && (size_t)tile.data() % 256 == 0 && own.size() == 6);
    tile(t, 1, 2) = (int)t;
    warp[t % 32] = (short)t;
    own(1, 2) = (float)t;
    plain[3] = t;
    __syncthreads();
    REQUIRE(tile[(t ^ 33) * 6 + 5] == (int)(t ^ 33) && warp[t % 32 ^ 1] == (short)(t ^ 1));
    REQUIRE(own.of(t ^ 33)[5] == (float)(t ^ 33) && plain[3] == t);
    wm_demand(space);
    wm_block_array<int>(space, LATE)[t] = 1;
    REQUIRE(wm_slot(space) < BLOCKS);
    atomicAdd(threads_done, Step);
}

template <class Space>
static __global__ void reverse(Space space, unsigned *threads_done) {
    WM_ENTER(space);
    auto row = wm_block_array<unsigned>(space, 0);
    row[row.size() - 1 - threadIdx.x] = threadIdx.x;
    __syncthreads();
    REQUIRE(row[row.size() - THREADS + threadIdx.x] == THREADS - 1 - threadIdx.x);
    atomicAdd(threads_done, 1);
}

static __global__ void write_one(wm_space space, unsigned index) {
    WM_ENTER(space);
    if (threadIdx.x == 0)
        wm_block_array<unsigned>(space, 0)[index] = 1;
}

static unsigned *threads_done;

static void expect_done(wm_plan *plan, unsigned launches) {
    OK(wm_plan_check(plan, 0));
    finish_kernels();
    EXPECT(*threads_done == launches * BLOCKS * THREADS);
    *threads_done = 0;
}

static wm_placement placement_of(const wm_plan *plan, size_t array) {
    wm_placement placement = WM_PLACEMENT_INIT;
    OK(wm_plan_get_placement(plan, array, &placement));
    return placement;
}

static wm_plan_info info_of(const wm_plan *plan) {
    wm_plan_info info = WM_PLAN_INFO_INIT;
    OK(wm_plan_get_info(plan, BLOCKS, &info));
    return info;
}

static void every_kind_of_array_on_a_pool(void) {
    wm_pool_options pool_options = WM_POOL_OPTIONS_INIT;
    CUDA(cudaMalloc(&pool_options.memory, 8 * MiB));
    wm_plan_options options = WM_PLAN_OPTIONS_INIT;
    OK(wm_pool_create(&options.pool, 8 * MiB, &pool_options));
    options.slot_numbers = 1;

    wm_array arrays[WM_MAX_ARRAYS] = {WM_PER_BLOCK(int, THREADS, 2, 3), WM_PER_WARP(short, 32),
                                      WM_PER_THREAD(float, 2, 3), WM_PER_THREAD(double, 4),
                                      WM_PER_BLOCK(int, THREADS)};
    arrays[TILE].flags = WM_ZEROED | WM_SHARED;
    arrays[TILE].alignment = 256;
    arrays[TILE].name = "the_tile";
    arrays[PER_WARP].phases = 1;
    arrays[INTERLEAVED].flags = WM_GLOBAL;
    arrays[CONTIGUOUS].flags = WM_CONTIGUOUS;
    arrays[LATE].flags = WM_ON_DEMAND;
    wm_plan *plan;
    OK(wm_plan_create(&plan, WM_KERNEL(use_every_view, 2), THREADS, arrays, ARRAYS, &options));
    OK(wm_launch(plan, WM_KERNEL(use_every_view, 2), BLOCKS, 0, threads_done));
    expect_done(plan, 2);

    const wm_plan_info info = info_of(plan);
    const wm_placement tile = placement_of(plan, TILE), own = placement_of(plan, INTERLEAVED);
    EXPECT(tile.shared && tile.reason == WM_REASON_ASKED && tile.bytes >= THREADS * 24);
    EXPECT(!own.shared && own.offset + own.bytes <= info.slot_bytes);
    EXPECT(placement_of(plan, PER_WARP).reason == WM_REASON_FITS);
    EXPECT(info.shared_bytes >= tile.bytes && info.shared_bytes <= info.shared_limit);
    EXPECT(info.static_shared_bytes < 48 * KiB && !info.on_chip && info.budget == 8 * MiB);
    EXPECT(info.slot_count == BLOCKS && info.scratch_bytes >= BLOCKS * info.slot_bytes);
    EXPECT(info.pool_bytes > 0 && info.blocks_per_sm > 0 && info.resident_blocks >= BLOCKS);

    FILE *table = tmpfile();
    OK(wm_plan_print(plan, BLOCKS, table));
    EXPECT(ftell(table) > 0 && fclose(table) == 0);
    OK(wm_plan_destroy(plan));
    OK(wm_pool_destroy(options.pool));
    CUDA(cudaFree(pool_options.memory));
}

static void reverses(size_t length, const wm_plan_options *options, wm_reason reason) {
    const wm_array row = WM_PER_BLOCK(unsigned, length);
    wm_plan *plan;
    OK(wm_plan_create(&plan, WM_KERNEL(reverse), THREADS, &row, 1, options));
    OK(wm_launch(plan, WM_KERNEL(reverse), BLOCKS, 0, threads_done));
    expect_done(plan, 1);
    EXPECT(placement_of(plan, 0).reason == reason);
    OK(wm_plan_destroy(plan));
}

static void every_option(void) {
    wm_plan_options options = WM_PLAN_OPTIONS_INIT;
    reverses(THREADS, NULL, WM_REASON_FITS);
    options.budget = 16 * MiB;
    reverses(300000, &options, WM_REASON_TOO_LARGE);
    options.blocks_per_sm = 8;
    reverses(10000, &options, WM_REASON_RESIDENCY);
    options.cooperative = 1;
    reverses(300000, &options, WM_REASON_TOO_LARGE);

    int major;
    CUDA(cudaDeviceGetAttribute(&major, cudaDevAttrComputeCapabilityMajor, 0));
    options.cooperative = 0;
    options.cluster[0] = 2, options.cluster[1] = options.cluster[2] = 1;
    if (major >= 9)
        reverses(300000, &options, WM_REASON_TOO_LARGE);
}

static void every_way_to_launch(void) {
    const wm_kernel typed = WM_KERNEL(reverse);
    wm_kernel by_hand;
    memset(&by_hand, 0, sizeof by_hand);
    by_hand.general = typed.general;
    by_hand.on_chip = typed.on_chip;
    by_hand.is_function = 0;
    by_hand.checked = typed.checked;
    const wm_kernel kernels[] = {
        typed, by_hand,
        wm_kernel_of((const void *)reverse<wm_space>, (const void *)reverse<wm_shared_space>)};

    const wm_array row = WM_PER_BLOCK(unsigned, THREADS);
    for (const wm_kernel &kernel : kernels) {
        wm_plan *plan;
        OK(wm_plan_create(&plan, kernel, THREADS, &row, 1, NULL));
        void *const arguments[] = {&threads_done};
        OK(wm_plan_launch(plan, BLOCKS, 0, arguments, 1));
        wm_space space;
        size_t shared_bytes;
        OK(wm_plan_get_space(plan, BLOCKS, 0, &space, &shared_bytes));
        EXPECT(info_of(plan).on_chip);
        launch(reverse<wm_space>, BLOCKS, THREADS, shared_bytes, 0, space, threads_done);
        launch(reverse<wm_shared_space>, BLOCKS, THREADS, shared_bytes, 0, wm_shared_space{space},
               threads_done);
        expect_done(plan, 3);
        OK(wm_plan_destroy(plan));
    }
}

/* As a program that was not compiled again passes them: see old_structs.c. */
static void structs_of_their_first_sizes(void) {
    const size_t beyond = ~(size_t)0;
    const wm_array rows[2] = {WM_PER_BLOCK(unsigned, THREADS), WM_PER_BLOCK(char, 5000)};
    size_t arrays[2][88 / 8], options[] = {48, 0, 0, 0, 0, 0, beyond};
    size_t info[88 / 8 + 1] = {88}, placement[] = {32, 0, 0, 0, beyond};
    info[88 / 8] = beyond;
    for (int i = 0; i < 2; i++) {
        memcpy(arrays[i], &rows[i], 88);
        arrays[i][0] = 88;
    }
    wm_plan *plan;
    OK(wm_plan_create(&plan, WM_KERNEL(reverse), THREADS, (const wm_array *)(void *)arrays, 2,
                      (const wm_plan_options *)(void *)options));
    OK(wm_plan_get_info(plan, BLOCKS, (wm_plan_info *)(void *)info));
    OK(wm_plan_get_placement(plan, 1, (wm_placement *)(void *)placement));
    EXPECT(info[1] >= 5000 && info[88 / 8] == beyond);
    EXPECT(placement[2] >= 5000 && placement[4] == beyond);
    OK(wm_plan_destroy(plan));
}

static void misuse_is_reported(void) {
    const wm_array right = WM_PER_BLOCK(unsigned, 10), wrong = WM_PER_BLOCK(float, 10);
    wm_plan *plan;
    OK(wm_plan_create(&plan, write_one, THREADS, &wrong, 1, NULL));
    OK(wm_launch(plan, write_one, 1, 0, 9));
    EXPECT(wm_plan_check(plan, 0) == WM_ERROR_MISUSE);
    OK(wm_plan_destroy(plan));

    OK(wm_plan_create(&plan, write_one, THREADS, &right, 1, NULL));
    OK(wm_launch(plan, write_one, 1, 0, 9));
    OK(wm_plan_check(plan, 0));
#ifdef WM_CHECKED
    OK(wm_launch(plan, write_one, 1, 0, 10));
    EXPECT(wm_plan_check(plan, 0) == WM_ERROR_MISUSE);
#endif
    OK(wm_plan_destroy(plan));
}

int main() {
    skip_without_gpu();
    threads_done = (unsigned *)managed_zeros(sizeof *threads_done);
    every_kind_of_array_on_a_pool();
    every_option();
    every_way_to_launch();
    structs_of_their_first_sizes();
    misuse_is_reported();
    CUDA(cudaFree(threads_done));
}
