#include "check.h"
#include "fault/panic.h"

static struct nm_arena arena;
static struct nm_fault fault;

static bool finds(bool any_has_failed, const char *output)
{
    struct nm_panic_scene scene = { any_has_failed, NM_SPAN("/lib/libjvm.so\n/bin/python3\n") };
    nm_arena_reset(&arena);
    return nm_panic_find(nm_span_of_text(output), &scene, &arena, &fault);
}

static void check_place(const char *cause, const char *function, const char *file, unsigned line)
{
    size_t own = 0;
    while (own < fault.frame_count && !fault.frames[own].own)
        own++;
    CHECK(own < fault.frame_count && fault.site != 0);
    assert_string_equal(fault.cause, cause);
    assert_string_equal(fault.frames[own].function, function);
    assert_string_equal(fault.frames[own].file, file);
    assert_int_equal(fault.frames[own].line, line);
}

TEST(rust_gives_its_place_in_either_form_of_heading_with_or_without_a_stack)
{
    CHECK(finds(false, "thread 'main' panicked at 'it's\nbad', src/a.rs:5:9\n"));
    check_place("panic", "a.rs", "src/a.rs", 5);
    CHECK(finds(false, "\nthread 'w' (7) panicked at /c/registry/src/dep/lib.rs:2:1:\nbad\n"
                       "stack backtrace:\n"
                       "   0: <usize as core::slice::SliceIndex<[T]>>::index\n"
                       "   1: dep::parse\n"
                       "             at /c/registry/src/dep/lib.rs:2:1\n"
                       "   2: <srv::Link as core::ops::Drop>::drop\n"
                       "             at ./src/link.rs:40:3\n"));
    check_place("panic", "<srv::Link as core::ops::Drop>::drop", "./src/link.rs", 40);
}

TEST(go_panics_only_where_a_process_has_failed)
{
    static const char output[] = "fatal error: concurrent map writes\n\n"
                                 "goroutine 6 gp=0x1 m=0 [running]:\n"
                                 "net/http.(*conn).serve(0x1)\n\t/go/src/net/http/s.go:9 +0x1\n"
                                 "go.example.org/srv.(*Table).Put(...)\n\t/srv/table.go:21\n"
                                 "created by main.main\n\t/srv/main.go:3 +0x1\n";
    CHECK(!finds(false, output));
    CHECK(finds(true, output) && fault.frame_count == 2);
    check_place("fatal error", "go.example.org/srv.(*Table).Put", "/srv/table.go", 21);
}

TEST(java_goes_by_the_deepest_cause_in_the_users_code)
{
    static const char output[] = "Exception in thread \"a b\" java.lang.RuntimeException: x\ny\n"
                                 "\tat app//Srv.run(Srv.java:9)\n"
                                 "Caused by: srv.Bad$Name: z\n"
                                 "\tat java.base/java.util.Objects.check(Objects.java:1)\n"
                                 "\tat srv.Names.read(Names.java:4)\n"
                                 "\t... 1 more\n"
                                 "Caused by: java.io.IOException\n"
                                 "\tat java.base/sun.nio.Net.poll(Native Method)\n";
    CHECK(finds(false, output));
    check_place("Bad$Name", "srv.Names.read", "Names.java", 4);
    CHECK(!finds(true, strstr(output, "java.lang")));
}

#define TRACE(outermost, exception)                                                                \
    "Traceback (most recent call last):\n"                                                         \
    "  File \"/srv/a.py\", line 3, in " outermost "\n    read()\n"                                 \
    "  File \"/usr/lib/python3.11/json/x.py\", line 7, in loads\n" exception ": why\n"
#define LINK "\nDuring handling of the above exception, another exception occurred:\n\n"

TEST(python_tells_an_uncaught_exception_from_a_logged_one)
{
    CHECK(!finds(false, TRACE("<module>", "KeyError")));
    CHECK(!finds(true, TRACE("serve", "KeyError")));
    CHECK(finds(true, TRACE("<module>", "KeyError") TRACE("<module>", "OSError")));
    check_place("OSError", "<module>", "/srv/a.py", 3);
    CHECK(finds(false, "Exception in thread T:\n" TRACE("a", "KeyError") LINK TRACE("b", "Bad")));
    check_place("Bad", "b", "/srv/a.py", 3);
    CHECK(finds(false, "Task exception was never retrieved\nfuture: <Task>\n" TRACE("c", "Bad")));
    check_place("Bad", "c", "/srv/a.py", 3);
}

RUN_TESTS(CASE(rust_gives_its_place_in_either_form_of_heading_with_or_without_a_stack),
          CASE(go_panics_only_where_a_process_has_failed),
          CASE(java_goes_by_the_deepest_cause_in_the_users_code),
          CASE(python_tells_an_uncaught_exception_from_a_logged_one))
