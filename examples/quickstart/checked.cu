/* Three memory bugs, which the heap finds when this is compiled with -DWM_CHECKED. */
#include <stdio.h>
#include <string.h>
#include <workmem/workmem.cuh>

__global__ void overrun(wm_heap_ref heap, int length) {
    char *text = (char *)wm_malloc(heap, length);
    text[length] = '\0';
    wm_free(heap, text);
}

__global__ void use_after_free(wm_heap_ref heap) {
    int *count = (int *)wm_malloc(heap, sizeof(int));
    wm_free(heap, count);
    *count = 1;
}

__global__ void leak(wm_heap_ref heap) {
    wm_malloc(heap, 24);
}

static bool reports(wm_status status, const char *bug) {
    puts(status == WM_OK ? "Nothing was found." : wm_last_error());
    return status == WM_ERROR_MISUSE && strstr(wm_last_error(), bug);
}

int main() {
    wm_heap *heap;
    if (wm_heap_create_auto(&heap, NULL) != WM_OK) {
        puts(wm_last_error());
        return 1;
    }
    overrun<<<1, 1>>>(wm_heap_get_ref(heap), 100);
    int found = reports(wm_heap_check(heap, 0), "overrun");
    use_after_free<<<1, 1>>>(wm_heap_get_ref(heap));
    found += reports(wm_heap_check(heap, 0), "after free");
    leak<<<1, 128>>>(wm_heap_get_ref(heap));
    found += reports(wm_heap_check_leaks(heap, 0), "3,072 B in 128 allocations");
    wm_heap_destroy(heap);
    return found == 3 ? 0 : 1;
}
