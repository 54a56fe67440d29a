#include "io/content.h"

#include <string.h>
#include <strings.h>

#include "base/checked.h"

typedef struct signature {
    const char *start;
    swi_content content;
} signature;

static const signature signatures[] = {
    {"PK\3\4", SWI_CONTENT_ZIP},
    {"PK\5\6", SWI_CONTENT_ZIP},
    {"\x80\x02\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19", SWI_CONTENT_LEGACY_TORCH},
    {"version https://git-lfs", SWI_CONTENT_LFS_POINTER},
    {"\x1f\x8b", SWI_CONTENT_GZIP},
    {"\x89HDF", SWI_CONTENT_HDF5},
};

/* There is no magic, only a length and then JSON. The length can look like any short signature. */
static bool is_safetensors(const unsigned char *head, size_t count) {
    uint64_t length = 0;
    for (size_t i = 0; i < 8 && i < count; i++)
        length |= (uint64_t)head[i] << 8 * i;
    size_t at = 8;
    while (at < count && (head[at] == ' ' || head[at] == '\n'))
        at++;
    return at < count && head[at] == '{' && length >= 2 && length <= 100000000;
}

static bool is_text(const unsigned char *head, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (head[i] < ' ' && (head[i] < '\t' || head[i] > '\r'))
            return false;
    return true;
}

static bool mentions(const unsigned char *head, size_t count, const char *word) {
    for (size_t i = 0, length = strlen(word); i + length <= count; i++)
        if (strncasecmp((const char *)head + i, word, length) == 0)
            return true;
    return false;
}

swi_content swi_recognise(const unsigned char *head, size_t count) {
    if (count == 0)
        return SWI_CONTENT_EMPTY;
    if (memcmp(head, "\x93NUMPY", count < 6 ? count : 6) == 0)
        return SWI_CONTENT_NPY;
    if (is_safetensors(head, count))
        return SWI_CONTENT_SAFETENSORS;
    for (size_t i = 0; i < SWI_COUNT(signatures); i++) {
        size_t length = strlen(signatures[i].start);
        if (count >= length && memcmp(head, signatures[i].start, length) == 0)
            return signatures[i].content;
    }
    if (count >= 2 && head[0] == 0x80 && head[1] >= 2 && head[1] <= 5)
        return SWI_CONTENT_PICKLE;
    if (!is_text(head, count))
        return SWI_CONTENT_UNKNOWN;
    bool is_page = mentions(head, count, "<!doctype html") || mentions(head, count, "<html");
    return is_page ? SWI_CONTENT_HTML : SWI_CONTENT_TEXT;
}

#define NOT_READ ", a format that this version does not read\nsave each tensor with numpy.save"

const char *swi_content_objection(swi_content content) {
    static const char *const objections[] = {
        [SWI_CONTENT_ZIP] = "it is a zip archive (.npz, or torch.save's)" NOT_READ,
        [SWI_CONTENT_SAFETENSORS] = "it is a safetensors file" NOT_READ,
        [SWI_CONTENT_LEGACY_TORCH] = "it is a legacy torch.save file" NOT_READ,
        [SWI_CONTENT_PICKLE] = "it is a Python pickle" NOT_READ,
        [SWI_CONTENT_HDF5] = "it is an HDF5 file" NOT_READ,
        [SWI_CONTENT_EMPTY] = "the file is empty\ndownload or save it again",
        [SWI_CONTENT_LFS_POINTER] = "it is a Git LFS pointer, not the data that it stands for\n"
                                    "run `git lfs pull` in its repository",
        [SWI_CONTENT_HTML] = "it is an HTML page, perhaps a login or error page\n"
                             "download the file again, from its raw link",
        [SWI_CONTENT_TEXT] = "it is text, such as CSV, and not a .npy file\n"
                             "read it with numpy.loadtxt, and save it with numpy.save",
        [SWI_CONTENT_GZIP] = "it is compressed with gzip\nunpack it with gunzip",
        [SWI_CONTENT_UNKNOWN] = "it does not begin as a .npy file does, or as any known format\n"
                                "check that it is the right file, and that numpy.save wrote it",
    };
    return objections[content];
}
