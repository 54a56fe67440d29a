/* What the program says about itself. */
#include "command.h"
#include "layer_classes.h"

static const char expressions[] =
    "EXPR is PyTorch code: calls and layers that start from a creation function or from\n"
    "load(\"file\")[\"name\"]. \"torch.\" may be left out. An EXPR of - is read from standard "
    "input.\n";

static void write_synopsis(swi_text *text, const swi_command *command) {
    swi_text_printf(text, "stridewise %s", command->name);
    if (command->python_synopsis)
        swi_text_printf(text, " %s", command->python_synopsis);
    for (const char *const *operand = command->operands; *operand; operand++)
        swi_text_printf(text, " %s", *operand);
    for (const swi_option *option = command->options; option->name; option++)
        swi_text_printf(text, " [%s%s%s]", option->letter ? option->letter : option->name,
                        option->value ? " " : "", option->value ? option->value : "");
    swi_text_add(text, "\n");
}

swi_status swi_print_overview(const swi_command *const *commands) {
    swi_text text = {0};
    swi_text_add(&text, "Says which line causes a tensor fault, and runs PyTorch's tensor code.\n\n"
                        "usage:\n");
    for (const swi_command *const *command = commands; *command; command++) {
        swi_text_add(&text, "  ");
        write_synopsis(&text, *command);
        swi_text_printf(&text, "      %s\n", (*command)->summary);
    }
    swi_text_printf(&text,
                    "  stridewise [COMMAND] --help\n  stridewise --version\n\n%s\nexamples:\n",
                    expressions);
    for (const swi_command *const *command = commands; *command; command++)
        swi_text_add(&text, (*command)->examples);
    swi_text_add(&text,
                 "\nThe exit status is 0 for success, 1 if an operation or a file fails, and "
                 "2 for bad usage.\n"
                 "That of doctor is the program's own, or 3 if --strict fails it.\n");
    return swi_print(&text);
}

swi_status swi_print_help(const swi_command *command) {
    swi_text text = {0};
    swi_text_add(&text, "usage: ");
    write_synopsis(&text, command);
    swi_text_printf(&text, "\n%s", command->description);
    if (command->takes == SWI_CODE)
        swi_text_printf(&text, "\n%s", expressions);
    swi_text_add(&text, command->options[0].name ? "\noptions:\n" : "");
    for (const swi_option *option = command->options; option->name; option++) {
        char form[40];
        snprintf(form, sizeof form, "%s%s%s %s", option->letter ? option->letter : "",
                 option->letter ? ", " : "", option->name, option->value ? option->value : "");
        swi_text_printf(&text, "  %-19s %s\n", form, option->summary);
    }
    swi_text_printf(&text, "\nexamples:\n%s", command->examples);
    return swi_print(&text);
}

swi_status swi_print_version(void) {
    swi_text text = {0};
    swi_text_printf(&text, "stridewise %s\ninstruction set: %s\nthreads: %d\nlibraries: %s\n",
                    sw_version(), sw_instruction_set(), sw_get_num_threads(), sw_libraries());
    return swi_print(&text);
}

static swi_status list_operations(const swi_invocation *invocation) {
    (void)invocation;
    swi_text text = {0};
    for (const swi_operation *operation = swi_operations; operation->name; operation++) {
        for (unsigned access = SWI_METHOD; access <= SWI_FUNCTIONAL; access *= 2) {
            if (!(operation->access & access))
                continue;
            swi_text_add(&text, access == SWI_FUNCTION     ? "torch."
                                : access == SWI_FUNCTIONAL ? "F."
                                                           : "Tensor.");
            swi_write_signature(&text, operation, access);
            swi_text_add(&text, "\n");
        }
        swi_text_printf(&text, "    %s\n", operation->summary);
    }
    for (const swi_layer_class *type = swi_layer_classes; type->name; type++)
        swi_text_printf(&text, "nn.%s(%s)\n", type->name, type->parameters);
    return swi_print(&text);
}

const swi_command swi_operations_command = {
    .name = "operations",
    .summary = "List what EXPR can call.",
    .run = list_operations,
    .description = "Lists every function, method, property and layer, with its signature.\n",
    .examples = "  stridewise operations | grep -A1 unfold\n"};
