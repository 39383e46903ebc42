/* Cuts a function's stack frame into variables, and says why each is there. */
#ifndef WORKMEM_CLI_FRAME_H
#define WORKMEM_CLI_FRAME_H

#include "context.h"

/* Reports on each piece of the frame of `within`. `named` holds the declarations used so far. */
void explain_frame(const kernel_context *kernel, const reached *within, GHashTable *named);

#endif
