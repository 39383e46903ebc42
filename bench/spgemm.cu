/* app/spgemm: the kernel of examples/spgemm.cu beside cuSPARSE, on a power-law matrix and on each
 * .mtx file named on the command line.
 *
 * Both sides start from A on the device and end with the product there as CSR, with sorted columns,
 * in double precision. Neither is told any size. Times are the host's, up to the device being idle.
 *
 *     CASE          warm: all memory is kept from the run before
 *     CASE/cold     all memory is taken within the time: the heap and the plans, or the buffers,
 *                   and the product. Kernels are loaded, and cuSPARSE has its handle
 *     CASE/memory   the peak of all but A, the product included; ours is the fall in free memory
 *
 * The variant workmem has a heap with no size. workmem-least-heap is not a fair entrant: it has the
 * smallest fixed heap that untimed trials found to be enough. */
#define SPGEMM_WITHOUT_MAIN
#include "../examples/spgemm.cu" /* NOLINT(bugprone-suspicious-include): it is what is measured */

#include "bench.h"

#include <chrono>
#include <ctype.h>
#include <cusparse.h>
#include <optional>
#include <string.h>

enum { RUNS = 7, GROWTH_PERCENT = 6 };

/* The median time of `work`, after one run to warm up. `prepare` comes before each, untimed. */
template <class Prepare, class Work>
static double median_wall_us(Prepare prepare, Work work) {
    double times[1 + RUNS];
    for (double &time : times) {
        prepare();
        BENCH_CUDA(cudaDeviceSynchronize());
        const auto start = std::chrono::steady_clock::now();
        work();
        BENCH_CUDA(cudaDeviceSynchronize());
        time = std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start)
                   .count();
    }
    return bench_median(times + 1, RUNS);
}

static void report(const char *name, const char *part, const char *variant, double value,
                   const char *unit) {
    char full_name[300];
    snprintf(full_name, sizeof full_name, "%s%s", name, part);
    bench_row(full_name, variant, value, unit);
}

static void report(const char *name, const char *variant, double warm, double cold, size_t bytes) {
    report(name, "", variant, warm, "us");
    report(name, "/cold", variant, cold, "us");
    report(name, "/memory", variant, (double)bytes / (1 << 20), "MiB");
}

/* The search also ends when the device is too small for the next heap. */
static size_t least_heap_bytes(const sparse_matrix &on_gpu, unsigned product_entries) {
    squaring<wm_heap_ref> job(on_gpu);
    size_t bytes = (1 << 20) + product_entries * (sizeof(double) + sizeof(unsigned));
    for (;; bytes += bytes * GROWTH_PERCENT / 100) {
        wm_heap *heap;
        BENCH_OK(wm_heap_create(&heap, bytes, NULL));
        wm_status status = WM_OK;
        for (int run = 0; run < 2 * RUNS && status == WM_OK; run++) {
            job.run(wm_heap_get_ref(heap));
            status = wm_heap_check(heap, 0);
        }
        BENCH_OK(wm_heap_destroy(heap));
        if (status != WM_ERROR_NO_MEMORY)
            return bytes;
    }
}

/* `heap_bytes` is 0 for a heap with no size. Returns the product's entry count. */
static unsigned race_workmem(const char *name, const char *variant, size_t heap_bytes,
                             const sparse_matrix &a, const sparse_matrix &on_gpu) {
    wm_heap *heap = NULL;
    std::optional<squaring<wm_heap_ref>> job;
    size_t free_before = 0;
    const double cold = median_wall_us(
        [&] {
            job.reset();
            BENCH_OK(wm_heap_destroy(heap));
            free_before = bench_free_bytes();
        },
        [&] {
            BENCH_OK(heap_bytes ? wm_heap_create(&heap, heap_bytes, NULL)
                                : wm_heap_create_auto(&heap, NULL));
            job.emplace(on_gpu).run(wm_heap_get_ref(heap));
        });
    bench_require(job->is_right(a), "%s, %s: wrong product when cold", name, variant);
    const double warm = median_wall_us([] {}, [&] { job->run(wm_heap_get_ref(heap)); });
    bench_require(job->is_right(a), "%s, %s: wrong product when warm", name, variant);
    report(name, variant, warm, cold, free_before - bench_free_bytes());
    BENCH_OK(wm_heap_destroy(heap));
    return job->entries;
}

/* Device memory that is allocated when first wanted, and kept. */
struct kept_buffer {
    void *memory = NULL;
    size_t bytes = 0;

    void *holding(size_t wanted) {
        if (wanted > bytes) {
            BENCH_CUDA(cudaFree(memory));
            BENCH_CUDA(cudaMalloc(&memory, wanted));
            bytes = wanted;
        }
        return memory;
    }

    void release() {
        BENCH_CUDA(cudaFree(memory));
        *this = {};
    }
};

struct cusparse_job {
    cusparseHandle_t handle;
    cusparseSpGEMMAlg_t algorithm;
    kept_buffer estimation, planning, computing, starts, columns, values;
    int64_t entries;
    cusparseStatus_t status;

    void release_buffers() {
        for (kept_buffer *each : {&estimation, &planning, &computing, &starts, &columns, &values})
            each->release();
    }
};

/* The sequence of calls that cuSPARSE's manual gives. It stops at the first to fail. */
static void multiply(cusparse_job &job, cusparseSpMatDescr_t a, cusparseSpMatDescr_t c,
                     cusparseSpGEMMDescr_t state) {
    const double one = 1, zero = 0;
    const float chunk_fraction = 0.2F; /* as in NVIDIA's sample */
    const auto step = [&](auto call, auto... rest) {
        if (job.status == CUSPARSE_STATUS_SUCCESS)
            job.status =
                call(job.handle, CUSPARSE_OPERATION_NON_TRANSPOSE, CUSPARSE_OPERATION_NON_TRANSPOSE,
                     &one, a, a, &zero, c, CUDA_R_64F, job.algorithm, state, rest...);
    };
    size_t estimation = 0, planning = 0, computing = 0;
    step(cusparseSpGEMM_workEstimation, &estimation, nullptr);
    step(cusparseSpGEMM_workEstimation, &estimation, job.estimation.holding(estimation));
    if (job.algorithm == CUSPARSE_SPGEMM_DEFAULT) {
        step(cusparseSpGEMM_compute, &computing, nullptr);
    } else {
        step(cusparseSpGEMM_estimateMemory, chunk_fraction, &planning, nullptr, nullptr);
        step(cusparseSpGEMM_estimateMemory, chunk_fraction, &planning,
             job.planning.holding(planning), &computing);
    }
    step(cusparseSpGEMM_compute, &computing, job.computing.holding(computing));
    int64_t height, width;
    cusparseSpMatGetSize(c, &height, &width, &job.entries);
    cusparseCsrSetPointers(c, job.starts.memory, job.columns.holding(job.entries * sizeof(int)),
                           job.values.holding(job.entries * sizeof(double)));
    step(cusparseSpGEMM_copy);
}

static cusparseSpMatDescr_t describe(const sparse_matrix &matrix, unsigned entries) {
    cusparseSpMatDescr_t described = NULL;
    cusparseCreateCsr(&described, matrix.height, matrix.width, entries, matrix.starts,
                      matrix.columns, matrix.values, CUSPARSE_INDEX_32I, CUSPARSE_INDEX_32I,
                      CUSPARSE_INDEX_BASE_ZERO, CUDA_R_64F);
    return described;
}

static void race_cusparse(const char *name, const char *variant, cusparseSpGEMMAlg_t algorithm,
                          const sparse_matrix &on_gpu, unsigned entries, unsigned product_entries) {
    if (!bench_variant_wanted(variant))
        return;
    cusparse_job job = {};
    job.algorithm = algorithm;
    job.status = cusparseCreate(&job.handle);
    cusparseSpMatDescr_t a = describe(on_gpu, entries);
    const auto run = [&] {
        unsigned *starts = (unsigned *)job.starts.holding((on_gpu.height + 1) * sizeof(int));
        cusparseSpMatDescr_t c = describe({on_gpu.height, on_gpu.width, starts, NULL, NULL}, 0);
        cusparseSpGEMMDescr_t state;
        cusparseSpGEMM_createDescr(&state);
        multiply(job, a, c, state);
        cusparseSpGEMM_destroyDescr(state);
        cusparseDestroySpMat(c);
    };
    const double cold = median_wall_us([&] { job.release_buffers(); }, run);
    const double warm = median_wall_us([] {}, run);
    /* The planning buffer could be freed before the later ones are allocated. */
    const size_t later = job.computing.bytes + job.columns.bytes + job.values.bytes;
    const size_t bytes = job.starts.bytes + job.estimation.bytes + max(job.planning.bytes, later);
    job.release_buffers();
    cusparseDestroySpMat(a);
    cusparseDestroy(job.handle);
    if (job.status != CUSPARSE_STATUS_SUCCESS) {
        fprintf(stderr, "%s: %s gave up: %s\n", name, variant, cusparseGetErrorString(job.status));
        return;
    }
    bench_require(job.entries == product_entries, "%s: %s found %lld entries", name, variant,
                  (long long)job.entries);
    report(name, variant, warm, cold, bytes);
}

/* Releases `a`. */
static void race(const char *name, sparse_matrix a) {
    const sparse_matrix on_gpu = copy_to_device(a);
    const unsigned entries = a.starts[a.height];
    const unsigned product_entries = race_workmem(name, "workmem", 0, a, on_gpu);
    if (bench_variant_wanted("workmem-least-heap"))
        race_workmem(name, "workmem-least-heap", least_heap_bytes(on_gpu, product_entries), a,
                     on_gpu);
    report(name, "/product", "workmem", product_entries, "entries");
    race_cusparse(name, "cusparse", CUSPARSE_SPGEMM_DEFAULT, on_gpu, entries, product_entries);
    race_cusparse(name, "cusparse-alg2", CUSPARSE_SPGEMM_ALG2, on_gpu, entries, product_entries);
    race_cusparse(name, "cusparse-alg3", CUSPARSE_SPGEMM_ALG3, on_gpu, entries, product_entries);
    free_on_device(on_gpu);
    sparse_free(&a);
}

static void spgemm(void) {
    if (bench_wanted("app/spgemm"))
        race("app/spgemm", sparse_power_law(1000000, 4));
    for (int i = 0; const char *path = bench_file(".mtx", i); i++) {
        char name[256];
        snprintf(name, sizeof name, "app/spgemm/%s", basename(path));
        for (char *c = name; *c; c++) /* a row is one line, split at tabs */
            *c = iscntrl((unsigned char)*c) ? '?' : *c;
        sparse_matrix a;
        if (!bench_wanted(name))
            continue;
        if (sparse_load_square(path, &a))
            race(name, a);
        else
            bench_require(false, "%s: the file cannot be used", name);
    }
}
BENCH_GROUP(spgemm)
