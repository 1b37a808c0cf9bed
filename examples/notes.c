/* A server for a made-up binary protocol, with PLANTED FAULTS. notes.nm describes it.
 *
 *     request: "NT"  version:u8  type:u8    length:u16  payload
 *     reply:   "NT"  version:u8  status:u8  length:u16  payload
 *
 * HELLO is answered with a random token, which every later request must carry. */
#include "service.h"

#include <string.h>
#include <sys/random.h>

enum { HEADER_SIZE = 6, TOKEN_SIZE = 8, CRC_SIZE = 4, NOTE_SIZE = 256, NEWEST_VERSION = 2 };

enum type { HELLO = 1, PUT, FIND, IMPORT, COMMIT, BYE };

enum status {
    WELCOME = 0x20,
    STORED,
    SEARCHED,
    IMPORTED,
    COMMITTED,
    FAREWELL,
    BAD_HEADER = 0x40,
    BAD_TYPE,
    BAD_ORDER,
    BAD_TOKEN,
    BAD_CHECKSUM,
    BAD_CONTENT,
};

struct session {
    enum { CONNECTED, OPEN, CLOSED } state;
    uint8_t token[TOKEN_SIZE];
};

struct bytes {
    const uint8_t *at;
    size_t size;
};

static volatile char *note_buffer;
static const int *volatile nothing;
static volatile int sink = 1;

/* PLANTED, for head mutation: divides by the version before checking it. */
static void planted_version_zero(int version)
{
    sink = sink / version + 1;
}

/* PLANTED, behind the token and a correct length: no bound on the copy. */
static void planted_long_note(struct bytes note)
{
    for (size_t i = 0; i < note.size; i++)
        note_buffer[i] = (char)note.at[i];
}

/* PLANTED, for content mutation: takes the pattern for a format, whose argument is missing. */
static void planted_format_in_pattern(struct bytes pattern)
{
    if (memmem(pattern.at, pattern.size, "%s", 2) || memmem(pattern.at, pattern.size, "%n", 2))
        sink = *nothing;
}

/* PLANTED, behind the checksum: has no table for bytes above ASCII. */
static void planted_behind_checksum(struct bytes archive)
{
    for (size_t i = 0; i < archive.size; i++)
        if (archive.at[i] > 0x7f)
            sink = *nothing;
}

/* PLANTED, for sequence mutation: uses the journal that the first COMMIT released. */
static void planted_second_commit(const struct session *session)
{
    if (session->state == CLOSED)
        sink = *nothing;
}

static uint32_t crc32(struct bytes bytes)
{
    uint32_t crc = UINT32_MAX;
    for (size_t i = 0; i < bytes.size; i++) {
        crc ^= bytes.at[i];
        for (int bit = 0; bit < 8; bit++)
            crc = crc >> 1 ^ (0xedb88320 & -(crc & 1));
    }
    return ~crc;
}

/* Moves past the expected bytes, if the payload starts with them. */
static bool take(struct bytes *payload, const void *expected, size_t size)
{
    if (payload->size < size || memcmp(payload->at, expected, size) != 0)
        return false;
    *payload = (struct bytes){ payload->at + size, payload->size - size };
    return true;
}

static enum status on_hello(struct session *session, struct bytes name)
{
    if (session->state != CONNECTED)
        return BAD_ORDER;
    if (name.size == 0 || getrandom(session->token, TOKEN_SIZE, 0) != TOKEN_SIZE)
        return BAD_CONTENT;
    /* No ASCII, so that a token swallowed by a wrong length never reads as a format. */
    for (size_t i = 0; i < TOKEN_SIZE; i++)
        session->token[i] |= 0x80;
    session->state = OPEN;
    return WELCOME;
}

static enum status on_put(struct bytes note)
{
    if (PLANTED)
        planted_long_note(note);
    return note.size > 0 && note.size <= NOTE_SIZE ? STORED : BAD_CONTENT;
}

static enum status on_find(struct bytes pattern)
{
    if (PLANTED)
        planted_format_in_pattern(pattern);
    return pattern.size > 0 ? SEARCHED : BAD_CONTENT;
}

static enum status on_import(struct bytes payload)
{
    if (payload.size < CRC_SIZE)
        return BAD_CONTENT;
    struct bytes archive = { payload.at + CRC_SIZE, payload.size - CRC_SIZE };
    uint32_t claimed = 0;
    for (size_t i = 0; i < CRC_SIZE; i++)
        claimed = claimed << 8 | payload.at[i];
    if (claimed != crc32(archive))
        return BAD_CHECKSUM;
    if (PLANTED)
        planted_behind_checksum(archive);
    return IMPORTED;
}

static enum status on_commit(struct session *session)
{
    if (PLANTED)
        planted_second_commit(session);
    if (session->state != OPEN)
        return BAD_ORDER;
    session->state = CLOSED;
    return COMMITTED;
}

static enum status obey(struct session *session, enum type type, struct bytes payload)
{
    if (type < HELLO || type > BYE)
        return BAD_TYPE;
    if (type == HELLO)
        return on_hello(session, payload);
    if (session->state == CONNECTED)
        return BAD_ORDER;
    /* This word keeps any other request from becoming a COMMIT by a change of type. */
    if (type == COMMIT && !take(&payload, "DONE", 4))
        return BAD_CONTENT;
    if (!take(&payload, session->token, TOKEN_SIZE))
        return BAD_TOKEN;
    if (type == BYE)
        return FAREWELL;
    if (type == COMMIT)
        return on_commit(session);
    if (session->state != OPEN)
        return BAD_ORDER;
    return type == PUT ? on_put(payload) : type == FIND ? on_find(payload) : on_import(payload);
}

static void reply(struct client *client, enum status status)
{
    const struct session *session = client->session;
    uint8_t size = status == WELCOME ? TOKEN_SIZE : 0;
    uint8_t bytes[HEADER_SIZE + TOKEN_SIZE] = { 'N', 'T', 1, (uint8_t)status, 0, size };
    memcpy(bytes + HEADER_SIZE, session->token, size);
    send_bytes(client, bytes, HEADER_SIZE + size);
    client->done |= status == FAREWELL || status == BAD_HEADER;
}

static size_t handle_request(struct client *client, char *input, size_t size)
{
    const uint8_t *header = (const uint8_t *)input;
    if (size < HEADER_SIZE)
        return 0;
    bool has_magic = memcmp(header, "NT", 2) == 0;
    if (PLANTED && has_magic && header[3] == HELLO)
        planted_version_zero(header[2]);
    if (!has_magic || header[2] < 1 || header[2] > NEWEST_VERSION) {
        reply(client, BAD_HEADER);
        return size;
    }
    struct bytes payload = { header + HEADER_SIZE, (size_t)header[4] << 8 | header[5] };
    if (size - HEADER_SIZE < payload.size)
        return 0;
    reply(client, obey(client->session, header[3], payload));
    return HEADER_SIZE + payload.size;
}

int main(int argc, char **argv)
{
    (void)argc;
    static const struct protocol notes = { 7070, sizeof(struct session), .handle = handle_request };
    note_buffer = fenced_buffer(NOTE_SIZE);
    return serve(&notes, argv);
}
