/* How each language's runtime words a panic, and which frames are the runtime's. */
#include "fault/panic_parts.h"

#include <ctype.h>
#include <limits.h>

/* A message may run over some lines before the stack begins. */
enum { MAX_MESSAGE_LINES = 32, MAX_CAUSE = 80 };

static bool starts(struct nm_span text, const char *start)
{
    return nm_span_starts_with(text, nm_span_of_text(start));
}

static bool holds(struct nm_span text, const char *part)
{
    return nm_span_find(text, nm_span_of_text(part)) != NM_NOT_FOUND;
}

/* All of it where the marker is missing. */
static struct nm_span before(struct nm_span text, const char *marker)
{
    return nm_span_slice(text, 0, nm_span_find(text, nm_span_of_text(marker)));
}

/* Empty where the marker is missing. */
static struct nm_span after(struct nm_span text, const char *marker)
{
    return nm_span_slice(text, before(text, marker).size + strlen(marker), SIZE_MAX);
}

/* All of it where the byte is missing. */
static struct nm_span after_last(struct nm_span text, uint8_t byte)
{
    size_t at = text.size;
    while (at > 0 && text.bytes[at - 1] != byte)
        at--;
    return nm_span_slice(text, at, SIZE_MAX);
}

static struct nm_span before_last(struct nm_span text, uint8_t byte)
{
    size_t tail = after_last(text, byte).size;
    return tail == text.size ? text : nm_span_slice(text, 0, text.size - tail - 1);
}

/* The list has a space before and after each word. */
static bool is_listed(struct nm_span word, const char *list)
{
    for (const char *at = list; at[1] != '\0'; at = strchr(at + 1, ' '))
        if (nm_span_equal(word, nm_span_of(at + 1, strcspn(at + 1, " "))))
            return true;
    return false;
}

static unsigned line_number(struct nm_span digits)
{
    uint64_t number;
    return nm_span_to_number(digits, 10, &number) && number <= UINT_MAX ? (unsigned)number : 0;
}

/* "file:line". */
static void set_place(struct nm_panic_frame *frame, struct nm_span place)
{
    frame->line = line_number(after_last(place, ':'));
    frame->file = frame->line != 0 ? before_last(place, ':') : NM_SPAN("");
}

/* Takes the next line only if it starts so. */
static bool take_line(struct nm_cursor *text, const char *start, struct nm_span *line)
{
    return starts(nm_cursor_rest(text), start) && nm_cursor_line(text, line);
}

/* Moves to the next line that starts so, unless that is far off. */
static bool skip_to(struct nm_cursor *text, const char *start, int most_lines)
{
    struct nm_cursor ahead = *text;
    for (struct nm_span line; !starts(nm_cursor_rest(&ahead), start); most_lines--)
        if (most_lines == 0 || !nm_cursor_line(&ahead, &line))
            return false;
    *text = ahead;
    return true;
}

/* The name of an exception's class, with which the text starts. */
static struct nm_span class_name(struct nm_span text)
{
    size_t size = 0;
    while (size < NM_MIN(text.size, MAX_CAUSE) &&
           (isalnum(text.bytes[size]) ||
            nm_span_find(NM_SPAN("._$"), nm_span_slice(text, size, 1)) != NM_NOT_FOUND))
        size++;
    while (size > 0 && text.bytes[size - 1] == '.')
        size--;
    return size > 0 ? nm_span_slice(text, 0, size) : NM_SPAN("exception");
}

/* Rust
 *
 *     thread 'main' (7) panicked at src/main.rs:5:9:
 *     the message
 *     stack backtrace:
 *        3: server::answer
 *                  at ./src/main.rs:5:9
 *
 * Before 1.73, the heading was: thread 'main' panicked at 'the message', src/main.rs:5:9 */

static enum nm_code_rank rank_rust(const struct nm_panic_frame *frame)
{
    struct nm_span file = frame->file;
    if (file.size > 0)
        return starts(file, "/rustc/") || starts(file, "library/") || holds(file, "/rustlib/") ||
                       starts(file, "/usr/src/rustc") || nm_span_ends_with(file, NM_SPAN(".c")) ||
                       nm_span_ends_with(file, NM_SPAN(".S")) ||
                       nm_span_ends_with(file, NM_SPAN(".h"))
                   ? NM_CODE_OF_RUNTIME
               : holds(file, "/registry/") || holds(file, "/git/checkouts/") ? NM_CODE_OF_DEPENDENCY
                                                                             : NM_CODE_OF_USER;
    /* The first crate in a name such as "<usize as core::slice::SliceIndex>::index". */
    struct nm_span crate = after_last(after_last(before(frame->function, "::"), '<'), ' ');
    return !holds(frame->function, "::") || is_listed(crate, " std core alloc __rustc ")
               ? NM_CODE_OF_RUNTIME
               : NM_CODE_OF_USER;
}

static void read_rust_stack(struct nm_cursor *text, struct nm_panic *out)
{
    for (struct nm_span line; take_line(text, "  ", &line);) {
        struct nm_panic_frame frame = { .function = after(line, ": ") };
        if (frame.function.size == 0)
            continue;
        if (starts(frame.function, "   ") || starts(frame.function, "0x"))
            frame.function = after(frame.function, " - ");
        if (take_line(text, "             ", &line))
            set_place(&frame, before_last(after(line, "at "), ':'));
        frame.rank = rank_rust(&frame);
        NM_ARENA_PUSH(out->arena, out->frames, frame);
    }
}

bool nm_panic_read_rust(struct nm_span heading, struct nm_cursor *text, struct nm_panic *out)
{
    if (!starts(heading, "thread '") || !holds(heading, " panicked at "))
        return false;
    struct nm_span place = after(heading, " panicked at "), line;
    if (starts(place, "'")) {
        for (int i = 0; i < MAX_MESSAGE_LINES && !holds(place, "', "); i++)
            if (!nm_cursor_line(text, &place))
                return false;
        place = nm_span_slice(after_last(place, '\''), strlen(", "), SIZE_MAX);
    } else {
        place = before_last(place, ':');
        (void)take_line(text, "", &line); /* the message */
    }
    struct nm_panic_frame origin = { 0 };
    set_place(&origin, before_last(place, ':'));
    if (origin.line == 0)
        return false;
    origin.rank = rank_rust(&origin);
    out->cause = NM_SPAN("panic");
    if (skip_to(text, "stack backtrace:", MAX_MESSAGE_LINES) && nm_cursor_line(text, &line))
        read_rust_stack(text, out);

    /* A build with no debugging information has a place only in the heading. */
    for (size_t i = 0; i < out->frames.count; i++) {
        struct nm_panic_frame *frame = &out->frames.items[i];
        if (frame->rank == NM_CODE_OF_RUNTIME)
            continue;
        if (frame->line == 0 && origin.rank != NM_CODE_OF_RUNTIME)
            *frame =
                (struct nm_panic_frame){ frame->function, origin.file, origin.line, origin.rank };
        return true;
    }
    origin.function = after_last(origin.file, '/');
    out->frames.count = 0;
    NM_ARENA_PUSH(out->arena, out->frames, origin);
    return true;
}

/* Go
 *
 *     panic: the message
 *
 *     goroutine 6 [running]:
 *     main.answer({0xc00001a000, 0x4})
 *             /src/main.go:21 +0x1a5
 *
 * One that is not recovered ends the process. */

static enum nm_code_rank rank_go(const struct nm_panic_frame *frame)
{
    static const char standard[] =
        " archive bufio bytes cmp compress container context crypto database debug embed encoding"
        " errors expvar flag fmt go hash html image index internal io iter log maps math mime net"
        " os panic path plugin reflect regexp runtime slices sort strconv strings sync syscall text"
        " time unicode unique vendor weak ";
    struct nm_span root = before(frame->function, "/");
    /* Otherwise a dot is a host's, as in go.example.org/x. */
    if (root.size == frame->function.size)
        root = before(root, ".");
    return is_listed(root, standard)                                    ? NM_CODE_OF_RUNTIME
           : holds(frame->file, "@v") || holds(frame->file, "/vendor/") ? NM_CODE_OF_DEPENDENCY
                                                                        : NM_CODE_OF_USER;
}

bool nm_panic_read_go(struct nm_span heading, struct nm_cursor *text, struct nm_panic *out)
{
    struct nm_span line, place;
    if (!out->scene->any_has_failed ||
        !(starts(heading, "panic: ") || starts(heading, "fatal error: ")) ||
        !skip_to(text, "goroutine ", MAX_MESSAGE_LINES) || !nm_cursor_line(text, &line))
        return false;
    out->cause = before(heading, ":");
    out->is_out_of_stack = starts(heading, "fatal error: stack overflow");
    for (struct nm_cursor ahead = *text;
         nm_cursor_line(&ahead, &line) && take_line(&ahead, "\t", &place); *text = ahead) {
        struct nm_panic_frame frame = { .function = before_last(line, '(') };
        set_place(&frame, before(before(nm_span_trim(place), " +0x"), " fp=0x"));
        frame.rank = rank_go(&frame);
        if (!starts(line, "created by "))
            NM_ARENA_PUSH(out->arena, out->frames, frame);
    }
    return true;
}

/* Java
 *
 *     Exception in thread "Thread-0" java.lang.IllegalStateException: the message
 *             at Server.answer(Server.java:5)
 *             at java.base/java.lang.Thread.run(Thread.java:833)
 *     Caused by: ...
 *
 * printStackTrace gives the same without the heading's first words. */

/* True when it has a frame of the user's. */
static bool read_java_stack(struct nm_cursor *text, struct nm_panic *out)
{
    bool has_own = false;
    struct nm_span line;
    out->frames.count = 0;
    (void)skip_to(text, "\t", MAX_MESSAGE_LINES);
    while (take_line(text, "\t", &line)) {
        if (!starts(line, "\tat "))
            continue;
        struct nm_span name = after_last(before(after(line, "at "), "("), '/');
        struct nm_panic_frame frame = { .function = name };
        set_place(&frame, before(after(line, "("), ")"));
        bool is_runtime = is_listed(before(name, "."), " java javax jdk sun kotlin scala ") ||
                          starts(name, "com.sun.");
        frame.rank = is_runtime ? NM_CODE_OF_RUNTIME : NM_CODE_OF_USER;
        has_own |= !is_runtime;
        NM_ARENA_PUSH(out->arena, out->frames, frame);
    }
    return has_own;
}

bool nm_panic_read_java(struct nm_span heading, struct nm_cursor *text, struct nm_panic *out)
{
    if (!starts(heading, "Exception in thread \"") || !holds(out->scene->maps, "/libjvm.so"))
        return false;
    out->cause = class_name(after(after(heading, "\""), "\" "));
    read_java_stack(text, out);
    for (struct nm_span line; take_line(text, "Caused by: ", &line);) {
        struct nm_panic deeper = { out->scene, out->arena, class_name(after(line, ": ")) };
        if (read_java_stack(text, &deeper))
            *out = deeper;
    }
    out->cause = after_last(out->cause, '.');
    out->is_out_of_stack = nm_span_equal(out->cause, NM_SPAN("StackOverflowError"));
    return true;
}

/* Python
 *
 *     Exception in thread Thread-1 (serve):
 *     Traceback (most recent call last):
 *       File "/srv/server.py", line 8, in serve
 *         int(line[5:])
 *     ValueError: the message
 *
 * The main thread's has no line before it, just as one that is logged. But it reaches out to the
 * program's start, and the process fails. */

static const char python_heading[] = "Traceback (most recent call last):";

static enum nm_code_rank rank_python(struct nm_span file)
{
    return holds(file, "-packages/") ? NM_CODE_OF_DEPENDENCY
           : starts(file, "<frozen ") || holds(file, "/lib/python") || holds(file, "/lib64/python")
               ? NM_CODE_OF_RUNTIME
               : NM_CODE_OF_USER;
}

static void read_python_stack(struct nm_cursor *text, struct nm_panic *out)
{
    struct nm_span line;
    out->frames.count = 0;
    while (take_line(text, "  ", &line)) {
        if (!starts(line, "  File \""))
            continue;
        struct nm_span file = before(after(line, "\""), "\", line ");
        struct nm_span rest = after(line, "\", line ");
        NM_ARENA_PUSH(out->arena, out->frames,
                      (struct nm_panic_frame){ after(rest, ", in "), file,
                                               line_number(before(rest, ",")), rank_python(file) });
    }
    for (size_t i = 0, count = out->frames.count; i < count / 2; i++) {
        struct nm_panic_frame outer = out->frames.items[i];
        out->frames.items[i] = out->frames.items[count - 1 - i];
        out->frames.items[count - 1 - i] = outer;
    }
    out->cause = class_name(nm_cursor_line(text, &line) ? line : NM_SPAN(""));
    out->is_out_of_stack = nm_span_equal(out->cause, NM_SPAN("RecursionError"));
}

/* Where one exception led to another, the last is the one that was not caught. */
static bool skip_to_next_in_chain(struct nm_cursor *text)
{
    struct nm_cursor ahead = *text;
    struct nm_span line;
    if (!take_line(&ahead, "\n", &line) ||
        !(take_line(&ahead, "During handling of the above exception", &line) ||
          take_line(&ahead, "The above exception was the direct cause", &line)) ||
        !skip_to(&ahead, python_heading, 1))
        return false;
    *text = ahead;
    return nm_cursor_line(text, &line);
}

/* A thread's, or an asyncio task's. */
static bool announces_uncaught(struct nm_span line)
{
    return (starts(line, "Exception in thread ") && nm_span_ends_with(line, NM_SPAN(":"))) ||
           starts(line, "Exception ignored in thread started by") ||
           nm_span_ends_with(line, NM_SPAN("Task exception was never retrieved")) ||
           nm_span_ends_with(line, NM_SPAN("Unhandled exception in client_connected_cb"));
}

bool nm_panic_read_python(struct nm_span heading, struct nm_cursor *text, struct nm_panic *out)
{
    enum { MAX_LINES_OF_CONTEXT = 3 }; /* in which asyncio names the task */
    bool is_announced = announces_uncaught(heading);
    if (!(is_announced ? skip_to(text, python_heading, MAX_LINES_OF_CONTEXT) &&
                             nm_cursor_line(text, &heading)
                       : out->scene->any_has_failed && starts(heading, python_heading)) ||
        !(holds(out->scene->maps, "python") || holds(out->scene->maps, "pypy")))
        return false;
    do
        read_python_stack(text, out);
    while (skip_to_next_in_chain(text));
    return is_announced || (out->frames.count > 0 && !holds(nm_cursor_rest(text), python_heading) &&
                            is_listed(out->frames.items[out->frames.count - 1].function,
                                      " <module> _run_module_as_main _bootstrap "));
}
