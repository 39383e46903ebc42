/* The drop-in's environment variables, seen from a program that starts itself with each. */
#ifndef _POSIX_C_SOURCE
#define _POSIX_C_SOURCE 200809L
#endif
#include <workmem/dropin.h>

#include "expect.h"

#include <sys/wait.h>

static int look_at_the_heap(void) {
    wm_heap *heap;
    const wm_status status = wm_dropin_get_heap(&heap);
    if (status != WM_OK)
        return 10 + (int)status;
    wm_heap_stats stats = WM_HEAP_STATS_INIT;
    OK(wm_heap_get_stats(heap, &stats, 0));
    EXPECT(stats.capacity_bytes > 64 * MiB && stats.capacity_bytes < 128 * MiB);
    return 0;
}

/* Whether the child, which must end with `status`, wrote to stderr. */
static int speaks(const char *variables, int status) {
    char command[200];
    snprintf(command, sizeof command, "%s \"$PROGRAM\" child 2>&1 >/dev/null", variables);
    FILE *child = popen(command, "r");
    EXPECT(child != NULL);
    int bytes = 0;
    while (getc(child) != EOF)
        bytes++;
    const int ending = pclose(child);
    EXPECT(WIFEXITED(ending) && WEXITSTATUS(ending) == status);
    return bytes > 0;
}

int main(int argc, char **argv) {
    if (argc > 1)
        return look_at_the_heap();
    skip_without_gpu();
    EXPECT(setenv("PROGRAM", argv[0], 1) == 0);
    EXPECT(!speaks("WORKMEM_HEAP_SIZE=96M WORKMEM_STATS=0", 0));
    EXPECT(speaks("WORKMEM_HEAP_SIZE=100663296 WORKMEM_STATS=1", 0));
    speaks("WORKMEM_HEAP_SIZE=nonsense", 10 + WM_ERROR_ARGUMENT);
    return 0;
}
