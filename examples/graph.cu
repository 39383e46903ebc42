/* A graph that grows. Edges arrive in batches, in no order, and any thread adds one to any vertex.
 * After each batch a kernel reads the graph as it stands. At the end it is exported as sorted CSR,
 * which must be the matrix that the edges came from. */
#include "support/device_array.h"
#include "support/sparse.h"

#include <workmem/workmem.hpp>

#include <algorithm>
#include <random>

enum { BATCHES = 5, BLOCK = 256 };

static __global__ void insert(wm_lists_ref adjacent, const uint2 *edges, size_t count) {
    const size_t i = (size_t)blockIdx.x * BLOCK + threadIdx.x;
    if (i < count)
        wm_lists_push(adjacent, edges[i].x, edges[i].y);
}

/* A warp for each vertex, as a few have most of the edges. */
static __global__ void count_two_step_walks(wm_lists_ref adjacent, unsigned vertices,
                                            unsigned long long *walks) {
    const size_t vertex = ((size_t)blockIdx.x * BLOCK + threadIdx.x) / 32;
    if (vertex >= vertices)
        return;
    const wm_lists_view<const unsigned> next(adjacent, vertex);
    unsigned long long count = 0;
    for (size_t k = threadIdx.x % 32; k < next.size(); k += 32)
        count += wm_lists_size(adjacent, next[k]);
    if (count > 0)
        atomicAdd(walks, count);
}

static std::vector<uint2> shuffled_edges(const sparse_matrix &matrix) {
    std::vector<uint2> edges;
    for (unsigned row = 0; row < matrix.height; row++)
        for (unsigned k = matrix.starts[row]; k < matrix.starts[row + 1]; k++)
            edges.push_back({row, matrix.columns[k]});
    /* NOLINTNEXTLINE(cert-msc*): the same order in every run */
    std::shuffle(edges.begin(), edges.end(), std::minstd_rand(1));
    return edges;
}

static unsigned long long walks_on_cpu(const std::vector<uint2> &edges, size_t count,
                                       unsigned vertices) {
    std::vector<unsigned> degrees(vertices);
    unsigned long long walks = 0;
    for (size_t i = 0; i < count; i++)
        degrees[edges[i].x]++;
    for (size_t i = 0; i < count; i++)
        walks += degrees[edges[i].y];
    return walks;
}

static void grow(const sparse_matrix &matrix) {
    const unsigned vertices = matrix.height;
    const std::vector<uint2> edges = shuffled_edges(matrix);
    const device_array<uint2> on_device(edges);
    const wm::heap heap;
    const wm::lists<unsigned> adjacent(heap, vertices);

    for (size_t batch = 1, done = 0; batch <= BATCHES; batch++) {
        const size_t count = edges.size() * batch / BATCHES - done;
        const device_array<unsigned long long> walks(std::vector<unsigned long long>(1));
        LAUNCH(insert, count / BLOCK + 1, BLOCK, adjacent.ref(), on_device.data() + done, count);
        LAUNCH(count_two_step_walks, vertices / (BLOCK / 32) + 1, BLOCK, adjacent.ref(), vertices,
               walks.data());
        adjacent.check();
        done += count;
        const unsigned long long found = walks.to_host()[0];
        CHECK(found == walks_on_cpu(edges, done, vertices));
        printf("After batch %zu: %zu edges, %llu walks of two steps\n", batch, done, found);
    }

    const device_array<unsigned> offsets(vertices + 1), targets(edges.size());
    adjacent.to_sorted_csr(offsets.data(), targets.data(), targets.size());
    adjacent.check();
    CHECK(std::equal(matrix.starts, matrix.starts + offsets.size(), offsets.to_host().begin()));
    CHECK(std::equal(matrix.columns, matrix.columns + edges.size(), targets.to_host().begin()));
    printf("The sorted export is the matrix: %u vertices, %zu edges.\n", vertices, edges.size());
}

int main(int argc, char **argv) {
    if (argc > 2 || (argc == 2 && argv[1][0] == '-')) {
        fprintf(
            stderr,
            "usage: %s [FILE.mtx]\nGrows the graph of a Matrix Market matrix, or a random one.\n",
            argv[0]);
        return 2;
    }
    example_start(argv);
    sparse_matrix matrix;
    if (argc < 2)
        matrix = sparse_power_law(SIZED(500000, 500), 12);
    else if (!sparse_load_square(argv[1], &matrix))
        return 1;
    grow(matrix);
    sparse_free(&matrix);
    return 0;
}
