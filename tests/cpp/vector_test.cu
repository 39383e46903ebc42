/* wm_vector, and typed new and delete. It is also built in checked mode. */
#include "../support/test.h"

#include <workmem/workmem.hpp>

/* Kernels give the line of the first expectation that failed. */
#define EXPECT(condition) ((condition) ? 0 : atomicCAS(failed_line, 0, __LINE__))

/* It counts its live instances, and knows its own address, so that a move by bytes shows. */
struct alignas(64) tracked {
    int *live, value;
    const tracked *self = this;

    __device__ tracked(int *counter, int number) : live(counter), value(number) {
        ++*live;
    }
    __device__ tracked(tracked &&other) noexcept : tracked(other.live, other.value) {
        other.value = -1;
    }
    __device__ tracked(const tracked &other) : tracked(other.live, other.value) {}
    __device__ ~tracked() {
        *live -= self == this;
    }
};

typedef void kernel(wm_heap_ref, int *failed_line);

static void run(kernel *body, unsigned blocks, unsigned threads, size_t heap_bytes,
                const char *shortage = NULL) {
    const wm::heap heap(heap_bytes);
    int *failed_line = DEVICE_ARRAY(int, 1);
    LAUNCH(body, blocks, threads, heap.ref(), failed_line);
    assert_int_equal(*HOST_COPY(int, failed_line, 1), 0);
    if (shortage)
        assert_fails(wm_heap_check(heap, 0), WM_ERROR_NO_MEMORY, shortage);
    assert_ok(wm_heap_check(heap, 0));
    assert_ok(wm_heap_check_leaks(heap, 0));
}

static __global__ void stack_of_numbers(const __grid_constant__ wm_heap_ref heap,
                                        int *failed_line) {
    const int count = (int)(threadIdx.x * 7 + blockIdx.x) % 300;
    wm_vector<int> stack(heap);
    EXPECT(stack.empty() && stack.begin() == stack.end() && !stack.data());
    for (int i = 0; i < count; i++)
        EXPECT(stack.push_back(i ? stack.back() : 5) && (stack[i] += i > 0) == 5 + i);
    int next = 5;
    for (int item : stack)
        EXPECT(item == next++);
    while (stack.size() > 3)
        EXPECT(stack.pop_back() == --next);

    EXPECT(stack.reserve(400) && stack.capacity() >= 400);
    const int *before = stack.data();
    while (stack.size() < 400)
        stack.push_back(next++);
    wm_vector<int> other(heap);
    other.push_back(1);
    other = static_cast<wm_vector<int> &&>(stack);
    int *kept = other.release();
    EXPECT(kept == before && kept[0] == 5 && kept[399] == 404 && other.empty());
    wm_free(heap, kept);
}

static void a_vector_is_a_contiguous_stack(void) {
    run(stack_of_numbers, SIZED(200, 2), 50, SIZED(256, 8) << 20);
}

static __global__ void vectors_of_objects(const __grid_constant__ wm_heap_ref heap,
                                          int *failed_line) {
    int live = 0;
    {
        wm_vector<wm_vector<tracked>> outer(heap);
        for (int i = 0; i < 9; i++) {
            EXPECT(outer.push_back(wm_vector<tracked>(heap)));
            for (int k = 0; k < i; k++)
                EXPECT(k ? outer[i].push_back(outer[i][0]) : outer[i].push_back({&live, i}));
        }
        EXPECT(live == 36 && outer[8].reserve(100) && outer[8].pop_back().value == 8);
        for (int i = 0; i < 9; i++)
            for (const tracked &item : outer[i])
                EXPECT(item.value == i && item.self == &item && (size_t)&item % 64 == 0);
        outer[8].clear();
        EXPECT(live == 28);
    }
    EXPECT(live == 0);
}

static void objects_are_moved_aligned_and_destroyed(void) {
    run(vectors_of_objects, SIZED(100, 1), 40, SIZED(256, 8) << 20);
}

static __global__ void fill_the_heap(const __grid_constant__ wm_heap_ref heap, int *failed_line) {
    int live = 0;
    wm_vector<size_t> numbers(heap);
    while (numbers.push_back(numbers.size()))
        ;
    EXPECT(numbers.size() > 10000 && !numbers.reserve(~(size_t)0 / 8 + 2));
    for (size_t i = 0; i < numbers.size(); i++)
        EXPECT(numbers[i] == i);

    wm_vector<tracked> objects(heap);
    tracked offered(&live, 0);
    while (objects.push_back(static_cast<tracked &&>(offered)))
        offered.value = (int)objects.size();
    EXPECT(offered.value == (int)objects.size() && live == offered.value + 1);
    EXPECT(objects.back().value == offered.value - 1);
    EXPECT(!wm_new_array<double>(heap, ~(size_t)0 / 8 + 2));
}

static void a_refusal_says_so_and_loses_nothing(void) {
    run(fill_the_heap, 1, 1, 1 << 20, "4 requests");
}

static __device__ int elements_alive;

struct alignas(128) element {
    int value = 7;

    __device__ element() {
        atomicAdd(&elements_alive, 1);
    }
    __device__ ~element() {
        atomicSub(&elements_alive, 1);
    }
};

static __global__ void new_and_delete(const __grid_constant__ wm_heap_ref heap, int *failed_line) {
    int live = 0;
    tracked *object = wm_new<tracked>(heap, &live, 3);
    const int2 *aggregate = wm_new<int2>(heap, 4, 5);
    int *zero = wm_new<int>(heap);
    element *elements = wm_new_array<element>(heap, 10), *none = wm_new_array<element>(heap, 0);
    float *plain = wm_new_array<float>(heap, 100);
    EXPECT(live == 1 && object->value == 3 && (size_t)object % 64 == 0);
    EXPECT(aggregate->y == 5 && *zero == 0 && wm_usable_size(heap, plain) >= 400);
    EXPECT(elements_alive == 10 && elements[9].value == 7 && (size_t)elements % 128 == 0 && none);

    wm_delete(heap, object);
    wm_delete(heap, aggregate);
    wm_delete(heap, zero);
    wm_delete(heap, (tracked *)nullptr);
    wm_delete_array(heap, elements);
    wm_delete_array(heap, none);
    wm_delete_array(heap, plain);
    wm_delete_array(heap, (element *)nullptr);
    EXPECT(live == 0 && elements_alive == 0);
}

static void new_and_delete_construct_align_and_destroy(void) {
    run(new_and_delete, 1, 1, 1 << 20);
}

TEST_MAIN(TEST(a_vector_is_a_contiguous_stack), TEST(objects_are_moved_aligned_and_destroyed),
          TEST_ONCE(a_refusal_says_so_and_loses_nothing),
          TEST_ONCE(new_and_delete_construct_align_and_destroy))
