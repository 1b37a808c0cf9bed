/* A list of titles, with PLANTED FAULTS that raise no signal in a plain -O2 build. shelf.nm
 * describes its protocol. */
#include "service.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define APART __attribute__((noinline))

enum { NAME_SIZE = 20, TABLE_SIZE = 32, LONGEST_TITLE = 60, MOST_WIDTH = 8, MOST_ROOM = 1 << 16 };

struct session {
    char *name;
};

/* Every title that a client has added. It grows by design, and is no leak. */
static struct title {
    struct title *next;
    char text[];
} * _Atomic titles;

/* NOLINTBEGIN(clang-analyzer-*,bugprone-not-null-terminated-result): the faults are meant */

/* Hides a block from the compiler, which would remove one that is not used. */
static char *kept(void *block)
{
    if (block == NULL)
        abort();
    __asm__ volatile("" : "+r"(block) : : "memory");
    return block;
}

/* PLANTED: the zero that ends a name of full length lies one past the block. */
static APART void planted_off_by_one(struct session *session, const char *name)
{
    size_t size = strnlen(name, PLANTED ? NAME_SIZE : NAME_SIZE - 1);
    free(session->name);
    session->name = kept(malloc(NAME_SIZE));
    memcpy(session->name, name, size);
    session->name[size] = '\0';
}

/* PLANTED: a title of spaces alone is trimmed to before its start. */
static APART void planted_write_before(const char *title)
{
    char *copy = kept(strdup(title));
    long end = (long)strlen(copy);
    while (end > 0 && copy[end - 1] == ' ')
        end--;
    if (PLANTED || end > 0)
        copy[end - 1] &= 0x7f;
    free(kept(copy));
}

/* PLANTED: the count is checked against another table's size. */
static APART int planted_read_past(unsigned long count)
{
    char *table = kept(calloc(1, TABLE_SIZE));
    int sum = 0;
    for (unsigned long i = 0; i < count && i < (PLANTED ? 8 * TABLE_SIZE : TABLE_SIZE); i++)
        sum += table[i];
    free(table);
    return sum;
}

/* PLANTED: likewise, counting from the end. */
static APART int planted_read_before(unsigned long count)
{
    char *table = kept(calloc(1, TABLE_SIZE));
    int sum = 0;
    for (long i = 0; (unsigned long)i < count && i < (PLANTED ? TABLE_SIZE + 16 : TABLE_SIZE); i++)
        sum += table[TABLE_SIZE - 1 - i];
    free(table);
    return sum;
}

/* PLANTED: an entry that is refused is read after it has been freed. */
static APART int planted_read_after_free(unsigned long number)
{
    char *entry = kept(calloc(1, TABLE_SIZE)), *same = kept(entry);
    free(entry);
    return PLANTED && number > 1000 ? same[TABLE_SIZE - 1] : 0;
}

/* PLANTED: likewise, but written. */
static APART void planted_write_after_free(unsigned long number)
{
    char *entry = kept(calloc(1, TABLE_SIZE)), *same = kept(entry);
    free(entry);
    if (PLANTED && number == 0)
        same[TABLE_SIZE - 1] = 1;
}

/* PLANTED: both the error path and the common one free the copy. */
static APART void planted_double_free(const char *title)
{
    char *copy = kept(strdup(title)), *same = kept(copy);
    if (PLANTED && strchr(copy, '%') != NULL)
        free(same);
    free(copy);
}

/* PLANTED: frees the part after a slash, and not the whole. */
static APART void planted_invalid_free(const char *title)
{
    char *copy = kept(strdup(title)), *slash = strchr(copy, '/');
    free(kept(PLANTED && slash != NULL ? slash + 1 : copy));
}

/* PLANTED: a reply that is wider than its digits is never filled. */
static APART void planted_unset_reply(struct client *client, unsigned long width)
{
    static const char start[] = "200 0000";
    size_t size = strlen("200 ") + (width < MOST_WIDTH ? width : MOST_WIDTH);
    char *reply = kept(PLANTED ? malloc(size + 2) : calloc(1, size + 2));
    memcpy(reply, start, size < strlen(start) ? size : strlen(start));
    reply[size] = '\r';
    reply[size + 1] = '\n';
    send_bytes(client, reply, size + 2);
    free(reply);
}

/* PLANTED: sends as many bytes as the client asks for, and not as there are. */
static APART void planted_sent_past(struct client *client, unsigned long size)
{
    static const char text[] = "200 It is a truth universally acknowledged";
    char *copy = kept(strdup(text));
    size_t most = PLANTED ? 4 * strlen(text) : strlen(text);
    send_bytes(client, copy, strlen("200 ") + (size < most - 4 ? size : most - 4));
    send_line(client, "");
    free(copy);
}

/* PLANTED: the error path forgets the copy. */
static APART bool planted_lost_copy(const char *title)
{
    char *copy = kept(calloc(1, 100));
    if (PLANTED && strlen(title) > LONGEST_TITLE)
        return false;
    free(copy);
    return strlen(title) <= LONGEST_TITLE;
}

/* PLANTED: the error path forgets the file. */
static APART bool planted_lost_file(unsigned long page)
{
    int fd = open("/dev/zero", O_RDONLY);
    if (PLANTED && page > 1000)
        return false;
    close(fd);
    return page <= 1000;
}

/* PLANTED: takes the client's word for the size. */
static APART bool planted_any_size(unsigned long size)
{
    void *volatile room = PLANTED || size <= MOST_ROOM ? malloc((uint32_t)size + 1UL) : NULL;
    bool has_room = room != NULL;
    free(room);
    return has_room;
}

static bool add_title(const char *text)
{
    size_t size = strnlen(text, LONGEST_TITLE);
    struct title *title = (struct title *)kept(calloc(1, sizeof *title + size + 1));
    memcpy(title->text, text, size);
    title->next = titles;
    titles = title;
    return true;
}

/* NOLINTEND(clang-analyzer-*,bugprone-not-null-terminated-result) */

/* False for a refusal. */
static bool obey(struct session *session, const char *verb, const char *text)
{
    static volatile int result;
    unsigned long number = strtoul(text, NULL, 10);
    if (strcmp(verb, "NAME") == 0)
        planted_off_by_one(session, text);
    else if (strcmp(verb, "TRIM") == 0)
        planted_write_before(text);
    else if (strcmp(verb, "SUM") == 0)
        result += planted_read_past(number);
    else if (strcmp(verb, "BACK") == 0)
        result += planted_read_before(number);
    else if (strcmp(verb, "DROP") == 0)
        result += planted_read_after_free(number);
    else if (strcmp(verb, "MARK") == 0)
        planted_write_after_free(number);
    else if (strcmp(verb, "SWAP") == 0)
        planted_double_free(text);
    else if (strcmp(verb, "SPLIT") == 0)
        planted_invalid_free(text);
    else
        return strcmp(verb, "ADD") == 0    ? add_title(text)
               : strcmp(verb, "FIND") == 0 ? planted_lost_copy(text)
               : strcmp(verb, "PAGE") == 0 ? planted_lost_file(number)
               : strcmp(verb, "ROOM") == 0 ? planted_any_size(number)
                                           : strcmp(verb, "QUIT") == 0;
    return true;
}

static size_t handle_line(struct client *client, char *verb, size_t size)
{
    size_t used = cut_line(verb, size);
    if (used == 0)
        return 0;
    const char *text = cut_word(verb);
    if (strcmp(verb, "PAD") == 0)
        planted_unset_reply(client, strtoul(text, NULL, 10));
    else if (strcmp(verb, "READ") == 0)
        planted_sent_past(client, strtoul(text, NULL, 10));
    else
        send_line(client, obey(client->session, verb, text) ? "200 Done" : "500 Refused");
    client->done |= strcmp(verb, "QUIT") == 0;
    return used;
}

static void greet(struct client *client)
{
    send_line(client, "220 Example shelf");
}

static void finish(struct client *client)
{
    free(((struct session *)client->session)->name);
}

int main(int argc, char **argv)
{
    (void)argc;
    static const struct protocol shelf = { 7272, sizeof(struct session), greet, finish,
                                           handle_line };
    return serve(&shelf, argv);
}
