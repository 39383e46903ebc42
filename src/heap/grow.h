/* Changing a heap's size. */
#ifndef WORKMEM_SRC_HEAP_GROW_H
#define WORKMEM_SRC_HEAP_GROW_H

#include "access.h"

/* Maps memory for `pages` pages, no fewer than there are, and tells the kernels. */
wm_status wmi_heap_extend(wmi_heap_call call, wmi_u32 pages);

#endif
