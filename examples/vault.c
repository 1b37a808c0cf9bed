/* A binary protocol whose faults lie behind ordinary conditions that chance does not meet: a
 * constant, a mask, a name, a count, a row of states. It is built at -O2 and stripped, so each
 * fault says its own name as it strikes.
 *
 * A request is "VT", a type, a 16-bit size and a body. A reply is "VT", a status and a size of 0.
 */
#include "service.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { HEADER_SIZE = 5, TEXT_SIZE = 64, QUEUE_SIZE = 200, DIAL_TURNS = 12 };
enum request { HELLO = 1, SEEK, TUNE, CONTROL, LABEL, QUOTA, CALL, STAMP, PUSH, DIAL, OPEN, BYE };
enum status { DONE = 0x20, UNKNOWN = 0x40, MALFORMED, REFUSED };

struct session {
    bool is_greeted;
    unsigned queued, turns;
    uint32_t setting, keys[QUEUE_SIZE + 1];
};

struct body {
    const uint8_t *bytes;
    size_t size;
};

#define PLANT(name)                                                                                \
    __attribute__((noinline)) static void name(void)                                               \
    {                                                                                              \
        if (PLANTED) {                                                                             \
            fputs(#name "\n", stderr);                                                             \
            fenced_buffer(1)[1] = 0;                                                               \
        }                                                                                          \
    }

PLANT(planted_constant_of_32_bits)
PLANT(planted_constant_of_64_bits)
PLANT(planted_little_endian_24_bits)
PLANT(planted_across_fields)
PLANT(planted_range)
PLANT(planted_mask)
PLANT(planted_switch_case)
PLANT(planted_inlined_string)
PLANT(planted_number_in_text)
PLANT(planted_name_in_table)
PLANT(planted_counter)
PLANT(planted_row_of_states)

static uint64_t big_endian(const uint8_t *bytes, size_t size)
{
    uint64_t number = 0;
    for (size_t i = 0; i < size; i++)
        number = number << 8 | bytes[i];
    return number;
}

static void copy_text(char text[TEXT_SIZE], struct body body)
{
    memset(text, 0, TEXT_SIZE);
    memcpy(text, body.bytes, body.size < TEXT_SIZE ? body.size : TEXT_SIZE - 1);
}

static enum status seek(struct body body)
{
    if (body.size != 12)
        return MALFORMED;
    if (big_endian(body.bytes, 4) == 0x7ac0ffee)
        planted_constant_of_32_bits();
    if (big_endian(body.bytes + 4, 8) == 0x1badd00d5eedf00d)
        planted_constant_of_64_bits();
    return DONE;
}

static enum status tune(struct body body)
{
    if (body.size != 11)
        return MALFORMED;
    uint32_t rate = (uint32_t)big_endian(body.bytes, 4);
    uint32_t flags = (uint32_t)big_endian(body.bytes + 4, 4);
    if (rate >= 73001200 && rate <= 73001203)
        planted_range();
    if ((flags >> 2 & 0x0ff3f0fc) == 0x0a51c034)
        planted_mask();
    if ((body.bytes[8] | body.bytes[9] << 8 | body.bytes[10] << 16) == 0x93b7e5)
        planted_little_endian_24_bits();
    return DONE;
}

static enum status control(struct session *session, struct body body)
{
    enum { FIRST = 0x51c70300 };
    if (body.size != 4)
        return MALFORMED;
    switch (big_endian(body.bytes, 4)) {
    case 1:
        return DONE;
    case FIRST:
        session->setting = 0;
        return DONE;
    case FIRST + 1:
        session->setting += 7;
        return DONE;
    case FIRST + 2:
        session->setting ^= 0x55;
        return DONE;
    case FIRST + 3:
        session->setting *= 3;
        return DONE;
    case FIRST + 5:
        planted_switch_case();
        return DONE;
    case FIRST + 6:
        session->setting >>= 1;
        return DONE;
    default:
        return REFUSED;
    }
}

static enum status label(struct body body)
{
    char text[TEXT_SIZE];
    copy_text(text, body);
    if (__builtin_memcmp(text, "cold-storage!", 14) == 0)
        planted_inlined_string();
    return DONE;
}

static enum status quota(struct body body)
{
    char text[TEXT_SIZE];
    copy_text(text, body);
    if (strtol(text, NULL, 10) * 3 + 11 == 22020110)
        planted_number_in_text();
    return DONE;
}

static enum status call(struct body body)
{
    /* With no zero between them, the names are not among the program's strings. */
    static const char names[] = "status|list|sync|stats|zeppelin9|zero|";
    char text[TEXT_SIZE];
    copy_text(text, body);
    const char *name = names;
    for (size_t index = 0; *name != '\0'; index++) {
        size_t size = 0;
        while (name[size] != '|' && name[size] == text[size])
            size++;
        if (name[size] == '|' && text[size] == '\0') {
            if (index == 4)
                planted_name_in_table();
            return DONE;
        }
        name = strchr(name, '|') + 1;
    }
    return REFUSED;
}

/* Clients send a constant year, and then a day that varies. */
static enum status stamp(struct body body)
{
    if (body.size != 6)
        return MALFORMED;
    if (big_endian(body.bytes + 1, 4) == 0xc4a11ed5)
        planted_across_fields();
    return DONE;
}

static enum status push(struct session *session, struct body body)
{
    if (body.size != 4)
        return MALFORMED;
    uint32_t key = (uint32_t)big_endian(body.bytes, 4);
    for (size_t i = 0; i < session->queued; i++)
        if (session->keys[i] == key)
            return REFUSED;
    session->keys[session->queued++] = key;
    if (session->queued > QUEUE_SIZE) {
        planted_counter();
        session->queued = 0;
    }
    return DONE;
}

/* A wrong number sets the dial back. No turn takes a branch that another does not. */
static enum status dial(struct session *session, struct body body)
{
    static const uint16_t combination[DIAL_TURNS + 1] = { 4711,  902,   31337, 8,    60001, 1234,
                                                          17000, 25252, 77,    9009, 43210, 512 };
    if (body.size != 2)
        return MALFORMED;
    bool is_right = big_endian(body.bytes, 2) == combination[session->turns];
    session->turns = (session->turns + 1) % (DIAL_TURNS + 1) * is_right;
    return DONE;
}

static enum status obey(struct client *client, enum request type, struct body body)
{
    struct session *session = client->session;
    session->is_greeted |= type == HELLO;
    if (!session->is_greeted)
        return REFUSED;
    switch (type) {
    case HELLO:
        return DONE;
    case SEEK:
        return seek(body);
    case TUNE:
        return tune(body);
    case CONTROL:
        return control(session, body);
    case LABEL:
        return label(body);
    case QUOTA:
        return quota(body);
    case CALL:
        return call(body);
    case STAMP:
        return stamp(body);
    case PUSH:
        return push(session, body);
    case DIAL:
        return dial(session, body);
    case OPEN:
        if (session->turns == DIAL_TURNS)
            planted_row_of_states();
        return DONE;
    case BYE:
        client->done = true;
        return DONE;
    }
    return UNKNOWN;
}

static size_t handle(struct client *client, char *input, size_t size)
{
    const uint8_t *bytes = (const uint8_t *)input;
    if (size < HEADER_SIZE || size < HEADER_SIZE + big_endian(bytes + 3, 2))
        return 0;
    struct body body = { bytes + HEADER_SIZE, big_endian(bytes + 3, 2) };
    enum status status = memcmp(bytes, "VT", 2) == 0 ? obey(client, bytes[2], body) : MALFORMED;
    send_bytes(client, (uint8_t[]){ 'V', 'T', status, 0, 0 }, HEADER_SIZE);
    return HEADER_SIZE + body.size;
}

int main(int argc, char **argv)
{
    (void)argc;
    static const struct protocol vault = { .port = 7373,
                                           .session_size = sizeof(struct session),
                                           .handle = handle };
    return serve(&vault, argv);
}
