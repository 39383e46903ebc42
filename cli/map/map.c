/* `workmem map`: the command line. */
#include "../command.h"
#include "picture.h"

#include <errno.h>
#include <sys/stat.h>

static bool is_same_file(const char *one, const char *other) {
    struct stat a, b;
    return stat(one, &a) == 0 && stat(other, &b) == 0 && S_ISREG(a.st_mode) &&
           a.st_dev == b.st_dev && a.st_ino == b.st_ino;
}

static bool write_picture(const char *svg, const char *path, GError **error) {
    FILE *file = fopen(path, "w");
    if (file) {
        const bool written = fputs(svg, file) != EOF;
        if (fclose(file) == 0 && written)
            return true;
    }
    return refuse(error, "cannot write %s: %s", printable(path), g_strerror(errno));
}

exit_status map_command(char **arguments, GError **error) {
    g_autofree char *output = NULL;
    const GOptionEntry entries[] = {{"output", 'o', 0, G_OPTION_ARG_FILENAME, &output,
                                     "Where to write the picture (standard output)", "HEAP.svg"},
                                    {0}};
    const char *path = parse_command_line(arguments, entries, "DUMP.json",
                                          "Draws the heap that wm_heap_dump wrote, as SVG.", error);
    if (!path)
        return EXIT_ERROR;
    if (output && is_same_file(path, output)) {
        refuse(error, "%s is the dump itself: name another file after -o", printable(output));
        return EXIT_ERROR;
    }
    if (output && g_regex_match_simple("\\.(png|jpe?g|gif|bmp|webp|tiff?|avif|pdf|e?ps|svgz)$",
                                       output, G_REGEX_CASELESS | G_REGEX_RAW, 0)) {
        refuse(error, "%s: the picture is SVG, so name a .svg file; rsvg-convert can convert it",
               printable(output));
        return EXIT_ERROR;
    }
    heap_dump dump;
    if (!dump_load(path, &dump, error))
        return EXIT_ERROR;
    g_autofree char *svg = draw_heap(&dump, text_take(g_path_get_basename(path)));
    g_array_unref(dump.spans);
    if (output)
        return write_picture(svg, output, error) ? EXIT_DONE : EXIT_ERROR;
    fputs(svg, stdout);
    return EXIT_DONE;
}
