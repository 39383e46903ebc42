/* An adaptive median filter, which removes salt-and-pepper noise and keeps detail. Each thread
 * sorts a window whose size is known only at run time, so it cannot be a local array. */
#include "support/device_array.h"

#include <workmem/workmem.hpp>

#include <errno.h>
#include <getopt.h>
#include <math.h>
#include <stb_image.h>
#include <stb_image_write.h>
#include <string.h>

#include <string>
#include <vector>

static const char usage[] = "usage: median [--window ODD]... [PICTURE.png|.jpg [OUT.png]]\n"
                            "The window is at most ODD x ODD, from 3 to 255.\n"
                            "Pixels are taken as stored: a JPEG's EXIF rotation is not applied.\n";

typedef unsigned char sample;
enum { WINDOW }; /* the workspace's arrays */

struct picture {
    int width, height, channels;

    __host__ __device__ size_t at(int x, int y, int channel) const {
        x = x < 0 ? 0 : x >= width ? width - 1 : x;
        y = y < 0 ? 0 : y >= height ? height - 1 : y;
        return ((size_t)y * width + x) * channels + channel;
    }
    size_t samples() const {
        return (size_t)width * height * channels;
    }
    int colours() const { /* that is, without any alpha */
        return channels < 3 ? 1 : 3;
    }
};

/* Adds ring after ring to a sorted window, until its median is not itself an extreme. Then only a
 * sample that is an extreme gets replaced. */
template <class Window>
static __host__ __device__ sample clean(Window window, int side, picture shape, const sample *in,
                                        int x, int y, int channel) {
    const sample own = window[0] = in[shape.at(x, y, channel)];
    int count = 1;
    for (int ring = 1; ring <= side / 2; ring++) {
        for (int dy = -ring; dy <= ring; dy++) {
            for (int dx = -ring; dx <= ring; dx += abs(dy) == ring ? 1 : 2 * ring) {
                const sample next = in[shape.at(x + dx, y + dy, channel)];
                int place = count++;
                for (; place > 0 && window[place - 1] > next; place--)
                    window[place] = window[place - 1];
                window[place] = next;
            }
        }
        const sample low = window[0], middle = window[count / 2], high = window[count - 1];
        if (low < middle && middle < high)
            return low < own && own < high ? own : middle;
    }
    return window[count / 2];
}

template <class Space>
__global__ void median(Space space, picture shape, const sample *in, sample *out) {
    const int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    const int channel = blockIdx.z;
    if (x >= shape.width || y >= shape.height)
        return;
    WM_ENTER(space);
    auto window = wm_thread_array<sample>(space, WINDOW);
    out[shape.at(x, y, channel)] = clean(window, window.extent(0), shape, in, x, y, channel);
}

static const dim3 block(32, 8);

static wm::plan plan_for(int side) {
    return {WM_KERNEL(median), block, {WM_PER_THREAD(sample, side, side)}};
}

static std::vector<sample> filter(picture shape, const std::vector<sample> &noisy, int side) {
    const device_array<sample> in(noisy), out(noisy); /* which keeps the alpha */
    const dim3 grid((shape.width - 1) / block.x + 1, (shape.height - 1) / block.y + 1,
                    shape.colours());
    const wm::plan plan = plan_for(side);
    CHECK_WM(wm_plan_print(plan, grid, stdout));
    plan.launch(WM_KERNEL(median), grid, 0, shape, in.data(), out.data());
    plan.check();
    return out.to_host();
}

static std::vector<sample> filter_on_cpu(picture shape, const std::vector<sample> &noisy,
                                         int side) {
    std::vector<sample> cleaned = noisy, window(side * side);
    for (int y = 0; y < shape.height; y++)
        for (int x = 0; x < shape.width; x++)
            for (int channel = 0; channel < shape.colours(); channel++)
                cleaned[shape.at(x, y, channel)] =
                    clean(window.data(), side, shape, noisy.data(), x, y, channel);
    return cleaned;
}

/* A plan allocates nothing, so asking about a size is free. */
static void show_where_windows_go(void) {
    puts("   window  is in   blocks an SM");
    for (const int side : {3, 7, 15, 29, 31, 63}) {
        const wm_plan_info info = plan_for(side).info(1);
        printf("  %2d x %2d  %s  %u\n", side, side, info.on_chip ? "shared" : "global",
               info.blocks_per_sm);
    }
}

/* Coloured rings, in which noise has hit four samples in ten. */
static std::vector<sample> make_picture(picture shape) {
    std::vector<sample> made(shape.samples());
    unsigned seed = 1;
    for (size_t i = 0; i < made.size(); i++) {
        const int x = (int)(i / 3 % shape.width), y = (int)(i / 3 / shape.width);
        const double radius = hypot(x - shape.width * 0.5, y - shape.height * 0.5);
        const int roll = rand_r(&seed) % 10;
        made[i] = roll < 4 ? roll % 2 * 255 : (int)(128 + 100 * sin(radius / (9 + i % 3 * 4)));
    }
    return made;
}

static size_t count_specks(picture shape, const std::vector<sample> &samples) {
    size_t specks = 0;
    for (size_t i = 0; i < samples.size(); i++)
        specks += (int)(i % shape.channels) < shape.colours() && samples[i] % 255 == 0;
    return specks;
}

[[noreturn]] static void give_up(const char *path, const char *cause) {
    fprintf(stderr, "median: %s: %s\n", path, cause);
    exit(EXIT_FAILURE);
}

static std::vector<sample> load(const char *path, picture *shape) {
    FILE *file = fopen(path, "rb");
    if (!file)
        give_up(path, strerror(errno));
    sample *samples = stbi_load_from_file(file, &shape->width, &shape->height, &shape->channels, 0);
    if (!samples)
        give_up(path,
                (std::string("not a readable PNG or JPEG: ") + stbi_failure_reason()).c_str());
    fclose(file);
    std::vector<sample> loaded(samples, samples + shape->samples());
    stbi_image_free(samples);
    return loaded;
}

/* stb's own writer does not notice a full disk. */
static void save(const char *path, picture shape, const std::vector<sample> &samples) {
    FILE *file = fopen(path, "wb");
    const auto append = [](void *to, void *bytes, int count) {
        fwrite(bytes, count, 1, (FILE *)to);
    };
    if (!file ||
        !stbi_write_png_to_func(append, file, shape.width, shape.height, shape.channels,
                                samples.data(), 0) ||
        ferror(file) || fclose(file) != 0)
        give_up(path, strerror(errno));
    printf("Wrote %s, as an 8-bit PNG.\n", path);
}

static std::vector<int> read_windows(int argc, char **argv) {
    static const option options[] = {
        {"window", required_argument, NULL, 'w'}, {"help", no_argument, NULL, 'h'}, {}};
    std::vector<int> sides;
    for (int letter; (letter = getopt_long(argc, argv, "w:h", options, NULL)) != -1;) {
        if (letter != 'w') {
            fputs(usage, letter == 'h' ? stdout : stderr);
            exit(letter == 'h' ? EXIT_SUCCESS : EXIT_FAILURE);
        }
        char *end;
        const long side = strtol(optarg, &end, 10);
        if (*end || side < 3 || side > 255 || side % 2 == 0)
            give_up(optarg, "the window must be an odd number from 3 to 255");
        sides.push_back((int)side);
    }
    if (argc - optind > 2)
        give_up(argv[optind + 2], "too many files: give a picture and, at most, where to write");
    return sides;
}

int main(int argc, char **argv) {
    std::vector<int> sides = read_windows(argc, argv);
    example_start(argv);
    const char *given = optind < argc ? argv[optind] : NULL;
    const std::string out = optind + 1 < argc ? argv[optind + 1] : argv[0] + std::string(".png");
    if (sides.empty())
        sides = given ? std::vector<int>{7} : std::vector<int>{7, 31};
    picture shape = {SIZED(1000, 70), SIZED(750, 44), 3};
    const std::vector<sample> noisy = given ? load(given, &shape) : make_picture(shape);
    show_where_windows_go();

    std::vector<sample> cleaned;
    for (const int side : sides) {
        printf("\n%d x %d pixels, with windows of up to %d x %d. ", shape.width, shape.height, side,
               side);
        cleaned = filter(shape, noisy, side);
        CHECK(cleaned == filter_on_cpu(shape, noisy, side));
        printf("The same as the CPU's. Samples at 0 or 255: %zu before, %zu after.\n",
               count_specks(shape, noisy), count_specks(shape, cleaned));
        CHECK(given || count_specks(shape, cleaned) < count_specks(shape, noisy) / 4);
    }
    save(out.c_str(), shape, cleaned);
    return 0;
}
