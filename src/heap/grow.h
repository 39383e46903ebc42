/* Changing a heap's size. */
#ifndef WORKMEM_SRC_HEAP_GROW_H
#define WORKMEM_SRC_HEAP_GROW_H

#include "access.h"

/* Maps memory for `pages` pages, no fewer than there are, and tells the kernels. */
wm_status wmi_heap_extend(wmi_heap_call call, wmi_u32 pages);

/* Lets kernels grow a new heap with no size. wmi_grower_destroy ends that. */
wm_status wmi_heap_start_growing(wmi_heap_call call);

/* From now on only wm_heap_grow grows it. It waits as that does, and takes a heap of any kind. */
wm_status wmi_heap_stop_growing(wmi_heap_call call);

#endif
