#include "flags.h"

#include "../../command.h"

#include <string.h>

enum { DEEPEST_OPTIONS_FILE = 8 };

typedef enum {
    DROP,
    KEEP,
    OPTIMISING,
    ARCHITECTURE,
    MACRO, /* nvcc puts these two between double quotes in a shell command */
    PATH,
    OPTIONS_FILE,
    FOR_HOST,
    FOR_PTXAS,
    FOR_CICC
} treatment;

/* From `nvcc --help` of CUDA 12 and 13, with the -X options that it leaves out. */
static const struct {
    treatment how;
    bool has_value;
    const char *names;
} nvcc_options[] = {
    {MACRO, true, "-D --define-macro -U --undefine-macro"},
    {PATH, true,
     "-I --include-path -isystem --system-include -include --pre-include -ccbin --compiler-bindir "
     "-ldir --libdevice-directory"},
    {ARCHITECTURE, true, "-arch --gpu-architecture -code --gpu-code -gencode --generate-code"},
    {OPTIONS_FILE, true, "-optf --options-file"},
    {FOR_HOST, true, "-Xcompiler --compiler-options"},
    {FOR_PTXAS, true, "-Xptxas --ptxas-options"},
    {FOR_CICC, true, "-Xcicc"},
    {KEEP, true,
     "-std --std -O --optimize -m --machine -rdc --relocatable-device-code -e --entries "
     "-maxrregcount --maxrregcount -ftz --ftz -prec-div --prec-div -prec-sqrt --prec-sqrt -fmad "
     "--fmad -default-stream --default-stream -ftemplate-depth --ftemplate-depth -target-dir "
     "--target-directory -static-global-template-stub --static-global-template-stub "
     "-device-entity-has-hidden-visibility --device-entity-has-hidden-visibility -jtd "
     "--jump-table-density -device-stack-protector --device-stack-protector -diag-suppress "
     "--diag-suppress -diag-warn --diag-warn"},
    {KEEP, false,
     "-G --device-debug -use_fast_math --use_fast_math -restrict --restrict "
     "-expt-relaxed-constexpr --expt-relaxed-constexpr -extended-lambda --extended-lambda "
     "-expt-extended-lambda --expt-extended-lambda -allow-unsupported-compiler "
     "--allow-unsupported-compiler -noeh --no-exceptions -nohdinitlist "
     "--no-host-device-initializer-list -nohdmoveforward --no-host-device-move-forward -noprof "
     "--dont-use-profile -keep-device-functions --keep-device-functions -ewp "
     "--extensible-whole-program -astoolspatch --compile-as-tools-patch --no-align-double -w "
     "--disable-warnings"},
    {OPTIMISING, true,
     "-Ofc --Ofast-compile -dopt --dopt -split-compile --split-compile -sanitize --sanitize"},
    {OPTIMISING, false, "-extra-device-vectorization --extra-device-vectorization"},
    {DROP, true,
     "-x --x -o --output-file -odir --output-directory -MF --dependency-output -MT "
     "--dependency-target-name -MQ -keep-dir --keep-dir -time --time -fdevice-time-trace "
     "--fdevice-time-trace -l --library -L --library-path -arbin --archiver-binary -cudart "
     "--cudart -cudadevrt --cudadevrt -Xlinker --linker-options -Xarchive --archive-options "
     "-Xnvlink --nvlink-options -Xfatbin -Xcudafe -t --threads -split-compile-extended "
     "--split-compile-extended -run-args --run-args -idp --input-drive-prefix -ddp "
     "--dependency-drive-prefix -dp --drive-prefix -Werror --Werror -diag-error --diag-error "
     "-opt-info --optimization-info -ftemplate-backtrace-limit --ftemplate-backtrace-limit -hls "
     "--host-linker-script -brief-diag --brief-diagnostics -compress-mode --compress-mode "
     "-frandom-seed --frandom-seed -qpp-config --qpp-config"},
    {DROP, false,
     "-c --compile -cuda --cuda -cubin --cubin -fatbin --fatbin -ptx --ptx -optix-ir --optix-ir "
     "-ltoir --ltoir -E --preprocess -M --generate-dependencies -MM "
     "--generate-nonsystem-dependencies -MD --generate-dependencies-with-compile -MMD "
     "--generate-nonsystem-dependencies-with-compile -MP --generate-dependency-targets -dlink "
     "--device-link -link --link -lib --lib -run --run -shared --shared -r --relocatable-link "
     "-nodlink --no-device-link -objtemp --objdir-as-tempdir -keep --keep -save-temps "
     "--save-temps -clean --clean-targets -dryrun --dryrun -v --verbose -g --debug -pg --profile "
     "-lineinfo --generate-line-info -src-in-ptx --source-in-ptx -res-usage --resource-usage "
     "-dlto --dlink-time-opt -lto --lto -gen-opt-lto --gen-opt-lto -no-compress --no-compress "
     "-forward-unknown-to-host-compiler --forward-unknown-to-host-compiler "
     "-forward-unknown-to-host-linker --forward-unknown-to-host-linker -forward-unknown-opts "
     "--forward-unknown-opts -fdevice-syntax-only --fdevice-syntax-only -use-local-env "
     "--use-local-env -err-no --display-error-number -no-err-no --no-display-error-number "
     "-aug-hls --augment-host-linker-script -reloc-ptx --relocatable-ptx -jobserver --jobserver"}};

/* nvcc runs the host compiler only to preprocess, so its flags matter only if they set macros or
 * search paths. */
static const char host_switches[] =
    "^(-O[0-9a-z]*|-m[a-z0-9].*|-std=.*|-stdlib=.*|-pthread|-nostdinc.*|--gcc-toolchain=.*|"
    "--target=.*|-f(no-)?(pic|PIC|pie|PIE|openmp|exceptions|rtti|fast-math|(un)?signed-char|"
    "short-wchar|char8_t|coroutines|concepts|ms-extensions|permissive|abi-version=.*|"
    "input-charset=.*|sanitize=.*))$";
static const char host_paths[] = "^(-iquote|-idirafter|-imacros|-isysroot|--sysroot=?)(.*)$";

/* From `ptxas --help`. */
static const char ptxas_switches[] =
    "-c --compile-only -g --device-debug -ewp --extensible-whole-program -astoolspatch "
    "--compile-as-tools-patch -disable-optimizer-consts --disable-optimizer-constants "
    "-no-bb-merge --dont-merge-basicblocks -ret-end --return-at-end -sp-bounds-check "
    "--sp-bounds-check -override-directive-values --override-directive-values -opt-fp-atomics "
    "--optimize-float-atomics -legacy-bar-warp-wide-behavior --legacy-bar-warp-wide-behavior "
    "-make-errors-visible-at-exit --make-errors-visible-at-exit";
static const char ptxas_settings[] =
    "-O --opt-level -Ofc --Ofast-compile -maxrregcount --maxrregcount -func-maxrregcount "
    "--device-function-maxrregcount -maxntid --maxntid -minnctapersm --minnctapersm -dlcm "
    "--def-load-cache -dscm --def-store-cache -flcm --force-load-cache -fscm --force-store-cache "
    "-fmad --fmad -regUsageLevel --register-usage-level -allow-expensive-optimizations "
    "--allow-expensive-optimizations -pic --position-independent-code -device-stack-protector "
    "--device-stack-protector -e --entry -sanitize --sanitize";

static bool matches(const char *pattern, const char *word) {
    return g_regex_match_simple(pattern, word, G_REGEX_RAW | G_REGEX_DOLLAR_ENDONLY, 0);
}

bool is_shell_safe(const char *word) {
    return matches("^[A-Za-z0-9_/.,:=+@%\\x80-\\xff-]*$", word);
}

bool is_source_name(const char *path) {
    return matches("(?i)\\.(cu|cuh|h|hh|hpp|hxx|inl|cc|cpp|cxx)$", path);
}

static void add(GPtrArray *list, const char *word) {
    g_ptr_array_add(list, (char *)intern(word));
}

static const char *name_of(const char *word) {
    return text_take(g_strndup(word, strcspn(word, "=")));
}

/* The words of a value of -Xcompiler or -Xptxas. Release with g_strfreev. */
static char **split_options(const char *options) {
    g_autofree char *spaced = g_strdelimit(g_strdup(options), ",", ' ');
    char **words = NULL;
    return g_shell_parse_argv(spaced, NULL, &words, NULL) ? words : g_strsplit(spaced, " ", -1);
}

void keep_ptxas_options(const char *options, GPtrArray *kept) {
    g_auto(GStrv) words = split_options(options);
    for (char **word = words; *word; word++) {
        const char *whole = *word;
        if (word_in(whole, ptxas_settings) && word[1])
            whole = text("%s=%s", whole, *++word);
        if (is_shell_safe(whole) &&
            (word_in(whole, ptxas_switches) || matches("^-O\\d$", whole) ||
             (strchr(whole, '=') && word_in(name_of(whole), ptxas_settings))))
            add(kept, whole);
    }
}

typedef struct {
    nvcc_flags *flags;
    const char *directory;
    unsigned depth;        /* of options files */
    GPtrArray *host_words; /* for the host compiler: a flag's value may be in the next -Xcompiler */
    GString *ptxas_words;
    GError **error;
} parser;

static bool add_words(parser *in, char **words);

static bool refuse_value(const parser *in, const char *name, const char *value) {
    return refuse(in->error, "nvcc would pass the value of %s to a shell, which could run it: %s",
                  name, printable(value));
}

static bool add_line(parser *in, const char *line, const char *source) {
    g_auto(GStrv) words = NULL;
    g_autoptr(GError) damage = NULL;
    if (g_shell_parse_argv(line, NULL, &words, &damage))
        return add_words(in, words);
    return damage->code == G_SHELL_ERROR_EMPTY_STRING ||
           refuse(in->error, "%s has an unmatched quote", printable(source));
}

static bool add_options_files(parser *in, const char *names) {
    g_auto(GStrv) files = g_strsplit(names, ",", -1);
    if (in->depth == DEEPEST_OPTIONS_FILE)
        return refuse(in->error, "the options file %s includes itself", printable(names));
    in->depth++;
    bool sound = true;
    for (char **file = files; sound && *file; file++) {
        const char *path = text_take(g_canonicalize_filename(*file, in->directory));
        g_autofree char *contents = load_text(path, in->error);
        sound = contents && add_line(in, g_strdelimit(contents, "\r", ' '), path);
    }
    in->depth--;
    return sound;
}

static bool add_option(parser *in, treatment how, const char *name, const char *value) {
    nvcc_flags *flags = in->flags;
    const char *whole = value ? text("%s=%s", name, value) : name;
    if (!value)
        value = "";
    switch (how) {
    case DROP:
        break;
    case KEEP:
    case OPTIMISING:
        if (!is_shell_safe(value))
            return refuse_value(in, name, value);
        add(how == KEEP ? flags->common : flags->optimising, whole);
        break;
    case MACRO:
    case PATH:
        if (matches(how == MACRO ? "`|\\$[\\\\\"]*\\(|\\\\\\\\.*\"" : "[`\"\\\\]|\\$\\(", value))
            return refuse_value(in, name, value);
        add(flags->common, whole);
        break;
    case ARCHITECTURE: { /* LTO code has no figures, so ask for the machine code. */
        g_autoptr(GString) real = g_string_new(whole);
        g_string_replace(real, "lto_", "sm_", 0);
        add(flags->architectures, real->str);
        break;
    }
    case OPTIONS_FILE:
        return add_options_files(in, value);
    case FOR_HOST: {
        g_auto(GStrv) words = split_options(value);
        for (char **word = words; *word; word++)
            add(in->host_words, *word);
        break;
    }
    case FOR_PTXAS:
        g_string_append_printf(in->ptxas_words, " %s", value);
        break;
    case FOR_CICC:
        add(matches("^-O\\d$", value) ? flags->optimising : flags->unknown, whole);
        break;
    }
    return true;
}

/* The row of nvcc_options for `name`, or -1. */
static int find_option(const char *name) {
    for (int i = 0; i < (int)G_N_ELEMENTS(nvcc_options); i++)
        if (word_in(name, nvcc_options[i].names))
            return i;
    return -1;
}

/* The length of the option's name, if `word` has its value attached, as -Ipath and -O3 do. */
static size_t attached_at(const char *word) {
    if (matches("^-([DUILl].|[Omt]\\d+$)", word))
        return strlen("-D");
    return matches("^-(isystem|include).", word) ? strlen("-isystem") : 0;
}

static bool add_words(parser *in, char **words) {
    for (char **word = words; *word; word++) {
        const char *name = name_of(*word), *value = strchr(*word, '=');
        value = value ? value + 1 : NULL;
        if (find_option(name) < 0 && attached_at(*word)) {
            name = text_take(g_strndup(*word, attached_at(*word)));
            value = *word + strlen(name);
        }
        const int row = find_option(name);
        /* The host compiler's -Werror has no value, and builds pass it through nvcc. */
        if (strcmp(*word, "-Werror") == 0 && (!word[1] || *word[1] == '-'))
            continue;
        if (row >= 0) {
            if (nvcc_options[row].has_value && !value && !(value = *++word))
                return refuse(in->error, "the nvcc flag %s needs a value", name);
            if (!add_option(in, nvcc_options[row].how, name, value))
                return false;
        } else if (word_in(*word, "-dc --device-c -dw --device-w")) {
            add(in->flags->common, g_str_has_suffix(*word, "c") ? "-rdc=true" : "-rdc=false");
        } else if (**word == '@') {
            if (!add_options_files(in, *word + 1))
                return false;
        } else if (matches(host_paths, *word) || matches(host_switches, *word)) {
            add(in->host_words, *word);
            if (word_in(*word, "-iquote -idirafter -imacros -isysroot --sysroot") && word[1])
                add(in->host_words, *++word);
        } else if (**word == '-' && !matches("^-(-?W|[fg]|pedantic|pipe$)", *word)) {
            add(in->flags->unknown, *word);
        } /* What is left are warnings, host code generation, and the names of files. */
    }
    return true;
}

static bool add_host_words(parser *in) {
    g_ptr_array_add(in->host_words, NULL);
    for (const char **word = (const char **)in->host_words->pdata; *word; word++) {
        const char *whole = *word;
        if (word[1] && strcmp(whole, "--sysroot") == 0)
            whole = text("--sysroot=%s", *++word);
        else if (word[1] &&
                 word_in(whole, "-D -U -I -isystem -include -iquote -idirafter -imacros -isysroot"))
            whole = text("%s%s", whole, *++word);
        if (matches("^-([DUI]|isystem|include).", whole)) {
            const char *name = text_take(g_strndup(whole, attached_at(whole)));
            if (!add_option(in, nvcc_options[find_option(name)].how, name, whole + strlen(name)))
                return false;
        } else if (matches(host_paths, whole) || matches(host_switches, whole)) {
            if (!is_shell_safe(whole) || strchr(whole, ','))
                return refuse_value(in, "-Xcompiler", whole);
            add(in->flags->common, text("-Xcompiler=%s", whole));
        }
    }
    return true;
}

/* One of `words` and `line` is NULL. */
static bool parse(nvcc_flags *flags, char **words, const char *line, const char *directory,
                  GError **error) {
    g_autoptr(GPtrArray) host_words = g_ptr_array_new(), for_ptxas = g_ptr_array_new();
    g_autoptr(GString) ptxas_words = g_string_new(NULL);
    parser in = {flags, directory, 0, host_words, ptxas_words, error};
    if (!(words ? add_words(&in, words) : add_line(&in, line, line)) || !add_host_words(&in))
        return false;
    keep_ptxas_options(ptxas_words->str, for_ptxas);
    for (unsigned i = 0; i < for_ptxas->len; i++)
        add(flags->optimising, text("-Xptxas=%s", (const char *)for_ptxas->pdata[i]));
    return true;
}

bool flags_add(nvcc_flags *flags, char **words, const char *directory, GError **error) {
    return parse(flags, words, NULL, directory, error);
}

bool flags_add_line(nvcc_flags *flags, const char *line, const char *directory, GError **error) {
    return !line || parse(flags, NULL, line, directory, error);
}

nvcc_flags *flags_new(void) {
    nvcc_flags *flags = g_new(nvcc_flags, 1);
    *flags =
        (nvcc_flags){g_ptr_array_new(), g_ptr_array_new(), g_ptr_array_new(), g_ptr_array_new()};
    return flags;
}

void flags_free(nvcc_flags *flags) {
    g_ptr_array_unref(flags->common);
    g_ptr_array_unref(flags->optimising);
    g_ptr_array_unref(flags->architectures);
    g_ptr_array_unref(flags->unknown);
    g_free(flags);
}
