/* stridewise inspect and stridewise convert */
#include <string.h>
#include <unistd.h>

#include "base/dtype.h"
#include "catalog/dtype_names.h"
#include "command.h"

enum {
    JSON
};

enum {
    DTYPE,
    ONLY,
    FORMAT
};

enum {
    BAR_WIDTH = 30
};

static swi_status report(sw_error *error) {
    return swi_report_failure(&(swi_failure){.error = error}, NULL);
}

static swi_status inspect(const swi_invocation *invocation) {
    sw_file *file;
    sw_error *error = sw_file_open_at(NULL, invocation->operands[0], SW_LOAD_META, &file);
    swi_text text = {0};
    if (!error) {
        swi_text_take(&text, invocation->options[JSON] ? sw_file_json(file) : sw_file_text(file));
        sw_file_release(file);
        return swi_print(&text);
    }
    if (invocation->options[JSON]) {
        sw_report *findings = sw_report_new();
        sw_report_add_error(findings, error);
        swi_text_take(&text, sw_report_json(findings));
        sw_report_release(findings);
        swi_print(&text);
    }
    return report(error);
}

/* ---- convert ---- */

typedef struct progress_bar {
    bool is_wanted;
    int percent; /* as last drawn, or -1 */
} progress_bar;

static int show_progress(void *context, int64_t done, int64_t total) {
    progress_bar *bar = context;
    int percent = total ? (int)((double)done / (double)total * 100) : 100;
    if (bar->is_wanted && percent != bar->percent) {
        swi_text line = {0};
        swi_text_add(&line, "\r[");
        swi_text_repeat(&line, '#', percent * BAR_WIDTH / 100);
        swi_text_repeat(&line, '.', BAR_WIDTH - percent * BAR_WIDTH / 100);
        swi_text_printf(&line, "] %3d%% of ", percent);
        swi_text_size(&line, (double)total);
        fputs(swi_text_string(&line), stderr);
        swi_text_free(&line);
        bar->percent = percent;
    }
    return 0;
}

static bool read_dtype(const char *name, int64_t *chosen, swi_failure *failure) {
    sw_dtype dtype;
    if (swi_dtype_named(name, &dtype)) {
        *chosen = dtype;
        return true;
    }
    swi_suggestion suggestion = {.misspelt = name};
    for (int i = 0; i < SWI_DTYPE_COUNT; i++)
        swi_suggest(&suggestion, swi_dtypes[i].name);
    return swi_misspelt(failure, (swi_span){0}, "dtype", &suggestion,
                        "give one such as float16, bfloat16, fp16, bf16, fp8_e4m3 or fp8_e5m2");
}

/* Shows those from number `first` on, and returns how many there are. */
static size_t show_warnings(const sw_file *file, size_t first) {
    for (; sw_file_warning(file, first); first++)
        fprintf(stderr, "warning: %s\n", sw_file_warning(file, first));
    return first;
}

static swi_status convert(const swi_invocation *invocation) {
    progress_bar bar = {.is_wanted = isatty(STDERR_FILENO), .percent = -1};
    sw_save_options options = SW_SAVE_DEFAULTS;
    options.only = invocation->options[ONLY];
    options.format = invocation->options[FORMAT];
    options.progress = show_progress;
    options.context = &bar;
    swi_failure failure = {0};
    const char *dtype = invocation->options[DTYPE];
    if (dtype && !read_dtype(dtype, &options.dtype, &failure))
        return swi_report_failure(&failure, NULL);
    sw_file *file;
    sw_error *error = sw_file_open_at(NULL, invocation->operands[0], SW_LOAD_READ, &file);
    if (error)
        return report(error);
    size_t shown = show_warnings(file, 0);
    error = sw_file_save_at(NULL, file, invocation->operands[1], &options);
    fputs(bar.percent >= 0 ? "\n" : "", stderr);
    show_warnings(file, shown);
    sw_file_release(file);
    return error ? report(error) : SWI_SUCCESS;
}

const swi_command swi_inspect_command = {
    .name = "inspect",
    .summary = "List a file's tensors, and audit their storages.",
    .run = inspect,
    .takes = SWI_TENSORS,
    .operands = {"FILE"},
    .options = {[JSON] = {.name = "--json", .summary = "print it as JSON"}},
    .description =
        "Lists the tensors of a .npy, .npz, .safetensors, torch.save or pickle file, or of a\n"
        "sharded model's index. It tells which share a storage, which are not contiguous, and how\n"
        "many bytes no tensor uses. It loads no values, and runs nothing.\n",
    .examples = "  stridewise inspect checkpoint.pt\n"};

const swi_command swi_convert_command = {
    .name = "convert",
    .summary = "Rewrite a file in another format or dtype.",
    .run = convert,
    .takes = SWI_TENSORS,
    .operands = {"IN", "OUT"},
    .options = {[DTYPE] = {.name = "--dtype",
                           .value = "D",
                           .summary =
                               "convert to D, such as bf16; a floating D spares other tensors"},
                [ONLY] = {.name = "--only",
                          .value = "GLOB",
                          .summary = "keep just the tensors whose dotted names match"},
                [FORMAT] = {.name = "--format",
                            .value = "F",
                            .summary = "write npy, npz, safetensors or pt, whatever OUT's name"}},
    .description =
        "Writes the tensors of IN to OUT, whose extension is .npy, .npz, .safetensors or .pt, a "
        "piece\n"
        "at a time. Only .pt keeps nesting and plain values. A failure leaves any old OUT whole.\n",
    .examples =
        "  stridewise convert checkpoint.pt model.safetensors --dtype bfloat16 --only 'model.*'\n"};
