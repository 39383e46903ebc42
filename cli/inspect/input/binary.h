/* Finds the device code in a PTX file, cubin, fatbin, object, library or executable. */
#ifndef WORKMEM_CLI_BINARY_H
#define WORKMEM_CLI_BINARY_H

#include "../../text.h"

typedef enum { IMAGE_CUBIN, IMAGE_PTX, IMAGE_LTO } image_kind;

/* One form of a compiled file's code. The bytes lie in the mapped file. */
typedef struct {
    image_kind kind;
    const char *arch;    /* interned */
    const char *options; /* that nvcc recorded for ptxas; interned, never NULL */
    bool is_entry;       /* of a fat binary, with its header and perhaps compressed */
    const char *bytes;
    size_t size;
} image;

/* One compiled file's code, for all its architectures. */
typedef struct {
    const char *name; /* interned */
    GArray *images;   /* empty if the code is in a form that we cannot read */
} fatbin;

typedef struct {
    GMappedFile *file;
    GArray *fatbins; /* empty if the file has no device code */
} binary;

/* `name` begins the names of its fatbins. Release the result with binary_close. */
binary *binary_open(const char *path, const char *name, GError **error);
void binary_close(binary *input);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(binary, binary_close)

/* Writes `code` as a file that NVIDIA's tools take: an entry becomes a fat binary of its own. */
bool image_write(const image *code, const char *path, GError **error);

#endif
