/* The file and line of a call in the user's source. */
#ifndef WORKMEM_DETAIL_COMMON_SITE_CUH
#define WORKMEM_DETAIL_COMMON_SITE_CUH

#include "base.h"

#if defined(__CUDACC_RTC__) && __CUDACC_VER_MAJOR__ < 13 /* NVRTC 12 lacks the built-ins */
#define WMI_CALLERS_FILE ""
#define WMI_CALLERS_LINE 1 /* as 0 means no site */
#elif defined(WM_CHECKED)
#define WMI_CALLERS_FILE __builtin_FILE()
#define WMI_CALLERS_LINE __builtin_LINE()
#else
#define WMI_CALLERS_FILE "" /* so that file names stay out of the binary */
#define WMI_CALLERS_LINE __builtin_LINE()
#endif

/* As a default argument, `wmi_site site = wmi_site()` names the caller. */
struct wmi_site {
    const char *file;
    wmi_u32 line;

    __device__ __forceinline__ explicit wmi_site(const char *in_file = WMI_CALLERS_FILE,
                                                 wmi_u32 at_line = WMI_CALLERS_LINE)
        : file(in_file), line(at_line) {}
};

/* Copies the last `room` - 1 characters of the file name, since the host cannot read a kernel's
 * string constants. */
WMI_DEVICE void wmi_copy_file_name([[maybe_unused]] char *to, [[maybe_unused]] wmi_u32 room,
                                   [[maybe_unused]] wmi_site site) {
#ifdef WM_CHECKED
    wmi_u32 length = 0;
    while (site.file[length])
        length++;
    for (wmi_u32 at = length < room ? 0 : length - room + 1; at <= length; at++)
        *to++ = site.file[at];
#endif
}

#endif
