/* Finds how a stream of text divides into messages. */
#ifndef NM_LEARN_TEXT_FRAMING_H
#define NM_LEARN_TEXT_FRAMING_H

#include "learn/stream.h"

enum nm_shape {
    NM_SHAPE_BINARY,
    NM_SHAPE_LINE,
    NM_SHAPE_SIZED,   /* a line, then as many bytes as a number in it says */
    NM_SHAPE_BLOCK,   /* lines up to one that holds only a dot */
    NM_SHAPE_HEADERS, /* a line, "Name: value" lines, an empty line, and perhaps a body */
    NM_SHAPE_COUNTED, /* a line with a count, then that many sized lines */
};

/* One message. */
struct nm_request {
    enum nm_shape shape;
    bool is_opening; /* among a session's first, and not framed like the rest */
    bool waits;      /* for a reply, before its body */
    struct nm_span bytes;
    struct nm_span line;    /* the first, without its end */
    struct nm_span headers; /* their lines, without the empty one */
    struct nm_span body;
    struct nm_span body_size; /* the digits that give it, inside the line or the headers */
    struct nm_span trailer;   /* what follows the body */
};

struct nm_requests {
    struct nm_request *items;
    size_t count, capacity;
};

struct nm_header {
    struct nm_span name, separator, value;
};

/* What ends a line in these streams, or nothing when they are not text. */
struct nm_span nm_find_line_end(const struct nm_streams *streams);

void nm_split_text(const struct nm_stream *stream, struct nm_span line_end, struct nm_arena *arena,
                   struct nm_requests *out);

/* Takes a line off the front, and gives it without its end. False when no whole one is left. */
bool nm_take_line(struct nm_span *rest, struct nm_span line_end, struct nm_span *line);

/* Takes a "Name: value" line off the front. False, moving nothing, at any other line. */
bool nm_take_header(struct nm_span *rest, struct nm_span line_end, struct nm_header *out);

/* Takes a mark, a size, a line end, that many bytes and another line end off the front. */
bool nm_take_sized_item(struct nm_span *rest, struct nm_span line_end, struct nm_span *content);

/* Printable ASCII, white space or well past ASCII, as UTF-8 is: no control codes. */
bool nm_is_text(struct nm_span bytes);

#endif
