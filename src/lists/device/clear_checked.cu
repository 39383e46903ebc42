#ifndef WM_CHECKED
#define WM_CHECKED
#endif
#include "clear.cuh"

cudaError_t wmi_clear_checked_lists(const wm_lists_ref *lists, cudaStream_t stream) {
    return wmi_launch(wmi_clear_each_list, lists->wmi_count, stream, *lists);
}
