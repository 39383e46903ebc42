/* Tells apart the variables that share one stack slot.
 *
 * The compiler gives one slot to variables that are never live together, as in the two arms of an
 * `if`. Accesses belong to different variables if their lines mention variables of separate
 * scopes, or if control cannot pass from the one to the other. */
#ifndef WORKMEM_CLI_SLOTS_H
#define WORKMEM_CLI_SLOTS_H

#include "context.h"

typedef struct {
    GArray *accesses;         /* frame_access, in their order in the slot */
    const declaration *local; /* NULL if the source does not say */
} slot_user;

/* The users of a slot of `bytes` in the frame of `code`: at least one. `likeliest` is the variable
 * that fills it, or NULL; the first user is that one. Release the result with g_array_unref. */
GArray *split_slot(const kernel_context *kernel, const routine *code, const GArray *accesses,
                   uint32_t bytes, const declaration *likeliest);

#endif
