/* The call graph of one kernel. ptxas reports a stack of 0 for a recursive kernel unless the build
 * is relocatable, and ignores indirect calls, so whether there is a bound is decided here. */
#ifndef WORKMEM_CLI_CALLS_H
#define WORKMEM_CLI_CALLS_H

#include "context.h"

/* Fills `reached`, bounds the stack, and reports on the calls. */
void follow_calls(const kernel_context *kernel);

#endif
