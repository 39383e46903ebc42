/* Workspace or heap? Each thread picks a region of a picture inside the kernel, and needs a table
 * of that size. Most regions are tiny, and a few are the whole picture.
 *
 * A workspace is sized before the launch, so every running thread pays for the largest region.
 * The heap gives each what it asks for. Choose a workspace when the sizes are alike. */
#include "support/example.h"

#include <workmem/workmem.hpp>

#include <vector>

enum { WIDTH = SIZED(1920, 96), HEIGHT = SIZED(1080, 54), REGIONS = SIZED(10000, 1024), CELL = 4 };
static const size_t BUDGET = SIZED(1 << 30, 4 << 20);

struct region {
    int left, top, width, height;
};

static __host__ __device__ unsigned scramble(unsigned bits) {
    bits = (bits ^ bits >> 15) * 2654435761u;
    return bits ^ bits >> 13;
}

static __host__ __device__ region pick(const unsigned char *picture, unsigned number) {
    if (number % 1000 == 999)
        return {0, 0, WIDTH, HEIGHT};
    const unsigned dice = scramble(number * 256 + picture[number]), more = scramble(dice);
    const int most = dice % 100 == 0 ? HEIGHT - CELL : SIZED(60, 12);
    const int width = CELL + 1 + (int)(dice >> 8) % most,
              height = CELL + 1 + (int)(more >> 8) % most;
    return {(int)(more % (WIDTH - width + 1)), (int)(dice % (HEIGHT - height + 1)), width, height};
}

/* Builds the region's summed-area table, and from it finds the brightest cell. */
template <class Table>
static __host__ __device__ unsigned brightest(Table table, const unsigned char *picture, region r) {
    for (int y = 0; y < r.height; y++) {
        unsigned row = 0;
        for (int x = 0; x < r.width; x++) {
            row += picture[(r.top + y) * WIDTH + r.left + x];
            table[y * r.width + x] = row + (y > 0 ? table[(y - 1) * r.width + x] : 0);
        }
    }
    unsigned best = 0;
    for (int y = CELL; y < r.height; y += CELL) {
        for (int x = CELL; x < r.width; x += CELL) {
            const int at = y * r.width + x, above = at - CELL * r.width;
            const unsigned sum = table[at] - table[at - CELL] - table[above] + table[above - CELL];
            best = sum > best ? sum : best;
        }
    }
    return best;
}

template <class Space>
__global__ void with_workspace(Space space, const unsigned char *picture, unsigned *out) {
    const unsigned number = blockIdx.x * blockDim.x + threadIdx.x;
    if (number >= REGIONS)
        return;
    WM_ENTER(space);
    out[number] = brightest(wm_thread_array<unsigned>(space, 0), picture, pick(picture, number));
}

/* With no `out`, these two only allocate and free, so that this part can be timed alone. */
static __global__ void with_heap(wm_heap_ref heap, const unsigned char *picture, unsigned *out) {
    const unsigned number = blockIdx.x * blockDim.x + threadIdx.x;
    if (number >= REGIONS)
        return;
    const region r = pick(picture, number);
    unsigned *table = wm_new_array<unsigned>(heap, (size_t)r.width * r.height);
    if (table && out)
        out[number] = brightest(table, picture, r);
    wm_delete_array(heap, table);
}

static __global__ void with_malloc(const unsigned char *picture, unsigned *out) {
    const unsigned number = blockIdx.x * blockDim.x + threadIdx.x;
    if (number >= REGIONS)
        return;
    const region r = pick(picture, number);
    auto *table = (unsigned *)malloc(sizeof(unsigned) * r.width * r.height);
    if (table && out)
        out[number] = brightest(table, picture, r);
    free(table);
}

/* The picture and the answers, on the device, and what those should be. */
struct job {
    unsigned char *picture;
    unsigned *out;
    std::vector<unsigned> expected;
};

static job prepare(void) {
    std::vector<unsigned char> picture(WIDTH * HEIGHT);
    for (unsigned i = 0; i < picture.size(); i++)
        picture[i] = (unsigned char)scramble(i + 1);
    job made = {NULL, NULL, std::vector<unsigned>(REGIONS)};
    std::vector<unsigned> table(picture.size());
    double bytes = 0;
    for (unsigned number = 0; number < REGIONS; number++) {
        const region r = pick(picture.data(), number);
        made.expected[number] = brightest(table.data(), picture.data(), r);
        bytes += (double)sizeof(unsigned) * r.width * r.height;
    }
    printf("%d regions of a %d x %d picture need %.1f MB in all, or %.0f MB if each had the room "
           "of the largest.\nThe budget is %.0f MB.\n\n",
           REGIONS, WIDTH, HEIGHT, bytes / 1e6, 4e-6 * REGIONS * WIDTH * HEIGHT, BUDGET / 1e6);
    CHECK_CUDA(cudaMalloc(&made.picture, picture.size()));
    CHECK_CUDA(cudaMalloc(&made.out, REGIONS * sizeof *made.out));
    CHECK_CUDA(cudaMemcpy(made.picture, picture.data(), picture.size(), cudaMemcpyHostToDevice));
    return made;
}

template <class Launch>
static float time_of(Launch launch, unsigned *out) {
    const example_timer timer = timer_start();
    launch(out);
    return timer_stop(timer);
}

/* Runs one way, checks it, and prints its line. */
template <class Launch>
static void report(const char *way, const job &work, bool allocates, Launch launch) {
    std::vector<unsigned> found(REGIONS);
    CHECK_CUDA(cudaMemset(work.out, 0, REGIONS * sizeof *work.out));
    if (allocates)
        launch(NULL); /* to warm up */
    const float whole = time_of(launch, work.out);
    CHECK_CUDA(
        cudaMemcpy(found.data(), work.out, REGIONS * sizeof *work.out, cudaMemcpyDeviceToHost));
    CHECK(found == work.expected);
    printf("%-26s right", way);
    if (ON_GPU)
        printf(", in %6.0f ms", whole);
    if (ON_GPU && allocates)
        printf("; allocating and freeing alone take %.2f ms", time_of(launch, NULL));
    puts("");
}

static void try_workspaces(const job &work) {
    const wm_array worst_case = WM_PER_THREAD(unsigned, HEIGHT, WIDTH);
    wm_plan_options options = WM_PLAN_OPTIONS_INIT;
    options.budget = BUDGET;
    wm_plan *refused;
    CHECK(wm_plan_create(&refused, WM_KERNEL(with_workspace), 256, &worst_case, 1, &options) ==
          WM_ERROR_NO_MEMORY);
    printf("%-26s refused:\n  %s\n", "workspace, blocks of 256", wm_last_error());

    const unsigned blocks = (REGIONS + 31) / 32;
    const wm::plan plan(WM_KERNEL(with_workspace), 32, {worst_case}, options);
    report("workspace, blocks of 32", work, false, [&](unsigned *out) {
        plan.launch(WM_KERNEL(with_workspace), blocks, 0, work.picture, out);
    });
    plan.check();
    printf("  but only %zu of its %u blocks can run at a time\n", plan.info(blocks).slot_count,
           blocks);
}

int main(int, char **argv) {
    example_start(argv);
    CHECK_CUDA(cudaDeviceSetLimit(cudaLimitMallocHeapSize, BUDGET));
    const job work = prepare();
    try_workspaces(work);

    const unsigned blocks = (REGIONS + 255) / 256;
    const wm::heap heap(BUDGET);
    report("workmem's heap", work, true,
           [&](unsigned *out) { LAUNCH(with_heap, blocks, 256, heap.ref(), work.picture, out); });
    heap.check();

    report("built-in malloc", work, true,
           [&](unsigned *out) { LAUNCH(with_malloc, blocks, 256, work.picture, out); });
    CHECK_CUDA(cudaFree(work.picture));
    CHECK_CUDA(cudaFree(work.out));
    return 0;
}
