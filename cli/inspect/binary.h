/* Finds the device code in a cubin, fatbin, object, library or executable.
 *
 * cuobjdump names what it extracts after the source file, so that of two files called kernels.cu
 * one would overwrite the other. It is therefore given one fat binary at a time. */
#ifndef WORKMEM_CLI_BINARY_H
#define WORKMEM_CLI_BINARY_H

#include "../text.h"

/* One compiled file's code, for all its architectures. */
typedef struct {
    const char *name; /* interned */
    const char *bytes;
    size_t size;
} fatbin;

typedef struct {
    const char *path;
    GMappedFile *file;
    GArray *fatbins; /* at least one */
} binary;

/* Release the result with binary_close. */
binary *binary_open(const char *path, GError **error);
void binary_close(binary *input);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(binary, binary_close)

/* `wanted` if the input has machine code for it. If `wanted` is NULL: `preferred`, or else the
 * newest. Sets `others` to a list of the rest, or NULL. "sm_90" stands for "sm_90a" as well. */
const char *binary_choose_arch(const binary *input, const char *wanted, const char *preferred,
                               const char **others, GError **error);

typedef struct {
    const char *arch, *cubin;
    const char *ptx; /* NULL if there is none for this very architecture */
} unpacked;

/* Extracts the code for `arch` into `folder`, and appends its paths to `found`. */
bool fatbin_unpack(const fatbin *code, const char *arch, const char *folder, GArray *found,
                   GError **error);

bool is_arch(const char *name);

/* 90, of "sm_90a" */
unsigned arch_number(const char *arch);

#endif
