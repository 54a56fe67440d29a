#include "io/file_type.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

#include "base/checked.h"

/* A legacy PyTorch file has this pickled number after the protocol and perhaps a frame. */
#define TORCH_MAGIC "\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19"

enum {
    SHORTEST_START = 2 + sizeof TORCH_MAGIC - 1, /* So many bytes tell the formats apart. */
    TORCH_MAGIC_END = 32,                        /* The magic lies within so many bytes. */
    TAR_MAGIC_START = 257
};

static const struct {
    const char *start;
    swi_file_type type;
} signatures[] = {
    {"PK\3\4", SWI_FILE_ZIP},
    {"PK\5\6", SWI_FILE_ZIP},
    {"version https://git-lfs", SWI_FILE_LFS_POINTER},
    {"\x1f\x8b", SWI_FILE_GZIP},
    {"\x89HDF", SWI_FILE_HDF5},
    {"GGUF", SWI_FILE_GGUF},
};

static bool opens_json(const unsigned char *head, size_t at, size_t count) {
    while (at < count && isspace(head[at]))
        at++;
    return at < count && head[at] == '{';
}

/* This format has no magic, only a length and then JSON. The length can look like any short
 * signature. */
static bool is_safetensors(const unsigned char *head, size_t count) {
    return opens_json(head, 8, count) && head[6] == 0 && head[7] == 0;
}

static bool is_text(const unsigned char *head, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (head[i] < ' ' && (head[i] < '\t' || head[i] > '\r'))
            return false;
    return true;
}

static bool is_pickle(const unsigned char *head, size_t count) {
    return count >= 2 && head[0] == 0x80 && head[1] >= 2 && head[1] <= 5;
}

static bool is_stub(const unsigned char *head, size_t count) {
    if (count >= SHORTEST_START)
        return false;
    if (is_pickle(head, count))
        return memcmp(head + 2, TORCH_MAGIC, count - 2) == 0;
    return !is_text(head, count) || (count == 2 && memcmp(head, "PK", 2) == 0);
}

static bool mentions(const unsigned char *head, size_t count, const char *word) {
    for (size_t i = 0, length = strlen(word); i + length <= count; i++)
        if (strncasecmp((const char *)head + i, word, length) == 0)
            return true;
    return false;
}

swi_file_type swi_detect_file_type(const unsigned char *head, size_t count) {
    if (count == 0)
        return SWI_FILE_EMPTY;
    if (memcmp(head, "\x93NUMPY", count < 6 ? count : 6) == 0)
        return SWI_FILE_NPY;
    if (is_safetensors(head, count))
        return SWI_FILE_SAFETENSORS;
    for (size_t i = 0; i < SWI_COUNT(signatures); i++) {
        size_t length = strlen(signatures[i].start);
        if (count >= length && memcmp(head, signatures[i].start, length) == 0)
            return signatures[i].type;
    }
    if (is_stub(head, count))
        return SWI_FILE_STUB;
    if (!head[0] && memcmp(head, head + 1, count - 1) == 0)
        return SWI_FILE_ZEROS;
    if (is_pickle(head, count))
        return memmem(head, (size_t)swi_min((int64_t)count, TORCH_MAGIC_END), TORCH_MAGIC,
                      sizeof TORCH_MAGIC - 1)
                   ? SWI_FILE_LEGACY_TORCH
                   : SWI_FILE_PICKLE;
    if (count >= TAR_MAGIC_START + 5 && memcmp(head + TAR_MAGIC_START, "ustar", 5) == 0)
        return SWI_FILE_TAR;
    if (!is_text(head, count))
        return SWI_FILE_UNKNOWN;
    if (opens_json(head, 0, count))
        return SWI_FILE_JSON;
    bool is_page = mentions(head, count, "<!doctype html") || mentions(head, count, "<html") ||
                   mentions(head, count, "<?xml");
    return is_page ? SWI_FILE_HTML : SWI_FILE_TEXT;
}

const char *swi_file_type_refusal(swi_file_type type) {
    static const char *const refusals[] = {
        [SWI_FILE_PICKLE] = "it is a Python pickle that torch.save did not write\n"
                            "if you trust it, unpickle it and save its tensors with torch.save",
        [SWI_FILE_HDF5] = "it is an HDF5 file\nread it with h5py, and save it with numpy.savez",
        [SWI_FILE_GGUF] = "it is a GGUF file\nuse the model's safetensors files instead",
        [SWI_FILE_TAR] = "it is a tar archive\n"
                         "unpack it; if an early PyTorch wrote it, load and save it there",
        [SWI_FILE_EMPTY] = "the file is empty\ndownload or save it again",
        [SWI_FILE_STUB] = "it is too short for any known format, and so perhaps truncated\n"
                          "download or save it again",
        [SWI_FILE_ZEROS] = "it begins with nothing but zeros, as an incomplete download can\n"
                           "download or save it again",
        [SWI_FILE_LFS_POINTER] = "it is a Git LFS pointer, not the data that it stands for\n"
                                 "run `git lfs pull` in its repository",
        [SWI_FILE_HTML] = "it is an HTML or XML page, perhaps a login or error page\n"
                          "download the file again, from its raw link",
        [SWI_FILE_TEXT] = "it is text, and not a tensor file\n"
                          "if it is a server's message, download the file again; if it is CSV, "
                          "read it with numpy.loadtxt",
        [SWI_FILE_GZIP] = "it is compressed with gzip\nunpack it with gunzip",
        [SWI_FILE_UNKNOWN] = "it does not begin as any known format does\n"
                             "check that it is the right file, from NumPy, safetensors or PyTorch",
    };
    return refusals[type];
}
