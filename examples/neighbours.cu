/* Neighbour lists in one pass: each particle's neighbours within a radius, as CSR. The usual way
 * searches twice, to count and then to fill. Here a thread or a warp appends what it finds. */
#include "support/device_array.h"

#include <workmem/workmem.hpp>

#include <algorithm>
#include <random>

/* Particles on a strip, sorted along it, so that each has one range of candidates. Coordinates are
 * integers, so that the CPU's distances are the GPU's. */
enum { COUNT = SIZED(1 << 20, 512), RADIUS = 1000, WIDTH = 8 * RADIUS, BLOCK = 256 };

struct particle {
    int x, y;
    int first, end; /* of the particles whose x is within RADIUS */
};

static __host__ __device__ bool are_near(particle a, particle b) {
    return (a.x - b.x) * (a.x - b.x) + (a.y - b.y) * (a.y - b.y) < RADIUS * RADIUS;
}

static __global__ void search_by_threads(const particle *particles, wm_lists_ref near) {
    const int i = (int)(blockIdx.x * BLOCK + threadIdx.x);
    const particle me = particles[i];
    wm_lists_writer<int> mine(near, i);
    for (int j = me.first; j < me.end; j++)
        if (j != i && are_near(me, particles[j]))
            mine.push(j);
}

static __global__ void search_by_warps(const particle *particles, wm_lists_ref near) {
    __shared__ int staging[BLOCK / 32][256];
    const int i = (int)(blockIdx.x * BLOCK + threadIdx.x) / 32, lane = (int)threadIdx.x % 32;
    const particle me = particles[i];
    wm_lists_warp_writer<int> ours(near, i, staging[threadIdx.x / 32]);
    for (int j = me.first + lane; j - lane < me.end; j += 32)
        ours.push_if(j < me.end && j != i && are_near(me, particles[j]), j);
}

static std::vector<particle> scatter_particles() {
    std::minstd_rand random(1); /* NOLINT(cert-msc*): the same particles in every run */
    std::vector<particle> made(COUNT);
    int x = 0, first = 0, end = 0;
    for (particle &each : made)
        each = {x += (int)(random() % 13), (int)(random() % WIDTH), 0, 0};
    for (particle &each : made) {
        while (made[first].x <= each.x - RADIUS)
            first++;
        while (end < COUNT && made[end].x < each.x + RADIUS)
            end++;
        each.first = first;
        each.end = end;
    }
    return made;
}

int main(int, char **argv) {
    example_start(argv);
    const std::vector<particle> particles = scatter_particles();
    std::vector<int> expected_offsets = {0}, expected;
    for (int i = 0; i < COUNT; i++) {
        for (int j = particles[i].first; j < particles[i].end; j++)
            if (j != i && are_near(particles[i], particles[j]))
                expected.push_back(j);
        expected_offsets.push_back((int)expected.size());
    }

    const device_array<particle> on_device(particles);
    const wm::heap heap;
    const wm::lists<int> near(heap, COUNT);
    for (const bool by_warps : {false, true}) {
        heap.reset(); /* which empties the lists */
        if (by_warps)
            LAUNCH(search_by_warps, COUNT / (BLOCK / 32), BLOCK, on_device.data(), near.ref());
        else
            LAUNCH(search_by_threads, COUNT / BLOCK, BLOCK, on_device.data(), near.ref());
        const device_array<int> offsets(COUNT + 1), neighbours(near.stats().items);
        near.to_csr(offsets.data(), neighbours.data(), neighbours.size());
        near.check();

        CHECK(offsets.to_host() == expected_offsets && neighbours.to_host() == expected);
        printf("By %s: %d particles have %zu neighbours, in the CPU's order. They take %.1f MiB, "
               "and took %.1f MiB of the heap.\n",
               by_warps ? "warps" : "threads", COUNT, neighbours.size(),
               (double)(neighbours.size() * sizeof(int)) / (1 << 20),
               (double)heap.stats().in_use_bytes / (1 << 20));
    }
    return 0;
}
