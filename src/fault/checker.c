#include "fault/checker.h"

#include <ctype.h>

enum tool { NO_TOOL, SANITIZER, THREAD_SANITIZER, UNDEFINED_BEHAVIOR, MEMCHECK };

static const struct {
    const char *start, *cause;
} memcheck_headings[] = {
    { "Invalid read", "invalid-read" },
    { "Invalid write", "invalid-write" },
    { "Invalid free", "invalid-free" },
    { "Mismatched free", "mismatched-free" },
    { "Conditional jump or move depends", "uninitialised-value" },
    { "Use of uninitialised value", "uninitialised-value" },
    { "Syscall param", "bad-syscall-argument" },
    { "Source and destination overlap", "overlapping-copy" },
    { "Argument '", "fishy-size" },
    { "Jump to the invalid address", "invalid-jump" },
};

/* What follows the first marker; false when there is none. */
static bool after(struct nm_span line, struct nm_span marker, struct nm_span *rest)
{
    size_t at = nm_span_find(line, marker);
    if (at != NM_NOT_FOUND)
        *rest = nm_span_slice(line, at + marker.size, SIZE_MAX);
    return at != NM_NOT_FOUND;
}

/* The line without its "==123==". */
static bool untag(struct nm_span line, struct nm_span *rest)
{
    return nm_span_starts_with(line, NM_SPAN("==")) && line.size > 2 && isdigit(line.bytes[2]) &&
           after(nm_span_slice(line, 2, SIZE_MAX), NM_SPAN("=="), rest);
}

static void set_cause(struct nm_checker_report *report, struct nm_span text)
{
    size_t size = 0;
    while (size < text.size && size < sizeof report->cause - 1 &&
           (isalnum(text.bytes[size]) || text.bytes[size] == '-')) {
        report->cause[size] = (char)text.bytes[size];
        size++;
    }
    report->cause[size] = '\0';
}

/* "data race (pid=7)" or "data race on vptr (ctor/dtor vs virtual call) (pid=7)". */
static void set_cause_of_words(struct nm_checker_report *report, struct nm_span text)
{
    char joined[sizeof report->cause];
    size_t size = NM_MIN(NM_MIN(nm_span_find(text, NM_SPAN(" (")), text.size), sizeof joined);
    for (size_t i = 0; i < size; i++)
        joined[i] = (char)(text.bytes[i] == ' ' ? '-' : text.bytes[i]);
    set_cause(report, nm_span_of(joined, size));
}

static enum tool read_heading(struct nm_span line, struct nm_checker_report *report)
{
    struct nm_span rest, cause;
    report->is_signal = false;
    const struct nm_span race = NM_SPAN("WARNING: ThreadSanitizer: ");
    if (nm_span_starts_with(line, race)) {
        set_cause_of_words(report, nm_span_slice(line, race.size, SIZE_MAX));
        return THREAD_SANITIZER;
    }
    if (!untag(line, &rest)) {
        set_cause(report, NM_SPAN("undefined-behavior"));
        return after(line, NM_SPAN(": runtime error: "), &rest) ? UNDEFINED_BEHAVIOR : NO_TOOL;
    }
    if (after(rest, NM_SPAN("Sanitizer: "), &cause) &&
        (nm_span_starts_with(rest, NM_SPAN("ERROR: ")) ||
         nm_span_starts_with(rest, NM_SPAN("WARNING: MemorySanitizer")))) {
        set_cause(report, cause);
        return SANITIZER;
    }
    rest = nm_span_trim(rest);
    for (size_t i = 0; i < NM_COUNT(memcheck_headings); i++)
        if (nm_span_starts_with(rest, nm_span_of_text(memcheck_headings[i].start))) {
            set_cause(report, nm_span_of_text(memcheck_headings[i].cause));
            return MEMCHECK;
        }
    if (!nm_span_starts_with(rest, NM_SPAN("Process terminating with default action")) ||
        !after(rest, NM_SPAN("("), &cause))
        return NO_TOOL;
    set_cause(report, cause);
    report->is_signal = true;
    return MEMCHECK;
}

/* "#3 0x4f2a ..." from a sanitizer; "==123==    by 0x4F2A: ..." from Valgrind. */
static bool read_frame(struct nm_span line, uint64_t *address)
{
    struct nm_span label, word;
    (void)untag(line, &line);
    struct nm_cursor cursor = nm_cursor_over(line);
    if (!nm_cursor_word(&cursor, &label) || !nm_cursor_word(&cursor, &word) ||
        !nm_span_starts_with(word, NM_SPAN("0x")) ||
        !(label.bytes[0] == '#' || nm_span_equal(label, NM_SPAN("at")) ||
          nm_span_equal(label, NM_SPAN("by"))))
        return false;
    word = nm_span_slice(word, 0, nm_span_find(word, NM_SPAN(":")));
    return nm_span_to_number(nm_span_slice(word, 2, SIZE_MAX), 16, address);
}

/* Reads up to the report's end, or to another heading. */
static void read_body(struct nm_cursor *output, enum tool tool, struct nm_checker_report *report)
{
    enum { MAX_LINES_BEFORE_STACK = 12 };
    struct nm_backtrace *backtrace = &report->backtrace;
    struct nm_checker_report next;
    bool stack_ended = false;
    struct nm_span line, rest;
    for (size_t lines = 0, start = output->at; nm_cursor_line(output, &line); start = output->at) {
        uint64_t address;
        if (read_frame(line, &address)) {
            if (!stack_ended && backtrace->count < NM_MAX_FRAMES)
                backtrace->addresses[backtrace->count++] = address;
            continue;
        }
        stack_ended = backtrace->count > 0;
        if (read_heading(line, &next) != NO_TOOL ||
            (!stack_ended && ++lines > MAX_LINES_BEFORE_STACK)) {
            output->at = start;
            return;
        }
        if (tool != MEMCHECK && nm_span_starts_with(line, NM_SPAN("SUMMARY: "))) {
            /* The heading may say "attempting double-free". */
            if (tool == SANITIZER && after(line, NM_SPAN("Sanitizer: "), &rest))
                set_cause(report, rest);
            return;
        }
        if (tool == UNDEFINED_BEHAVIOR && stack_ended) {
            /* The summary is the only line that names the sanitizer. */
            if (!nm_span_starts_with(nm_cursor_rest(output), NM_SPAN("SUMMARY: ")))
                return;
        } else if (tool == MEMCHECK && untag(line, &rest) && nm_span_trim(rest).size == 0) {
            return;
        }
    }
}

bool nm_checker_next_report(struct nm_cursor *output, struct nm_checker_report *out)
{
    struct nm_span line;
    for (size_t start = output->at; nm_cursor_line(output, &line); start = output->at) {
        enum tool tool = read_heading(line, out);
        if (tool == NO_TOOL)
            continue;
        out->backtrace.count = 0;
        read_body(output, tool, out);
        out->text = nm_span_slice(output->span, start, output->at - start);
        if (out->backtrace.count > 0)
            return true;
    }
    return false;
}

bool nm_checker_began_report(struct nm_span output, struct nm_checker_report *out)
{
    struct nm_cursor cursor = nm_cursor_over(output);
    struct nm_span line;
    for (size_t start = 0; nm_cursor_line(&cursor, &line); start = cursor.at) {
        if (read_heading(line, out) == SANITIZER) {
            out->text = nm_span_slice(output, start, SIZE_MAX);
            return true;
        }
    }
    return false;
}
