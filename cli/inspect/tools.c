#include "tools.h"

#include <errno.h>
#include <ftw.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const int fatal_signals[] = {SIGINT, SIGTERM, SIGHUP, SIGPIPE};
static struct sigaction previous[G_N_ELEMENTS(fatal_signals)];
static atomic_int deferred_signal;
static const char *private_folder;

static void defer(int number) {
    deferred_signal = number;
}

static const char *folder_within(const char *parent, GError **error) {
    g_autofree char *folder = g_build_filename(parent, "workmem-XXXXXX", NULL);
    if (g_mkdtemp(folder))
        return text_take(g_canonicalize_filename(folder, NULL));
    refuse(error, "cannot make a temporary folder in %s: %s", printable(parent), g_strerror(errno));
    return NULL;
}

bool tools_open(GError **error) {
    if (!(private_folder = folder_within(g_get_tmp_dir(), error)))
        return false;
    const struct sigaction deferring = {.sa_handler = defer, .sa_flags = SA_RESTART};
    for (size_t i = 0; i < G_N_ELEMENTS(fatal_signals); i++)
        if (sigaction(fatal_signals[i], NULL, &previous[i]) == 0 &&
            previous[i].sa_handler != SIG_IGN)
            sigaction(fatal_signals[i], &deferring, NULL);
    return true;
}

void tools_close(void) {
    tools_remove_folder(private_folder);
    for (size_t i = 0; i < G_N_ELEMENTS(fatal_signals); i++)
        sigaction(fatal_signals[i], &previous[i], NULL);
    if (deferred_signal)
        raise(deferred_signal);
}

const char *tools_folder(GError **error) {
    return folder_within(private_folder, error);
}

static int remove_entry(const char *path, const struct stat *about, int type, struct FTW *walk) {
    (void)about, (void)type, (void)walk;
    remove(path);
    return 0;
}

void tools_remove_folder(const char *folder) {
    nftw(folder, remove_entry, 16, FTW_DEPTH | FTW_PHYS); /* never through a link */
}

const char *tools_find(const char *name) {
    const char *toolkit = g_getenv("CUDA_HOME");
    char *found = g_find_program_in_path(name);
    if (!found)
        found =
            g_find_program_in_path(text("%s/bin/%s", toolkit ? toolkit : "/usr/local/cuda", name));
    const char *path = text_take(found);
    return path ? text_take(g_canonicalize_filename(path, NULL)) : NULL;
}

/* tools_run, which returns what went to standard error instead if `wants_diagnostics`. */
static char *run(const char *const *arguments, const char *folder, bool wants_diagnostics,
                 GError **error) {
    const char *name = text_take(g_path_get_basename(arguments[0]));
    const char *path = tools_find(arguments[0]);
    if (deferred_signal) {
        refuse(error, "interrupted");
        return NULL;
    }
    if (!path) {
        refuse(error, "cannot find %s on PATH or in $CUDA_HOME/bin: %s", name,
               word_in(name, "nvcc ptxas nvlink")
                   ? "compiling needs a CUDA toolkit"
                   : "it comes with a full CUDA toolkit, and scripts/setup.sh installs it");
        return NULL;
    }
    g_auto(GStrv) command = g_strdupv((char **)arguments);
    g_free(command[0]);
    command[0] = g_strdup(path);
    g_auto(GStrv) environment = g_environ_setenv(g_get_environ(), "TMPDIR", private_folder, TRUE);
    /* These add flags that write files. inputs.c passes on what is safe of the first two. */
    static const char *const unset[] = {"NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS",
                                        "DEPENDENCIES_OUTPUT", "SUNPRO_DEPENDENCIES"};
    for (size_t i = 0; i < G_N_ELEMENTS(unset); i++)
        environment = g_environ_unsetenv(environment, unset[i]);
    g_autofree char *output = NULL;
    g_autofree char *diagnostics = NULL;
    g_autoptr(GError) outcome = NULL;
    int status = 0;
    if (g_spawn_sync(folder, command, environment, G_SPAWN_DEFAULT, NULL, NULL, &output,
                     &diagnostics, &status, &outcome) &&
        g_spawn_check_wait_status(status, &outcome))
        return wants_diagnostics ? g_steal_pointer(&diagnostics) : g_steal_pointer(&output);
    const char *said = diagnostics && *diagnostics ? g_strchomp(diagnostics) : outcome->message;
    refuse(error, "%s failed:\n%s", printable(name), printable_lines(said));
    return NULL;
}

char *tools_run(const char *const *arguments, const char *folder, GError **error) {
    return run(arguments, folder, false, error);
}

const char *tools_toolkit(GError **error) {
    g_autofree char *settings =
        run((const char *[]){"nvcc", "--dryrun", "-E", "-x", "cu", "/dev/null", NULL}, NULL, true,
            error);
    if (!settings)
        return NULL;
    g_auto(GStrv) parts =
        g_regex_split_simple("^#\\$ _HERE_=(.*)$", settings, G_REGEX_MULTILINE | G_REGEX_RAW, 0);
    if (g_strv_length(parts) > 1)
        return text("%s/..", parts[1]);
    refuse(error, "nvcc --dryrun does not say where its toolkit is");
    return NULL;
}
