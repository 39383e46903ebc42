/* wm-bench: runs the groups of cases that the other files register. */
#include "bench.h"

#include <getopt.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char usage[] =
    "usage: wm-bench [--list] [--only VARIANT]... [CASE-PREFIX]... [FILE.mtx]...\n"
    "Prints case<TAB>variant<TAB>value<TAB>unit for each case that starts with a prefix, or for\n"
    "all. The exit status is 1 after a wrong result, and 2 if nothing could be run.\n";

enum { MOST_GROUPS = 32, MOST_VARIANTS = 16 };

typedef struct group {
    const char *name;
    void (*run)(void);
} group;

static group groups[MOST_GROUPS];
static size_t group_count;
static const char *variants[MOST_VARIANTS];
static size_t variant_count;
static char **arguments;
static int argument_count;
static bool *matched; /* for each argument */
static enum { MATCHING, LISTING, RUNNING } pass;
static bool failed;
static cudaEvent_t started, stopped;

void bench_register(const char *name, void (*run)(void)) {
    if (group_count == MOST_GROUPS)
        abort();
    groups[group_count++] = (group){name, run};
}

static bool ends_with(const char *text, const char *suffix) {
    const size_t length = strlen(text), tail = strlen(suffix);
    return length >= tail && strcmp(text + length - tail, suffix) == 0;
}

static bool is_prefix_argument(int index) {
    return !ends_with(arguments[index], ".mtx");
}

bool bench_wanted(const char *name) {
    bool any_prefix = false, wanted = false;
    for (int i = 0; i < argument_count; i++) {
        any_prefix |= is_prefix_argument(i);
        if (strncmp(name, arguments[i], strlen(arguments[i])) == 0)
            wanted = matched[i] = true;
    }
    wanted |= !any_prefix;
    if (wanted && pass == LISTING)
        puts(name);
    return wanted && pass == RUNNING;
}

bool bench_variant_wanted(const char *variant) {
    for (size_t i = 0; i < variant_count; i++)
        if (strcmp(variant, variants[i]) == 0)
            return true;
    return variant_count == 0;
}

const char *bench_file(const char *suffix, int index) {
    for (int i = 0; i < argument_count; i++)
        if (ends_with(arguments[i], suffix) && index-- == 0)
            return arguments[i];
    return NULL;
}

void bench_row(const char *name, const char *variant, double value, const char *unit) {
    const bool whole = value >= 1000 || value == (double)(long long)value;
    printf(whole ? "%s\t%s\t%.0f\t%s\n" : "%s\t%s\t%.4g\t%s\n", name, variant, value, unit);
    fflush(stdout);
}

void bench_require(bool holds, const char *format, ...) {
    if (holds)
        return;
    va_list values;
    va_start(values, format);
    fputs("wm-bench: ", stderr);
    vfprintf(stderr, format, values);
    fputc('\n', stderr);
    va_end(values);
    failed = true;
}

void bench_check_cuda(cudaError_t error, const char *call) {
    bench_require(error == cudaSuccess, "%s: %s", call, cudaGetErrorString(error));
    if (error != cudaSuccess)
        exit(1);
}

void bench_check_status(wm_status status, const char *call) {
    bench_require(status == WM_OK, "%s: %s", call, wm_last_error());
    if (status != WM_OK)
        exit(1);
}

void bench_reserve_builtin_heap(void) {
    static bool reserved; /* CUDA refuses a second size once the heap has been used. */
    if (!reserved)
        BENCH_CUDA(cudaDeviceSetLimit(cudaLimitMallocHeapSize, (size_t)16 << 30));
    reserved = true;
}

size_t bench_free_bytes(void) {
    size_t available, total;
    BENCH_CUDA(cudaMemGetInfo(&available, &total));
    return available;
}

void bench_start(void) {
    if (!started) {
        BENCH_CUDA(cudaEventCreate(&started));
        BENCH_CUDA(cudaEventCreate(&stopped));
    }
    BENCH_CUDA(cudaEventRecord(started, 0));
}

double bench_stop_us(void) {
    float milliseconds;
    BENCH_CUDA(cudaEventRecord(stopped, 0));
    BENCH_CUDA(cudaEventSynchronize(stopped));
    BENCH_CUDA(cudaGetLastError());
    BENCH_CUDA(cudaEventElapsedTime(&milliseconds, started, stopped));
    return milliseconds * 1000.0;
}

static int by_value(const void *a, const void *b) {
    const double left = *(const double *)a, right = *(const double *)b;
    return (left > right) - (left < right);
}

double bench_median(double *values, size_t count) {
    qsort(values, count, sizeof *values, by_value);
    return values[count / 2];
}

static int by_name(const void *a, const void *b) {
    return strcmp(((const group *)a)->name, ((const group *)b)->name);
}

static void run_groups(void) {
    for (size_t i = 0; i < group_count; i++)
        groups[i].run();
}

static bool announce_card(void) {
    struct cudaDeviceProp card;
    const cudaError_t error = cudaGetDeviceProperties(&card, 0);
    if (error == cudaSuccess)
        fprintf(stderr, "wm-bench: on %s\n", card.name);
    else
        fprintf(stderr, "wm-bench: needs a GPU, as the simulator is never timed: %s\n",
                cudaGetErrorString(error));
    return error == cudaSuccess;
}

int main(int argc, char **argv) {
    static const struct option options[] = {{"list", no_argument, NULL, 'l'},
                                            {"only", required_argument, NULL, 'o'},
                                            {"help", no_argument, NULL, 'h'},
                                            {NULL, 0, NULL, 0}};
    bool list = false;
    for (int option; (option = getopt_long(argc, argv, "h", options, NULL)) != -1;) {
        if (option == 'l') {
            list = true;
        } else if (option == 'o' && variant_count < MOST_VARIANTS) {
            variants[variant_count++] = optarg;
        } else {
            fputs(usage, option == 'h' ? stdout : stderr);
            return option == 'h' ? 0 : 2;
        }
    }
    arguments = argv + optind;
    argument_count = argc - optind;
    matched = calloc((size_t)argc, sizeof *matched);
    if (!matched)
        return 2;
    qsort(groups, group_count, sizeof *groups, by_name);

    run_groups();
    for (int i = 0; i < argument_count; i++)
        bench_require(matched[i] || !is_prefix_argument(i),
                      "no case starts with \"%s\": --list names them", arguments[i]);
    if (failed || (!list && !announce_card()))
        return 2;
    pass = list ? LISTING : RUNNING;
    run_groups();
    return failed;
}
