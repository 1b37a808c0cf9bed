/* Our own failures. What becomes of the server is a result, never one of these. */
#ifndef NM_BASE_ERROR_H
#define NM_BASE_ERROR_H

#define NM_MUST_USE __attribute__((warn_unused_result))
#define NM_PRINTF(at, first) __attribute__((format(printf, at, first)))
#define NM_COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define NM_MIN(a, b) ((a) < (b) ? (a) : (b))
#define NM_MAX(a, b) ((a) > (b) ? (a) : (b))

enum nm_status {
    NM_OK,
    NM_BAD_INPUT,  /* a command line, description or file: exit status 2 */
    NM_BAD_SERVER, /* it did not start, listen or answer: exit status 3 */
    NM_SYSTEM,     /* the machine refused something: exit status 3 */
};

struct nm_error {
    char text[4096]; /* for the user; may span lines, and has no final newline */
};

/* Returns from the calling function unless the call gave NM_OK. */
#define NM_TRY(call)                                                                               \
    do {                                                                                           \
        enum nm_status nm_try_status = (call);                                                     \
        if (nm_try_status != NM_OK)                                                                \
            return nm_try_status;                                                                  \
    } while (0)

/* These set the text and yield the status. Macros, so that an analyser sees which status. */
#define nm_fail(err, status, ...) (nm_error_write((err), 0, __VA_ARGS__), (status))
#define nm_fail_errno(err, errnum, ...) (nm_error_write((err), (errnum), __VA_ARGS__), NM_SYSTEM)

/* Appends ": " and the system's words for errnum, unless that is 0. */
void nm_error_write(struct nm_error *err, int errnum, const char *format, ...) NM_PRINTF(3, 4);

/* Puts "CONTEXT: " before the text. */
void nm_error_prefix(struct nm_error *err, const char *format, ...) NM_PRINTF(2, 3);

#endif
