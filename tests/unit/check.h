/* cmocka, with what it needs included first, and the assertions that every test wants. */
#ifndef NM_TESTS_CHECK_H
#define NM_TESTS_CHECK_H

#include "base/error.h"
#include "base/span.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>

#include <cmocka.h>

#define TEST(name) static void name(void **state __attribute__((unused)))

#define RUN_TESTS(...)                                                                             \
    int main(void)                                                                                 \
    {                                                                                              \
        const struct CMUnitTest tests[] = { __VA_ARGS__ };                                         \
        return cmocka_run_group_tests(tests, NULL, NULL);                                          \
    }
#define CASE(name) cmocka_unit_test(name)

/* Like assert_true, but an analyser can see that a failure does not return. */
#define CHECK(condition)                                                                           \
    do {                                                                                           \
        if (!(condition)) {                                                                        \
            fail_msg("%s", #condition);                                                            \
            abort();                                                                               \
        }                                                                                          \
    } while (0)

/* For a call that takes &err. Shows the error's text. */
#define CHECK_OK(call)                                                                             \
    do {                                                                                           \
        struct nm_error err = { 0 };                                                               \
        if ((call) != NM_OK) {                                                                     \
            fail_msg("%s: %s", #call, err.text);                                                   \
            abort();                                                                               \
        }                                                                                          \
    } while (0)

/* For a call that takes &err, and must fail with these words in its text. */
#define CHECK_FAILS(call, words)                                                                   \
    do {                                                                                           \
        struct nm_error err = { 0 };                                                               \
        CHECK((call) != NM_OK);                                                                    \
        if (strstr(err.text, (words)) == NULL)                                                     \
            fail_msg("expected \"%s\" in: %s", (words), err.text);                                 \
    } while (0)

#define CHECK_BYTES(span, literal) check_bytes((span), NM_SPAN(literal), __FILE__, __LINE__)
void check_bytes(struct nm_span actual, struct nm_span expected, const char *file, int line);

/* A new empty folder, removed when the test program ends. */
const char *scratch_folder(void);

#endif
