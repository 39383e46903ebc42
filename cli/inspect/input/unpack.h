/* Turns an image into a cubin: cuobjdump extracts it, ptxas compiles it or nvlink links it. */
#ifndef WORKMEM_CLI_UNPACK_H
#define WORKMEM_CLI_UNPACK_H

#include "binary.h"

/* Each writes in `folder`, and returns the interned path of the result, or NULL. */

/* A cubin or PTX as it is. */
const char *unpack_image(const image *code, const char *folder, GError **error);

/* Compiles the unpacked `ptx` of `code` for `target`, as the driver would on loading it. */
const char *assemble_ptx(const image *code, const char *ptx, const char *target, const char *folder,
                         GError **error);

/* Links the LTO `images` together. */
const char *link_lto(const GPtrArray *images, const char *target, const char *folder,
                     GError **error);

#endif
