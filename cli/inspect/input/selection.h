/* Chooses the architectures to inspect, and for each the code that the driver would load. */
#ifndef WORKMEM_CLI_SELECTION_H
#define WORKMEM_CLI_SELECTION_H

#include "../arch.h"
#include "binary.h"

/* Adds to `compiled` the architectures of the cubins of `input`, and to `portable` the rest. */
void list_architectures(const binary *input, GPtrArray *compiled, GPtrArray *portable);

/* Adds to `targets` the architectures to inspect in `binaries`. Fails if `wanted` names one that
 * none of their code runs on. */
bool choose_targets(const GPtrArray *binaries, const arch_choice *wanted, GPtrArray *targets,
                    GError **error);

/* Adds to `images` what runs on `target`: the cubins built for it, or else the newest compatible
 * cubin, PTX or LTO code, in that order. Adds nothing if there is none. */
void select_images(const fatbin *code, const char *target, GPtrArray *images);

/* The newest cubin, or else the newest image of any kind; NULL if there is none. */
const image *newest_image(const fatbin *code);

/* The PTX that `cubin` was compiled from, or NULL. */
const image *ptx_of(const fatbin *code, const image *cubin);

#endif
