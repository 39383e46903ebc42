/* Reads the CUDA compilations of a compile_commands.json. */
#ifndef WORKMEM_CLI_DATABASE_H
#define WORKMEM_CLI_DATABASE_H

#include "../../text.h"

typedef struct {
    const char *file, *directory; /* absolute, interned */
    const char *nvcc;             /* as the command names it; NULL if clang compiles the file */
    char **flags;                 /* the words after the compiler */
} compile_command;

/* The commands that compile CUDA, at least one; or NULL. Release with g_ptr_array_unref. */
GPtrArray *database_load(const char *path, GError **error);

/* The command whose file shares the longest path with `file`, and so suits a header beside it. */
const compile_command *database_nearest(const GPtrArray *commands, const char *file);

#endif
