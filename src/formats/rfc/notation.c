#include "formats/rfc/notation.h"

#include "formats/rfc/reader.h"

#include <ctype.h>
#include <strings.h>

enum {
    MAX_NAME_SIZE = 64,
    MAX_NESTING = 32,
    MAX_BODY_SIZE = 16 << 10, /* four times a rule that fills a page */
    MAX_GROWTH = 16, /* a "#" list holds its element twice, so nested ones double at each level */
    FREE_GROWTH = 256,
};

struct translator {
    struct nm_span text;
    size_t at;
    bool is_bnf, failed;
    unsigned nesting;
    struct nm_buffer out;
    struct nm_rfc_body body;
    struct nm_arena *arena;
};

static bool is_name_byte(int byte)
{
    return isalnum(byte) || byte == '-' || byte == '_';
}

const char *nm_rfc_rule_name(struct nm_span text, struct nm_arena *arena)
{
    if (!isalpha(nm_rfc_byte(text, 0)) || text.size > MAX_NAME_SIZE)
        return NULL;
    char *name = (char *)nm_arena_text(arena, text);
    for (size_t i = 0; i < text.size; i++) {
        if (name[i] == ' ')
            name[i] = '-';
        if (!is_name_byte(text.bytes[i]) && text.bytes[i] != ' ')
            return NULL;
    }
    return name;
}

/* The next byte that is no blank, or 0. RFC 2326 has a stray backslash before each "#". */
static int peek(struct translator *t)
{
    while (isspace(nm_rfc_byte(t->text, t->at)) ||
           (nm_rfc_byte(t->text, t->at) == '\\' && nm_rfc_byte(t->text, t->at + 1) == '#'))
        t->at++;
    return nm_rfc_byte(t->text, t->at);
}

static struct nm_span take_while(struct translator *t, bool (*suits)(int))
{
    size_t start = t->at;
    while (suits(nm_rfc_byte(t->text, t->at)))
        t->at++;
    return nm_span_slice(t->text, start, t->at - start);
}

static bool is_digit(int byte)
{
    return isdigit(byte);
}

static bool is_value_byte(int byte)
{
    return isalnum(byte) || byte == '-' || byte == '.';
}

/* What lies between the opener here and the closer. */
static struct nm_span take_enclosed(struct translator *t, const char *closer)
{
    struct nm_span rest = nm_span_slice(t->text, t->at + 1, SIZE_MAX);
    size_t size = nm_span_find(rest, nm_span_of_text(closer));
    t->failed |= size == NM_NOT_FOUND;
    t->at = t->failed ? t->text.size : t->at + size + 2;
    return nm_span_slice(rest, 0, t->failed ? 0 : size);
}

static void add_name(struct translator *t, const char *name)
{
    t->failed |= name == NULL;
    if (name == NULL)
        return;
    nm_buffer_add_text(&t->out, name);
    NM_ARENA_PUSH(t->arena, t->body.mentions, name);
}

static void add_string(struct translator *t, struct nm_span string)
{
    for (size_t i = 0; i < string.size; i++)
        t->failed |= !isprint(string.bytes[i]);
    nm_buffer_printf(&t->out, "\"%.*s\"", (int)string.size, (const char *)string.bytes);
    t->body.has_terminal = true;
}

static bool take_quote_mark(struct translator *t)
{
    struct nm_span next = nm_span_slice(t->text, t->at, 3);
    if (!nm_span_equal(next, NM_SPAN("<\">")) && !nm_span_equal(next, NM_SPAN("\"\"\"")))
        return false;
    t->at += next.size;
    t->body.has_terminal = true;
    nm_buffer_add_text(&t->out, "DQUOTE");
    return true;
}

/* A name, or words, which may hold brackets of their own: <any TEXT except <">>. */
static void add_bracketed(struct translator *t, bool is_repeated)
{
    size_t start = ++t->at;
    bool quoted = false;
    for (size_t open = 1; open > 0 && !t->failed; t->at++) {
        int byte = nm_rfc_byte(t->text, t->at);
        t->failed |= byte == 0;
        quoted = t->text.bytes[t->at - 1] == '"' && nm_rfc_byte(t->text, t->at + 1) == '"';
        open += byte == '<' && !quoted;
        open -= byte == '>' && !quoted;
    }
    struct nm_span inside = nm_span_slice(t->text, start, t->at - start - 1);
    const char *name = nm_rfc_rule_name(inside, t->arena);
    if (name != NULL && (t->is_bnf || !nm_rfc_holds(inside, " "))) {
        add_name(t, name);
        return;
    }
    nm_buffer_add_text(&t->out, is_repeated ? "VCHAR" : NM_RFC_STAND_IN);
    t->body.has_words = true;
}

/* BNF leaves its terminals bare, and so is told from words only by their case. */
static void add_bare_terminal(struct translator *t)
{
    struct nm_span word = take_while(t, is_name_byte);
    if (word.size == 0)
        word = nm_span_slice(t->text, t->at++, 1);
    t->body.is_only_words |= word.size > 1 && islower(word.bytes[word.size - 1]);
    add_string(t, word);
}

static void add_alternatives(struct translator *t);

static void add_group(struct translator *t, int closer)
{
    nm_buffer_add_byte(&t->out, t->text.bytes[t->at++]);
    t->failed |= ++t->nesting > MAX_NESTING;
    add_alternatives(t);
    t->nesting--;
    t->failed |= peek(t) != closer;
    t->at++;
    nm_buffer_add_byte(&t->out, (uint8_t)closer);
}

static void add_element(struct translator *t, bool is_repeated)
{
    int next = peek(t);
    if (take_quote_mark(t))
        return;
    if (next == '"') {
        add_string(t, take_enclosed(t, "\""));
    } else if (next == '<') {
        add_bracketed(t, is_repeated);
    } else if (next == '(' || next == '[') {
        add_group(t, next == '(' ? ')' : ']');
    } else if (t->is_bnf && next != 0) {
        add_bare_terminal(t);
    } else if (next == '%') {
        t->at++;
        t->body.has_terminal = true;
        nm_buffer_add_byte(&t->out, '%');
        nm_buffer_add(&t->out, take_while(t, is_value_byte));
        if (nm_rfc_byte(t->text, t->at) == '"' && strchr("sSiI", t->text.bytes[t->at - 1]) != NULL)
            add_string(t, take_enclosed(t, "\""));
    } else {
        add_name(t, nm_rfc_rule_name(take_while(t, is_name_byte), t->arena));
        /* That is a function in a formula. */
        t->failed |= nm_rfc_byte(t->text, t->at) == '(';
    }
}

/* "n#m element" is a list parted by commas. */
static void add_list(struct translator *t, struct nm_span least, struct nm_span most)
{
    uint64_t fewest = 0, count = 0;
    nm_span_to_number(least, 10, &fewest);
    nm_buffer_add_byte(&t->out, fewest == 0 ? '[' : '(');
    size_t start = t->out.size;
    add_element(t, false);
    const char *element =
        nm_arena_text(t->arena, nm_span_slice(nm_buffer_span(&t->out), start, SIZE_MAX));
    nm_buffer_add_byte(&t->out, ' ');
    if (fewest > 1)
        nm_buffer_printf(&t->out, "%ju", (uintmax_t)fewest - 1);
    nm_buffer_add_byte(&t->out, '*');
    if (nm_span_to_number(most, 10, &count))
        nm_buffer_printf(&t->out, "%ju", (uintmax_t)count - 1);
    t->failed |= t->out.size > FREE_GROWTH + MAX_GROWTH * t->text.size;
    nm_buffer_printf(&t->out, "(*WSP \",\" *WSP %s)%c", t->failed ? "" : element,
                     fewest == 0 ? ']' : ')');
}

static void add_repetition(struct translator *t)
{
    size_t start = t->at;
    struct nm_span least = t->is_bnf ? NM_SPAN("") : take_while(t, is_digit), most = NM_SPAN("");
    int mark = t->is_bnf ? 0 : peek(t);
    if (mark == '*' || mark == '#') {
        t->at++;
        most = take_while(t, is_digit);
        t->body.has_terminal = true;
    }
    if (mark == '#') {
        add_list(t, least, most);
        return;
    }
    /* RFC 5234 writes words that stand for nothing as 0<words>. */
    bool is_repeated = t->at > start;
    t->body.has_terminal |= least.size > 0 && !isspace(t->text.bytes[t->at - 1]);
    nm_buffer_add(&t->out, least);
    nm_buffer_add_text(&t->out, mark == '*' ? "*" : "");
    nm_buffer_add(&t->out, most);
    add_element(t, is_repeated);
}

static bool is_bar(const struct translator *t, int byte)
{
    return byte == '|' || (byte == '/' && !t->is_bnf);
}

static void add_sequence(struct translator *t)
{
    for (size_t count = 0; !t->failed; count++) {
        int next = peek(t);
        if (next == 0 || next == ')' || next == ']' || is_bar(t, next)) {
            t->failed |= count == 0;
            return;
        }
        nm_buffer_add_text(&t->out, count > 0 ? " " : "");
        add_repetition(t);
    }
}

static void add_alternatives(struct translator *t)
{
    for (add_sequence(t); !t->failed && is_bar(t, peek(t)); add_sequence(t)) {
        t->at++;
        nm_buffer_add_text(&t->out, " / ");
    }
}

/* BNF repeats by recursion, which a description follows only a few levels deep. So
 * "a = x / y a / a z" becomes "a = *(y) (x) *(z)". */
enum { BEFORE, BASE, AFTER, PLACES };

static void sort_alternative(struct nm_span alternative, const char *name,
                             struct nm_buffer places[PLACES])
{
    size_t size = strlen(name), place = BASE;
    if (alternative.size > size + 1) {
        size_t rest = alternative.size - size - 1;
        const char *text = (const char *)alternative.bytes;
        if (text[size] == ' ' && strncasecmp(text, name, size) == 0)
            place = AFTER;
        else if (text[rest] == ' ' && strncasecmp(text + rest + 1, name, size) == 0)
            place = BEFORE;
        if (place != BASE)
            alternative = nm_span_slice(alternative, place == AFTER ? size + 1 : 0, rest);
    }
    nm_buffer_add_text(&places[place], places[place].size > 0 ? " / " : "");
    nm_buffer_add(&places[place], alternative);
}

static const char *join_places(struct nm_buffer places[PLACES], struct nm_arena *arena)
{
    struct nm_buffer joined = { 0 };
    for (size_t place = 0; place < PLACES; place++)
        if (places[place].size > 0)
            nm_buffer_printf(&joined, "%s%s(%s)", joined.size > 0 ? " " : "",
                             place == BASE ? "" : "*", nm_buffer_text(&places[place]));
    const char *text = nm_arena_text(arena, nm_buffer_span(&joined));
    nm_buffer_free(&joined);
    return text;
}

static const char *translate_top(struct translator *t, const char *name)
{
    struct nm_buffer places[PLACES] = { 0 };
    for (bool more = true; more && !t->failed; t->at += more) {
        size_t start = t->out.size;
        add_sequence(t);
        sort_alternative(nm_span_slice(nm_buffer_span(&t->out), start, SIZE_MAX), name, places);
        more = is_bar(t, peek(t));
        nm_buffer_add_text(&t->out, more ? " / " : "");
    }
    bool repeats = places[BASE].size > 0 && places[BEFORE].size + places[AFTER].size > 0;
    const char *abnf =
        repeats ? join_places(places, t->arena) : nm_arena_text(t->arena, nm_buffer_span(&t->out));
    for (size_t place = 0; place < PLACES; place++)
        nm_buffer_free(&places[place]);
    return t->failed || t->at < t->text.size ? NULL : abnf;
}

struct nm_rfc_body nm_rfc_translate(const char *name, struct nm_span text, bool is_bnf,
                                    struct nm_arena *arena)
{
    if (text.size > MAX_BODY_SIZE)
        return (struct nm_rfc_body){ 0 };
    struct translator t = { .text = text, .is_bnf = is_bnf, .arena = arena };
    t.body.abnf = translate_top(&t, name);
    nm_buffer_free(&t.out);
    bool is_stand_in =
        t.body.has_words && t.body.abnf != NULL && (strcmp(t.body.abnf, NM_RFC_STAND_IN) == 0);
    if (t.body.is_only_words || is_stand_in)
        return (struct nm_rfc_body){ NM_RFC_STAND_IN, .has_words = true, .is_only_words = true };
    return t.body;
}
