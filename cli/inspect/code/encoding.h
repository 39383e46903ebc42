/* Decides from the raw instructions, without nvdisasm, that a kernel's stack has a bound.
 *
 * A cubin's metadata gives a stack of 0 for recursion, indirect calls and alloca, so a gate cannot
 * trust it alone. This scan is conservative: a kernel that it does not clear is disassembled. */
#ifndef WORKMEM_CLI_ENCODING_H
#define WORKMEM_CLI_ENCODING_H

#include "../../text.h"

/* True if the code moves the stack pointer at most once, by a constant and before any call, and
 * calls only routines of its own section, or the driver at the addresses in `system_calls`. */
bool has_simple_stack(unsigned sm, const void *code, size_t size, GHashTable *system_calls);

#endif
