#include "fault/site.h"

#include "base/file.h"
#include "base/rng.h"
#include "fault/statement.h"

enum {
    /* Two faults stay apart under three levels of shared helpers. More would list one fault again
     * for each way through the server's dispatcher. */
    CALLS = 4,
    CALLS_OF_AN_ABORT = 6, /* inside libc, from a failed assert to the signal */
};

/* One of the two ways to name a frame. */
struct naming {
    bool sees_inlined;
    uint64_t (*function)(const struct nm_frame *frame);
    uint64_t (*place)(const struct nm_frame *frame);
};

static uint64_t hash_text(const char *text, uint64_t hash)
{
    return nm_mix(hash, nm_span_hash(nm_span_of_text(text != NULL ? text : ""), 0));
}

/* An interpreter names a function and a line instead. */
static bool has_address(const struct nm_frame *frame)
{
    return frame->offset != 0;
}

static uint64_t in_module(const struct nm_frame *frame, uint64_t offset)
{
    /* A program is the same build under any name. */
    const char *name = frame->module != NULL ? nm_path_name(frame->module) : "";
    return hash_text(strstr(name, ".so") != NULL ? name : "", offset);
}

static uint64_t function_by_address(const struct nm_frame *frame)
{
    if (!has_address(frame))
        return hash_text(frame->function, hash_text(frame->file, 0));
    return in_module(frame, frame->function_offset != 0 ? frame->function_offset : frame->offset);
}

static uint64_t place_by_address(const struct nm_frame *frame)
{
    return has_address(frame) ? frame->offset : frame->line;
}

/* Without what a compiler adds to a copy of it, as in "parse.isra.0". */
static uint64_t function_by_name(const struct nm_frame *frame)
{
    if (frame->function == NULL)
        return function_by_address(frame);
    size_t size = strcspn(frame->function, has_address(frame) ? "." : "");
    return nm_span_hash(nm_span_of(frame->function, size), 0);
}

static uint64_t place_by_statement(const struct nm_frame *frame)
{
    if (frame->statement != 0)
        return frame->statement;
    return has_address(frame) ? frame->offset : nm_statement_of_script(frame);
}

static const struct naming by_address = { false, function_by_address, place_by_address };
static const struct naming by_name = { true, function_by_name, place_by_statement };

static bool counts(const struct naming *naming, const struct nm_frame *frame)
{
    return frame->own && (naming->sees_inlined || !frame->is_inlined);
}

/* The next frame further out that is in the same function; the frame count for none. */
static size_t next_turn(const struct naming *naming, const struct nm_fault *fault, size_t index)
{
    const struct nm_frame *frame = &fault->frames[index];
    uint64_t function = naming->function(frame);
    while (++index < fault->frame_count) {
        const struct nm_frame *outer = &fault->frames[index];
        /* Methods of two classes can have one name. */
        if (counts(naming, outer) && naming->function(outer) == function &&
            outer->function_line == frame->function_line)
            break;
    }
    return index;
}

/* Runaway recursion runs out of stack anywhere in its cycle, or in what that calls, so it goes by
 * the set of functions that go on recurring in the stack's outer half. */
static uint64_t hash_cycle(const struct naming *naming, const struct nm_fault *fault)
{
    uint64_t sum = 0;
    for (size_t i = 0; i < fault->frame_count; i++) {
        if (!counts(naming, &fault->frames[i]))
            continue;
        size_t next = next_turn(naming, fault, i);
        bool is_last_turn =
            next < fault->frame_count && next_turn(naming, fault, next) == fault->frame_count;
        if (is_last_turn && next >= fault->frame_count / 2)
            sum += nm_scramble(naming->function(&fault->frames[i]));
    }
    return sum;
}

static uint64_t hash_calls(const struct naming *naming, const struct nm_fault *fault, size_t calls)
{
    uint64_t hash = 0;
    for (size_t i = 0; i < fault->frame_count && calls > 0; i++) {
        const struct nm_frame *frame = &fault->frames[i];
        /* A loop is stopped anywhere in its function, and a smashed stack fails anywhere in it. */
        bool is_anywhere = hash == 0 && (fault->is_loop || fault->is_smash);
        if (!counts(naming, frame) || (is_anywhere && frame->is_inlined))
            continue;
        hash =
            nm_mix(nm_mix(hash, naming->function(frame)), is_anywhere ? 0 : naming->place(frame));
        if (fault->is_smash)
            break;
        calls -= !frame->gives_up;
        /* How deep a recursion had gone makes no other fault. */
        for (size_t next; (next = next_turn(naming, fault, i)) < fault->frame_count;)
            i = next;
    }
    return hash;
}

static uint64_t hash_fault(const struct naming *naming, const struct nm_fault *fault, size_t calls)
{
    if (fault->frame_count == 0)
        return 0;
    uint64_t hash = fault->is_out_of_stack ? hash_cycle(naming, fault) : 0;
    if (hash == 0)
        hash = hash_calls(naming, fault, calls + (fault->owns_abort ? CALLS_OF_AN_ABORT : 0));
    if (hash == 0)
        hash = in_module(&fault->frames[0], fault->frames[0].offset);
    /* Which signal ends a smash depends only on how far the overflow ran. */
    return hash_text(fault->is_smash ? "smash" : fault->cause, hash);
}

uint64_t nm_site_of(const struct nm_fault *fault)
{
    return hash_fault(&by_address, fault, CALLS);
}

uint64_t nm_site_origin(const struct nm_fault *fault)
{
    return hash_fault(&by_address, fault, 1);
}

uint64_t nm_site_identity(const struct nm_fault *fault)
{
    return hash_fault(&by_name, fault, CALLS);
}
