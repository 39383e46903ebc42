#include "runtime.h"

#include "context.h"
#include "queue.h"
#include "tsan.h"

#include <pthread.h>
#include <sched.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <time.h>

struct sim_state sim;

static const sim_shape default_shape = {
    .compute_capability = 90,
    .sm_count = 4,
    .threads_per_sm = 2048,
    .blocks_per_sm = 32,
    .shared_per_sm = 228 << 10,
    .shared_per_block_optin = 227 << 10,
    .shared_reserved_per_block = 1 << 10,
    .memory_bytes = (size_t)8 << 30,
    .driver_version = CUDART_VERSION,
    .free_waits = true,
    .virtual_memory = true,
    .map_granularity = 2 << 20,
    .spin_limit = 300000000,
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static atomic_int waiting_for_lock;
static _Thread_local int lock_depth;
static _Thread_local cudaError_t last_error;
static unsigned current_seed, calls_until_failure;
static const char *failed_call;

static void start_from(unsigned seed) {
    current_seed = seed;
    sim.random = (seed + 1ULL) * 0x9e3779b97f4a7c15U;
    sim.shape = default_shape;
}

/* Before any constructor of the program's, which may make CUDA calls. */
__attribute__((constructor(101))) static void start(void) {
    const char *seed = getenv("WM_SEED");
    start_from(seed ? (unsigned)strtoul(seed, NULL, 10) : 1);
}

void sim_reset(unsigned seed) {
    SIM_LOCK();
    sim_stall_driver(false);
    sim_wait_for_device(SIM_ALL_DEVICES);
    sim_reset_kernels();
    sim_fail_call(0);
    sim_bind_primary(0);
    last_error = cudaSuccess;
    start_from(seed);
}

sim_shape *sim_device_shape(void) {
    return &sim.shape;
}

sim_census sim_take_census(void) {
    SIM_LOCK();
    return sim.census;
}

void sim_abort(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    fflush(stdout);
    fprintf(stderr, "simulator, at WM_SEED=%u: ", current_seed);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
    va_end(arguments);
    abort();
}

void *sim_resize(void *old, size_t bytes) {
    void *resized = realloc(old, bytes ? bytes : 1);
    if (!resized)
        sim_abort("the host has no memory for %zu bytes", bytes);
    return resized;
}

void *sim_allocate(size_t bytes) {
    return memset(sim_resize(NULL, bytes), 0, bytes);
}

static void take_lock(void) {
    waiting_for_lock++;
    SIM_TSAN(IgnoreWritesBegin);
    SIM_TSAN(IgnoreSyncBegin);
    pthread_mutex_lock(&lock);
    SIM_TSAN(IgnoreSyncEnd);
    waiting_for_lock--;
}

static void drop_lock(void) {
    SIM_TSAN(IgnoreSyncBegin);
    pthread_mutex_unlock(&lock);
    SIM_TSAN(IgnoreSyncEnd);
    SIM_TSAN(IgnoreWritesEnd);
}

int sim_lock(void) {
    if (lock_depth == 0)
        take_lock();
    return ++lock_depth;
}

void sim_unlock(const int *held) {
    lock_depth = *held - 1;
    if (lock_depth == 0)
        drop_lock();
}

void sim_admit_others(void) {
    if (waiting_for_lock == 0)
        return;
    drop_lock();
    sched_yield();
    take_lock();
}

void sim_nap(void) {
    drop_lock();
    nanosleep(&(struct timespec){.tv_nsec = 20000}, NULL);
    take_lock();
}

void sim_fail_call(unsigned nth) {
    SIM_LOCK();
    calls_until_failure = nth;
    if (nth)
        failed_call = NULL;
}

const char *sim_failed_call(void) {
    SIM_LOCK();
    return failed_call;
}

bool sim_chosen_to_fail(const char *call) {
    if (lock_depth > 1 || calls_until_failure == 0 || --calls_until_failure > 0)
        return false;
    failed_call = call;
    return true;
}

cudaError_t sim_error(cudaError_t error) {
    return last_error = error;
}

cudaError_t cudaPeekAtLastError(void) {
    return last_error;
}

cudaError_t cudaGetLastError(void) {
    const cudaError_t error = last_error;
    last_error = cudaSuccess;
    return error;
}

const char *cudaGetErrorString(cudaError_t error) {
#define TEXT(name, value, text)                                                                    \
    case name:                                                                                     \
        return text;
    switch (error) { SIM_ERRORS(TEXT) }
    return "unrecognized error code";
}
