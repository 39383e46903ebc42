/* wmi_quotient divides by an approximate reciprocal on the GPU alone, so only a GPU can test it. */
#include "../support/test.h"

#include <workmem/heap.cuh>

static const unsigned DIVIDENDS = 1 << 20, THREADS = 256;

struct outcome {
    unsigned long long pairs, wrong;
    unsigned a, b; /* one pair that is wrong */
};

static __device__ void check(unsigned a, unsigned b, unsigned expected, outcome *out) {
    if (wmi_quotient(a, b) != expected && atomicAdd(&out->wrong, 1ull) == 0)
        out->a = a, out->b = b;
}

/* For one b the result never falls as a rises, since each step is a correctly rounded, monotonic
 * operation. So it is right for every a if it is right at both ends of each run of equal quotients.
 * A block takes one b. */
static __global__ void divide_by_small(outcome *out) {
    const unsigned b = blockIdx.x + 1;
    unsigned long long pairs = 0;
    for (unsigned q = threadIdx.x; q <= (DIVIDENDS - 1) / b; q += blockDim.x) {
        const unsigned first = q * b, last = min(first + b, DIVIDENDS) - 1;
        check(first, b, q, out);
        check(last, b, q, out);
        pairs += last - first + 1;
    }
    if (pairs > 0)
        atomicAdd(&out->pairs, pairs);
}

/* Every b above those: the quotient is 0 for the largest a, and so for all. */
static __global__ void divide_by_large(outcome *out) {
    unsigned long long pairs = 0;
    for (size_t b = DIVIDENDS + 1 + blockIdx.x * blockDim.x + threadIdx.x; b <= UINT32_MAX;
         b += gridDim.x * blockDim.x) {
        check(DIVIDENDS - 1, (unsigned)b, 0, out);
        pairs += DIVIDENDS;
    }
    atomicAdd(&out->pairs, pairs);
}

static void every_quotient_in_range_is_exact(void) {
    outcome *out = DEVICE_ARRAY(outcome, 1);
    LAUNCH(divide_by_small, DIVIDENDS, THREADS, out);
    LAUNCH(divide_by_large, 4096, THREADS, out);
    const outcome *found = HOST_COPY(outcome, out, 1);
    if (found->wrong > 0)
        fail_msg("%llu quotients are wrong, such as %u / %u", found->wrong, found->a, found->b);
    assert_int_equal(found->pairs, (unsigned long long)DIVIDENDS * UINT32_MAX);
}

TEST_MAIN(TEST(every_quotient_in_range_is_exact))
