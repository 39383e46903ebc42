/* Particles are born in every cell of a grid and drift towards wells. Each cell keeps its own list,
 * made anew at every step, so nobody knows in advance how much memory they take. The heap has no
 * size, and grows with them. */
#include "support/device_array.h"

#include <workmem/workmem.hpp>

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

static __device__ particle born(unsigned id, unsigned cell) {
    const unsigned random = id * 0x9e3779b1u;
    return {id, cell % SIDE * CELL, cell / SIDE * CELL, random >> 22, (random >> 12) % CELL};
}

static __device__ particle moved(particle p) {
    p.x = p.x % WELL < WELL / 2 ? p.x + p.speed_x : p.x - p.speed_x;
    p.y = p.y % WELL < WELL / 2 ? p.y + p.speed_y : p.y - p.speed_y;
    return p;
}

static __global__ void advance(wm_lists_ref now, wm_lists_ref next, unsigned step) {
    const unsigned cell = blockIdx.x * blockDim.x + threadIdx.x;
    wm_lists_writer<particle> mine(next, cell);
    for (unsigned i = 0; i < BORN; i++)
        mine.push(born((step * CELLS + cell) * BORN + i, cell));
    for (unsigned near = 0; near < 9; near++) {
        const unsigned from = (cell + CELLS + (near / 3 - 1) * SIDE + near % 3 - 1) % CELLS;
        for (const particle &before : wm_lists_view<const particle>(now, from)) {
            const particle p = moved(before);
            if (p.y / CELL * SIDE + p.x / CELL == cell)
                mine.push(p);
        }
    }
}

static __global__ void count_sightings(wm_lists_ref lists, unsigned *seen) {
    for (const particle &p : wm_lists_view<particle>(lists, blockIdx.x * blockDim.x + threadIdx.x))
        atomicAdd(&seen[p.id], 1);
}

/* Every particle that was born is in one list, once. */
static void check_particles(const wm::heap &heap, const wm::lists<particle> &lists) {
    const device_array<unsigned> seen(std::vector<unsigned>((size_t)STEPS * CELLS * BORN));
    LAUNCH(count_sightings, CELLS / THREADS, THREADS, lists.ref(), seen.data());
    for (const unsigned times : seen.to_host())
        CHECK(times == 1);
    const wm_heap_stats stats = heap.stats();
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
    const wm::heap heap;
    wm::lists<particle> now(heap, CELLS), next(heap, CELLS);
    for (unsigned step = 0; step < STEPS; step++) {
        LAUNCH(advance, CELLS / THREADS, THREADS, now.ref(), next.ref(), step);
        now.reset();
        std::swap(now, next);
    }
    heap.check();
    wm::check(wm_heap_trim(heap, 0));
    check_particles(heap, now);
    draw(heap, argv[0]);
    return 0;
}
