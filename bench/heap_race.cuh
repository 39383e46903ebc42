/* Runs one of the heap's cases on one allocator, checks it, and prints its rows. */
#ifndef WORKMEM_BENCH_HEAP_RACE_CUH
#define WORKMEM_BENCH_HEAP_RACE_CUH

#include "heap_kernels.cuh"
#include "heap_rivals.cuh"

#include <stdio.h>

static const size_t MiB = 1 << 20, GiB = 1 << 30;
static const uint32_t million = 1 << 20, batch = 1 << 16, most_pointers = 1 << 26;

/* From FILL on, they fill the heap. */
enum workload {
    BURST,
    SCATTER,
    CHURN,
    BLOCK,
    LONE,
    AGE,
    FILL,
    FIRST_NULL,
    HOLES,
    RESIZE,
    REFUSE,
    REFUSE_LARGE
};
static const char *const workload_names[] = {"burst", "scatter", "churn",  "block",
                                             "lone",  "age",     "fill",   "first-null",
                                             "holes", "resize",  "refuse", "refuse-large"};

/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): in the order that cases set them */
struct heap_case {
    workload work;
    sizes size;
    size_t heap_bytes = 16 * GiB;
    uint32_t threads = million, block = 256;
    bool may_run_out = false; /* then NULLs are a result, and a slow case makes fewer runs */
};

static totals take_counts() {
    totals taken;
    const totals zero = {};
    BENCH_CUDA(cudaDeviceSynchronize());
    BENCH_CUDA(cudaMemcpyFromSymbol(&taken, counts, sizeof taken));
    BENCH_CUDA(cudaMemcpyToSymbol(counts, &zero, sizeof zero));
    return taken;
}

template <typename Heap>
struct race : heap_case {
    const char *name;
    Heap heap;
    void **pointers;

    void row(const char *part, double value, const char *unit) const {
        char full[128], variant[64];
        snprintf(full, sizeof full, "%s%s", name, part);
        snprintf(variant, sizeof variant, "%s%s", Heap::name, is_cut() ? "/32" : "");
        bench_row(full, variant, value, unit);
    }

    /* In full, this case would take the built-in malloc minutes: it gets 1/32 of the threads. */
    bool is_cut() const {
        return Heap::is_slow && work == CHURN && size.low != size.high;
    }

    unsigned grid(uint32_t count) const {
        return (count + block - 1) / block;
    }

    totals verified(totals found, bool may_refuse) const {
        bench_require(!Heap::keeps_contents || found.damaged == 0,
                      "%s, %s: %llu allocations overlap", name, Heap::name, found.damaged);
        bench_require(may_refuse || found.nulls == 0, "%s, %s: %llu requests got NULL", name,
                      Heap::name, found.nulls);
        return found;
    }

    totals read_back(uint32_t end, sizes wanted, bool may_refuse) const {
        visit<<<grid(end), block>>>(pointers, 0, end, wanted, false);
        return verified(take_counts(), may_refuse);
    }

    /* So that no time includes loading a kernel. */
    template <typename Kernel>
    static int load(Kernel kernel) {
        cudaFuncAttributes attributes;
        BENCH_CUDA(cudaFuncGetAttributes(&attributes, kernel));
        return attributes.numRegs;
    }

    /* Whether a case that has taken `spent` microseconds goes on to its next run. */
    bool has_time(double spent) const {
        return !may_run_out || spent < 5e4;
    }

    void row_of_nulls(unsigned long long nulls, double requests) const {
        if (may_run_out)
            row("/nulls", 100 * (double)nulls / requests, "%");
    }

    void rows_of_halves(double *taking, double *giving, size_t runs) const {
        const size_t skipped = runs > 1;
        const double take = bench_median(taking + skipped, runs - skipped);
        const double give = bench_median(giving + skipped, runs - skipped);
        row("", take + give, "us");
        if (may_run_out)
            return;
        row("/malloc", take, "us");
        row("/free", give, "us");
        row("/first-malloc", taking[0], "us");
    }

    void burst() const {
        const size_t most_runs = Heap::is_slow ? 1 : may_run_out ? 4 : 11;
        const uint32_t stride = work == SCATTER ? 2654435761u : 1;
        double taking[11], giving[11], spent = 0;
        unsigned long long nulls = 0;
        size_t run = 0;
        load(allocate<Heap>), load(release<Heap>);
        for (; run < most_runs && has_time(spent); run++) {
            spent += taking[run] = bench_time_us(
                [&] { allocate<<<grid(threads), block>>>(heap, pointers, 0, threads, size); });
            visit<<<grid(threads), block>>>(pointers, 0, threads, size, true);
            nulls += read_back(threads, size, may_run_out).nulls;
            giving[run] = bench_time_us(
                [&] { release<<<grid(threads), block>>>(heap, pointers, threads, stride); });
        }
        rows_of_halves(taking, giving, run);
        row_of_nulls(nulls, (double)run * threads);
    }

    void build_chains() const {
        double taking[7], giving[7];
        for (size_t run = 0; run < 7; run++) {
            taking[run] =
                bench_time_us([&] { chain<<<grid(threads), block>>>(heap, pointers, size); });
            giving[run] = bench_time_us([&] { unchain<<<grid(threads), block>>>(heap, pointers); });
        }
        rows_of_halves(taking, giving, 7);
        verified(take_counts(), false);
    }

    void repeat() const {
        const int registers = work == CHURN ? load(churn<Heap>) : load(share<Heap>);
        const auto launch = [&] {
            if (work == CHURN)
                churn<<<grid(is_cut() ? threads / 32 : threads), block>>>(heap, size);
            else
                share<<<16384, block>>>(heap, size);
        };
        double times[8], spent = 0;
        size_t run = 0;
        for (; run < (Heap::is_slow ? 1 : 8) && spent < 2e6 && has_time(spent); run++)
            spent += times[run] = bench_time_us(launch);
        const size_t skipped = run > 1;
        row("", bench_median(times + skipped, run - skipped), "us");
        row_of_nulls(verified(take_counts(), may_run_out).nulls, 16.0 * (double)run * threads);
        if (work == CHURN && !may_run_out)
            row("/registers", registers, "registers");
    }

    void grow_old() const {
        double times[200], spent = 0;
        uint32_t step = 0;
        for (; step < 200 && (step < 2 || has_time(spent)); step++)
            spent += times[step] =
                bench_time_us([&] { age<<<grid(threads), block>>>(heap, pointers, step, size); });
        row("", bench_median(times + step / 2, step - step / 2), "us");
        row_of_nulls(verified(take_counts(), may_run_out).nulls, (step + 3) / 4.0 * threads);
    }

    /* Allocates from pointer `end` on, `step` at a time, until `nulls` of one step are refused.
     * Returns the new end. */
    uint32_t fill(uint32_t end, sizes wanted, uint32_t step = batch,
                  uint32_t nulls = batch / 2) const {
        for (; end + step <= most_pointers; end += step) {
            allocate<<<grid(step), block>>>(heap, pointers, end, end + step, wanted);
            visit<<<grid(step), block>>>(pointers, end, end + step, wanted, true);
            visit<<<grid(step), block>>>(pointers, end, end + step, wanted, false);
            if (verified(take_counts(), true).nulls >= nulls)
                return end + step;
        }
        bench_require(false, "%s, %s: the heap never refused", name, Heap::name);
        return end;
    }

    /* The percentage of the heap that was handed out before the first step that got a NULL. */
    double used_at_first_null(uint32_t step) const {
        const uint32_t end = fill(0, size, step, 1) - step;
        return end ? 100 * (double)read_back(end, size, false).bytes / (double)heap_bytes : 0;
    }

    void refuse(sizes wanted) const {
        row("",
            bench_median_us(
                5, [&] { allocate<<<grid(million), block>>>(heap, pointers, 0, million, wanted); }),
            "us");
        bench_require(read_back(million, wanted, true).bytes == 0, "%s: the heap was not full",
                      name);
    }

    void exhaust() {
        const double percent = (double)heap_bytes / 100;
        const uint32_t end = fill(0, size);
        const totals filled = read_back(end, size, true);
        const double full = (double)filled.bytes;
        if (work == FILL) {
            row("", full / percent, "%");
            heap.close();
            heap.open(heap_bytes);
            row("/at-first-null", used_at_first_null((end - (uint32_t)filled.nulls) / 100 + 1),
                "%");
        } else if (work == HOLES) {
            release_nine_in_ten<<<grid(end), block>>>(heap, pointers, end);
            const double kept = (double)read_back(end, size, true).bytes;
            const double again = (double)read_back(fill(end, size), size, true).bytes;
            row("", 100 * (again - kept) / (full - kept), "%");
        } else if (work == RESIZE) {
            const sizes other = {4096, 4096};
            release<<<grid(end), block>>>(heap, pointers, end, 1);
            row("", (double)read_back(fill(0, other), other, true).bytes / percent, "%");
        } else if (work == REFUSE) {
            fill(fill(end, size), {size.low, size.low});
            refuse(size);
        } else {
            const uint32_t large = size.high / 2;
            release_half_below<<<grid(end), block>>>(heap, pointers, end, size, large / 8);
            fill(end, {large, large}, batch, batch);
            refuse({large, size.high});
        }
    }

    void run() {
        if (!bench_variant_wanted(Heap::name) || (work >= FILL && !Heap::can_fill) ||
            ((work == AGE || work == LONE) && Heap::is_slow) ||
            (work == BLOCK && !Heap::keeps_contents))
            return;
        const size_t pointer_bytes = sizeof *pointers * (work >= FILL ? most_pointers : threads);
        BENCH_CUDA(cudaMalloc(&pointers, pointer_bytes));
        BENCH_CUDA(cudaMemset(pointers, 0, pointer_bytes));
        heap.open(heap_bytes);
        take_counts();
        if (work <= SCATTER)
            burst();
        else if (work <= BLOCK)
            repeat();
        else if (work == LONE)
            build_chains();
        else if (work == AGE)
            grow_old();
        else if (work == FIRST_NULL)
            row("", used_at_first_null((uint32_t)((double)heap_bytes / 200 / size.mean())), "%");
        else
            exhaust();
        heap.close();
        BENCH_CUDA(cudaFree(pointers));
    }
};

#endif
