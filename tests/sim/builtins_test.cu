/* CUDA's built-ins, held to the same answers on the GPU and on the simulator. */
#include "../support/test.h"

#include <workmem/detail/common/primitives.cuh>

static const unsigned ALL = ~0U;

/* The line of some expectation that a thread found false, or 0. */
static __device__ int failed_line;
#define EXPECT(condition) ((condition) ? 0 : atomicMax(&failed_line, __LINE__))

static void assert_expectations_held(void) {
    int line;
    const int none = 0;
    assert_cuda(cudaMemcpyFromSymbol(&line, failed_line, sizeof line));
    assert_cuda(cudaMemcpyToSymbol(failed_line, &none, sizeof none));
    assert_int_equal(line, 0);
}

static __global__ void mark_own_cell(unsigned *cells) {
    const unsigned block = (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
    const unsigned rank = (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
    EXPECT(wmi_lane() == rank % 32);
    atomicAdd(&cells[block * blockDim.x * blockDim.y * blockDim.z + rank], 1);
}

static void every_thread_runs_once(void) {
    enum { THREADS = 12 * 105 };
    unsigned *cells = DEVICE_ARRAY(unsigned, THREADS);
    LAUNCH(mark_own_cell, dim3(3, 2, 2), dim3(7, 5, 3), cells);
    const unsigned *marks = HOST_COPY(unsigned, cells, THREADS);
    for (unsigned i = 0; i < THREADS; i++)
        assert_int_equal(marks[i], 1);
    assert_expectations_held();
}

static __global__ void shuffle_and_vote(void) {
    const unsigned lane = wmi_lane();
    EXPECT(__shfl_sync(ALL, lane * 0.5, 37) == 2.5);
    EXPECT(__shfl_sync(ALL, lane, 3, 8) == lane / 8 * 8 + 3);
    EXPECT(__shfl_up_sync(ALL, lane, 3, 16) == (lane % 16 < 3 ? lane : lane - 3));
    EXPECT(__shfl_down_sync(ALL, -(long long)lane, 5) == -(long long)(lane < 27 ? lane + 5 : lane));
    EXPECT(__shfl_xor_sync(ALL, lane, 8, 8) == (lane & ~8U));
    EXPECT(__ballot_sync(ALL, lane % 4 == 1) == 0x22222222);
    EXPECT(__any_sync(ALL, lane == 31));
    EXPECT(!__all_sync(ALL, lane != 31));
    EXPECT(__match_any_sync(ALL, (wmi_u64)(lane / 8) << 40) == 0xffU << lane / 8 * 8);
    int same;
    EXPECT(__match_all_sync(ALL, 7, &same) == ALL && same);
    EXPECT(__match_all_sync(ALL, lane / 31, &same) == 0 && !same);
#if !defined(__CUDA_ARCH__) || __CUDA_ARCH__ >= 800
    EXPECT(__reduce_add_sync(ALL, lane) == 496);
    EXPECT(__reduce_min_sync(ALL, (int)lane - 4) == -4);
    EXPECT(__reduce_max_sync(ALL, lane - 4) == ALL);
    EXPECT(__reduce_and_sync(ALL, lane | 64) == 64);
    EXPECT(__reduce_xor_sync(ALL, lane + 1) == 32);
#endif
    const unsigned half = lane % 2 ? 0xaaaaaaaa : 0x55555555;
    EXPECT(wmi_or_across(half, 1U << lane) == half);
    if (lane % 3 == 0) {
        const unsigned active = __activemask();
        EXPECT((active & ~0x49249249U) == 0);
        EXPECT(__ballot_sync(active, 1) == active);
    }
    if (lane < 20)
        return;
    EXPECT(__ballot_sync(ALL, 1) == 0xfff00000);
}

static void warp_calls_give_cudas_answers(void) {
    LAUNCH(shuffle_and_vote, 3, 96);
    assert_expectations_held();
}

static __global__ void reverse_in_shared(unsigned stay) {
    __shared__ unsigned fixed[1024];
    DYNAMIC_SHARED(unsigned, sized);
    const unsigned self = threadIdx.x, other = stay - 1 - self;
    if (self >= stay)
        return;
    fixed[self] = blockIdx.x * 1024 + self;
    sized[self] = ~fixed[self];
    EXPECT(__syncthreads_count(self % 2 == 1) == (int)stay / 2);
    EXPECT(fixed[other] == blockIdx.x * 1024 + other && sized[other] == ~fixed[other]);
    EXPECT(__syncthreads_or(self == 5));
    EXPECT(!__syncthreads_and(self != 5));
    EXPECT(__isShared(fixed) && __isShared(sized) && __isGlobal(&failed_line));
}

static void each_block_has_its_own_shared_memory(void) {
    LAUNCH_ON(reverse_in_shared, 5, 1024, 4096, 0, 1024);
    LAUNCH_ON(reverse_in_shared, 40, 128, 512, 0, 64);
    assert_expectations_held();
}

/* `one` is 1, and keeps the compiler from doing the work. */
static __global__ void twiddle(unsigned one) {
    const unsigned bits = 0x00f01200 * one;
    EXPECT(__popc(bits) == 6 && __ffs(bits) == 10 && __clz(bits) == 8 &&
           __brev(bits) == 0x00480f00);
    EXPECT(__ffs(one - 1) == 0 && __clz(one - 1) == 32 && __clzll(one - 1) == 64);
    EXPECT(__fns(bits, 0, 3) == 20 && __fns(bits, 20, -2) == 12 && __fns(bits, 0, 7) == ALL);
    EXPECT(__fns(bits, 9, 0) == 9 && __fns(bits, 10, 0) == ALL);
    EXPECT(__funnelshift_r(bits, 0xab, 40) == 0xab00f012 && __funnelshift_rc(bits, 5, 40) == 5);
    EXPECT(__funnelshift_l(bits, 1, 12) == 0x100f && __funnelshift_lc(bits, 1, 40) == bits);
    EXPECT(__umulhi(bits, 1 << 24) == 0xf012 && __umul64hi(bits, 1ULL << 56) == 0xf012);
    EXPECT(min(-1, one) == 1 && max(-1, (int)one) == 1);
    EXPECT(__float2uint_rz(-1.5F * one) == 0 && __float2int_rn(2.5F * one) == 2);
    EXPECT(__float2int_rz(1e20F * one) == INT_MAX && __uint2float_rz(ALL * one) == 4294967040.0F);
    __shared__ unsigned word;
    word = 2;
    EXPECT(atomicInc(&word, 2) == 2 && atomicDec(&word, 9) == 0 && atomicCAS(&word, 8, 1) == 9);
    EXPECT(atomicCAS(&word, 9, 1) == 9 && atomicSub(&word, 2) == 1 && atomicMin(&word, 3) == ALL);
    EXPECT(atomicExch(&word, 0) == 3);
}

static void intrinsics_give_cudas_answers(void) {
    LAUNCH(twiddle, 1, 1, 1);
    assert_expectations_held();
}

static __global__ void add_one(int *number) {
    atomicAdd(number, 1);
}

static void graph_runs_forked_work_at_each_launch(void) {
    int *number = DEVICE_ARRAY(int, 1);
    cudaStream_t origin, side;
    cudaEvent_t event;
    cudaGraph_t graph;
    cudaGraphExec_t executable;
    assert_cuda(cudaStreamCreate(&origin));
    assert_cuda(cudaStreamCreate(&side));
    assert_cuda(cudaEventCreate(&event));
    assert_cuda(cudaStreamBeginCapture(origin, cudaStreamCaptureModeGlobal));
    assert_cuda(cudaMemsetAsync(number, 0, sizeof *number, origin));
    assert_cuda(cudaEventRecord(event, origin));
    assert_cuda(cudaStreamWaitEvent(side, event));
    LAUNCH_ON(add_one, 1, 5, 0, origin, number);
    LAUNCH_ON(add_one, 2, 3, 0, side, number);
    assert_cuda(cudaEventRecord(event, side));
    assert_cuda(cudaStreamWaitEvent(origin, event));
    assert_cuda(cudaStreamEndCapture(origin, &graph));
    assert_int_equal(*HOST_COPY(int, number, 1), 0);
    assert_cuda(cudaGraphInstantiate(&executable, graph, 0));
    assert_cuda(cudaGraphDestroy(graph));
    assert_cuda(cudaGraphLaunch(executable, origin));
    assert_cuda(cudaGraphLaunch(executable, side));
    assert_cuda(cudaGraphExecDestroy(executable));
    assert_int_equal(*HOST_COPY(int, number, 1), 11);
    assert_cuda(cudaEventDestroy(event));
    assert_cuda(cudaStreamDestroy(origin));
    assert_cuda(cudaStreamDestroy(side));
}

static void assert_spoils_capture(cudaError_t (*call)(cudaStream_t), cudaError_t error) {
    cudaStream_t stream;
    cudaGraph_t graph;
    assert_cuda(cudaStreamCreate(&stream));
    assert_cuda(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    assert_int_equal(call(stream), error);
    assert_int_equal(cudaStreamEndCapture(stream, &graph), cudaErrorStreamCaptureInvalidated);
    assert_int_equal(cudaGetLastError(), cudaErrorStreamCaptureInvalidated);
    assert_cuda(cudaStreamDestroy(stream));
}

static void capture_forbids_waits_and_allocations(void) {
    static void *bytes;
    bytes = DEVICE_ARRAY(char, 1);
    assert_spoils_capture(cudaStreamSynchronize, cudaErrorStreamCaptureUnsupported);
    assert_spoils_capture([](cudaStream_t) { return cudaDeviceSynchronize(); },
                          cudaErrorStreamCaptureUnsupported);
    assert_spoils_capture([](cudaStream_t) { return cudaMemset(bytes, 0, 1); },
                          cudaErrorStreamCaptureImplicit);
    assert_spoils_capture([](cudaStream_t) { return cudaMalloc(&bytes, 1); },
                          cudaErrorStreamCaptureUnsupported);
}

TEST_MAIN(TEST(every_thread_runs_once), TEST_SEEDS(warp_calls_give_cudas_answers, 20),
          TEST(each_block_has_its_own_shared_memory), TEST_ONCE(intrinsics_give_cudas_answers),
          TEST_SEEDS(graph_runs_forked_work_at_each_launch, 20),
          TEST_ONCE(capture_forbids_waits_and_allocations))
