/* Runs tests/servers/awkward on a target. A rig is closed after each test, passed or not. */
#ifndef NM_TESTS_AWKWARD_RIG_H
#define NM_TESTS_AWKWARD_RIG_H

#include "check.h"
#include "executor/target.h"

struct rig {
    struct nm_target_config config;
    struct nm_target *target;
    struct nm_answer answer;
    struct nm_result result;
};

extern struct rig rig;

/* The script runs in a folder that holds each build of the server, and nothing else at first. */
NM_MUST_USE enum nm_status rig_try_open(const char *script, struct nm_error *err);
void rig_open(enum nm_executor_kind executor, const char *script);
void rig_close(void);
const char *rig_folder(void);

void rig_begin(void);
/* Sends a line, or over UDP a datagram, and gives the reply as text, valid until the next call. */
const char *rig_say(const char *format, ...) NM_PRINTF(1, 2);
enum nm_outcome rig_end(void);

/* A whole session of one line. */
enum nm_outcome rig_session(const char *line);

/* The innermost frame of the server's own code in the last result. */
const struct nm_frame *rig_own_frame(void);

int rig_reset(void **state);
#define RIG_CASE(name) cmocka_unit_test_teardown(name, rig_reset)

/* Runs the tests; under root, it runs them again as an ordinary user. */
int rig_run(const struct CMUnitTest *tests, size_t count);
#define RUN_RIG_TESTS(...)                                                                         \
    int main(void)                                                                                 \
    {                                                                                              \
        const struct CMUnitTest tests[] = { __VA_ARGS__ };                                         \
        return rig_run(tests, NM_COUNT(tests));                                                    \
    }

#endif
