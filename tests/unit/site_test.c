/* Which faults count as one, for stacks of functions and lines with no addresses. */
#include "base/file.h"
#include "fault/site.h"
#include "unit/check.h"

#include <stdio.h>
#include <unistd.h>

/* A letter for each function, the innermost first. */
static uint64_t identity_of(const char *stack, bool is_out_of_stack)
{
    struct nm_frame frames[64];
    char names[64][2] = { 0 };
    struct nm_fault fault = { .cause = "Error",
                              .frames = frames,
                              .is_out_of_stack = is_out_of_stack };
    for (size_t i = 0; stack[i] != '\0'; fault.frame_count = ++i) {
        names[i][0] = stack[i];
        frames[i] = (struct nm_frame){ .function = names[i], .line = 1, .own = stack[i] != '_' };
    }
    return nm_site_identity(&fault);
}

TEST(four_calls_of_the_servers_own_count_and_recursion_counts_once)
{
    CHECK(identity_of("abcd", false) != identity_of("abce", false));
    CHECK(identity_of("abcde", false) == identity_of("_a_bcdf", false));
    CHECK(identity_of("abde", false) == identity_of("abcbcbde", false));
}

TEST(a_stack_that_ran_out_goes_by_its_cycle_wherever_it_stopped)
{
    uint64_t cycle = identity_of("abcabcabcabcabca", true);
    CHECK(cycle == identity_of("xxycabcabcabcabc", true));
    CHECK(cycle != identity_of("abdabdabdabdabda", true));
}

static uint64_t identity_in(const char *file, const char *text, unsigned line)
{
    CHECK_OK(nm_file_write(file, nm_span_of_text(text), &err));
    struct nm_frame frame = {
        .function = "shop.Till.pay", .file = nm_path_name(file), .line = line, .own = true
    };
    return nm_site_identity(
        &(struct nm_fault){ .cause = "Error", .frames = &frame, .frame_count = 1 });
}

TEST(a_scripts_statement_goes_by_its_text_and_twins_inherit_nothing)
{
    char folder[] = "/tmp/nearmiss-test-XXXXXX";
    CHECK(mkdtemp(folder) != NULL && chdir(folder) == 0);
    const char *two = "def pay():\n  if a:\n    fail()\n  if b:\n    fail()\n";
    uint64_t first = identity_in("t.py", two, 3);
    CHECK(first != identity_in("t.py", two, 5));
    CHECK(first ==
          identity_in(
              "t.py",
              "\xef\xbb\xbf# It's\r\n\r\ndef pay():\r\n\tif a:\r\n\t\tlog()\r\n\t\tfail( ) # x",
              6));

    const char *twins = "def pay():\n  fail()\n  fail()\n";
    uint64_t upper = identity_in("t.py", twins, 2);
    CHECK(upper != identity_in("t.py", twins, 3));
    CHECK(upper != identity_in("t.py", "def pay():\n  fail()\n", 2));

    CHECK_OK(nm_folder_make("shop", &err));
    CHECK(identity_in("shop/Till.java", "void pay() {\n  fail();\n}\n", 2) ==
          identity_in("shop/Till.java", "/* a\n*/ \nvoid pay() {\n  fail();\n}\n", 4));
    CHECK(remove("t.py") == 0 && remove("shop/Till.java") == 0 && remove("shop") == 0 &&
          remove(folder) == 0);
}

RUN_TESTS(CASE(four_calls_of_the_servers_own_count_and_recursion_counts_once),
          CASE(a_stack_that_ran_out_goes_by_its_cycle_wherever_it_stopped),
          CASE(a_scripts_statement_goes_by_its_text_and_twins_inherit_nothing))
