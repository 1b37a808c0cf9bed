/* Finds values that a reply hands out and later requests repeat.
 *
 * Each reply makes offers: its words, or its runs of bytes. The live server settles whether an
 * offer changes from one session to the next; without it, one that looks random is believed. Where
 * the input has no replies, its requests hold a stale value, which is known by its looks. */
#include "learn/study.h"

#include <ctype.h>

enum {
    REPLY_REACH = 1024, /* bytes of a reply that may hold a token */
    REQUEST_REACH = 1024,
    LOOK_AHEAD = 64,   /* requests in which a token must first come back */
    MOST_OFFERS = 256, /* weighed for one dialogue */
    LONGEST_MARK = 24,
    LEAST_RANDOM = 4,
    LEAST_SIZED = 8, /* smaller sizes are too common as bytes */
    MOST_BINARY = 64,
};

enum change { CHANGE_UNKNOWN, CHANGE_NONE, CHANGE_SEEN };

struct search {
    struct nm_study *study;
    struct nm_dialogue *dialogue;
    size_t source; /* the exchange whose reply is being read */
    size_t offers;
    bool by_label; /* in the first pass, which only matches stale values by their labels */
};

static struct nm_span request_at(const struct search *search, size_t index)
{
    return nm_span_slice(search->dialogue->exchanges.items[index].request.bytes, 0, REQUEST_REACH);
}

/* Names and prose seldom switch between letters of either case and digits. */
static bool text_looks_random(struct nm_span text)
{
    size_t digits = 0;
    size_t switches = 0;
    for (size_t i = 0; i < text.size; i++) {
        uint8_t byte = text.bytes[i];
        if (byte == '.' || !isgraph(byte))
            return false;
        digits += isdigit(byte) != 0;
        if (i > 0)
            switches += !isdigit(byte) != !isdigit(text.bytes[i - 1]) ||
                        (isupper(byte) && islower(text.bytes[i - 1]));
    }
    return text.size >= 6 && (switches >= 2 || digits * 2 >= text.size);
}

static bool looks_random(struct nm_span bytes)
{
    size_t unusual = 0;
    size_t printable = 0;
    for (size_t i = 0; i < bytes.size; i++) {
        printable += isprint(bytes.bytes[i]) != 0;
        unusual += bytes.bytes[i] > 8 && memchr(bytes.bytes, bytes.bytes[i], i) == NULL;
    }
    if (printable == bytes.size && bytes.size > LEAST_RANDOM)
        return text_looks_random(bytes);
    return bytes.size >= LEAST_RANDOM && unusual * 4 >= bytes.size * 3;
}

/* In text, a value must stand by itself. */
static size_t find_value(struct nm_span bytes, struct nm_span value, bool in_text)
{
    for (size_t from = 0;;) {
        size_t at = nm_span_find(nm_span_slice(bytes, from, SIZE_MAX), value);
        if (at == NM_NOT_FOUND)
            return at;
        at += from;
        size_t end = at + value.size;
        if (!in_text || ((at == 0 || !nm_is_in_word(bytes.bytes[at - 1])) &&
                         (end == bytes.size || !nm_is_in_word(bytes.bytes[end]))))
            return at;
        from = at + 1;
    }
}

static bool is_echo(const struct search *search, struct nm_span value, bool in_text)
{
    size_t first = search->source > LOOK_AHEAD ? search->source - LOOK_AHEAD : 1;
    for (size_t i = first; i <= search->source; i++)
        if (find_value(request_at(search, i), value, in_text) != NM_NOT_FOUND)
            return true;
    return false;
}

static size_t end_of_look_ahead(const struct search *search)
{
    return NM_MIN(search->dialogue->exchanges.count, search->source + 1 + LOOK_AHEAD);
}

static void mark_use(const struct search *search, size_t index,
                     const struct nm_learned_token *token, struct nm_span use)
{
    struct nm_arena *arena = &search->study->arena;
    struct nm_learned_token *kept = NM_NEW(arena, struct nm_learned_token, 1);
    *kept = *token;
    nm_mark(&search->dialogue->exchanges.items[index].marks, arena,
            (struct nm_part){ NM_ROLE_TOKEN, use, .token = kept });
}

static bool is_refuted(const struct search *search, size_t at)
{
    return nm_map_find(&search->study->evidence->no_token_at, at) != NULL;
}

static void mark_uses(struct search *search, const struct nm_learned_token *token,
                      struct nm_span value)
{
    bool in_text = nm_study_is_text(search->study, NM_FROM_CLIENT);
    search->offers++;
    if (is_echo(search, value, in_text))
        return;
    bool came_back = false;
    for (size_t i = search->source + 1; i < search->dialogue->exchanges.count; i++) {
        if (!came_back && i == end_of_look_ahead(search))
            return;
        struct nm_span request = request_at(search, i);
        size_t at = find_value(request, value, in_text);
        if (at == NM_NOT_FOUND || is_refuted(search, at))
            continue;
        came_back = true;
        mark_use(search, i, token, nm_span_slice(request, at, value.size));
    }
}

/* As a description's between() would. */
static struct nm_span between(struct nm_span text, const struct nm_learned_token *token)
{
    size_t at = token->before.size == 0 ? 0 : nm_span_find(text, token->before);
    if (at == NM_NOT_FOUND)
        return NM_SPAN("");
    text = nm_span_slice(text, at + token->before.size, SIZE_MAX);
    return token->after.size == 0 ? text : nm_span_slice(text, 0, nm_span_find(text, token->after));
}

/* The mark before it is the word that precedes it, or as much more as makes it the first. */
static bool locate_in_text(struct nm_span reply, struct nm_span value,
                           struct nm_learned_token *token)
{
    size_t at = (size_t)(value.bytes - reply.bytes);
    token->after = nm_span_slice(reply, at + value.size, 1);
    size_t start = at;
    do {
        while (start > 0 && !nm_is_in_word(reply.bytes[start - 1]))
            start--;
        while (start > 0 && nm_is_in_word(reply.bytes[start - 1]))
            start--;
        token->before = nm_span_slice(reply, start, at - start);
        if (between(reply, token).bytes == value.bytes)
            return between(reply, token).size == value.size;
    } while (start > 0 && at - start < LONGEST_MARK);
    return false;
}

static enum change text_change(const struct nm_learned_token *token, struct nm_span value)
{
    enum change change = CHANGE_UNKNOWN;
    for (size_t i = token->source->reply.size > 0 ? 0 : 1; i < NM_REPLAYS_KEPT; i++) {
        struct nm_span other = between(token->source->again[i], token);
        if (other.size > 0 && !nm_span_equal(other, value))
            return CHANGE_SEEN;
        if (other.size > 0)
            change = CHANGE_NONE;
    }
    return change;
}

/* What follows the same label in a later request, or else a random word of about the same size. */
static struct nm_span stale_word(const struct search *search, const struct nm_learned_token *token,
                                 struct nm_span fresh)
{
    for (size_t i = search->source + 1; i < end_of_look_ahead(search); i++) {
        struct nm_span rest = request_at(search, i);
        const struct nm_parts *marks = &search->dialogue->exchanges.items[i].marks;
        for (struct nm_span word; nm_take_word(&rest, &word);) {
            struct nm_span lead = request_at(search, i);
            lead.size = (size_t)(word.bytes - lead.bytes);
            bool same_label = token->before.size > 3 && nm_span_ends_with(lead, token->before);
            bool same_looks = word.size + 1 >= fresh.size && word.size <= fresh.size + 1 &&
                              text_looks_random(word);
            if ((search->by_label ? same_label : same_looks) && !nm_is_marked(marks, word))
                return word;
        }
    }
    return NM_SPAN("");
}

static void weigh_word(struct search *search, struct nm_span reply, struct nm_span word)
{
    struct nm_learned_token token = { &search->dialogue->exchanges.items[search->source], true };
    if (!locate_in_text(reply, word, &token))
        return;
    enum change change = text_change(&token, word);
    if (token.source->reply.size == 0) {
        if (change != CHANGE_SEEN || word.size < LEAST_RANDOM)
            return;
        word = stale_word(search, &token, word);
    } else if (change == CHANGE_NONE || (change == CHANGE_UNKNOWN && !text_looks_random(word))) {
        return;
    }
    if (word.size > 0)
        mark_uses(search, &token, word);
}

static void weigh_text(struct search *search, struct nm_span reply)
{
    struct nm_span rest = nm_span_slice(reply, 0, REPLY_REACH);
    for (struct nm_span word; nm_take_word(&rest, &word) && search->offers < MOST_OFFERS;) {
        /* Base64 has two more signs than a word, and is tried whole first. */
        struct nm_span wide = word;
        while (wide.size < word.size + rest.size &&
               (nm_is_in_word(wide.bytes[wide.size]) || wide.bytes[wide.size] == '/' ||
                wide.bytes[wide.size] == '='))
            wide.size++;
        if (wide.size > word.size && wide.size >= 16 && !nm_is_label(reply, word))
            weigh_word(search, reply, wide);
        weigh_word(search, reply, word);
    }
}

/* The random-looking run of this size that most of the later requests hold. */
static struct nm_span stale_bytes(const struct search *search, size_t size)
{
    struct nm_span best = NM_SPAN("");
    size_t best_score = 0;
    size_t end = NM_MIN(end_of_look_ahead(search), search->source + 9);
    for (size_t i = search->source + 1; i < NM_MIN(end, search->source + 3); i++) {
        struct nm_span request = nm_span_slice(request_at(search, i), 0, MOST_BINARY + size);
        for (size_t at = 0; at + size <= request.size; at++) {
            struct nm_span window = nm_span_slice(request, at, size);
            if (!looks_random(window) || (nm_is_text(window) && !text_looks_random(window)) ||
                nm_is_marked(&search->dialogue->exchanges.items[i].marks, window))
                continue;
            size_t score = 0;
            for (size_t later = i; later < end; later++)
                score += nm_span_find(request_at(search, later), window) != NM_NOT_FOUND ? 256 : 0;
            for (size_t b = 0; b < size; b++)
                score += window.bytes[b] >= 32;
            if (score > best_score) {
                best = window;
                best_score = score;
            }
        }
    }
    return best;
}

/* A seed from a server with a fixed generator holds a token that does not look random. One that
 * follows its own size is known by that: the next request has the same size in just one new place.
 */
static size_t stale_after_size(const struct search *search, size_t size)
{
    struct nm_span asked = request_at(search, search->source);
    struct nm_span next = request_at(search, search->source + 1);
    size_t found = NM_NOT_FOUND;
    for (size_t at = 0; at + size < next.size; at++) {
        if (next.bytes[at] != size || (at < asked.size && asked.bytes[at] == size))
            continue;
        if (found != NM_NOT_FOUND)
            return NM_NOT_FOUND;
        found = at + 1;
        at += size;
    }
    return found;
}

static void offer_bytes(struct search *search, struct nm_span reply, size_t at, size_t size)
{
    struct nm_learned_token token = { &search->dialogue->exchanges.items[search->source],
                                      .offset = at, .size = size };
    bool follows_its_size = size >= LEAST_SIZED && at > 0 && reply.bytes[at - 1] == size;
    size_t use = token.source->reply.size == 0 && follows_its_size ? stale_after_size(search, size)
                                                                   : NM_NOT_FOUND;
    if (use != NM_NOT_FOUND && !is_refuted(search, use)) {
        size_t next = search->source + 1;
        search->offers++;
        mark_use(search, next, &token, nm_span_slice(request_at(search, next), use, size));
        return;
    }
    struct nm_span value =
        token.source->reply.size > 0 ? nm_span_slice(reply, at, size) : stale_bytes(search, size);
    if (value.size > 0)
        mark_uses(search, &token, value);
}

/* Marks the bytes in which replies of the same size differ. False when there is no such reply. */
static bool find_changes(const struct search *search, struct nm_span reply, bool *changes)
{
    const struct nm_exchange *source = &search->dialogue->exchanges.items[search->source];
    bool compared = false;
    for (size_t i = source->reply.size > 0 ? 0 : 1; i < NM_REPLAYS_KEPT; i++) {
        struct nm_span other = nm_last_reply(search->study, source->again[i]);
        if (other.size != reply.size)
            continue;
        compared = true;
        for (size_t at = 0; at < NM_MIN(reply.size, REPLY_REACH); at++)
            changes[at] |= other.bytes[at] != reply.bytes[at];
    }
    return compared;
}

/* How many bytes from the start of `rest` a later request repeats, outside its known parts. */
static size_t repeated_size(const struct search *search, struct nm_span rest)
{
    struct nm_span start = nm_span_slice(rest, 0, LEAST_RANDOM);
    for (size_t i = search->source + 1; i < end_of_look_ahead(search); i++) {
        struct nm_span request = request_at(search, i);
        const struct nm_parts *marks = &search->dialogue->exchanges.items[i].marks;
        size_t at = nm_span_find(request, start);
        size_t size = 0;
        while (at != NM_NOT_FOUND && at + size < request.size &&
               size < NM_MIN(rest.size, MOST_BINARY) &&
               request.bytes[at + size] == rest.bytes[size] &&
               !nm_is_marked(marks, nm_span_slice(request, at + size, 1)))
            size++;
        if (size >= LEAST_RANDOM)
            return size;
    }
    return 0;
}

static void weigh_repeats(struct search *search, struct nm_span reply)
{
    for (size_t at = 0; at + LEAST_RANDOM <= NM_MIN(reply.size, 2 * MOST_BINARY); at++) {
        size_t size = repeated_size(search, nm_span_slice(reply, at, SIZE_MAX));
        /* Small numbers before a token match too, and are no part of it. */
        if (size == 0 || (size > LEAST_RANDOM && size % 4 != 0 && reply.bytes[at] < 32))
            continue;
        struct nm_span value = nm_span_slice(reply, at, size);
        if (!looks_random(value))
            continue;
        offer_bytes(search, reply, at, size);
        at += size - 1;
    }
}

static void weigh_binary(struct search *search, struct nm_span reply)
{
    bool changes[REPLY_REACH + 2] = { false };
    if (!find_changes(search, reply, changes)) {
        if (search->dialogue->exchanges.items[search->source].reply.size > 0)
            weigh_repeats(search, reply);
        return;
    }
    for (size_t at = 0; at < REPLY_REACH && search->offers < MOST_OFFERS; at++) {
        if (!changes[at])
            continue;
        size_t end = at;
        while (changes[end] || changes[end + 1]) /* one byte may be equal by chance */
            end++;
        /* A number that the server counts up changes only in its lowest byte. */
        size_t start = at;
        while (end - at == 1 && end - start < 4 && start > 0 && reply.bytes[start - 1] == 0)
            start--;
        while (start == at && end - at < 4 && end < reply.size && reply.bytes[end] == 0 &&
               !changes[at + 1])
            end++;
        /* Two tokens may lie side by side, or one beside a time. */
        size_t used = repeated_size(search, nm_span_slice(reply, start, end - start));
        if (end - start >= 2)
            offer_bytes(search, reply, start, used > 0 ? used : end - start);
        at = used > 0 ? start + used - 1 : end;
        if (used == 0 && end - start > LEAST_RANDOM && search->dialogue->has_replies)
            at = start;
    }
}

static void search_dialogue(struct search search)
{
    for (; search.source + 1 < search.dialogue->exchanges.count && search.offers < MOST_OFFERS;
         search.source++) {
        const struct nm_exchange *source = &search.dialogue->exchanges.items[search.source];
        /* A client repeats only what it has been told. Where the live server speaks sooner than
         * the recorded one did, what it says was not there for the recorded client to copy. */
        if (search.dialogue->has_replies && (search.by_label || source->reply.size == 0))
            continue;
        if (nm_study_is_text(search.study, NM_FROM_SERVER))
            weigh_text(&search, nm_best_reply(source));
        else if (!search.by_label)
            weigh_binary(&search, nm_last_reply(search.study, nm_best_reply(source)));
    }
}

void nm_study_tokens(struct nm_study *study)
{
    /* Labels first: an earlier word that changes too, such as a port, may have the same looks. */
    for (size_t d = 0; d < study->dialogues.count; d++) {
        search_dialogue((struct search){ study, &study->dialogues.items[d], .by_label = true });
        search_dialogue((struct search){ study, &study->dialogues.items[d] });
    }
}
