/* Reports of steps, and of findings from several tests and processes. */
#include <stdio.h>

#include "support/tensors.h"

static sw_tensor *add(sw_report *report, const char *op, const char *code, sw_tensor *tensor) {
    sw_report_add_step(report, op, code, tensor);
    return tensor;
}

TEST(each_step_says_what_became_of_the_memory) {
    sw_report *report = sw_report_new();
    sw_tensor *x = add(report, "empty", "empty(2, 3)", shaped(SW_DIMS(2, 3)));
    x = add(report, "getitem", "[::-1]",
            keep(sw_index(x, SW_SUBSCRIPTS(SW_SLICE(SW_OMITTED, SW_OMITTED, -1)))));
    x = add(report, "reshape", "reshape(6)", keep(sw_reshape(x, SW_DIMS(6))));
    add(report, "contiguous", "contiguous()", keep(sw_contiguous(x, SW_CONTIGUOUS_FORMAT)));
    char *text = sw_report_text(report, SW_PLAIN), *json = sw_report_json(report);
    assert_string_equal(text,
                        "step          shape   strides  offset  memory\n"
                        "empty(2, 3)   (2, 3)  (3, 1)   0       allocated 24 bytes as float32\n"
                        "[::-1]        (2, 3)  (-3, 1)  3       shared\n"
                        "  note: PyTorch refuses a negative step; there, use flip(), which copies\n"
                        "reshape(6)    (6,)    (1,)     0       copied 24 bytes\n"
                        "contiguous()  (6,)    (1,)     0       shared\n");
    assert_contains(json, "{\"version\": 1,\n \"findings\": [],");
    assert_contains(json, "\"calls\": 1, \"bytes\": 24, \"reason\": \"the dims to merge");
    assert_contains(json, "\"strides\": [-3, 1], \"offset\": 3, \"bytes_copied\": 0");
    sw_free(text);
    sw_free(json);
    sw_report_release(report);
}

static sw_report *of_watch(void) {
    sw_report *report = sw_report_new();
    sw_report_add_memory(report, &(sw_memory_record){.struct_size = sizeof(sw_memory_record)});
    return report;
}

static sw_finding_record fault(const char *test, int64_t site, int64_t cause) {
    return (sw_finding_record){.struct_size = sizeof(sw_finding_record),
                               .kind = SW_SIZE_MISMATCH,
                               .message = "no fit",
                               .count = 1,
                               .since = "made it",
                               .site = {.file = "net.py", .line = site, .source = ""},
                               .cause = {.file = "net.py", .line = cause, .source = ""},
                               .test = test};
}

static void add_finding(sw_report *report, sw_finding_record record) {
    sw_report_add_finding(report, &record);
}

static void assert_writes(char *written, const char *words) {
    assert_contains(written, words);
    sw_free(written);
}

TEST(findings_are_listed_under_their_tests) {
    sw_report *report = of_watch();
    add_finding(report, fault("test_a", 10, 1));
    add_finding(report, fault("test_b", 10, 2));
    add_finding(report, fault("test_c", 10, 1));
    add_finding(report, fault("test_a", 20, 3));
    add_finding(report, fault(NULL, 30, 4));
    assert_writes(sw_report_text(report, SW_PLAIN), "error [size-mismatch]: no fit\n"
                                                    "  at       net.py:30\n"
                                                    "  since    net.py:4 made it\n\n"
                                                    "test_a\n"
                                                    "error [size-mismatch], 2 times: no fit\n"
                                                    "  also in  test_c\n"
                                                    "  at       net.py:10\n"
                                                    "  since    net.py:1 made it\n\n"
                                                    "error [size-mismatch]: no fit\n"
                                                    "  at       net.py:20\n"
                                                    "  since    net.py:3 made it\n\n"
                                                    "test_b\n"
                                                    "error [size-mismatch]: no fit\n"
                                                    "  at       net.py:10\n"
                                                    "  since    net.py:2 made it\n");
    assert_writes(sw_report_json(report), "\"test\": \"test_a\", \"other_tests\": [\"test_c\"]");
    sw_report_release(report);
}

TEST(a_finding_names_each_of_its_processes_once) {
    sw_report *report = of_watch();
    sw_finding_record record = fault(NULL, 10, 1);
    record.process = "rank 1";
    add_finding(report, record);
    record.process = "rank 3";
    add_finding(report, record);
    add_finding(report, record);
    assert_writes(sw_report_text(report, SW_PLAIN), "  in       rank 1 and rank 3\n");
    record.other_processes = (sw_strings){(const char *[]){"rank 4", "rank 5", "rank 6"}, 3};
    add_finding(report, record);
    assert_writes(sw_report_text(report, SW_PLAIN), "rank 1, rank 3, rank 4 and 2 more\n");
    sw_report_release(report);
}

TEST(no_fingerprint_is_lost_in_a_merge) {
    sw_report *report = of_watch();
    sw_finding_record record = fault(NULL, 10, 1);
    record.fingerprint = "one";
    add_finding(report, record);
    record.fingerprint = "other";
    add_finding(report, record);
    assert_writes(sw_report_json(report), "\"count\": 1, \"fingerprint\": \"other\"");
    assert_writes(sw_report_sarif(report), "{\"stridewise/v1\": \"one\"}");
    sw_report_release(report);
}

TEST(a_result_lies_at_the_best_line_that_has_a_file) {
    static const struct {
        const char *cause, *site, *test, *location;
    } cases[] = {{"a b/\xc3\xa9:#.py", "net.py", NULL,
                  "\"a%20b/%C3%A9%3A%23.py\", \"uriBaseId\": \"%SRCROOT%\"}, \"region\": "
                  "{\"startLine\": 1}"},
                 {"/opt/x.py", "net.py", NULL, "\"file:///opt/x.py\"}"},
                 {"<string>", "./net.py", NULL,
                  "\"net.py\", \"uriBaseId\": \"%SRCROOT%\"}, \"region\": {\"startLine\": 10}"},
                 {"", "", "t.py::test[a::b]", "\"t.py\", \"uriBaseId\": \"%SRCROOT%\"}}"},
                 {"", "", NULL, "\".\", \"uriBaseId\": \"%SRCROOT%\"}}"}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        sw_report *report = of_watch();
        sw_finding_record record = fault(cases[i].test, 10, 1);
        record.cause.file = cases[i].cause;
        record.site.file = cases[i].site;
        add_finding(report, record);
        char expected[256];
        snprintf(expected, sizeof expected,
                 "\"locations\": [{\"physicalLocation\": {\"artifactLocation\": {\"uri\": %s",
                 cases[i].location);
        assert_writes(sw_report_sarif(report), expected);
        sw_report_release(report);
    }
}

TEST(code_in_a_message_is_neither_a_link_nor_a_placeholder) {
    sw_report *report = of_watch();
    sw_finding_record record = fault(NULL, 10, 1);
    record.message = "layers[0](1) got {0} and x[1]";
    add_finding(report, record);
    assert_writes(sw_report_sarif(report), "layers\\\\[0\\\\](1) got {{0}} and x[1]");
    sw_report_release(report);
}

int main(void) {
    RUN_TESTS(KEEPING(each_step_says_what_became_of_the_memory),
              KEEPING(findings_are_listed_under_their_tests),
              KEEPING(a_finding_names_each_of_its_processes_once),
              KEEPING(no_fingerprint_is_lost_in_a_merge),
              KEEPING(a_result_lies_at_the_best_line_that_has_a_file),
              KEEPING(code_in_a_message_is_neither_a_link_nor_a_placeholder));
}
