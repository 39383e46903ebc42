/* Cuts a function's stack frame into variables, and says why each is there. */
#ifndef WORKMEM_CLI_FRAME_H
#define WORKMEM_CLI_FRAME_H

#include "context.h"

/* Reports on each piece of the frames of all that the kernel reaches. */
void explain_frames(const kernel_context *kernel);

#endif
