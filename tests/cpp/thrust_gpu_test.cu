/* Thrust and libcu++ take the views. */
#include <workmem/workmem.hpp>

#include <cuda/std/span>
#include <thrust/execution_policy.h>
#include <thrust/sort.h>

#include "../support/test.h" /* last, as cmocka makes `fail` a macro */

enum { THREADS = 64, LENGTH = 50 };

static __device__ int first_of(cuda::std::span<int> values) {
    return values[0];
}

static __device__ int last_of(cuda::std::span<const int> values) {
    return values[values.size() - 1];
}

static __global__ void sort_and_convert(wm_space space, wm_heap_ref heap, wm_lists_ref lists,
                                        const __grid_constant__ wm_args<int> args, int *wrong) {
    WM_ENTER(space);
    const int base = 1000 * (int)threadIdx.x;
    const wm_strided<int> strided = wm_thread_array<int>(space, 0);
    wm_span<int> span = wm_contiguous_array<int>(space, 1);
    const wm_span<int> constant = span;
    wm_vector<int> vector(heap);
    for (int k = 0; k < LENGTH; k++) {
        span[k] = strided[k] = base + (k * 7 + 3) % LENGTH;
        vector.push_back(span[k]);
        wm_lists_push(lists, threadIdx.x, (int)span[k]);
    }
    const wm_lists_view<int> list(lists, threadIdx.x);
    thrust::sort(thrust::seq, strided.begin(), strided.end());
    thrust::sort(thrust::seq, span.begin(), span.end());
    thrust::sort(thrust::seq, vector.begin(), vector.end());
    thrust::sort(thrust::seq, list.begin(), list.end());
    __syncthreads();
    for (int k = 0; k < LENGTH; k++)
        atomicAdd(wrong, strided[k] != base + k || span[k] != base + k || vector[k] != base + k ||
                             list[k] != base + k);

    const int firsts[] = {first_of(span), first_of(constant), first_of(vector),
                          first_of(wm_contiguous_array<int>(space, 1))};
    const int lasts[] = {last_of(span), last_of(constant), last_of(vector),
                         last_of(wm_contiguous_array<int>(space, 1))};
    for (int k = 0; k < 4; k++)
        atomicAdd(wrong, firsts[k] != base || lasts[k] != base + LENGTH - 1);
    atomicAdd(wrong, last_of(wm_args_array<0>(args)) != 6);
}

static void each_thread_sorts_its_own_array_and_makes_spans(void) {
    wm_array contiguous = WM_PER_THREAD(int, LENGTH);
    contiguous.flags = WM_CONTIGUOUS;
    const wm::plan plan(sort_and_convert, THREADS, {WM_PER_THREAD(int, LENGTH), contiguous});
    const wm::heap heap(16 << 20);
    const wm::lists<int> lists(heap, THREADS);
    const int numbers[] = {4, 5, 6};
    wm_args<int> args;
    assert_ok(wm_args_pack(&args, NULL, 0, {numbers, 3}));
    int *wrong = DEVICE_ARRAY(int, 1);
    plan.launch(sort_and_convert, 1, 0, heap.ref(), lists.ref(), args, wrong);
    plan.check();
    lists.check();
    assert_int_equal(*HOST_COPY(int, wrong, 1), 0);
}

TEST_MAIN(TEST(each_thread_sorts_its_own_array_and_makes_spans))
