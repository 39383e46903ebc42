/* Particles are born in every cell of a grid and drift towards wells. Each cell keeps its own list,
 * made anew at every step, so nobody knows in advance how much memory they take. The heap has no
 * size, and grows with them. */
#include "support/example.h"

#include <workmem/heap.cuh>

#include <spawn.h>
#include <string>
#include <sys/wait.h>
#include <unistd.h>
#include <vector>

enum { SIDE = SIZED(256, 32), CELLS = SIDE * SIDE, STEPS = SIZED(24, 12), BORN = 4, THREADS = 64 };
enum { CELL = 1024, WELL = 16 * CELL }; /* widths */

struct particle {
    unsigned id, x, y, speed_x, speed_y; /* a speed is less than a cell */
};

struct list {
    particle *particles;
    unsigned count;
};

static __device__ particle born(unsigned id, unsigned cell) {
    const unsigned random = id * 0x9e3779b1u;
    return {id, cell % SIDE * CELL, cell / SIDE * CELL, random >> 22, (random >> 12) % CELL};
}

static __device__ particle moved(particle p) {
    p.x = p.x % WELL < WELL / 2 ? p.x + p.speed_x : p.x - p.speed_x;
    p.y = p.y % WELL < WELL / 2 ? p.y + p.speed_y : p.y - p.speed_y;
    return p;
}

/* Counts the particles that move into `cell`, and stores them if `to` is given. */
static __device__ unsigned gather(const list *lists, unsigned cell, particle *to) {
    unsigned count = 0;
    for (unsigned near = 0; near < 9; near++) {
        const list from = lists[(cell + CELLS + (near / 3 - 1) * SIDE + near % 3 - 1) % CELLS];
        for (unsigned i = 0; i < from.count; i++) {
            const particle p = moved(from.particles[i]);
            const bool arrives = p.y / CELL * SIDE + p.x / CELL == cell;
            if (arrives && to)
                to[count] = p;
            count += arrives;
        }
    }
    return count;
}

static __global__ void advance(wm_heap_ref heap, const list *now, list *next, unsigned step) {
    const unsigned cell = blockIdx.x * blockDim.x + threadIdx.x;
    const unsigned count = BORN + gather(now, cell, nullptr);
    particle *particles = (particle *)wm_malloc(heap, count * sizeof *particles);
    next[cell] = {particles, particles ? count : 0};
    if (!particles)
        return;
    for (unsigned i = 0; i < BORN; i++)
        particles[i] = born((step * CELLS + cell) * BORN + i, cell);
    gather(now, cell, particles + BORN);
}

static __global__ void release(wm_heap_ref heap, const list *lists) {
    wm_free(heap, lists[blockIdx.x * blockDim.x + threadIdx.x].particles);
}

static __global__ void count_sightings(const list *lists, unsigned *seen) {
    const list mine = lists[blockIdx.x * blockDim.x + threadIdx.x];
    for (unsigned i = 0; i < mine.count; i++)
        atomicAdd(&seen[mine.particles[i].id], 1);
}

/* Every particle that was born is in one list, once, and nothing else is allocated. */
static void check_particles(wm_heap *heap, const list *lists) {
    wm_heap_stats stats = WM_HEAP_STATS_INIT;
    CHECK_WM(wm_heap_get_stats(heap, &stats, 0));
    CHECK(stats.allocations == CELLS);

    std::vector<unsigned> seen((size_t)STEPS * CELLS * BORN);
    const size_t bytes = seen.size() * sizeof seen[0];
    unsigned *on_card;
    CHECK_CUDA(cudaMalloc(&on_card, bytes));
    CHECK_CUDA(cudaMemset(on_card, 0, bytes));
    LAUNCH(count_sightings, CELLS / THREADS, THREADS, lists, on_card);
    CHECK_CUDA(cudaMemcpy(seen.data(), on_card, bytes, cudaMemcpyDeviceToHost));
    CHECK_CUDA(cudaFree(on_card));
    for (const unsigned times : seen)
        CHECK(times == 1);
    printf("All %zu particles are there after %d steps, in %.1f MiB of a heap of %zu MiB.\n",
           seen.size(), STEPS, (double)stats.in_use_bytes / (1 << 20), stats.capacity_bytes >> 20);
}

/* Writes NAME.json, and runs `workmem map NAME.json -o NAME.svg`. */
static void draw(wm_heap *heap, const std::string &name) {
    const std::string dump = name + ".json", picture = name + ".svg";
    CHECK_WM(wm_heap_dump(heap, dump.c_str(), 0));
    const char *words[] = {WORKMEM_COMMAND, "map", dump.c_str(), "-o", picture.c_str(), nullptr};
    pid_t child;
    int status;
    if (posix_spawn(&child, words[0], nullptr, nullptr, (char **)words, environ) != 0) {
        printf("There is no %s to draw %s with.\n", words[0], dump.c_str());
        return;
    }
    CHECK(waitpid(child, &status, 0) == child && status == 0);
    printf("The heap's picture is %s.\n", picture.c_str());
}

int main(int, char **argv) {
    example_start(argv);
    wm_heap *heap;
    CHECK_WM(wm_heap_create_auto(&heap, NULL));

    list *lists;
    CHECK_CUDA(cudaMalloc(&lists, sizeof *lists * 2 * CELLS));
    CHECK_CUDA(cudaMemset(lists, 0, sizeof *lists * 2 * CELLS));
    list *now = lists, *next = lists + CELLS;
    for (unsigned step = 0; step < STEPS; step++) {
        LAUNCH(advance, CELLS / THREADS, THREADS, wm_heap_get_ref(heap), now, next, step);
        LAUNCH(release, CELLS / THREADS, THREADS, wm_heap_get_ref(heap), now);
        std::swap(now, next);
    }
    CHECK_WM(wm_heap_check(heap, 0));
    CHECK_WM(wm_heap_trim(heap, 0));
    check_particles(heap, now);
    draw(heap, argv[0]);

    CHECK_WM(wm_heap_destroy(heap));
    CHECK_CUDA(cudaFree(lists));
    return 0;
}
