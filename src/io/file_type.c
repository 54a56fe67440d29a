/* Recognising a file by its first bytes. */
#include <ctype.h>
#include <string.h>
#include <strings.h>

#include "io/formats.h"

/* A legacy PyTorch file has this pickled number after the protocol and perhaps a frame. */
#define TORCH_MAGIC "\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19"
/* In protocol 1 it is in decimal, and comes first. */
#define TORCH_TEXT_MAGIC "L119547037146038801333356L\n"

enum {
    SHORTEST_START = 2 + sizeof TORCH_MAGIC - 1, /* So many bytes tell the formats apart. */
    TORCH_MAGIC_END = 32,                        /* The magic lies within so many bytes. */
    TAR_MAGIC_START = 257
};

static bool starts_with(const unsigned char *head, size_t count, const char *signature) {
    return count >= strlen(signature) && memcmp(head, signature, strlen(signature)) == 0;
}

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

/* Returns the place after a line that is a Python name, perhaps dotted, or else `count`. */
static size_t pass_name(const unsigned char *head, size_t at, size_t count) {
    size_t end = at;
    while (end < count && (isalnum(head[end]) || head[end] == '_' || head[end] == '.'))
        end++;
    return end > at && end < count && head[end] == '\n' ? end + 1 : count;
}

/* Protocols 0 and 1 have no signature. They begin with a class, a dict or a list, perhaps inside
 * tuples, and put that in the first place of the memo, which Python 2 may number from 1. */
static bool is_old_pickle(const unsigned char *head, size_t count) {
    size_t at = 0;
    while (at < count && head[at] == '(')
        at++;
    if (at < count && head[at] == 'c')
        at = pass_name(head, pass_name(head, at + 1, count), count);
    else if (at < count && head[at] && strchr(at ? "dl}]" : "}]", head[at]))
        at++;
    else
        return false;
    return starts_with(head + at, count - at, "p0\n") ||
           starts_with(head + at, count - at, "p1\n") ||
           (count - at >= 2 && head[at] == 'q' && head[at + 1] <= 1);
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
    if (count > 0 && memcmp(head, "\x93NUMPY", count < 6 ? count : 6) == 0)
        return SWI_FILE_NPY;
    if (is_safetensors(head, count))
        return SWI_FILE_SAFETENSORS;
    if (starts_with(head, count, "PK\3\4") || starts_with(head, count, "PK\5\6"))
        return SWI_FILE_ZIP;
    size_t searched = count < TORCH_MAGIC_END ? count : TORCH_MAGIC_END;
    if ((is_pickle(head, count) && memmem(head, searched, TORCH_MAGIC, sizeof TORCH_MAGIC - 1)) ||
        starts_with(head, count, TORCH_TEXT_MAGIC))
        return SWI_FILE_LEGACY_TORCH;
    if ((is_pickle(head, count) && !is_stub(head, count)) || is_old_pickle(head, count))
        return SWI_FILE_PICKLE;
    return opens_json(head, 0, count) && is_text(head, count) ? SWI_FILE_JSON : SWI_FILE_OTHER;
}

const char *swi_file_type_refusal(const unsigned char *head, size_t count) {
    if (count == 0)
        return "the file is empty" SWI_AGAIN;
    if (starts_with(head, count, "version https://git-lfs"))
        return "it is a Git LFS pointer, not the data that it stands for\n"
               "run `git lfs pull` in its repository";
    if (starts_with(head, count, "\x1f\x8b"))
        return "it is compressed with gzip\nunpack it with gunzip";
    if (starts_with(head, count, "\x89HDF"))
        return "it is an HDF5 file\nread it with h5py, and save it with numpy.savez";
    if (starts_with(head, count, "GGUF"))
        return "it is a GGUF file\nuse the model's safetensors files instead";
    if (is_stub(head, count))
        return "it is too short for any known format, and so perhaps truncated" SWI_AGAIN;
    if (!head[0] && memcmp(head, head + 1, count - 1) == 0)
        return "it begins with nothing but zeros, as an incomplete download can" SWI_AGAIN;
    if (count >= TAR_MAGIC_START + 5 && memcmp(head + TAR_MAGIC_START, "ustar", 5) == 0)
        return "it is a tar archive\nunpack it; if an early PyTorch wrote it, load and save it "
               "there";
    if (!is_text(head, count))
        return "it does not begin as any known format does\n"
               "check that it is the right file, from NumPy, safetensors or PyTorch";
    if (mentions(head, count, "<!doctype html") || mentions(head, count, "<html") ||
        mentions(head, count, "<?xml"))
        return "it is an HTML or XML page, perhaps a login or error page\n"
               "download the file again, from its raw link";
    return "it is text, and not a tensor file\nif it is a server's message, download the file "
           "again; if it is CSV, read it with numpy.loadtxt";
}
