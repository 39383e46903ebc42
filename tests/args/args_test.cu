/* Args reach the kernel as they were at the call: inline, staged, on many streams and in graphs. */
#include "../support/streams.h"

#include <workmem/workmem.cuh>

#include <initializer_list>
#include <pthread.h>

struct counters {
    unsigned long long read, wrong;
};

static __host__ __device__ unsigned pattern(unsigned stamp, unsigned i) {
    return (stamp * 0x9E3779B9u + i) * 0x85EBCA6Bu >> 13;
}

static void assert_all_right(const counters *counts, unsigned long long expected) {
    const counters *seen = HOST_COPY(counters, counts, 1);
    assert_int_equal(seen->wrong, 0);
    assert_int_equal(seen->read, expected);
}

/* ---- Ways to read ---- */

static __device__ __noinline__ int element_of(wm_arg_view<int> values, unsigned i) {
    return values[i];
}

static __global__ void read_every_way(const __grid_constant__ wm_args<int> args, unsigned stamp,
                                      counters *counts) {
    const wm_arg_view<int> values = wm_args_array<0>(args);
    const unsigned uniform = stamp % values.size();
    unsigned wrong = values[uniform] != (int)pattern(stamp, uniform), read = 0;
    for (unsigned i = threadIdx.x; i < values.size(); i += blockDim.x, read++) {
        const int right = (int)pattern(stamp, i);
        wrong += values[i] != right || values.data()[i] != right || element_of(values, i) != right;
    }
    if (wrong)
        atomicAdd(&counts->wrong, wrong);
    if (read)
        atomicAdd(&counts->read, read);
}

static void read_new_values(unsigned length, wm_staging *staging) {
    const unsigned launches = SIZED(10000, 3);
    counters *counts = DEVICE_ARRAY(counters, 1);
    int values[1001];
    for (unsigned stamp = 0; stamp < launches; stamp++) {
        for (unsigned i = 0; i < length; i++)
            values[i] = (int)pattern(stamp, i);
        wm_args<int> args;
        assert_ok(wm_args_pack(&args, staging, 0, {values, length}));
        LAUNCH(read_every_way, 1, 256, args, stamp, counts);
        assert_ok(wm_args_release(&args, staging));
    }
    assert_all_right(counts, (unsigned long long)launches * length);
}

static void short_arrays_need_no_staging_and_no_stack(void) {
    static const unsigned lengths[] = {1, 8, 256, 1000};
    for (const unsigned length : lengths)
        read_new_values(length, NULL);
    cudaFuncAttributes attributes;
    assert_cuda(cudaFuncGetAttributes(&attributes, read_every_way));
    assert_int_equal(attributes.localSizeBytes, 0);
}

static void the_same_kernel_reads_staged_arrays(void) {
    wm_staging *staging;
    assert_ok(wm_staging_create(&staging, 1 << 16));
    read_new_values(1001, staging);
    assert_ok(wm_staging_destroy(staging));
}

/* ---- Several types ---- */

struct point {
    double x, y;
    short tag;
};

typedef wm_sized_args<128, char, point, float, double> mixed_args;

struct mixed_sums {
    double sum[4];
    unsigned length[4];
    size_t misaligned;
};

static __global__ void sum_mixed(const __grid_constant__ mixed_args args, mixed_sums *out) {
    const auto letters = wm_args_array<0>(args);
    const auto points = wm_args_array<1>(args);
    const auto none = wm_args_array<2>(args);
    const auto weights = wm_args_array<3>(args);
    *out = {{}, {letters.size(), points.size(), none.size(), weights.size()}, 0};
    out->misaligned =
        ((size_t)letters.data() | (size_t)points.data() | (size_t)weights.data()) % 16;
    for (unsigned i = 0; i < letters.size(); i++)
        out->sum[0] += letters[i];
    for (unsigned i = 0; i < points.size(); i++)
        out->sum[1] += points[i].x * points[i].y + points[i].tag;
    for (unsigned i = 0; i < weights.size(); i++)
        out->sum[3] += weights[i];
}

static void arrays_of_several_types_keep_apart(void) {
    const point points[] = {{1.5, 2, 3}, {4, 0.25, -7}};
    double weights[20];
    for (int i = 0; i < 20; i++)
        weights[i] = i + 0.5;
    wm_staging *staging;
    assert_ok(wm_staging_create(&staging, 1024));
    mixed_sums *out = DEVICE_ARRAY(mixed_sums, 1);
    for (int count = 0; count <= 20; count++) { /* inline up to 8 */
        mixed_args args;
        assert_ok(wm_args_pack(&args, count > 8 ? staging : NULL, 0, {"abc", 3}, {points, 2},
                               {NULL, 0}, {weights, count}));
        LAUNCH(sum_mixed, 1, 1, args, out);
        assert_ok(wm_args_release(&args, staging));
        const mixed_sums *got = HOST_COPY(mixed_sums, out, 1);
        const unsigned lengths[] = {3, 2, 0, (unsigned)count};
        const double sums[] = {'a' + 'b' + 'c', 0, 0, count * count / 2.0};
        assert_memory_equal(got->length, lengths, sizeof lengths);
        for (int i = 0; i < 4; i++)
            assert_true(got->sum[i] == sums[i]);
        assert_int_equal(got->misaligned, 0);
    }
    assert_ok(wm_staging_destroy(staging));
}

struct alignas(128) line {
    unsigned first;
};

typedef wm_sized_args<384, char, line> aligned_args;
static_assert(sizeof(aligned_args) == WM_ALIGNED_ARGS_SIZE(2, 384, 128));

static __global__ void read_lines(char /* so that the args need padding */,
                                  const __grid_constant__ aligned_args args, counters *counts) {
    const wm_arg_view<line> lines = wm_args_array<1>(args);
    const volatile size_t address = (size_t)lines.data(); /* or its alignment would be assumed */
    counts->wrong += address % alignof(line) != 0 || wm_args_array<0>(args)[2] != 'c';
    for (unsigned i = 0; i < lines.size(); i++, counts->read++)
        counts->wrong += lines[i].first != i || lines.data()[i].first != i;
}

static void elements_keep_their_alignment(void) {
    const line lines[] = {{0}, {1}, {2}, {3}};
    wm_staging *staging;
    assert_ok(wm_staging_create(&staging, 4096));
    wm_sized_args<16, char> odd; /* holds the staging's first 17 bytes */
    assert_ok(wm_args_pack(&odd, staging, 0, {"seventeen letters", 17}));
    counters *counts = DEVICE_ARRAY(counters, 1);
    aligned_args args;
    for (int count = 1; count <= 4; count++) { /* inline up to 2 */
        assert_ok(wm_args_pack(&args, count > 2 ? staging : NULL, 0, {"abc", 3}, {lines, count}));
        LAUNCH(read_lines, 1, 1, 'x', args, counts);
        assert_ok(wm_args_release(&args, staging));
    }
    assert_all_right(counts, 10);
    assert_fails(wm_args_pack(&args, NULL, 0, {"abc", 3}, {lines, 3}), WM_ERROR_NO_MEMORY,
                 "512 B, each from a multiple of 128");
    const wm_arg untyped = {lines, 1, sizeof(line)};
    for (const size_t alignment : {0, 8, 48, 256})
        assert_fails(wm_args_pack_aligned(&args, sizeof args, alignment, NULL, 0, &untyped, 1),
                     WM_ERROR_ARGUMENT, "16, 32, 64 or 128");
    assert_ok(wm_args_release(&odd, staging));
    assert_ok(wm_staging_destroy(staging));
}

/* ---- With a workspace ---- */

template <class Space>
static __global__ void reverse(Space space, const __grid_constant__ wm_sized_args<64, int> args,
                               int *out) {
    WM_ENTER(space);
    int *tile = wm_block_array<int>(space, 0);
    const wm_arg_view<int> values = wm_args_array<0>(args);
    tile[threadIdx.x] = values[threadIdx.x];
    __syncthreads();
    out[blockIdx.x * blockDim.x + threadIdx.x] = tile[values.size() - 1 - threadIdx.x];
}

static void reverse_in_a_workspace(wm_staging *staging, int length, unsigned placement) {
    enum { BLOCKS = 5 };
    int values[100];
    for (int i = 0; i < length; i++)
        values[i] = i * i;
    int *out = DEVICE_ARRAY(int, length *BLOCKS);
    wm_array tile = WM_PER_BLOCK(int, length);
    tile.flags = placement;
    wm_plan *plan;
    assert_ok(wm_plan_create(&plan, WM_KERNEL(reverse), length, &tile, 1, NULL));

    wm_sized_args<64, int> args;
    assert_ok(wm_args_pack(&args, staging, 0, {values, length}));
    assert_ok(wm_launch(plan, WM_KERNEL(reverse), BLOCKS, 0, args, out));
    assert_ok(wm_args_release(&args, staging));

    assert_ok(wm_plan_check(plan, 0));
    const int *got = HOST_COPY(int, out, length *BLOCKS);
    for (int i = 0; i < BLOCKS * length; i++)
        assert_int_equal(got[i], values[length - 1 - i % length]);
    assert_ok(wm_plan_destroy(plan));
}

static void args_and_a_workspace_share_a_launch(void) {
    wm_staging *staging;
    assert_ok(wm_staging_create(&staging, 1024));
    reverse_in_a_workspace(NULL, 16, WM_SHARED);
    reverse_in_a_workspace(NULL, 16, WM_GLOBAL);
    reverse_in_a_workspace(staging, 100, WM_SHARED);
    reverse_in_a_workspace(staging, 100, WM_GLOBAL);
    assert_ok(wm_staging_destroy(staging));
}

/* ---- Payloads of any size ---- */

enum { LARGEST_PAYLOAD = 80000, LARGEST_CAPACITY = 32704 };

template <size_t Capacity>
static __global__ void check_bytes(const __grid_constant__ wm_sized_args<Capacity, char> args,
                                   unsigned stamp, counters *counts) {
    const wm_arg_view<char> bytes = wm_args_array<0>(args);
    for (unsigned i = threadIdx.x; i < bytes.size(); i += blockDim.x)
        if (bytes[i] != (char)pattern(stamp, i))
            atomicAdd(&counts->wrong, 1);
    if (threadIdx.x == 0)
        atomicAdd(&counts->read, bytes.size());
}

static void write_pattern(char *bytes, unsigned size, unsigned stamp) {
    for (unsigned i = 0; i < size; i++)
        bytes[i] = (char)pattern(stamp, i);
}

/* Packs, spoils the host array, launches and releases. It asserts nothing, for other
 * threads' sake. */
template <size_t Capacity = 64>
static wm_status send(wm_staging *staging, cudaStream_t stream, unsigned size, unsigned stamp,
                      counters *counts) {
    char bytes[LARGEST_PAYLOAD];
    write_pattern(bytes, size, stamp);
    wm_sized_args<Capacity, char> args;
    const wm_status status = wm_args_pack(&args, staging, stream, {bytes, size});
    if (status != WM_OK)
        return status;
    explicit_bzero(bytes, size);
    if (launch_kernel(check_bytes<Capacity>, 1, SIZED(256, 8), 0, stream, args, stamp, counts))
        return WM_ERROR_CUDA;
    return wm_args_release(&args, staging);
}

template <size_t Capacity>
static void send_and_replay(wm_staging *staging, cudaStream_t stream, unsigned size) {
    const unsigned replays = SIZED(100, 3);
    counters *counts = DEVICE_ARRAY(counters, 1);
    assert_cuda(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    assert_ok(send<Capacity>(staging, stream, size, size, counts));
    const cudaGraphExec_t graph = end_capture(stream);
    for (unsigned replay = 0; replay < replays; replay++) {
        assert_ok(send<Capacity>(staging, stream, size, replay, counts));
        assert_cuda(cudaGraphLaunch(graph, stream));
    }
    assert_all_right(counts, 2ULL * replays * size);
    assert_cuda(cudaGraphExecDestroy(graph));
}

/* The staging holds just two of the largest, so each graph must give its share back. */
static void values_are_those_at_the_call_in_graphs_too(void) {
    static const unsigned sizes[] = {4096, 4097, LARGEST_CAPACITY, 32764, 32765, LARGEST_PAYLOAD};
    const cudaStream_t stream = new_stream();
    for (const unsigned size : sizes) {
        wm_staging *staging;
        assert_ok(wm_staging_create(&staging, 2 * WMI_ARGS_ROUND_UP(size, 16)));
        send_and_replay<4096>(size > 4096 ? staging : NULL, stream, size);
        send_and_replay<LARGEST_CAPACITY>(size > LARGEST_CAPACITY ? staging : NULL, stream, size);
        assert_ok(wm_staging_destroy(staging));
    }
    assert_cuda(cudaStreamDestroy(stream));
}

static void a_pack_from_before_the_capture_stays_with_the_graph(void) {
    const cudaStream_t stream = new_stream();
    counters *counts = DEVICE_ARRAY(counters, 1);
    wm_staging *staging;
    assert_ok(wm_staging_create(&staging, 256));
    char bytes[100];
    write_pattern(bytes, sizeof bytes, 7);
    wm_sized_args<64, char> args;
    assert_ok(wm_args_pack(&args, staging, stream, {bytes, sizeof bytes}));
    assert_cuda(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    LAUNCH_ON(check_bytes<64>, 1, 8, 0, stream, args, 7u, counts);
    LAUNCH_ON(check_bytes<64>, 1, 8, 0, stream, args, 7u, counts);
    assert_ok(wm_args_release(&args, staging));
    const cudaGraphExec_t graph = end_capture(stream);
    for (unsigned stamp = 0; stamp < 5; stamp++)
        assert_ok(send(staging, stream, 100, stamp, counts));
    assert_cuda(cudaGraphLaunch(graph, stream));
    assert_all_right(counts, 700);
    assert_ok(wm_staging_destroy(staging)); /* before the graph, which then has the last word */
    assert_cuda(cudaGraphExecDestroy(graph));
    assert_cuda(cudaStreamDestroy(stream));
}

/* The staging holds two packs. Later ones go on another stream, so only the staging orders them. */
static void a_captured_pack_also_serves_what_follows_the_capture(void) {
    const cudaStream_t stream = new_stream(), other = new_stream();
    counters *counts = DEVICE_ARRAY(counters, 1);
    wm_staging *staging;
    assert_ok(wm_staging_create(&staging, 256));
    char bytes[100];
    write_pattern(bytes, sizeof bytes, 7);
    for (const bool second_graph : {false, true}) {
        wm_sized_args<64, char> args;
        assert_cuda(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
        assert_ok(wm_args_pack(&args, staging, stream, {bytes, sizeof bytes}));
        assert_cuda(cudaGraphExecDestroy(end_capture(stream)));
        if (second_graph)
            assert_cuda(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
        LAUNCH_ON(check_bytes<64>, 1, 8, 0, stream, args, 7u, counts);
        assert_ok(wm_args_release(&args, staging));
        const cudaGraphExec_t graph = second_graph ? end_capture(stream) : NULL;
        for (unsigned stamp = 0; stamp < 3; stamp++)
            assert_ok(send(staging, other, 100, stamp, counts));
        if (graph) {
            assert_cuda(cudaGraphLaunch(graph, stream));
            assert_cuda(cudaGraphExecDestroy(graph));
        }
        assert_cuda(cudaDeviceSynchronize());
    }
    assert_all_right(counts, 800);
    assert_ok(wm_staging_destroy(staging));
    assert_cuda(cudaStreamDestroy(stream));
    assert_cuda(cudaStreamDestroy(other));
}

static void a_spoilt_capture_keeps_no_pack(void) {
    static const char bytes[100] = {};
    const cudaStream_t stream = new_stream();
    wm_staging *staging;
    wm_sized_args<64, char> args;
    cudaGraph_t graph;
    assert_ok(wm_staging_create(&staging, sizeof bytes));
    assert_cuda(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    assert_ok(wm_args_pack(&args, staging, stream, {bytes, sizeof bytes}));
    assert_int_not_equal(cudaStreamSynchronize(stream), cudaSuccess);
    assert_ok(wm_args_release(&args, staging));
    assert_int_not_equal(cudaStreamEndCapture(stream, &graph), cudaSuccess);
    cudaGetLastError();
    assert_ok(send(staging, stream, sizeof bytes, 0, DEVICE_ARRAY(counters, 1)));
    assert_ok(wm_staging_destroy(staging));
    assert_cuda(cudaStreamDestroy(stream));
}

/* ---- Threads and streams ---- */

enum { SENDERS = 4, STREAMS_EACH = 3, SENDS = SIZED(3000, 30), SMALL_STAGING = SIZED(20000, 2000) };

struct sender {
    pthread_t thread;
    wm_staging *staging;
    cudaStream_t streams[STREAMS_EACH];
    counters *counts;
    unsigned long long sent;
    unsigned stamp;
    wm_status status;
};

static void *keep_sending(void *state) {
    sender *self = (sender *)state;
    for (unsigned i = 0; i < SENDS && self->status == WM_OK; i++, self->stamp++) {
        const unsigned size = 1 + pattern(self->stamp, 0) % SMALL_STAGING;
        self->status =
            send(self->staging, self->streams[i % STREAMS_EACH], size, self->stamp, self->counts);
        self->sent += size;
    }
    return NULL;
}

static void threads_and_streams_share_a_small_staging(void) {
    wm_staging *staging;
    assert_ok(wm_staging_create(&staging, SMALL_STAGING));
    sender senders[SENDERS] = {};
    for (unsigned i = 0; i < SENDERS; i++) {
        senders[i].staging = staging;
        senders[i].counts = DEVICE_ARRAY(counters, 1);
        senders[i].stamp = (test_seed() * SENDERS + i) * SENDS;
        for (cudaStream_t &stream : senders[i].streams)
            stream = new_stream();
    }
    for (sender &each : senders)
        assert_int_equal(pthread_create(&each.thread, NULL, keep_sending, &each), 0);
    for (sender &each : senders)
        pthread_join(each.thread, NULL);
    for (sender &each : senders) {
        assert_int_equal(each.status, WM_OK);
        assert_all_right(each.counts, each.sent);
        for (const cudaStream_t stream : each.streams)
            assert_cuda(cudaStreamDestroy(stream));
    }
    assert_ok(wm_staging_destroy(staging));
}

/* ---- Refusals ---- */

static void too_much_is_refused_with_each_size_and_the_limit(void) {
    static const char letters[5000] = {};
    static const double weights[10000] = {};
    mixed_args args;
    assert_fails(
        wm_args_pack(&args, NULL, 0, {letters, 4097}, {NULL, 0}, {NULL, 0}, {weights, 10000}),
        WM_ERROR_NO_MEMORY,
        "take 84,112 B, each from a multiple of 16 (array 0: 4,097 B; array 1: 0 B; array "
        "2: 0 B; array 3: 80,000 B), but the inline capacity is 128 B and staging is off");
    mixed_sums *out = DEVICE_ARRAY(mixed_sums, 1);
    LAUNCH(sum_mixed, 1, 1, args, out);
    assert_int_equal(HOST_COPY(mixed_sums, out, 1)->length[0], 0);
    assert_ok(wm_args_release(&args, NULL));

    wm_staging *staging;
    assert_ok(wm_staging_create(&staging, 1000));
    assert_fails(send(staging, 0, 1001, 0, NULL), WM_ERROR_NO_MEMORY, "the staging holds 1,000 B");
    assert_ok(wm_staging_destroy(staging));
}

static void bad_arguments_are_named(void) {
    const int values[4] = {};
    wm_args<int> args;
    assert_fails(wm_args_pack(&args, NULL, 0, {values, -1}), WM_ERROR_ARGUMENT, "-1 elements");
    assert_fails(wm_args_pack(&args, NULL, 0, {NULL, 4}), WM_ERROR_ARGUMENT, "array 0 is NULL");
    const wm_arg array = {values, 4, sizeof *values}, sizeless = {values, 4, 0};
    assert_int_equal(sizeof args, WM_ARGS_SIZE(1, WM_ARGS_CAPACITY));
    assert_int_equal(sizeof(mixed_args), WM_ARGS_SIZE(4, 128));
    assert_fails(wm_args_pack_untyped(NULL, sizeof args, NULL, 0, &array, 1), WM_ERROR_ARGUMENT,
                 "args is NULL");
    assert_fails(wm_args_pack_untyped(&args, 100, NULL, 0, &array, 1), WM_ERROR_ARGUMENT,
                 "WM_ARGS_SIZE");
    assert_fails(wm_args_pack_untyped(&args, sizeof args, NULL, 0, &array, SIZE_MAX),
                 WM_ERROR_ARGUMENT, "WM_ARGS_SIZE");
    assert_fails(wm_args_pack_untyped(&args, sizeof args, NULL, 0, NULL, 1), WM_ERROR_ARGUMENT,
                 "no arrays");
    assert_fails(wm_args_pack_untyped(&args, sizeof args, NULL, 0, &sizeless, 1), WM_ERROR_ARGUMENT,
                 "element_size");
    assert_fails(wm_args_release(NULL, NULL), WM_ERROR_ARGUMENT, "args is NULL");

    wm_staging *staging;
    assert_fails(wm_staging_create(NULL, 1), WM_ERROR_ARGUMENT, "NULL");
    assert_fails(wm_staging_create(&staging, 0), WM_ERROR_ARGUMENT, "bytes is 0");
    assert_fails(wm_staging_create(&staging, SIZE_MAX), WM_ERROR_ARGUMENT, "2,147,483,648");
    assert_ok(wm_staging_destroy(staging));
}

static void a_missing_or_repeated_release_is_reported(void) {
    static const char bytes[600] = {};
    wm_staging *staging, *other;
    assert_ok(wm_staging_create(&staging, 1000));
    assert_ok(wm_staging_create(&other, 1000));
    wm_sized_args<64, char> first, second;
    assert_ok(wm_args_pack(&first, staging, 0, {bytes, 600}));
    assert_fails(wm_args_pack(&second, staging, 0, {bytes, 600}), WM_ERROR_NO_MEMORY,
                 "never released hold 600 B");
    assert_fails(wm_args_release(&first, NULL), WM_ERROR_ARGUMENT, "staging is NULL");
    assert_fails(wm_args_release(&first, other), WM_ERROR_ARGUMENT, "another staging");
    assert_ok(wm_args_release(&first, staging));
    assert_fails(wm_args_release(&first, staging), WM_ERROR_ARGUMENT, "released before");
    assert_ok(wm_args_pack(&second, staging, 0, {bytes, 600})); /* in the same place */
    assert_fails(wm_args_release(&first, staging), WM_ERROR_ARGUMENT, "released before");
    assert_ok(wm_args_release(&second, staging));
    assert_ok(wm_staging_destroy(staging));
    assert_ok(wm_staging_destroy(other));
}

TEST_MAIN(TEST_ONCE(short_arrays_need_no_staging_and_no_stack),
          TEST(the_same_kernel_reads_staged_arrays), TEST(arrays_of_several_types_keep_apart),
          TEST(elements_keep_their_alignment), TEST(args_and_a_workspace_share_a_launch),
          TEST(values_are_those_at_the_call_in_graphs_too),
          TEST_SEEDS(a_pack_from_before_the_capture_stays_with_the_graph, 5),
          TEST_SEEDS(a_captured_pack_also_serves_what_follows_the_capture, 10),
          TEST_ONCE(a_spoilt_capture_keeps_no_pack),
          TEST_SEEDS(threads_and_streams_share_a_small_staging, 4),
          TEST_ONCE(too_much_is_refused_with_each_size_and_the_limit),
          TEST_ONCE(bad_arguments_are_named), TEST_ONCE(a_missing_or_repeated_release_is_reported))
