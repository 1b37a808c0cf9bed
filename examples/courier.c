/* A server whose messages are compressed and signed in ways of its own. courier.nm describes it.
 *
 *     greeting = "CR" nonce(8)
 *     message  = size(2) signature(4) packed(size)
 *     packed   = pairs of a count, from 1, and a byte
 *     plain    = 1 (ping) | 2 (send) size(1) address parcel
 *     reply    = status(1) */
#include "service.h"

#include <string.h>
#include <sys/random.h>

enum { NONCE_SIZE = 8, HEADER_SIZE = 6, PLAIN_SIZE = 4096, LABEL_SIZE = 48 };
enum { PING = 1, SEND = 2 };
enum status { DONE, BAD_SIGNATURE, BAD_PACKING, BAD_REQUEST };

static const char key[] = "open sesame";

static uint32_t stir(uint32_t hash, const void *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++)
        hash = ((hash << 5 | hash >> 27) ^ ((const uint8_t *)bytes)[i]) * 40503U;
    return hash;
}

/* False for an odd size, a count of 0, or more than there is room for. */
static bool unpack(const uint8_t *packed, size_t size, uint8_t *plain, size_t *plain_size)
{
    for (size_t at = 0; at < size; at += 2) {
        if (at + 1 == size || packed[at] == 0 || packed[at] > PLAIN_SIZE - *plain_size)
            return false;
        memset(plain + *plain_size, packed[at + 1], packed[at]);
        *plain_size += packed[at];
    }
    return true;
}

static void planted_long_label(const uint8_t *address, size_t size)
{
    static volatile char *label;
    if (label == NULL)
        label = fenced_buffer(LABEL_SIZE);
    for (size_t i = 0; i < size && (PLANTED || i < LABEL_SIZE); i++)
        label[i] = (char)address[i];
}

static enum status obey(const uint8_t *nonce, const uint8_t *message, size_t size)
{
    const uint8_t *packed = message + HEADER_SIZE;
    uint32_t signature = stir(stir(stir(1, key, strlen(key)), nonce, NONCE_SIZE), packed, size);
    for (size_t i = 0; i < sizeof signature; i++)
        if (message[2 + i] != (uint8_t)(signature >> (24 - 8 * i)))
            return BAD_SIGNATURE;
    uint8_t plain[PLAIN_SIZE];
    size_t plain_size = 0;
    if (!unpack(packed, size, plain, &plain_size))
        return BAD_PACKING;
    if (plain_size == 1 && plain[0] == PING)
        return DONE;
    if (plain_size < 2 || plain[0] != SEND || plain[1] > plain_size - 2)
        return BAD_REQUEST;
    planted_long_label(plain + 2, plain[1]);
    return DONE;
}

static void greet(struct client *client)
{
    uint8_t greeting[2 + NONCE_SIZE] = "CR";
    client->done = getrandom(client->session, NONCE_SIZE, 0) != NONCE_SIZE;
    memcpy(greeting + 2, client->session, NONCE_SIZE);
    send_bytes(client, greeting, sizeof greeting);
}

/* NOLINTNEXTLINE(readability-non-const-parameter): other servers change their input */
static size_t handle(struct client *client, char *input, size_t size)
{
    const uint8_t *message = (const uint8_t *)input;
    if (size < HEADER_SIZE)
        return 0;
    size_t packed_size = (size_t)message[0] << 8 | message[1];
    if (size < HEADER_SIZE + packed_size)
        return 0;
    uint8_t status = obey(client->session, message, packed_size);
    send_bytes(client, &status, 1);
    return HEADER_SIZE + packed_size;
}

int main(int argc, char **argv)
{
    (void)argc;
    static const struct protocol courier = {
        .port = 7676, .session_size = NONCE_SIZE, .greet = greet, .handle = handle
    };
    return serve(&courier, argv);
}
