/* What a reader should know of how the figures were got. */
#ifndef WORKMEM_CLI_NOTES_H
#define WORKMEM_CLI_NOTES_H

#include "unit.h"

/* `inputs` holds opened_input. */
void add_notes(report *all, const GPtrArray *inputs, const GPtrArray *units,
               const arch_choice *wanted);

#endif
