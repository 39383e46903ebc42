/* What a benchmark case needs from wm-bench:
 *
 *     static void copies(void) {
 *         if (!bench_wanted("copy/1MiB"))
 *             return;
 *         bench_row("copy/1MiB", "workmem", bench_median_us(11, [&] { ... }), "us");
 *         bench_require(result == expected, "copy/1MiB: wrong result");
 *     }
 *     BENCH_GROUP(copies)
 */
#ifndef WORKMEM_BENCH_BENCH_H
#define WORKMEM_BENCH_BENCH_H

#include <workmem/status.h>

#ifdef __cplusplus
#include <vector>

extern "C" {
#endif

void bench_register(const char *name, void (*run)(void));
#define BENCH_GROUP(group)                                                                         \
    __attribute__((constructor)) static void register_##group(void) {                              \
        bench_register(#group, group);                                                             \
    }

/* Whether the command line asks for this case. Ask for each before doing any of its work. */
bool bench_wanted(const char *name);

/* Whether the command line leaves this variant in: `--only workmem` drops the slow rivals. */
bool bench_variant_wanted(const char *variant);

/* The arguments that name a file ending in `suffix`, in turn from index 0; then NULL. */
const char *bench_file(const char *suffix, int index);

void bench_row(const char *name, const char *variant, double value, const char *unit);

/* Unless `holds`, prints the message and makes the program's exit status non-zero. */
void bench_require(bool holds, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* These stop the program, since no later figure could be trusted. */
#define BENCH_CUDA(call) bench_check_cuda(call, #call)
#define BENCH_OK(call) bench_check_status(call, #call)
void bench_check_cuda(cudaError_t error, const char *call);
void bench_check_status(wm_status status, const char *call);

/* Gives CUDA's own device malloc its 16 GiB. Call it before launching a kernel that uses that. */
void bench_reserve_builtin_heap(void);

/* Of the device's memory. */
size_t bench_free_bytes(void);

/* Times the work put on the default stream between the two calls, with CUDA events. */
void bench_start(void);
double bench_stop_us(void);

/* Sorts `values`. */
double bench_median(double *values, size_t count);

#ifdef __cplusplus
}

/* Device memory. Release with cudaFree. */
template <typename T>
static T *bench_zeroed(size_t count) {
    T *memory;
    BENCH_CUDA(cudaMalloc(&memory, count * sizeof(T)));
    BENCH_CUDA(cudaMemset(memory, 0, count * sizeof(T)));
    return memory;
}

/* A copy in device memory. Release with cudaFree. */
template <typename T>
static T *bench_upload(const std::vector<T> &values) {
    T *memory = bench_zeroed<T>(values.size());
    BENCH_CUDA(
        cudaMemcpy(memory, values.data(), values.size() * sizeof(T), cudaMemcpyHostToDevice));
    return memory;
}

template <typename T>
static std::vector<T> bench_download(const T *memory, size_t count) {
    std::vector<T> values(count);
    BENCH_CUDA(cudaMemcpy(values.data(), memory, count * sizeof(T), cudaMemcpyDeviceToHost));
    return values;
}

template <typename Work>
static double bench_time_us(Work work) {
    bench_start();
    work();
    return bench_stop_us();
}

/* The median of up to 64 runs, after one to warm up; of fewer once they have taken two seconds. */
template <typename Work>
static double bench_median_us(size_t runs, Work work) {
    double times[64], spent = bench_time_us(work);
    size_t count = 0;
    for (; count < runs && count < 64 && (count == 0 || spent < 2e6); count++)
        spent += times[count] = bench_time_us(work);
    return bench_median(times, count);
}
#endif

#endif
