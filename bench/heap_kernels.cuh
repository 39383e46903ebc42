/* The work of the heap cases, for any allocator. Live allocations are stamped and read back, so
 * that an overlap shows. */
#ifndef WORKMEM_BENCH_HEAP_KERNELS_CUH
#define WORKMEM_BENCH_HEAP_KERNELS_CUH

#include "mix.cuh"

struct totals {
    unsigned long long nulls, damaged, bytes;
};

static __device__ totals counts;

/* One size if low == high. Else both are powers of two, and each doubling is equally likely. */
struct sizes {
    uint32_t low, high;

    __device__ uint32_t of(uint32_t id) const {
        if (low == high)
            return low;
        const uint32_t random = mix(id);
        const uint32_t base = low << (random >> 24) % (__clz((int)low) - __clz((int)high));
        return (base + (random & (base - 1))) & ~3u;
    }

    double mean() const {
        return low == high ? low : 1.5 * (high - low) / (__builtin_clz(low) - __builtin_clz(high));
    }
};

template <typename Heap>
static __global__ void allocate(Heap heap, void **pointers, uint32_t first, uint32_t end,
                                sizes size) {
    const uint32_t i = first + thread_id();
    if (i < end)
        pointers[i] = heap.take(size.of(i));
}

/* Thread i frees allocation (i * stride) % count, where a stride above 1 needs a power of two. */
template <typename Heap>
static __global__ void release(Heap heap, void **pointers, uint32_t count, uint32_t stride) {
    const uint32_t i = stride == 1 ? thread_id() : thread_id() * stride & (count - 1);
    if (thread_id() < count && pointers[i])
        heap.give(pointers[i]);
}

template <typename Heap>
static __global__ void release_nine_in_ten(Heap heap, void **pointers, uint32_t count) {
    const uint32_t i = thread_id();
    if (i < count && pointers[i] && mix(~i) % 10) {
        heap.give(pointers[i]);
        pointers[i] = nullptr;
    }
}

/* Leaves free slots in the slabs of the sizes below `limit`. */
template <typename Heap>
static __global__ void release_half_below(Heap heap, void **pointers, uint32_t count, sizes size,
                                          uint32_t limit) {
    const uint32_t i = thread_id();
    if (i < count && pointers[i] && size.of(i) < limit && mix(~i) % 2)
        heap.give(pointers[i]);
}

/* Stamps, or reads back, every 16th byte of an allocation: past its first 16 KiB, every 1,024th. */
static __global__ void visit(void **pointers, uint32_t first, uint32_t end, sizes size,
                             bool stamp) {
    const uint32_t i = first + thread_id();
    if (i >= end)
        return;
    if (!stamp)
        atomicAdd(pointers[i] ? &counts.bytes : &counts.nulls, pointers[i] ? size.of(i) : 1);
    const size_t start = (size_t)pointers[i], stop = start ? start + size.of(i) / 4 * 4 : 0;
    bool damaged = false;
    for (size_t at = start; at < stop; at = at - start < 16384 ? at + 16 : (at | 1023) + 1) {
        if (stamp)
            *(uint32_t *)at = i;
        else
            damaged |= *(uint32_t *)at != i;
    }
    if (damaged)
        atomicAdd(&counts.damaged, 1);
}

/* Each thread makes 16 allocations, and keeps the last two alive. */
template <typename Heap>
static __global__ void churn(Heap heap, sizes size) {
    const uint32_t i = thread_id();
    volatile uint32_t *older = nullptr, *newer = nullptr;
#pragma unroll 1
    for (uint32_t turn = 0; turn < 18; turn++) {
        if (older) {
            if (*older != i)
                atomicAdd(&counts.damaged, 1);
            heap.give((void *)older);
        }
        older = newer;
        newer = nullptr;
        if (turn >= 16)
            continue;
        newer = (uint32_t *)heap.take(size.of(i * 16 + turn));
        if (newer)
            *newer = i;
        else
            atomicAdd(&counts.nulls, 1);
    }
}

/* One step of a long run: a random quarter of the allocations is replaced, at new sizes. */
template <typename Heap>
static __global__ void age(Heap heap, void **pointers, uint32_t step, sizes size) {
    const uint32_t i = thread_id(), random = mix(i + mix(step));
    uint32_t *memory = (uint32_t *)pointers[i];
    if (step > 0 && random % 4)
        return;
    if (memory) {
        if (*memory != i)
            atomicAdd(&counts.damaged, 1);
        heap.give(memory);
    }
    pointers[i] = memory = (uint32_t *)heap.take(size.of(random));
    if (memory)
        *memory = i;
    else
        atomicAdd(&counts.nulls, 1);
}

struct chain_link {
    chain_link *next;
    uint32_t owner;
};

/* As a push_back does: in a loop of light work, a lane allocates alone at one step in 32. */
template <typename Heap>
static __global__ void chain(Heap heap, void **pointers, sizes size) {
    const uint32_t i = thread_id();
    chain_link *head = nullptr;
#pragma unroll 1
    for (uint32_t step = 0, random = i; step < 128; step++) {
        random = mix(random + step);
        if (random % 32)
            continue;
        if (chain_link *added = (chain_link *)heap.take(size.of(random))) {
            added->next = head;
            added->owner = i;
            head = added;
        } else {
            atomicAdd(&counts.nulls, 1);
        }
    }
    pointers[i] = head;
}

/* Where allocations overlap, as the floor's may, it leaves the rest of the chain. */
template <typename Heap>
static __global__ void unchain(Heap heap, void **pointers) {
    chain_link *head = (chain_link *)pointers[thread_id()];
    for (uint32_t step = 0; head && step < 128; step++) {
        if (head->owner != thread_id()) {
            atomicAdd(&counts.damaged, 1);
            return;
        }
        chain_link *next = head->next;
        heap.give(head);
        head = next;
    }
}

/* One allocation for each block, which all of its threads use. */
template <typename Heap>
static __global__ void share(Heap heap, sizes size) {
    __shared__ volatile uint32_t *memory;
    const uint32_t bytes = size.of(blockIdx.x), at = bytes / 4 / blockDim.x * threadIdx.x;
    if (threadIdx.x == 0 && !(memory = (uint32_t *)heap.take(bytes)))
        atomicAdd(&counts.nulls, 1);
    __syncthreads();
    if (!memory)
        return;
    memory[at] = blockIdx.x;
    __syncthreads();
    if (memory[at] != blockIdx.x)
        atomicAdd(&counts.damaged, 1);
    __syncthreads();
    if (threadIdx.x == 0)
        heap.give((void *)memory);
}

#endif
