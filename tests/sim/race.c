/* A race that ThreadSanitizer must report: two threads write one variable in turn, and only their
 * CUDA calls come between. It would pass unseen if the simulator's lock counted as an ordering. */
#include <cuda_runtime_api.h>

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

static volatile int unlocked;
static atomic_bool written; /* relaxed, so it orders nothing either */

static void *write_first(void *unused) {
    unlocked = 1;
    cudaDeviceSynchronize();
    atomic_store_explicit(&written, 1, memory_order_relaxed);
    return unused;
}

int main(void) {
    pthread_t first;
    if (pthread_create(&first, NULL, write_first, NULL) != 0)
        return 1;
    while (!atomic_load_explicit(&written, memory_order_relaxed)) /* write_first never blocks */
        sched_yield();
    cudaDeviceSynchronize();
    unlocked = 2;
    return pthread_join(first, NULL);
}
