/* The host API from plain C11. It needs no GPU. */

/* Qt's keywords, which a host program may have defined first. */
#define slots
#define signals public
#define emit

#include <workmem/workmem.h>

#include <stdio.h>
#include <string.h>

int main(void) {
    wm_heap *heap;
    const wm_heap_options options = WM_HEAP_OPTIONS_INIT;
    if (wm_heap_create(&heap, 1, &options) != WM_ERROR_ARGUMENT ||
        !strstr(wm_last_error(), "wm_heap_create")) {
        printf("a heap of one byte was not refused as it should be: %s\n", wm_last_error());
        return 1;
    }
    printf("refused, as expected: %s\n", wm_last_error());
    return 0;
}
