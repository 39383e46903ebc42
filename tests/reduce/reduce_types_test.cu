/* Small floats and integers, complex numbers, vectors, NaN-skipping extremes and argmax. The values
 * are small integers, so every result has one right bit pattern. */
#include <complex> /* before cmocka, whose macros would rename its functions */

#include "../support/reduce.h"

#include <cuda_bf16.h>
#include <cuda_fp16.h>
#ifndef WM_SIMULATOR
#include <cuda/std/complex>
#include <cuda_fp8.h>
#endif

#include <vector>

/* As another library would define them. */
struct their_half {
    __half x;
    their_half() = default;
    __host__ __device__ explicit their_half(float value) : x(value) {}
    __host__ __device__ explicit operator float() const {
        return x;
    }
};

#ifdef WM_SIMULATOR
struct __half2 { /* NOLINT(bugprone-reserved-identifier) */
    __half x, y;
};
struct uchar4 {
    unsigned char x, y, z, w;
};

using std::complex;
#else
using cuda::std::complex;
#endif

struct alignas(32) aligned_four {
    double x, y, z, w;
};

/* As in helper_math.h. */
static __host__ __device__ float3 operator+(float3 a, float3 b) {
    return {a.x + b.x, a.y + b.y, a.z + b.z};
}

/* A 64-bit integer in two words, which must not be summed by component. */
static __host__ __device__ uint2 operator+(uint2 a, uint2 b) {
    return {a.x + b.x, a.y + b.y + (a.x + b.x < a.x)};
}

/* Members named like a vector's must not confuse the choice. */
struct with_accessors {
    float value;
    float x() const;
};
struct with_an_array {
    float x[3];
};
static_assert(wmi_reduced_kind<with_accessors> == 0 && wmi_reduced_kind<with_an_array> == 0);
static_assert(wmi_reduced_kind<triple> == 0 && wmi_reduced_kind<float2> == 's');

template <class C>
static C number(double value) {
    if constexpr (wmi_kind<C> == 'i' || wmi_kind<C> == 'u')
        return C((long long)value);
    else
        return C((float)value);
}

/* An operation on the CPU, over elements of type T that are made of numbers of type C. */
template <class T, class Op, class C = T>
struct model {
    static constexpr unsigned count = wmi_components<T>::count, code = wmi_code<Op>;

    /* A sum's values are positive, so that 16 bits would lose some. */
    static double value(size_t row, size_t column, unsigned part = 0) {
        const auto bits = scramble(row * 1000 + column, test_seed() * 4 + part);
        if ((code & WMI_SKIPS_NANS) && (column == 1 || bits >> 62 == 0))
            return bits >> 61 & 1 ? NAN : -NAN;
        return code == WM_SUM ? double(1 + bits % 15)
                              : double(bits % 8) - (wmi_kind<C> == 'u' ? 0 : column % 10);
    }

    static T element(size_t row, size_t column) {
        C parts[count];
        for (unsigned part = 0; part < count; part++)
            parts[part] = number<C>(value(row, column, part));
        T made;
        memcpy((void *)&made, parts, sizeof made);
        return made;
    }

    static void check(const T &found, const std::vector<size_t> &rows, size_t column) {
        for (unsigned part = 0; part < count; part++) {
            double total = code == WM_SUM ? 0 : NAN;
            for (const size_t row : rows) {
                const double more = value(row, column, part);
                total = code == WM_SUM  ? total + more
                        : code & WM_MIN ? fmin(total, more)
                                        : fmax(total, more);
            }
            const C expected = number<C>(total), actual = ((const C *)&found)[part];
            if (isnan(total))
                assert_true(isnan((float)actual));
            else
                assert_memory_equal(&actual, &expected, sizeof actual);
        }
    }
};

/* Eight different values, so most are ties. Later rows have lower indices. Column 1 has NaNs, and
 * column 2 only zeros of both signs. */
template <class C, class Index, class Op>
struct model<wm_indexed<C, Index>, Op, wm_indexed<C, Index>> {
    static double value(size_t row, size_t column) {
        const auto bits = scramble(row * 1000 + column, test_seed());
        if (column == 1 && bits % 9 == 0 && wmi_kind<C> != 'i')
            return NAN;
        return column == 2 ? (bits & 1 ? 0.0 : -0.0) : double(bits % 8) - 4;
    }

    static wm_indexed<C, Index> element(size_t row, size_t column) {
        return {number<C>(value(row, column)),
                Index(Index(1) << (8 * sizeof(Index) - 2)) - Index(row)};
    }

    static void check(wm_indexed<C, Index> found, const std::vector<size_t> &rows, size_t column) {
        const double sign = wmi_code<Op> == WM_ARGMIN ? -1 : 1;
        const auto rank = [&](size_t row) {
            const double v = value(row, column);
            return std::make_pair(isnan(v) ? INFINITY : sign * v, row);
        };
        size_t best = rows[0];
        for (const size_t row : rows)
            best = rank(row) > rank(best) ? row : best;
        const auto expected = element(best, column);
        assert_int_equal(found.index, expected.index);
        assert_memory_equal(&found.value, &expected.value, sizeof found.value);
    }
};

template <class Model, class T>
static table<T> table_of(unsigned rows, unsigned columns) {
    std::vector<T> values;
    for (size_t i = 0; i < (size_t)rows * columns; i++)
        values.push_back(Model::element(i / columns, i % columns));
    return {rows, columns, nullptr, on_device(values.data(), values.size())};
}

static std::vector<size_t> rows_below(size_t end) {
    std::vector<size_t> rows(end);
    for (size_t row = 0; row < end; row++)
        rows[row] = row;
    return rows;
}

template <class T, class Op>
__global__ void reduce_in_one_block(table<T> values, T *of_block, T *of_warp) {
    const T *mine = values.device + threadIdx.x * values.columns;
    const unsigned last = values.columns - 1;
    wm_block_reduce(Op(), mine, last, of_block);
    const T block_total = wm_block_reduce(Op(), mine[last]);
    if (threadIdx.x >= 32)
        return;
    wm_warp_reduce(Op(), mine, last, of_warp);
    const T warp_total = wm_warp_reduce(Op(), mine[last]);
    if (threadIdx.x == 7)
        of_block[last] = block_total, of_warp[last] = warp_total;
}

template <class T, class Op, class C>
static void check_without_a_plan(void) {
    typedef model<T, Op, C> cpu;
    const unsigned threads = SIZED(256, 70), columns = 11;
    T *results = garbage<T>(2 * columns);
    LAUNCH((reduce_in_one_block<T, Op>), 1, threads, table_of<cpu, T>(threads, columns), results,
           results + columns);
    std::vector<T> found(2 * columns);
    assert_cuda(cudaMemcpy(found.data(), results, 2 * columns * sizeof(T), cudaMemcpyDeviceToHost));
    for (unsigned column = 0; column < columns; column++) {
        cpu::check(found[column], rows_below(threads), column);
        cpu::check(found[columns + column], rows_below(32), column);
    }
}

enum listing { BY_MACRO, AS_A_STRUCT /* with kind 0, as from C */ };

/* The table's last row is the initial values. The seed chooses the options. */
template <class T, class Op, class C = T>
static void check_every_form(listing listed = BY_MACRO) {
#ifdef WM_SIMULATOR
    sim_device_shape()->whole_warps = test_seed() % 2;
#endif
    typedef model<T, Op, C> cpu;
    check_without_a_plan<T, Op, C>();
    const auto kernel = reduce_columns<wm_space, T, Op>;
    const unsigned rows = SIZED(3001, 101), threads = SIZED(96, 40), blocks = SIZED(32, 3);
    for (unsigned turn = 0; turn < SIZED(24, 3); turn++) {
        const auto choice = scramble(test_seed(), turn + sizeof(T));
        const form how = turn % 3 == 0 ? BY_ARRAY : turn % 3 == 1 ? BY_STREAM : BY_SCATTER;
        const unsigned columns = 3 + (choice >> 8) % 35;
        table<T> values = table_of<cpu, T>(rows + 1, columns);
        values.rows = rows;
        const bool starts = choice & 1, finishes = choice & 2;
        const job<T> work = {how,
                             finishes,
                             values,
                             garbage<T>(columns),
                             starts ? values.device + rows * columns : nullptr,
                             nullptr};
        wm_array array =
            WM_REDUCTION(T, wmi_code<Op> | (how == BY_STREAM ? WM_STREAMED : 0), columns);
        array.kind = listed == AS_A_STRUCT ? 0 : array.kind;
        array.flags = choice & 4 ? WM_GLOBAL : 0;
        if ((choice & 8) && (how != BY_STREAM || array.kind || (wmi_code<Op> & WMI_BY_INDEX)))
            array.reduction |= WM_REPEATABLE;
        wm_plan *plan = plan_for(kernel, threads, {array});
        assert_ok(wm_launch(plan, kernel, blocks, 0, work));
        finish(plan);
        std::vector<T> found(columns);
        assert_cuda(
            cudaMemcpy(found.data(), work.result, columns * sizeof(T), cudaMemcpyDeviceToHost));
        for (unsigned column = 0; column < columns; column++)
            cpu::check(found[column], rows_below(rows + starts), column);
    }
}

static void small_floats_accumulate_in_float(void) {
    check_every_form<__half, wm_sum>();
    check_every_form<__nv_bfloat16, wm_sum>();
    check_every_form<their_half, wm_sum>();
    check_every_form<__half2, wm_sum, __half>();
    check_every_form<__half, wm_min>();
    check_every_form<__nv_bfloat16, wm_max>();
#ifndef WM_SIMULATOR
    check_every_form<__nv_fp8_e4m3, wm_sum>();
    check_every_form<__nv_fp8_e5m2, wm_max>();
#endif
}

static void small_integers_wrap(void) {
    check_every_form<signed char, wm_sum>();
    check_every_form<uchar4, wm_sum, unsigned char>();
    check_every_form<short, wm_max>();
}

static void complex_numbers_and_vectors_sum_by_component(void) {
    check_every_form<complex<double>, wm_sum, double>();
    check_every_form<complex<double>, wm_sum, double>(AS_A_STRUCT);
    check_every_form<float2, wm_sum, float>();
    check_every_form<float3, wm_sum, float>();
    check_every_form<aligned_four, wm_sum, double>();
}

static void nans_can_be_skipped(void) {
    check_every_form<float, wm_nanmin>();
    check_every_form<double, wm_nanmax>();
    check_every_form<__half, wm_nanmax>();
}

static void ties_go_to_the_lowest_index(void) {
    check_every_form<wm_indexed<float>, wm_argmax>();
    check_every_form<wm_indexed<__half, int>, wm_argmin>();
    check_every_form<wm_indexed<double>, wm_argmin>();
    check_every_form<wm_indexed<int, long long>, wm_argmax>();
}

/* Element 0 gets `value` from each of 256 threads, `times` times. Element 1 gets nothing. */
template <class T, class Op>
__global__ void contribute(wm_space space, const T *value, unsigned times, T *result) {
    WM_ENTER(space);
    auto total = wm_reduction<T>(space, 0, Op(), result);
    for (unsigned time = 0; time < times; time++)
        wm_reduce_scatter(total, 0, *value);
}

template <class T, class Op>
static const T *totals_of(T value, unsigned times,
                          wm_array array = WM_REDUCTION(T, wmi_code<Op>, 2)) {
    T *result = garbage<T>(2);
    wm_plan *plan = plan_for(contribute<T, Op>, 128, {array});
    assert_ok(wm_launch(plan, contribute<T, Op>, 2, 0, on_device(&value, 1), times, result));
    finish(plan);
    return HOST_COPY(T, result, 2);
}

static void many_ones_sum_exactly(void) {
    assert_true((float)*(totals_of<__half, wm_sum>(1.0F, 16)) == 4096);
    assert_true((float)*(totals_of<__nv_bfloat16, wm_sum>(1.0F, 16)) == 4096);
    assert_true(isinf((float)*(totals_of<__half, wm_sum>(256.0F, 1))));
}

static void an_element_with_no_values_is_the_identity(void) {
    assert_true((float)(totals_of<__half, wm_min>(1.0F, 1))[1] == INFINITY);
    assert_true(isnan((totals_of<float, wm_nanmin>(1, 1))[1]));
    assert_int_equal((totals_of<short, wm_max>(1, 1))[1], -32768);
    assert_int_equal((totals_of<unsigned char, wm_min>(1, 1))[1], 255);
    const auto *best = totals_of<wm_indexed<float>, wm_argmax>({-INFINITY, 7}, 1);
    assert_true(best[0].value == -INFINITY && best[1].value == -INFINITY);
    assert_int_equal(best[0].index, 7);
    assert_int_equal(best[1].index, ~0u);
}

static void a_vector_keeps_the_meaning_of_its_own_plus(void) {
    const uint2 *sums = totals_of<uint2, wm_sum>({0x01000001u, 1}, 1);
    assert_int_equal(sums->x, 256);
    assert_int_equal(sums->y, 256 + 1);
}

/* Such a listing has room for floats, but not for exact sums of them. */
static void a_half_listed_as_a_struct_is_right_or_refused(void) {
    wm_array array = WM_REDUCTION(__half, WM_SUM, 2);
    array.kind = 0;
    assert_true((float)*(totals_of<__half, wm_sum>(1.0F, 16, array)) == 4096);
    array.reduction |= WM_REPEATABLE;
    const auto kernel = contribute<__half, wm_sum>;
    wm_plan *plan = plan_for(kernel, 1, {array});
    assert_ok(wm_launch(plan, kernel, 1, 0, nullptr, 0, garbage<__half>(2)));
    assert_fails(wm_plan_check(plan, 0), WM_ERROR_MISUSE,
                 "elements of kind 'e', but the plan lists");
    finish(plan);
}

static void complex_numbers_need_no_partial_results(void) {
    wm_plan *plan = plan_for(contribute<complex<double>, wm_sum>, 32,
                             {WM_REDUCTION(complex<double>, WM_SUM, 1000000)});
    assert_in_range(info_of(plan, 1000).scratch_bytes, 0, 4 * KiB);
    finish(plan);
}

TEST_MAIN(TEST_SEEDS(small_floats_accumulate_in_float, 10), TEST_SEEDS(small_integers_wrap, 6),
          TEST_SEEDS(complex_numbers_and_vectors_sum_by_component, 10),
          TEST_SEEDS(nans_can_be_skipped, 8), TEST_SEEDS(ties_go_to_the_lowest_index, 20),
          TEST_ONCE(many_ones_sum_exactly), TEST_ONCE(an_element_with_no_values_is_the_identity),
          TEST(a_vector_keeps_the_meaning_of_its_own_plus),
          TEST_ONCE(a_half_listed_as_a_struct_is_right_or_refused),
          TEST_ONCE(complex_numbers_need_no_partial_results))
