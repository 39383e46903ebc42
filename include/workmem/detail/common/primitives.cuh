/* Everything that needs PTX. The simulator defines the same names, in sim_primitives.h. */
#ifndef WORKMEM_DETAIL_COMMON_PRIMITIVES_CUH
#define WORKMEM_DETAIL_COMMON_PRIMITIVES_CUH

#include "base.h"

#ifdef WM_SIMULATOR
#include <sim_primitives.h>
#else

WMI_DEVICE wmi_u32 wmi_lane(void) {
    wmi_u32 lane;
    asm("mov.u32 %0, %%laneid;" : "=r"(lane));
    return lane;
}

/* The lanes of the warp that come before this one. */
WMI_DEVICE wmi_u32 wmi_lanes_before(void) {
    wmi_u32 lanes;
    asm("mov.u32 %0, %%lanemask_lt;" : "=r"(lanes));
    return lanes;
}

/* The place of the highest set bit. `bits` is not zero. */
WMI_DEVICE wmi_u32 wmi_highest_bit(wmi_u32 bits) {
    wmi_u32 place;
    asm("bfind.u32 %0, %1;" : "=r"(place) : "r"(bits));
    return place;
}

/* SM and warp numbers are not contiguous and can change while a thread runs: use them only to
 * spread load. */
WMI_DEVICE wmi_u32 wmi_sm_hint(void) {
    wmi_u32 sm;
    asm volatile("mov.u32 %0, %%smid;" : "=r"(sm));
    return sm;
}

WMI_DEVICE wmi_u32 wmi_warp_hint(void) {
    wmi_u32 warp;
    asm volatile("mov.u32 %0, %%warpid;" : "=r"(warp));
    return warp;
}

/* A number that differs from call to call, to spread contending threads. */
WMI_DEVICE wmi_u32 wmi_jitter(void) {
    wmi_u32 cycles;
    asm volatile("mov.u32 %0, %%clock;" : "=r"(cycles));
    return cycles;
}

/* Relaxed atomic loads and stores of global memory, coherent across the device. */
WMI_DEVICE wmi_u32 wmi_load(const wmi_u32 *word) {
    wmi_u32 value;
    asm volatile("ld.relaxed.gpu.global.u32 %0, [%1];" : "=r"(value) : "l"(word) : "memory");
    return value;
}

WMI_DEVICE wmi_u64 wmi_load(const wmi_u64 *word) {
    wmi_u64 value;
    asm volatile("ld.relaxed.gpu.global.u64 %0, [%1];" : "=l"(value) : "l"(word) : "memory");
    return value;
}

WMI_DEVICE void wmi_store(wmi_u32 *word, wmi_u32 value) {
    asm volatile("st.relaxed.gpu.global.u32 [%0], %1;" : : "l"(word), "r"(value) : "memory");
}

WMI_DEVICE void wmi_store(wmi_u64 *word, wmi_u64 value) {
    asm volatile("st.relaxed.gpu.global.u64 [%0], %1;" : : "l"(word), "l"(value) : "memory");
}

/* The same for a word of mapped host memory. Each takes a trip over the bus. */
WMI_DEVICE wmi_u64 wmi_load_host(const wmi_u64 *word) {
    wmi_u64 value;
    asm volatile("ld.acquire.sys.global.u64 %0, [%1];" : "=l"(value) : "l"(word) : "memory");
    return value;
}

WMI_DEVICE void wmi_store_host(wmi_u64 *word, wmi_u64 value) {
    asm volatile("st.relaxed.sys.global.u64 [%0], %1;" : : "l"(word), "l"(value) : "memory");
}

/* A store that a host thread will answer by overwriting it, which the simulator has to know. */
WMI_DEVICE void wmi_ask_host(wmi_u64 *word, wmi_u64 value) {
    wmi_store_host(word, value);
    __threadfence_system();
}

/* Real time, in ticks of 2^20 ns. It wraps. */
WMI_DEVICE wmi_u32 wmi_ticks(void) {
    wmi_u64 nanoseconds;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(nanoseconds) : : "memory");
    return (wmi_u32)(nanoseconds >> 20);
}

/* Differs from launch to launch, but not between the replays of a graph. */
WMI_DEVICE wmi_u32 wmi_grid_number(void) {
    wmi_u64 grid;
    asm volatile("mov.u64 %0, %%gridid;" : "=l"(grid));
    return (wmi_u32)grid;
}

/* An optimisation barrier: it returns its argument, and nothing computed from that can be hoisted
 * above it. The compiler would otherwise lift a rare path's arithmetic out of the user's loops, and
 * hold it in registers throughout the kernel. */
WMI_DEVICE wmi_u32 wmi_opaque(wmi_u32 value) {
    asm volatile("" : "+r"(value));
    return value;
}

template <typename T>
WMI_DEVICE T *wmi_opaque(T *global) {
    asm volatile("" : "+l"(global));
    __builtin_assume(__isGlobal(global));
    return global;
}

/* A read that is a read-modify-write, spelt out so that no compiler turns it into a load. */
WMI_DEVICE wmi_u32 wmi_load_by_update(wmi_u32 *word) {
    wmi_u32 value;
    asm volatile("atom.relaxed.gpu.global.or.b32 %0, [%1], 0;"
                 : "=r"(value)
                 : "l"(word)
                 : "memory");
    return value;
}

WMI_DEVICE wmi_u64 wmi_load_by_update(wmi_u64 *word) {
    wmi_u64 value;
    asm volatile("atom.relaxed.gpu.global.or.b64 %0, [%1], 0;"
                 : "=l"(value)
                 : "l"(word)
                 : "memory");
    return value;
}

/* Four words at a 16-byte boundary, each read as by wmi_load. */
WMI_DEVICE uint4 wmi_load_four(const wmi_u32 *words) {
    uint4 four;
    asm volatile("ld.relaxed.gpu.global.v4.u32 {%0, %1, %2, %3}, [%4];"
                 : "=r"(four.x), "=r"(four.y), "=r"(four.z), "=r"(four.w)
                 : "l"(words)
                 : "memory");
    return four;
}

/* The same words by a plain load, which may be stale or torn: for a guess that an atomic then
 * checks. A loop of these does not split the warp (see retry.cuh). */
WMI_DEVICE uint4 wmi_peek_four(const wmi_u32 *words) {
    uint4 four;
    asm volatile("ld.global.v4.u32 {%0, %1, %2, %3}, [%4];"
                 : "=r"(four.x), "=r"(four.y), "=r"(four.z), "=r"(four.w)
                 : "l"(words)
                 : "memory");
    return four;
}

WMI_DEVICE void wmi_store_four(wmi_u32 *words, uint4 four) {
    asm volatile("st.relaxed.gpu.global.v4.u32 [%0], {%1, %2, %3, %4};"
                 :
                 : "l"(words), "r"(four.x), "r"(four.y), "r"(four.z), "r"(four.w)
                 : "memory");
}

/* Starts to bring 128 bytes of global memory into the L2 cache. */
WMI_DEVICE void wmi_prefetch(const void *line) {
    asm volatile("prefetch.global.L2 [%0];" : : "l"(line));
}

/* Relaxed atomics on global memory with no result (PTX's red). In a kernel that has fences, the
 * compiler emits atom for atomicAdd and the like even when their result is unused. */
#define WMI_DEFINE_RED(name, operation)                                                            \
    WMI_DEVICE void name(wmi_u32 *word, wmi_u32 value) {                                           \
        asm volatile("red.relaxed.gpu.global." operation " [%0], %1;"                              \
                     :                                                                             \
                     : "l"(word), "r"(value)                                                       \
                     : "memory");                                                                  \
    }
WMI_DEFINE_RED(wmi_red_add, "add.u32")
WMI_DEFINE_RED(wmi_red_min, "min.u32")
WMI_DEFINE_RED(wmi_red_max, "max.u32")
WMI_DEFINE_RED(wmi_red_or, "or.b32")
WMI_DEFINE_RED(wmi_red_and, "and.b32")
#undef WMI_DEFINE_RED

WMI_DEVICE void wmi_red_and(wmi_u64 *word, wmi_u64 value) {
    asm volatile("red.relaxed.gpu.global.and.b64 [%0], %1;" : : "l"(word), "l"(value) : "memory");
}

/* To pass data between threads: wmi_release() then an atomic write, and an atomic read then
 * wmi_acquire(). One-way fences need CUDA 12.8 and sm_90; elsewhere the two-way fence serves
 * both. */
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 900 &&                                              \
    __CUDACC_VER_MAJOR__ * 100 + __CUDACC_VER_MINOR__ >= 1208
#define WMI_ACQUIRE_FENCE "fence.acquire.gpu;"
#define WMI_RELEASE_FENCE "fence.release.gpu;"
#else
#define WMI_ACQUIRE_FENCE "fence.acq_rel.gpu;"
#define WMI_RELEASE_FENCE "fence.acq_rel.gpu;"
#endif

WMI_DEVICE void wmi_acquire(void) {
    asm volatile(WMI_ACQUIRE_FENCE : : : "memory");
}

WMI_DEVICE void wmi_release(void) {
    asm volatile(WMI_RELEASE_FENCE : : : "memory");
}

/* The same as wmi_red_add, wmi_red_min and wmi_red_max, for each type of number that is reduced. A
 * scatter into a million bins is 1.4 times slower with atomics that return a result. */
/* NOLINTBEGIN(bugprone-macro-parentheses): a type and a constraint */
#define WMI_DEFINE_GLOBAL(name, type, constraint, operation)                                       \
    WMI_DEVICE void wmi_global_##name(type *word, type value) {                                    \
        asm volatile("red.relaxed.gpu.global." #name operation " [%0], %1;"                        \
                     :                                                                             \
                     : "l"(word), constraint(value)                                                \
                     : "memory");                                                                  \
    }
WMI_DEFINE_GLOBAL(add, float, "f", ".f32")
WMI_DEFINE_GLOBAL(add, double, "d", ".f64")
WMI_DEFINE_GLOBAL(add, wmi_u32, "r", ".u32")
WMI_DEFINE_GLOBAL(add, wmi_u64, "l", ".u64")
WMI_DEFINE_GLOBAL(min, int, "r", ".s32")
WMI_DEFINE_GLOBAL(min, long long, "l", ".s64")
WMI_DEFINE_GLOBAL(min, wmi_u32, "r", ".u32")
WMI_DEFINE_GLOBAL(min, wmi_u64, "l", ".u64")
WMI_DEFINE_GLOBAL(max, int, "r", ".s32")
WMI_DEFINE_GLOBAL(max, long long, "l", ".s64")
WMI_DEFINE_GLOBAL(max, wmi_u32, "r", ".u32")
WMI_DEFINE_GLOBAL(max, wmi_u64, "l", ".u64")
#undef WMI_DEFINE_GLOBAL
/* NOLINTEND(bugprone-macro-parentheses) */

/* wmi_load and then an acquire, which in this form needs no memory barrier on any GPU. */
WMI_DEVICE wmi_u32 wmi_load_acquire(const wmi_u32 *word) {
    wmi_u32 value;
    asm volatile("ld.acquire.gpu.global.u32 %0, [%1];" : "=r"(value) : "l"(word) : "memory");
    return value;
}

WMI_DEVICE wmi_u64 wmi_load_acquire(const wmi_u64 *word) {
    wmi_u64 value;
    asm volatile("ld.acquire.gpu.global.u64 %0, [%1];" : "=l"(value) : "l"(word) : "memory");
    return value;
}

/* The OR of `bits` over `lanes`, all of which call it. */
WMI_DEVICE wmi_u32 wmi_or_across(wmi_u32 lanes, wmi_u32 bits) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
    return __reduce_or_sync(lanes, bits);
#else
    wmi_u32 all = 0;
    for (wmi_u32 left = lanes; left; left &= left - 1)
        all |= __shfl_sync(lanes, bits, __ffs((int)left) - 1);
    return all;
#endif
}

/* The start of the block's dynamic shared memory, aligned to 16 bytes. */
WMI_DEVICE char *wmi_dynamic_shared(void) {
    extern __shared__ __align__(16) char wmi_shared_bytes[];
    return wmi_shared_bytes;
}

WMI_DEVICE wmi_u32 wmi_dynamic_shared_size(void) {
    wmi_u32 bytes;
    asm("mov.u32 %0, %%dynamic_smem_size;" : "=r"(bytes));
    return bytes;
}

/* The low bits of a shared-memory pointer, for aligning it. */
WMI_DEVICE wmi_u32 wmi_shared_address(const void *pointer) {
    return (wmi_u32)__cvta_generic_to_shared(pointer);
}

/* An acquire and a release among the threads of one block. */
WMI_DEVICE void wmi_block_fence(void) {
    asm volatile("fence.acq_rel.cta;" : : : "memory");
}

/* True in a cooperative launch, which has an address in envreg1 and 2: grid_group::is_valid() tests
 * the same. But the driver leaves that there for all later launches on the stream (seen
 * with 580). */
WMI_DEVICE bool wmi_may_be_cooperative(void) {
    wmi_u32 high, low;
    asm("mov.u32 %0, %%envreg1;" : "=r"(high));
    asm("mov.u32 %0, %%envreg2;" : "=r"(low));
    return (high | low) != 0;
}

WMI_DEVICE bool wmi_has_clusters(void) {
    wmi_u32 cluster_blocks = 1;
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 900
    asm("mov.u32 %0, %%cluster_nctarank;" : "=r"(cluster_blocks));
#endif
    return cluster_blocks > 1;
}

/* Never 0, and differs between grids that run at the same time, even from executables of one graph.
 * Each replay of an executable has the same. */
WMI_DEVICE wmi_u32 wmi_grid_id(void) {
    wmi_u64 id;
    asm("mov.u64 %0, %%gridid;" : "=l"(id));
    return (wmi_u32)id << 1 | 1;
}

/* cudaGridDependencySynchronize: under programmatic dependent launch, waits until the stream's
 * earlier grids have ended. All their blocks have started, so they need none of this grid's SMs. */
WMI_DEVICE void wmi_wait_for_earlier_grids(void) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 900
    asm volatile("griddepcontrol.wait;" : : : "memory");
#endif
}

/* Ends the calling thread as if it had returned from the kernel, but runs no destructor. */
[[noreturn]] WMI_DEVICE void wmi_exit_thread(void) {
    asm volatile("exit;" : : : "memory");
    __builtin_unreachable();
}

#define WMI_NO_UNROLL _Pragma("unroll 1")

#endif
#endif
