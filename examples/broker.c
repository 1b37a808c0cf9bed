/* A message broker. No client hears its own messages, so its faults need two clients at once.
 *
 *     HELLO name    SUB topic    PUB topic text    ASK topic text    ANSWER text    BYE
 *
 * ASK goes to one subscriber, whose ANSWER goes back to the client that asked. */
#include "service.h"

#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>
#include <sys/socket.h>

enum { MOST_MEMBERS = 64, NAME_SIZE = 32, TEXT_SIZE = 96 };

struct member {
    struct client *client; /* NULL while the place is free */
    char name[NAME_SIZE], topic[NAME_SIZE];
    struct member *asker; /* who waits for its answer */
};

struct session {
    struct member *member;
};

static struct member members[MOST_MEMBERS];
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

/* A client that does not read loses messages, and holds up nobody. */
static void push(int fd, const char *kind, const char *from, const char *text)
{
    char line[2 * TEXT_SIZE];
    int size = snprintf(line, sizeof line, "%s %s %.*s\r\n", kind, from, TEXT_SIZE, text);
    send(fd, line, (size_t)size, MSG_NOSIGNAL | MSG_DONTWAIT);
}

static void planted_long_delivery(const char *text)
{
    static volatile char *latest;
    if (latest == NULL)
        latest = fenced_buffer(TEXT_SIZE);
    for (size_t i = 0; text[i] != '\0' && (PLANTED || i < TEXT_SIZE); i++)
        latest[i] = text[i];
}

static void planted_answer_to_nobody(const struct member *from, const char *text)
{
    push(from->asker->client->fd, "130 answer", from->name, text);
}

static bool hears(const struct member *member, const struct member *from, const char *topic)
{
    return member->client != NULL && member != from && strcmp(member->topic, topic) == 0;
}

static const char *publish(struct member *me, char *topic)
{
    const char *text = cut_word(topic);
    if (*topic == '\0')
        return "501 which topic?";
    for (struct member *member = members; member < members + MOST_MEMBERS; member++) {
        if (hears(member, me, topic)) {
            planted_long_delivery(text);
            push(member->client->fd, "110 message", me->name, text);
        }
    }
    return "250 published";
}

static const char *ask(struct member *me, char *topic)
{
    const char *text = cut_word(topic);
    if (*topic == '\0')
        return "501 which topic?";
    for (struct member *member = members; member < members + MOST_MEMBERS; member++) {
        if (hears(member, me, topic)) {
            member->asker = me;
            push(member->client->fd, "120 question", me->name, text);
            break;
        }
    }
    return "250 asked";
}

static const char *answer(struct member *me, const char *text)
{
    if (me->asker != NULL)
        planted_answer_to_nobody(me, text);
    me->asker = NULL;
    return "250 answered";
}

static const char *subscribe(struct member *me, const char *topic)
{
    if (*topic == '\0' || strlen(topic) >= NAME_SIZE)
        return "501 which topic?";
    snprintf(me->topic, sizeof me->topic, "%s", topic);
    return "250 subscribed";
}

static const char *admit(struct client *client, const char *name)
{
    if (*name == '\0' || strlen(name) >= NAME_SIZE)
        return "501 which name?";
    for (struct member *member = members; member < members + MOST_MEMBERS; member++) {
        if (member->client == NULL) {
            *member = (struct member){ client };
            snprintf(member->name, sizeof member->name, "%s", name);
            ((struct session *)client->session)->member = member;
            return "250 welcome";
        }
    }
    return "421 full";
}

static void withdraw_questions(const struct member *me)
{
    for (struct member *member = members; member < members + MOST_MEMBERS; member++)
        if (member->asker == me)
            member->asker = NULL;
}

static const char *obey(struct client *client, const char *verb, char *rest)
{
    struct member *me = ((struct session *)client->session)->member;
    if (strcasecmp(verb, "BYE") == 0) {
        withdraw_questions(me);
        client->done = true;
        return "221 bye";
    }
    if (me == NULL)
        return strcasecmp(verb, "HELLO") == 0 ? admit(client, rest) : "503 say HELLO first";
    if (strcasecmp(verb, "SUB") == 0)
        return subscribe(me, rest);
    if (strcasecmp(verb, "PUB") == 0)
        return publish(me, rest);
    if (strcasecmp(verb, "ASK") == 0)
        return ask(me, rest);
    return strcasecmp(verb, "ANSWER") == 0 ? answer(me, rest) : "500 what?";
}

static size_t handle(struct client *client, char *input, size_t size)
{
    size_t used = cut_line(input, size);
    if (used == 0)
        return 0;
    char *rest = cut_word(input);
    pthread_mutex_lock(&lock);
    const char *reply = obey(client, input, rest);
    pthread_mutex_unlock(&lock);
    send_line(client, reply);
    return used;
}

static void greet(struct client *client)
{
    send_line(client, "220 broker");
}

static void finish(struct client *client)
{
    struct member *me = ((struct session *)client->session)->member;
    if (me == NULL)
        return;
    pthread_mutex_lock(&lock);
    /* The planted fault: only a client that says BYE takes its questions along. */
    if (!PLANTED)
        withdraw_questions(me);
    me->client = NULL;
    pthread_mutex_unlock(&lock);
}

int main(int argc, char **argv)
{
    static const struct protocol broker = { 7878,   sizeof(struct session), greet, finish, handle,
                                            "epoll" };
    (void)argc;
    return serve(&broker, argv);
}
