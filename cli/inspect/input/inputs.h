/* Turns the paths on the command line into the files to inspect, each with its flags. */
#ifndef WORKMEM_CLI_INPUTS_H
#define WORKMEM_CLI_INPUTS_H

#include "flags.h"

/* Strings are interned. */
typedef struct {
    const char *path;      /* as the user gave it, or relative to the current folder */
    nvcc_flags *flags;     /* NULL unless it is a source file */
    const char *directory; /* where nvcc runs; NULL for the current folder */
    const char *nvcc;
    bool from_database;
    const char *obstacle; /* why it cannot be compiled, or NULL */
} input_file;

/* A compile_commands.json, or a folder that holds one, stands for its CUDA files. Source files and
 * other folders that are named beside it narrow it to those. `flags` go to every source file.
 * Returns at least one input_file, or NULL. Release with g_ptr_array_unref. */
GPtrArray *inputs_gather(char **paths, char **flags, GError **error);

/* `path` relative to the current folder if it is within, or else absolute; interned. */
const char *short_path(const char *path);

#endif
