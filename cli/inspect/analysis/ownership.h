/* Decides whose variable each access to the stack reaches.
 *
 * A kernel's private copy of a callee shares its stack pointer. When ptxas knows the address that
 * the callee is given, it passes nothing, and the callee reaches straight into its
 * caller's frame. */
#ifndef WORKMEM_CLI_OWNERSHIP_H
#define WORKMEM_CLI_OWNERSHIP_H

#include "context.h"

/* For each routine of `kernel->reached`, a GArray of the frame_access to its own variables and
 * spills. Release the result with g_ptr_array_unref. */
GPtrArray *assign_accesses(const kernel_context *kernel);

/* The routines of libdevice, such as the slow path of sin. */
bool is_maths_helper(const char *symbol);

#endif
