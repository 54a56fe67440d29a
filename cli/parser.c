/* Recursive descent over this part of Python's grammar:
 *
 *     program    = statement {(";" | newline) statement}
 *     statement  = items [[operator] "=" items] | "assert" expression ["," expression]
 *                | "import" ... | "from" ... | "with" "torch.no_grad()" ":" [statement]
 *     items      = item {"," item} [","]
 *     item       = ["*"] expression | name "=" expression | [expression] ":" ...
 *     expression = operation ["if" operation "else" expression]
 *     operation  = {sign} chain {operator operation}
 *     chain      = atom {"." name [arguments] | "[" items "]" | arguments}
 *     atom       = literal | [prefix] name [arguments] | "(" [items] ")" | "[" [items] "]"
 *     prefix     = "torch." ["cuda."] | "F." | ["torch."] "nn." ["functional."]
 *
 * A function that returns a node returns NULL once there is a failure. */
#include "parser.h"

#include <string.h>

#include "base/checked.h"
#include "tokens.h"

typedef struct parser {
    swi_tokenizer tokenizer;
    swi_failure *failure;
    swi_token token;
    size_t previous_end;
    int depth;
    bool has_variable_f; /* so "F." is no prefix */
} parser;

typedef swi_node *item_parser(parser *p);

static swi_node *parse_above(parser *p, int precedence);

/* ---- Tokens and nodes ---- */

/* After a failure every token is the end, so that all loops stop. */
static void advance(parser *p) {
    p->previous_end = p->token.span.end;
    if (p->failure->error || !swi_next_token(&p->tokenizer, &p->token))
        p->token = (swi_token){.kind = SWI_TOKEN_END, .text = ""};
}

static bool is_at(const parser *p, const char *text) {
    return strcmp(p->token.text, text) == 0;
}

static bool take(parser *p, const char *text) {
    bool is_there = is_at(p, text);
    if (is_there)
        advance(p);
    return is_there;
}

static bool is_at_statement_end(const parser *p) {
    return p->token.kind <= SWI_TOKEN_NEWLINE || is_at(p, ";");
}

static swi_node *expected(parser *p, const char *what) {
    if (p->token.kind <= SWI_TOKEN_NEWLINE)
        swi_misuse(p->failure, p->token.span, "expected %s, but the %s ends here", what,
                   p->token.kind == SWI_TOKEN_END ? "expression" : "line");
    else
        swi_misuse(p->failure, p->token.span, "expected %s here", what);
    return NULL;
}

static swi_node *too_deep(parser *p) {
    swi_misuse(p->failure, p->token.span, "the expression is nested more than %d levels deep",
               SWI_MAX_NESTING);
    return NULL;
}

static swi_node *new_node(parser *p, swi_node_kind kind, size_t start) {
    swi_node *node = swi_arena_take(p->tokenizer.arena, 1, sizeof *node);
    if (node)
        *node = (swi_node){.kind = kind, .span = {start, start}, .name = ""};
    else
        swi_fail_for_memory(p->failure);
    return node;
}

/* A node named by the current token, which it passes. */
static swi_node *node_from_token(parser *p, swi_node_kind kind) {
    swi_node *node = new_node(p, kind, p->token.span.start);
    if (!node)
        return NULL;
    node->span = node->name_span = p->token.span;
    node->name = p->token.text;
    node->line = p->token.line;
    node->value = p->token.value;
    advance(p);
    return node;
}

/* Gives `parent` one more child, which has just been read. */
static swi_node *adopt(parser *p, swi_node *parent, swi_node *child) {
    if (!parent || !child)
        return NULL;
    *(parent->last ? &parent->last->next : &parent->first) = child;
    parent->last = child;
    parent->child_count++;
    parent->span.end = p->previous_end;
    if (child->span.start < parent->span.start)
        parent->span.start = child->span.start;
    parent->height = (int)swi_max(parent->height, child->height + 1);
    return parent->height > SWI_MAX_NESTING ? too_deep(p) : parent;
}

static swi_node *wrap(parser *p, swi_node_kind kind, swi_node *child) {
    return child ? adopt(p, new_node(p, kind, child->span.start), child) : NULL;
}

/* ---- Lists of items ---- */

static swi_node *parse_expression(parser *p) {
    swi_node *node = parse_above(p, 0);
    if (!node || !take(p, "if"))
        return node;
    node = wrap(p, SWI_NODE_CONDITIONAL, node);
    node = adopt(p, node, parse_above(p, 0));
    if (!node || !take(p, "else"))
        return expected(p, "\"else\"");
    p->depth++;
    node = adopt(p, node, parse_expression(p));
    p->depth--;
    return node;
}

static swi_node *parse_item(parser *p) {
    if (!is_at(p, "*"))
        return parse_expression(p);
    swi_node *starred = node_from_token(p, SWI_NODE_STARRED);
    return adopt(p, starred, parse_expression(p));
}

static swi_node *parse_argument(parser *p) {
    swi_node *node = parse_item(p);
    if (!node || node->kind != SWI_NODE_NAME || node->has_prefix || !take(p, "="))
        return node;
    node->kind = SWI_NODE_KEYWORD;
    return adopt(p, node, parse_expression(p));
}

static swi_node *parse_slice_part(parser *p) {
    bool is_left_out = is_at(p, ":") || is_at(p, ",") || is_at(p, "]");
    return is_left_out ? new_node(p, SWI_NODE_LITERAL, p->token.span.start) : parse_expression(p);
}

static swi_node *parse_index(parser *p) {
    swi_node *start = is_at(p, ":") ? parse_slice_part(p) : parse_item(p);
    if (!start || start->kind == SWI_NODE_STARRED || !take(p, ":"))
        return start;
    swi_node *slice = wrap(p, SWI_NODE_SLICE, start);
    slice = adopt(p, slice, parse_slice_part(p));
    return adopt(p, slice,
                 take(p, ":") ? parse_slice_part(p)
                              : new_node(p, SWI_NODE_LITERAL, p->token.span.start));
}

static bool is_at_items_end(const parser *p) {
    return is_at(p, ")") || is_at(p, "]") || is_at(p, "=") || is_at_statement_end(p);
}

static swi_node *parse_items_into(parser *p, swi_node *parent, item_parser *parse) {
    while (parent && !is_at_items_end(p)) {
        parent = adopt(p, parent, parse(p));
        if (!take(p, ","))
            break;
    }
    return parent;
}

/* One item, or a tuple if a comma follows it. */
static swi_node *parse_items(parser *p, item_parser *parse) {
    swi_node *first = parse(p);
    if (first && take(p, ","))
        return parse_items_into(p, wrap(p, SWI_NODE_TUPLE, first), parse);
    return first && first->kind == SWI_NODE_STARRED ? wrap(p, SWI_NODE_TUPLE, first) : first;
}

/* Passes the bracket that closes the one at `opening`, and makes it the end of `node`. */
static swi_node *close_bracket(parser *p, swi_node *node, swi_span opening) {
    char bracket = p->tokenizer.source[opening.start];
    if (!node)
        return NULL;
    if (p->token.kind == SWI_TOKEN_END) {
        swi_misuse(p->failure, opening, "this \"%c\" is never closed", bracket);
        return NULL;
    }
    if (!take(p, bracket == '(' ? ")" : "]"))
        return expected(p, bracket == '(' ? "\",\" or \")\"" : "\",\" or \"]\"");
    node->span.end = p->previous_end;
    return node;
}

/* Turns `name` into a call if arguments follow it. */
static swi_node *parse_arguments(parser *p, swi_node *name, swi_node_kind kind) {
    swi_span opening = p->token.span;
    if (!name || !take(p, "("))
        return name;
    name->kind = kind;
    swi_node *call = close_bracket(p, parse_items_into(p, name, parse_argument), opening);
    for (const swi_node *item = call ? call->first : NULL; item && item->next; item = item->next)
        if (item->kind == SWI_NODE_KEYWORD && item->next->kind != SWI_NODE_KEYWORD) {
            swi_misuse(p->failure, item->next->span,
                       "a positional argument cannot follow a keyword argument");
            return NULL;
        }
    return call;
}

/* ---- Atoms and chains ---- */

static swi_node *parse_name(parser *p, swi_node_kind kind) {
    return p->token.kind == SWI_TOKEN_NAME ? node_from_token(p, kind) : expected(p, "a name");
}

/* If `*node` is called `module` and a dot follows, replaces it by the name after that. */
static bool enter_module(parser *p, swi_node **node, const char *module) {
    if (!*node || strcmp((*node)->name, module) != 0 || !take(p, "."))
        return false;
    size_t start = (*node)->span.start;
    if (!(*node = parse_name(p, SWI_NODE_NAME)))
        return false;
    (*node)->span.start = start;
    (*node)->has_prefix = true;
    return true;
}

/* The one function of torch.cuda that is known keeps its module in its name. */
static swi_node *name_in_cuda(parser *p, swi_node *node) {
    if (strcmp(node->name, "is_available") != 0) {
        swi_misuse(p->failure, node->span, "of torch.cuda, only is_available() is known here");
        return NULL;
    }
    node->name = "cuda.is_available";
    return parse_arguments(p, node, SWI_NODE_FUNCTION);
}

static swi_node *parse_name_or_function(parser *p) {
    swi_node *node = parse_name(p, SWI_NODE_NAME);
    bool is_functional = !p->has_variable_f && enter_module(p, &node, "F"), is_in_nn = false;
    if (!is_functional) {
        bool is_in_torch = enter_module(p, &node, "torch") || enter_module(p, &node, "stridewise");
        if (is_in_torch && enter_module(p, &node, "cuda"))
            return name_in_cuda(p, node);
        is_in_nn = enter_module(p, &node, "nn");
        is_functional = is_in_nn && enter_module(p, &node, "functional");
    }
    if (!node)
        return NULL;
    node->is_functional = is_functional;
    node->is_in_nn = is_in_nn && !is_functional;
    p->has_variable_f |= !node->has_prefix && strcmp(node->name, "F") == 0;
    return parse_arguments(p, node, SWI_NODE_FUNCTION);
}

static swi_node *parse_brackets(parser *p) {
    swi_span opening = p->token.span;
    bool is_list = is_at(p, "[");
    advance(p);
    swi_node *node =
        is_list || is_at_items_end(p)
            ? parse_items_into(p,
                               new_node(p, is_list ? SWI_NODE_LIST : SWI_NODE_TUPLE, opening.start),
                               parse_item)
            : parse_items(p, parse_item);
    if (node)
        node->span.start = opening.start;
    return close_bracket(p, node, opening);
}

static swi_node *parse_atom(parser *p) {
    if (is_at(p, "..."))
        p->token.value.type = SWI_VALUE_ELLIPSIS;
    if (p->token.kind == SWI_TOKEN_LITERAL || is_at(p, "..."))
        return node_from_token(p, SWI_NODE_LITERAL);
    if (p->token.kind == SWI_TOKEN_NAME)
        return parse_name_or_function(p);
    return is_at(p, "(") || is_at(p, "[") ? parse_brackets(p) : expected(p, "a value");
}

static swi_node *parse_link(parser *p) {
    if (take(p, "."))
        return parse_arguments(p, parse_name(p, SWI_NODE_PROPERTY), SWI_NODE_METHOD);
    swi_span opening = p->token.span;
    if (is_at(p, "(")) {
        swi_node *call = new_node(p, SWI_NODE_CALL, opening.start);
        if (call) {
            call->name_span = opening;
            call->line = p->token.line;
        }
        return parse_arguments(p, call, SWI_NODE_CALL);
    }
    swi_node *subscript = node_from_token(p, SWI_NODE_SUBSCRIPT);
    return close_bracket(p, adopt(p, subscript, parse_items(p, parse_index)), opening);
}

static bool is_at_link(const parser *p) {
    return is_at(p, ".") || is_at(p, "[") || is_at(p, "(");
}

static swi_node *parse_chain(parser *p) {
    swi_node *node = parse_atom(p);
    if (is_at_link(p))
        node = wrap(p, SWI_NODE_CHAIN, node);
    while (node && is_at_link(p))
        node = adopt(p, node, parse_link(p));
    return node;
}

/* ---- Operators ---- */

enum {
    COMPARISON = 1,
    SIGN = 8,
    POWER = 9
};

/* How tightly the current token binds as a binary operator; 0 if it is none. */
static int precedence_of_token(const parser *p) {
    static const char *const levels[POWER + 1][8] = {
        [COMPARISON] = {"<", "<=", ">", ">=", "==", "!=", "is"},
        {"|"},
        {"^"},
        {"&"},
        {"<<", ">>"},
        {"+", "-"},
        {"*", "/", "//", "%", "@"},
        [POWER] = {"**"}};
    for (int level = COMPARISON; level <= POWER; level++)
        for (const char *const *symbol = levels[level]; *symbol; symbol++)
            if (is_at(p, *symbol))
                return level;
    return 0;
}

/* Whether the current token is an operator with "=" right after it. */
static bool is_at_update(const parser *p) {
    return precedence_of_token(p) > COMPARISON && p->tokenizer.source[p->token.span.end] == '=';
}

static int precedence_here(const parser *p) {
    return is_at_update(p) ? 0 : precedence_of_token(p);
}

static swi_node *parse_operand(parser *p) {
    if (!is_at(p, "-") && !is_at(p, "+") && !is_at(p, "~"))
        return parse_chain(p);
    swi_node *sign = node_from_token(p, SWI_NODE_OPERATOR);
    return adopt(p, sign, parse_above(p, SIGN));
}

/* An expression whose operators all bind more tightly than `precedence`. */
static swi_node *parse_above(parser *p, int precedence) {
    swi_node *left = ++p->depth > SWI_MAX_NESTING ? too_deep(p) : parse_operand(p);
    for (int level; left && (level = precedence_here(p)) > precedence;) {
        left = adopt(p, node_from_token(p, SWI_NODE_OPERATOR), left);
        if (left && strcmp(left->name, "is") == 0 && take(p, "not"))
            left->name = "is not";
        left = adopt(p, left, parse_above(p, level == POWER ? SIGN : level));
        if (level == COMPARISON && precedence_here(p) == COMPARISON)
            swi_misuse(p->failure, p->token.span, "comparisons cannot be chained");
    }
    p->depth--;
    return p->failure->error ? NULL : left;
}

/* ---- Statements ---- */

static bool is_variable(const swi_node *node) {
    return node->kind == SWI_NODE_NAME && !node->has_prefix;
}

/* Whether it is a variable, or a tuple of variables and of such tuples. */
static bool is_pattern(const swi_node *node) {
    if (node->kind != SWI_NODE_TUPLE)
        return is_variable(node);
    const swi_node *item = node->first;
    while (item && is_pattern(item))
        item = item->next;
    return !item;
}

static bool is_target(const swi_node *node) {
    return node->kind == SWI_NODE_CHAIN ? node->last->kind == SWI_NODE_SUBSCRIPT : is_pattern(node);
}

static swi_node *parse_assertion(parser *p) {
    swi_node *node = node_from_token(p, SWI_NODE_ASSERTION);
    node = adopt(p, node, parse_expression(p));
    if (take(p, ","))
        node = adopt(p, node, parse_expression(p));
    return !node || is_at_statement_end(p) ? node : expected(p, "\".\" or the end of the line");
}

/* No gradient is tracked, so a block that turns that off can be read as if it were not indented. */
static void pass_with(parser *p) {
    if (!take(p, "with"))
        return;
    const swi_node *manager = parse_expression(p);
    if (manager && strcmp(manager->name, "no_grad") != 0 &&
        strcmp(manager->name, "inference_mode") != 0)
        swi_misuse(p->failure, manager->span,
                   "\"with\" takes only torch.no_grad() or torch.inference_mode() here");
    if (!take(p, ":"))
        expected(p, "\":\"");
}

static swi_node *parse_statement(parser *p) {
    if (is_at(p, "assert"))
        return parse_assertion(p);
    swi_node *node = parse_items(p, parse_item);
    if (node && take(p, "=")) {
        if (!is_target(node))
            swi_misuse(p->failure, node->span, "only names and indexed tensors can be assigned to");
        node = wrap(p, SWI_NODE_ASSIGNMENT, node);
        node = adopt(p, node, parse_items(p, parse_item));
    } else if (node && is_at_update(p)) {
        if (!is_target(node) || node->kind == SWI_NODE_TUPLE)
            swi_misuse(p->failure, node->span, "only a name or an indexed tensor can be updated");
        node = adopt(p, node_from_token(p, SWI_NODE_UPDATE), node);
        take(p, "=");
        node = adopt(p, node, parse_items(p, parse_item));
    }
    if (node && (is_at(p, ")") || is_at(p, "]")))
        swi_misuse(p->failure, p->token.span, "this \"%s\" closes nothing", p->token.text);
    return !node || is_at_statement_end(p) ? node : expected(p, "\".\" or the end of the line");
}

const swi_node *swi_parse(const char *source, swi_arena *arena, swi_failure *failure) {
    if (strnlen(source, SWI_MAX_SOURCE_BYTES + 1) > SWI_MAX_SOURCE_BYTES) {
        swi_misuse(failure, (swi_span){0}, "the expression is longer than %d bytes",
                   SWI_MAX_SOURCE_BYTES);
        return NULL;
    }
    parser p = {.tokenizer = {.source = source, .arena = arena, .failure = failure},
                .failure = failure};
    swi_node *program = new_node(&p, SWI_NODE_PROGRAM, 0);
    for (advance(&p); program && p.token.kind != SWI_TOKEN_END; advance(&p)) {
        bool is_import = is_at(&p, "import") || is_at(&p, "from");
        while (is_import && !is_at_statement_end(&p))
            advance(&p);
        pass_with(&p);
        if (!is_at_statement_end(&p))
            program = adopt(&p, program, parse_statement(&p));
    }
    if (program && !program->first)
        swi_misuse(failure, (swi_span){0}, "the expression is empty");
    return failure->error ? NULL : program;
}
