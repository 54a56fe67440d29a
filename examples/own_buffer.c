/* Views over memory of your own: flips an image's rows and swaps its channels, in place. */
#include <stdio.h>

#include <stridewise.h>

enum {
    HEIGHT = 2,
    WIDTH = 2,
    ROW_BYTES = 8 /* each row is padded, as in a BMP file */
};

int main(void) {
    uint8_t pixels[HEIGHT][ROW_BYTES] = {{1, 2, 3, 4, 5, 6, 0, 0}, {7, 8, 9, 10, 11, 12, 0, 0}};
    sw_blob blob = SW_BLOB(pixels);
    SW_AUTO sw_tensor *image =
        sw_from_blob(&blob, SW_DIMS(HEIGHT, WIDTH, 3), SW_DIMS(ROW_BYTES, 3, 1), SW_UINT8);

    /* image[:] = image[::-1, :, ::-1]. The two overlap, which is safe. */
    sw_subscript backwards = SW_SLICE(SW_OMITTED, SW_OMITTED, -1);
    SW_AUTO sw_tensor *flipped = sw_index(image, SW_SUBSCRIPTS(backwards, SW_ALL, backwards));
    sw_error *error = sw_copy_(image, flipped);
    if (error) {
        fputs(sw_error_message(error), stderr);
        sw_error_release(error);
        return 1;
    }

    for (int row = 0; row < HEIGHT; row++)
        for (int i = 0; i < ROW_BYTES; i++)
            printf("%2d%c", pixels[row][i], i + 1 < ROW_BYTES ? ' ' : '\n');
    return 0;
}
