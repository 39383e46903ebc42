/* Squares a sparse matrix in one pass:   spgemm [FILE.mtx]
 *
 * The length of a row of A x A is known only once the row has been computed. So GPU libraries go
 * over the matrix twice, or take memory for every product. Here a block works out a row, takes
 * just the memory that it needs from a heap with no size, and leaves it there, sorted by column.
 * A scan of the lengths and one copy then give compressed rows (CSR).
 *
 * The accumulator is a tree of 32-bit masks, each level resolving five more bits of the column.
 * Every set bit has one cell on the level below, in order, so counting the bits of a level gives
 * the size of the next. The count for the last is the row's length, and a bit's rank there is its
 * entry's place. Nothing is hashed or sorted. The levels go in a workspace, and in the heap once
 * they outgrow it. */
#include "support/example.h"
#include "support/sparse.h"

#include <cub/device/device_scan.cuh>
#include <workmem/workmem.cuh>

/* A row of the product: one allocation, of `length` values and then as many columns. */
struct product_row {
    double *values;
    unsigned length;
};

/* All of them. The lengths are 64 bits wide so that their sum cannot wrap. */
struct product_rows {
    double **values;
    size_t
        *sums; /* each row's length, and after the scan the sum of those before; then the total */
};

/* `before` is the sum of the earlier cells' weights. In the tree, `word` is a mask and weighs its
 * set bits. In the links, it is where a row of A starts, and weighs that row's length. */
struct __align__(8) cell {
    unsigned word, before;
};

/* The rows for a launch, and where it puts those with more products than it should take on. */
struct row_lists {
    const unsigned *todo; /* the count, then the rows; NULL for all */
    unsigned *deferred;
    unsigned most_products;
};

/* CUDA's own malloc under the same names, to run the same kernel on it. */
struct builtin_heap {};

static __device__ void *wm_block_malloc(builtin_heap, size_t bytes) {
    __shared__ void *memory;
    __syncthreads();
    if (threadIdx.x == 0)
        memory = malloc(bytes);
    __syncthreads();
    return memory;
}

static __device__ void wm_free(builtin_heap, void *memory) {
    free(memory);
}

static __device__ void wm_block_free(builtin_heap, void *memory) {
    __syncthreads();
    if (threadIdx.x == 0)
        free(memory);
}

/* The block sets `before` in each cell, and gets the total weight. */
template <class Weigh>
static __device__ unsigned sum_weights(cell *cells, unsigned count, Weigh weigh) {
    __shared__ unsigned warp_sums[32];
    const unsigned lane = threadIdx.x % 32, warp = threadIdx.x / 32;
    const auto running_sum = [lane](unsigned sum) {
        for (unsigned by = 1; by < 32; by *= 2) {
            const unsigned below = __shfl_up_sync(~0U, sum, by);
            sum += lane >= by ? below : 0;
        }
        return sum;
    };
    unsigned total = 0;
    for (unsigned i = threadIdx.x; i - threadIdx.x < count; i += blockDim.x) {
        const unsigned weight = i < count ? weigh(i) : 0, in_warp = running_sum(weight);
        if (lane == 31)
            warp_sums[warp] = in_warp;
        __syncthreads();
        const unsigned warps = running_sum(lane < blockDim.x / 32 ? warp_sums[lane] : 0);
        const unsigned earlier_warps = __shfl_sync(~0U, warps, (int)warp) - warp_sums[warp];
        if (i < count)
            cells[i].before = total + earlier_warps + in_warp - weight;
        total += __shfl_sync(~0U, warps, 31);
        __syncthreads();
    }
    return total;
}

/* Shares the row's products evenly among the block: visit(link, entry of A that it multiplies). */
template <class Visit>
static __device__ void for_each_product(const cell *links, unsigned link_count, unsigned products,
                                        Visit visit) {
    unsigned link = 0;
    for (unsigned product = threadIdx.x; product < products; product += blockDim.x) {
        for (unsigned end = link_count; end - link > 1;) { /* a binary search for its link */
            const unsigned middle = (link + end) / 2;
            (links[middle].before <= product ? link : end) = middle;
        }
        visit(link, links[link].word + product - links[link].before);
    }
    __syncthreads();
}

/* The bit that stands for `column` on a level that has `below` more under it. */
static __device__ unsigned bit_of(unsigned column, unsigned below) {
    return 1U << (column >> 5 * below & 31);
}

/* The cell of `column` on level `depth` of `levels`; past the last, its place in the row. */
static __device__ unsigned descend(cell *const *tree, unsigned levels, unsigned depth,
                                   unsigned column) {
    unsigned at = column >> 5 * levels;
    for (unsigned level = 0; level < depth; level++) {
        const cell node = tree[level][at];
        at = node.before + __popc(node.word & (bit_of(column, levels - 1 - level) - 1));
    }
    return at;
}

/* One block's work on one row. A call that was not inlined would put it in local memory. */
template <class Heap>
struct row_builder {
    const Heap &heap;
    cell *on_chip;
    unsigned room;     /* cells left there */
    cell **arrays;     /* in shared memory: the links, then the tree's levels */
    unsigned count;    /* of arrays */
    unsigned borrowed; /* a mask of those that came from the heap */

    /* Adds a zeroed array: on chip if there is room, else from the heap. NULL if that is full. */
    __device__ __forceinline__ cell *add_array(unsigned cells) {
        cell *array = on_chip;
        if (cells <= room) {
            on_chip += cells;
            room -= cells;
        } else {
            array = (cell *)wm_block_malloc(heap, cells * sizeof(cell));
            if (!array)
                return NULL;
            borrowed |= 1U << count;
        }
        for (unsigned i = threadIdx.x; i < cells; i += blockDim.x)
            array[i].word = 0;
        if (threadIdx.x == 0)
            arrays[count] = array;
        count++;
        __syncthreads();
        return array;
    }

    __device__ void release() {
        for (; borrowed; borrowed &= borrowed - 1)
            wm_block_free(heap, arrays[__ffs(borrowed) - 1]);
        __syncthreads();
    }
};

/* False if the row is for a larger block. If the heap is full, `result` is left as it was. */
template <class Heap>
static __device__ __forceinline__ bool build_row(row_builder<Heap> &builder, const sparse_matrix &a,
                                                 unsigned row, unsigned most_products,
                                                 product_row *result) {
    const unsigned first = a.starts[row], link_count = a.starts[row + 1] - first;
    if (link_count > most_products)
        return false;
    cell *links = builder.add_array(link_count); /* one for each entry of this row of A */
    if (!links)
        return true;
    const unsigned products = sum_weights(links, link_count, [&](unsigned link) {
        const unsigned other = a.columns[first + link];
        links[link].word = a.starts[other];
        return a.starts[other + 1] - a.starts[other];
    });
    if (products == 0 || products > most_products)
        return products == 0;

    unsigned levels = 1; /* enough for the root to be short */
    while (a.width >> 5 * levels > 2 * blockDim.x)
        levels++;
    cell *const *tree = builder.arrays + 1;
    unsigned length = (a.width >> 5 * levels) + 1;
    for (unsigned level = 0; level < levels; level++) {
        cell *nodes = builder.add_array(length);
        if (!nodes)
            return true;
        for_each_product(links, link_count, products, [&](unsigned, unsigned entry) {
            const unsigned column = a.columns[entry], at = descend(tree, levels, level, column);
            atomicOr(&nodes[at].word, bit_of(column, levels - 1 - level));
        });
        length = sum_weights(nodes, length, [&](unsigned i) { return __popc(nodes[i].word); });
    }

    double *values =
        (double *)wm_block_malloc(builder.heap, length * (sizeof(double) + sizeof(unsigned)));
    if (!values)
        return true;
    unsigned *columns = (unsigned *)(values + length);
    for (unsigned i = threadIdx.x; i < length; i += blockDim.x)
        values[i] = 0;
    __syncthreads();
    for_each_product(links, link_count, products, [&](unsigned link, unsigned entry) {
        const unsigned column = a.columns[entry], at = descend(tree, levels, levels, column);
        columns[at] = column;
        atomicAdd(&values[at], a.values[first + link] * a.values[entry]);
    });
    *result = {values, length};
    return true;
}

template <class Space, class Heap>
static __global__ void __launch_bounds__(512, 2)
    square_rows(Space space, Heap heap, sparse_matrix a, row_lists lists, product_rows rows) {
    WM_ENTER(space);
    const auto on_chip = wm_block_array<cell>(space, 0);
    __shared__ cell *arrays[1 + 6]; /* six levels reach past any column */
    const unsigned count = lists.todo ? lists.todo[0] : a.height;
    for (unsigned i = blockIdx.x; i < count; i += gridDim.x) {
        const unsigned row = lists.todo ? lists.todo[1 + i] : i;
        row_builder<Heap> builder = {heap, on_chip.data(), (unsigned)on_chip.size(), arrays, 0, 0};
        product_row result = {NULL, 0};
        const bool taken = build_row(builder, a, row, lists.most_products, &result);
        builder.release();
        if (threadIdx.x == 0 && taken) {
            rows.values[row] = result.values;
            rows.sums[row] = result.length;
        }
        if (threadIdx.x == 0 && !taken)
            lists.deferred[1 + atomicAdd(lists.deferred, 1)] = row;
    }
}

/* The row that holds `entry`, which is one of rows `first` to `last`. */
static __device__ unsigned row_of(const unsigned *starts, unsigned first, unsigned last,
                                  unsigned entry) {
    while (first < last) {
        const unsigned middle = (first + last + 1) / 2;
        starts[middle] <= entry ? first = middle : last = middle - 1;
    }
    return first;
}

struct add {
    __device__ size_t operator()(size_t a, size_t b) const {
        return a + b;
    }
};

static __global__ void set_starts(product_rows rows, sparse_matrix product) {
    const unsigned row = blockIdx.x * blockDim.x + threadIdx.x;
    if (row <= product.height)
        product.starts[row] = rows.sums[row];
}

enum { BLOCK = 256, CHUNK = 16 * BLOCK };

/* A block copies a chunk of entries, so that long rows are shared out as short ones are. */
static __global__ void copy_rows(product_rows rows, sparse_matrix product, unsigned entries) {
    __shared__ unsigned span[2];
    const unsigned first = blockIdx.x * CHUNK, count = min(entries - first, (unsigned)CHUNK);
    if (threadIdx.x < 2)
        span[threadIdx.x] =
            row_of(product.starts, 0, product.height - 1, first + threadIdx.x * (count - 1));
    __syncthreads();
    for (unsigned i = threadIdx.x; i < count; i += BLOCK) {
        const unsigned entry = first + i, row = row_of(product.starts, span[0], span[1], entry);
        const unsigned start = product.starts[row], length = product.starts[row + 1] - start;
        const double *values = rows.values[row];
        const double value = values[entry - start];
        product.columns[entry] = ((const unsigned *)(values + length))[entry - start];
        product.values[entry] = value;
    }
}

template <class Heap>
static __global__ void free_rows(Heap heap, product_rows rows, unsigned height) {
    const unsigned row = blockIdx.x * blockDim.x + threadIdx.x;
    if (row < height)
        wm_free(heap, rows.values[row]);
}

template <class T>
static T *on_device(size_t count, const T *from = NULL) {
    T *array;
    CHECK_CUDA(cudaMalloc(&array, (count + 1) * sizeof(T)));
    if (from)
        CHECK_CUDA(cudaMemcpy(array, from, count * sizeof(T), cudaMemcpyHostToDevice));
    return array;
}

/* Release with free_on_device. */
static sparse_matrix copy_to_device(const sparse_matrix &from) {
    const unsigned entries = from.starts[from.height];
    return {from.height, from.width, on_device(from.height + 1, from.starts),
            on_device(entries, from.columns), on_device(entries, from.values)};
}

/* Release with sparse_free. */
static sparse_matrix copy_to_host(const sparse_matrix &from, unsigned entries) {
    const sparse_matrix to = sparse_allocate(from.height, from.width, entries);
    CHECK_CUDA(cudaMemcpy(to.starts, from.starts, (from.height + 1) * sizeof *to.starts,
                          cudaMemcpyDeviceToHost));
    CHECK_CUDA(
        cudaMemcpy(to.columns, from.columns, entries * sizeof *to.columns, cudaMemcpyDeviceToHost));
    CHECK_CUDA(
        cudaMemcpy(to.values, from.values, entries * sizeof *to.values, cudaMemcpyDeviceToHost));
    return to;
}

static void free_on_device(const sparse_matrix &matrix) {
    CHECK_CUDA(cudaFree(matrix.starts));
    CHECK_CUDA(cudaFree(matrix.columns));
    CHECK_CUDA(cudaFree(matrix.values));
}

/* Every row starts with one warp, and moves up to a larger block if it has too many products. */
enum { TIERS = 3 };
static const struct {
    unsigned threads, most_products, cells;
} tiers[TIERS] = {{32, 256, 576}, {128, 2048, 3200}, {512, ~0U, 8000}};

/* All that squaring a matrix needs besides the heap. */
template <class Heap>
struct squaring {
    sparse_matrix a, product = {}; /* on the device; `a` is the caller's */
    size_t entries = 0;            /* of the product */
    product_rows rows;
    unsigned *lists[TIERS - 1];
    wm_plan *plans[TIERS];
    char *scan_scratch = NULL;
    size_t scan_bytes = 0;

    explicit squaring(const sparse_matrix &a)
        : a(a), product{a.height, a.width, on_device<unsigned>(a.height + 1), NULL, NULL},
          rows{on_device<double *>(a.height), on_device<size_t>(a.height + 1)} {
        for (unsigned *&list : lists)
            list = on_device<unsigned>(1 + a.height);
        for (int i = 0; i < TIERS; i++) {
            const wm_array cells = WM_PER_BLOCK(cell, tiers[i].cells);
            CHECK_WM(wm_plan_create(&plans[i], WM_KERNEL(square_rows, Heap), tiers[i].threads,
                                    &cells, 1, NULL));
        }
        CHECK_CUDA(cudaMemsetAsync(rows.sums + a.height, 0, sizeof *rows.sums));
        scan(); /* With no scratch, it only says how much it needs. */
        scan_scratch = on_device<char>(scan_bytes);
    }

    ~squaring() {
        for (wm_plan *plan : plans)
            CHECK_WM(wm_plan_destroy(plan));
        for (unsigned *list : lists)
            CHECK_CUDA(cudaFree(list));
        CHECK_CUDA(cudaFree(scan_scratch));
        CHECK_CUDA(cudaFree(rows.values));
        CHECK_CUDA(cudaFree(rows.sums));
        free_on_device(product);
    }

    void build_rows(Heap heap) const {
        for (unsigned *list : lists)
            CHECK_CUDA(cudaMemsetAsync(list, 0, sizeof *list));
        for (int i = 0; i < TIERS; i++) {
            const unsigned blocks = min(a.height + 1, SIZED(1U << 21, 2048U) / tiers[i].threads);
            const row_lists work = {i > 0 ? lists[i - 1] : NULL, i < TIERS - 1 ? lists[i] : NULL,
                                    tiers[i].most_products};
            CHECK_WM(
                wm_launch(plans[i], WM_KERNEL(square_rows, Heap), blocks, 0, heap, a, work, rows));
        }
    }

    void scan() {
        CHECK_CUDA(cub::DeviceScan::ExclusiveScan(scan_scratch, scan_bytes, rows.sums, rows.sums,
                                                  add(), (size_t)0, (int)a.height + 1, 0));
    }

    /* Sets the product's starts, and allocates the rest of it unless the last run's will do. */
    void size_product() {
        scan();
        LAUNCH(set_starts, a.height / BLOCK + 1, BLOCK, rows, product);
        const size_t before = entries;
        CHECK_CUDA(
            cudaMemcpy(&entries, rows.sums + a.height, sizeof entries, cudaMemcpyDeviceToHost));
        if (entries > UINT_MAX)
            example_fail("the product has more than 2^32 entries", __FILE__, __LINE__);
        if (entries > before) {
            free_on_device({0, 0, NULL, product.columns, product.values});
            product.columns = on_device<unsigned>(entries);
            product.values = on_device<double>(entries);
        }
    }

    /* Leaves the square in `product`, and the heap empty. */
    void run(Heap heap) {
        build_rows(heap);
        size_product();
        if (entries > 0)
            LAUNCH(copy_rows, (entries - 1) / CHUNK + 1, BLOCK, rows, product, (unsigned)entries);
        LAUNCH(free_rows<Heap>, a.height / BLOCK + 1, BLOCK, heap, rows, a.height);
    }

    float timed_run(Heap heap) {
        const example_timer timer = timer_start();
        run(heap);
        return timer_stop(timer);
    }

    /* Compares the product with the CPU's. */
    bool is_right(const sparse_matrix &a_on_host, long double *norm = NULL) const {
        sparse_matrix found = copy_to_host(product, entries);
        const bool right = sparse_is_square_of(&found, &a_on_host);
        if (norm)
            *norm = sparse_frobenius_norm(&found);
        sparse_free(&found);
        return right;
    }
};

#ifndef SPGEMM_WITHOUT_MAIN /* the benchmark includes this file */

/* That heap needs its size beforehand, so it is given twice what ours turned out to need. */
static float time_builtin_malloc(const sparse_matrix &a, const sparse_matrix &on_gpu,
                                 size_t heap_bytes) {
    CHECK_CUDA(cudaDeviceSetLimit(cudaLimitMallocHeapSize, 2 * heap_bytes + (64 << 20)));
    squaring<builtin_heap> job(on_gpu);
    job.run({});
    const float milliseconds = job.timed_run({});
    CHECK(job.is_right(a));
    return milliseconds;
}

static void square_and_report(const sparse_matrix &a) {
    const sparse_matrix on_gpu = copy_to_device(a);
    squaring<wm_heap_ref> job(on_gpu);
    wm_heap *heap;
    CHECK_WM(wm_heap_create_auto(&heap, NULL));
    job.run(wm_heap_get_ref(heap));
    const float milliseconds = ON_GPU ? job.timed_run(wm_heap_get_ref(heap)) : 0;

    wm_heap_stats stats = WM_HEAP_STATS_INIT;
    CHECK_WM(wm_heap_check(heap, 0));
    CHECK_WM(wm_heap_check_leaks(heap, 0));
    CHECK_WM(wm_heap_get_stats(heap, &stats, 0));
    CHECK_WM(wm_heap_destroy(heap));
    long double norm;
    CHECK(job.is_right(a, &norm));
    printf("A x A: %zu entries, Frobenius norm %.9Le; the CPU agrees\n", job.entries, norm);
    printf("The heap grew to %zu MiB\n", stats.capacity_bytes >> 20);
    if (ON_GPU)
        printf("A second run takes %.3f ms on workmem's heap, %.3f ms on the built-in malloc\n",
               milliseconds, time_builtin_malloc(a, on_gpu, stats.capacity_bytes));
    free_on_device(on_gpu);
}

int main(int argc, char **argv) {
    if (argc > 2 || (argc == 2 && argv[1][0] == '-')) {
        fprintf(stderr, "usage: %s [FILE.mtx]\nSquares a Matrix Market matrix, or a random one.\n",
                argv[0]);
        return 2;
    }
    example_start(argv);
    sparse_matrix a;
    if (argc < 2)
        a = sparse_power_law(SIZED(100000, 2000), 4);
    else if (!sparse_load_square(argv[1], &a))
        return 1;
    printf("A: %u rows, %u entries\n", a.height, a.starts[a.height]);
    square_and_report(a);
    sparse_free(&a);
    return 0;
}

#endif
