/* Seeded random layouts, checked for size, alignment, zeros and overlap by the kernel itself. */
#ifndef WORKMEM_SUPPORT_SPACE_LAYOUTS_H
#define WORKMEM_SUPPORT_SPACE_LAYOUTS_H

#include "space.h"

struct three_bytes {
    unsigned char bytes[3];
};
struct alignas(32) wide {
    double parts[4];
};

enum { ELEMENT_TYPES = 6, PHASES = 3 };

/* What the kernel should find, and how to ask for it. */
struct expectation {
    int type, scope;
    unsigned flags, phases, alignment, extents[3];
};

/* Calls `act` with a null pointer to the element type of this number. */
template <class Act>
static __device__ void with_element_type(int type, Act act) {
    switch (type) {
    case 0:
        return act((unsigned char *)nullptr);
    case 1:
        return act((short *)nullptr);
    case 2:
        return act((three_bytes *)nullptr);
    case 3:
        return act((int *)nullptr);
    case 4:
        return act((double *)nullptr);
    default:
        return act((wide *)nullptr);
    }
}

/* The calling thread's array, of which it looks after every `sharers`-th element from `first`. */
struct share {
    unsigned char *start;
    size_t length, element_size, step, first, sharers;
    unsigned owner;
    bool as_listed;
};

template <class View>
static __device__ share share_of(View view, const expectation &listed, size_t alignment,
                                 unsigned first, unsigned sharers, unsigned owner) {
    share mine = {nullptr, view.size(), sizeof view[0], 0, first, sharers, owner, true};
    for (unsigned d = 0; d < 3; d++)
        mine.as_listed &= view.extent(d) == listed.extents[d];
    if (mine.length == 0)
        return mine;
    const unsigned *n = listed.extents;
    mine.start = (unsigned char *)&view[0];
    mine.step = mine.length > 1 ? (unsigned char *)&view[1] - mine.start : 0;
    mine.as_listed &= (size_t)mine.start % alignment == 0 &&
                      &view(n[0] - 1, n[1] - 1, n[2] - 1) == &view[mine.length - 1] &&
                      &view(n[0] - 1, 0) == &view[mine.length - n[1] * n[2]];
    return mine;
}

template <class T, class Space>
static __device__ share find_share(const Space &space, unsigned index, const expectation &listed,
                                   T *) {
    const unsigned thread = threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z);
    const unsigned threads = blockDim.x * blockDim.y * blockDim.z, warp = thread / 32;
    const unsigned lanes = threads - warp * 32 < 32 ? threads - warp * 32 : 32;
    const size_t alignment = listed.alignment > alignof(T) ? listed.alignment : alignof(T);
    if (listed.scope == WM_SCOPE_BLOCK)
        return share_of(wm_block_array<T>(space, index), listed, alignment, thread, threads, 0);
    if (listed.scope == WM_SCOPE_WARP)
        return share_of(wm_warp_array<T>(space, index), listed, alignment, thread % 32, lanes,
                        warp);
    if (listed.flags & WM_CONTIGUOUS)
        return share_of(wm_contiguous_array<T>(space, index), listed, alignment, 0, 1, thread);
    /* An interleaved array is aligned as a whole, so at thread 0's first element. */
    const unsigned partner = threads - 1 - thread;
    return share_of(wm_thread_array<T>(space, index).of(partner), listed,
                    partner ? alignof(T) : alignment, 0, 1, partner);
}

enum layout_step { EXPECT_ZEROS, WRITE, READ_BACK };

static __device__ __noinline__ unsigned walk(const share &mine, unsigned index, layout_step step) {
    unsigned wrong = !mine.as_listed;
    for (size_t i = mine.first; i < mine.length; i += mine.sharers) {
        for (size_t b = 0; b < mine.element_size; b++) {
            const unsigned key = (unsigned)(i * 32 + b) * 1031 + mine.owner;
            const auto mark =
                (unsigned char)(((key * 17 + index) * 64 + blockIdx.x) * 2654435761u >> 24);
            unsigned char &byte = mine.start[i * mine.step + b];
            if (step == WRITE)
                byte = mark;
            else
                wrong += byte != (step == READ_BACK ? mark : 0);
        }
    }
    return wrong;
}

/* An array is written in the first of each run of its phases, and must hold until the last. */
template <class Space>
__global__ void __launch_bounds__(256)
    probe_layout(Space space, const expectation *listed, unsigned count, counters *seen) {
    WM_ENTER(space);
    wm_demand(space);
    share shares[WM_MAX_ARRAYS];
    for (unsigned i = 0; i < count; i++)
        with_element_type(listed[i].type,
                          [&](auto *type) { shares[i] = find_share(space, i, listed[i], type); });
    unsigned wrong = 0;
    for (unsigned phase = 0; phase < PHASES; phase++) {
        for (unsigned i = 0; i < count; i++) {
            const unsigned alive = listed[i].phases ? listed[i].phases : ~0u;
            if ((listed[i].flags & WM_ZEROED) && (alive & -alive) == 1u << phase)
                wrong += walk(shares[i], i, EXPECT_ZEROS);
            if ((alive & ~(alive << 1)) >> phase & 1)
                wrong += walk(shares[i], i, WRITE);
        }
        __syncthreads();
        for (unsigned i = 0; i < count; i++)
            if (!listed[i].phases || listed[i].phases >> phase & 1)
                wrong += walk(shares[i], i, READ_BACK);
        __syncthreads();
    }
    atomicAdd(&seen->wrong, wrong);
    atomicAdd(&seen->blocks, threadIdx.x + threadIdx.y + threadIdx.z == 0);
}

static unsigned random_below(unsigned *state, unsigned bound) {
    return (unsigned)rand_r(state) % bound;
}

static wm_array random_array(unsigned *state, unsigned global_in_4, expectation *listed) {
    const wm_array types[ELEMENT_TYPES] = {WM_PER_BLOCK(unsigned char, 1), WM_PER_BLOCK(short, 1),
                                           WM_PER_BLOCK(three_bytes, 1),   WM_PER_BLOCK(int, 1),
                                           WM_PER_BLOCK(double, 1),        WM_PER_BLOCK(wide, 1)};
    listed->type = (int)random_below(state, ELEMENT_TYPES);
    wm_array array = types[listed->type];
    array.scope = listed->scope = WM_SCOPE_BLOCK + (int)random_below(state, 3);
    for (unsigned d = 0; d < 3; d++)
        array.extents[d] = listed->extents[d] =
            d ? 1 + random_below(state, 2)
              : random_below(state, array.scope == WM_SCOPE_THREAD ? 5 : 60);
    if (random_below(state, 4) < global_in_4)
        array.flags = random_below(state, 4) ? WM_GLOBAL : WM_ON_DEMAND;
    if (random_below(state, 3) == 0)
        array.flags |= WM_ZEROED;
    if (array.scope == WM_SCOPE_THREAD && random_below(state, 2))
        array.flags |= WM_CONTIGUOUS;
    if (random_below(state, 4) == 0)
        array.alignment = (size_t)1 << random_below(state, 13);
    array.phases = listed->phases = random_below(state, 1 << PHASES);
    listed->flags = array.flags;
    listed->alignment = (unsigned)array.alignment;
    return array;
}

static void random_layouts_are_aligned_and_disjoint(void) {
    wm_pool *pool;
    assert_ok(wm_pool_create(&pool, 0, nullptr));
    expectation *on_device = DEVICE_ARRAY(expectation, WM_MAX_ARRAYS);
    for (unsigned round = 0; round < SIZED(600, 3); round++) {
        unsigned state = test_seed() * 1000 + round;
        const unsigned global_in_4 = round % 3 * 2; /* none, half or all */
        const unsigned count = 1 + random_below(&state, WM_MAX_ARRAYS), blocks = SIZED(64, 2);
        const dim3 block(1 + random_below(&state, SIZED(40, 20)), 1 + random_below(&state, 3),
                         1 + random_below(&state, 2));
        wm_array arrays[WM_MAX_ARRAYS];
        expectation listed[WM_MAX_ARRAYS] = {};
        for (unsigned i = 0; i < count; i++)
            arrays[i] = random_array(&state, global_in_4, &listed[i]);
        wm_plan_options options = in_pool(pool);
        options.blocks_per_sm = random_below(&state, 2) * 2;
        wm_plan *plan;
        assert_ok(wm_plan_create(&plan, WM_KERNEL(probe_layout), block, arrays, count, &options));
        assert_cuda(cudaMemcpy(on_device, listed, sizeof listed, cudaMemcpyHostToDevice));
        counters *seen = DEVICE_ARRAY(counters, 1);
        assert_ok(wm_launch(plan, WM_KERNEL(probe_layout), blocks, 0, on_device, count, seen));
        finish(plan);
        assert_stamped(seen, blocks);
    }
    assert_ok(wm_pool_destroy(pool));
}

#endif
