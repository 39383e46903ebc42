/* Threads emit words of different lengths. The arena grows to fit, and one copy fetches them. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <workmem/workmem.cuh>

static void check(wm_status status) {
    if (status != WM_OK) {
        fprintf(stderr, "%s\n", wm_last_error());
        exit(1);
    }
}

__global__ void spell(wm_arena_ref arena, size_t *offsets) { /* "a", "bb", "ccc" and so on */
    const int i = threadIdx.x, length = i + 1;
    char *word = (char *)wm_arena_alloc(arena, length + 1);
    if (!word)
        return;
    memset(word, 'a' + i, length);
    word[length] = '\0';
    offsets[i] = wm_arena_offset(arena, word);
}

int main() {
    wm_arena *arena;
    check(wm_arena_create_auto(&arena, NULL));
    size_t *offsets;
    cudaMallocManaged(&offsets, 26 * sizeof *offsets);

    spell<<<1, 26>>>(wm_arena_get_ref(arena), offsets);
    check(wm_arena_check(arena, 0));

    wm_arena_stats stats = WM_ARENA_STATS_INIT;
    check(wm_arena_get_stats(arena, &stats, 0));
    char *words = (char *)malloc(stats.used_bytes);
    cudaMemcpy(words, stats.base, stats.used_bytes, cudaMemcpyDeviceToHost);
    check(wm_arena_destroy(arena));

    printf("26 words in %zu bytes; the fifth is %s\n", stats.used_bytes, words + offsets[4]);
    const bool right = strcmp(words + offsets[4], "eeeee") == 0;
    free(words);
    return right ? 0 : 1;
}
