/* Squares a sparse matrix in one pass:   spgemm [FILE.mtx]
 *
 * The length of a row of A x A is known only once the row has been computed. So GPU libraries go
 * over the matrix twice, or take memory for every product. Here a block works out a row, takes
 * just the memory that it needs from the heap, and leaves it there, sorted by column.
 *
 * The accumulator is a tree of 32-bit masks, each level resolving five more bits of the column.
 * Every set bit has one cell on the level below, in order, so counting the bits of a level gives
 * the size of the next. The count for the last is the row's length, and a bit's rank there is its
 * entry's place. Nothing is hashed or sorted. The levels go in a workspace, and in the heap once
 * they outgrow it. */
#include "support/example.h"
#include "support/sparse.h"

#include <workmem/workmem.cuh>

/* A row of the product: one allocation, of `length` values and then as many columns. */
struct product_row {
    double *values;
    unsigned length;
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

/* One block's work on one row. */
template <class Heap>
struct row_builder {
    const Heap &heap;
    cell *on_chip;
    unsigned room;     /* cells left there */
    cell **arrays;     /* in shared memory: the links, then the tree's levels */
    unsigned count;    /* of arrays */
    unsigned borrowed; /* a mask of those that came from the heap */

    /* Adds a zeroed array: on chip if there is room, else from the heap. NULL if that is full. */
    __device__ cell *add_array(unsigned cells) {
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
static __device__ bool build_row(row_builder<Heap> &builder, const sparse_matrix &a, unsigned row,
                                 unsigned most_products, product_row *result) {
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
    square_rows(Space space, Heap heap, sparse_matrix a, row_lists lists, product_row *rows) {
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
        if (threadIdx.x == 0 && taken)
            rows[row] = result;
        if (threadIdx.x == 0 && !taken)
            lists.deferred[1 + atomicAdd(lists.deferred, 1)] = row;
    }
}

/* Moves the rows into `product`, whose starts are set, and frees them. */
template <class Heap>
static __global__ void collect_rows(Heap heap, const product_row *rows, sparse_matrix product) {
    for (unsigned row = blockIdx.x; row < product.height; row += gridDim.x) {
        const product_row from = rows[row];
        for (unsigned i = threadIdx.x; i < from.length; i += blockDim.x) {
            product.values[product.starts[row] + i] = from.values[i];
            product.columns[product.starts[row] + i] = ((unsigned *)(from.values + from.length))[i];
        }
        wm_block_free(heap, from.values);
    }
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
    sparse_matrix a; /* on the device */
    product_row *rows;
    unsigned *lists[TIERS - 1];
    wm_plan *plans[TIERS];

    explicit squaring(const sparse_matrix &on_host)
        : a(copy_to_device(on_host)), rows(on_device<product_row>(a.height)) {
        for (unsigned *&list : lists)
            list = on_device<unsigned>(1 + a.height);
        for (int i = 0; i < TIERS; i++) {
            const wm_array cells = WM_PER_BLOCK(cell, tiers[i].cells);
            CHECK_WM(wm_plan_create(&plans[i], WM_KERNEL(square_rows, Heap), tiers[i].threads,
                                    &cells, 1, NULL));
        }
    }

    ~squaring() {
        for (wm_plan *plan : plans)
            CHECK_WM(wm_plan_destroy(plan));
        for (unsigned *list : lists)
            CHECK_CUDA(cudaFree(list));
        CHECK_CUDA(cudaFree(rows));
        free_on_device(a);
    }

    void launch(Heap heap) const {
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

    /* Empties the heap into a matrix on the host. Release that with sparse_free. */
    sparse_matrix collect(Heap heap) const {
        product_row *found = new product_row[a.height];
        CHECK_CUDA(cudaMemcpy(found, rows, a.height * sizeof *rows, cudaMemcpyDeviceToHost));
        size_t entries = 0;
        for (unsigned row = 0; row < a.height; row++)
            entries += found[row].length;
        if (entries > UINT_MAX)
            example_fail("the product has more than 2^32 entries", __FILE__, __LINE__);
        sparse_matrix product = sparse_allocate(a.height, a.width, entries);
        for (unsigned row = 0; row < a.height; row++)
            product.starts[row + 1] = product.starts[row] + found[row].length;
        delete[] found;

        const sparse_matrix twin = copy_to_device(product);
        LAUNCH(collect_rows<Heap>, SIZED(8192, 8), 32, heap, rows, twin);
        CHECK_CUDA(cudaMemcpy(product.values, twin.values, entries * sizeof(double),
                              cudaMemcpyDeviceToHost));
        CHECK_CUDA(cudaMemcpy(product.columns, twin.columns, entries * sizeof(unsigned),
                              cudaMemcpyDeviceToHost));
        free_on_device(twin);
        return product;
    }
};

/* Does work(heap) in heaps that grow by `percent` until one is enough; gives that one and its size.
 * The search also ends when the device is too small for the next. */
template <class Work>
static wm_heap *in_a_heap_that_fits(size_t *bytes, size_t percent, Work work) {
    for (;; *bytes += *bytes * percent / 100) {
        wm_heap *heap;
        CHECK_WM(wm_heap_create(&heap, *bytes, NULL));
        work(heap);
        const wm_status status = wm_heap_check(heap, 0);
        if (status != WM_ERROR_NO_MEMORY) {
            CHECK_WM(status);
            return heap;
        }
        CHECK_WM(wm_heap_destroy(heap));
    }
}

#ifndef SPGEMM_WITHOUT_MAIN /* the benchmark includes this file */

static float time_builtin_malloc(const sparse_matrix &a, size_t heap_bytes) {
    CHECK_CUDA(cudaDeviceSetLimit(cudaLimitMallocHeapSize, 2 * heap_bytes + (64 << 20)));
    const squaring<builtin_heap> job(a);
    float milliseconds = 0;
    for (int run = 0; run < 2; run++) { /* the first warms up */
        const example_timer timer = timer_start();
        job.launch({});
        milliseconds = timer_stop(timer);
        sparse_matrix product = job.collect({});
        CHECK(sparse_is_square_of(&product, &a));
        sparse_free(&product);
    }
    return milliseconds;
}

static void square_and_report(const sparse_matrix &a) {
    const squaring<wm_heap_ref> job(a);
    size_t heap_bytes = 8 << 20;
    float milliseconds = 0;
    wm_heap *heap = in_a_heap_that_fits(&heap_bytes, 100, [&](wm_heap *heap) {
        for (int run = 0; run < SIZED(2, 1); run++) { /* the first warms up */
            CHECK_WM(wm_heap_reset(heap, 0));
            const example_timer timer = timer_start();
            job.launch(wm_heap_get_ref(heap));
            milliseconds = timer_stop(timer);
        }
    });
    sparse_matrix product = job.collect(wm_heap_get_ref(heap));
    CHECK_WM(wm_heap_check_leaks(heap, 0));
    CHECK_WM(wm_heap_destroy(heap));
    CHECK(sparse_is_square_of(&product, &a));
    printf("A x A: %u entries, Frobenius norm %.9Le; the CPU agrees\n", product.starts[a.height],
           sparse_frobenius_norm(&product));
    sparse_free(&product);
    if (ON_GPU)
        printf("%.3f ms on workmem's heap, %.3f ms on the built-in malloc\n", milliseconds,
               time_builtin_malloc(a, heap_bytes));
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
