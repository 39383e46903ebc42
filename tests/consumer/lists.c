/* The lists' library links from plain C11, and reaches the core. It needs no GPU. */
#include <workmem/workmem.h>

#include <stdio.h>
#include <string.h>

int main(void) {
    wm_lists *lists;
    const wm_status status = wm_lists_create(&lists, NULL, 1, sizeof(int), NULL);
    printf("%s: %s\n", wm_status_name(status), wm_last_error());
    return status == WM_ERROR_ARGUMENT && strstr(wm_last_error(), "heap is NULL") ? 0 : 1;
}
