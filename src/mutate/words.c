#include "mutate/words.h"

#include "base/cursor.h"
#include "base/file.h"
#include "base/log.h"
#include "base/text.h"

/* A file of another kind would fill the screen. */
enum { MAX_WARNINGS = 5 };

void nm_words_free(struct nm_words *words)
{
    free(words->list.items);
    nm_map_free(&words->seen);
    nm_arena_free(&words->arena);
    *words = (struct nm_words){ 0 };
}

bool nm_words_add(struct nm_words *words, struct nm_span word)
{
    if (word.size == 0 || word.size > NM_MAX_WORD_SIZE || words->list.count >= NM_MAX_WORDS ||
        !nm_map_add(&words->seen, nm_span_hash(word, 0)))
        return false;
    NM_PUSH(words->list, nm_arena_copy(&words->arena, word));
    return true;
}

struct nm_span nm_words_pick(const struct nm_words *words, struct nm_rng *rng)
{
    if (words->list.count == 0)
        return (struct nm_span){ 0 };
    return words->list.items[nm_rng_below(rng, words->list.count)];
}

/* Gives what is wrong with the line, or NULL. */
static const char *parse_line(struct nm_words *words, struct nm_span line, struct nm_buffer *word)
{
    size_t quote = nm_span_find(line, NM_SPAN("\""));
    if (quote == NM_NOT_FOUND || quote + 1 == line.size || !nm_span_ends_with(line, NM_SPAN("\"")))
        return "expected \"word\" or name=\"word\"";
    size_t bad_at;
    nm_buffer_clear(word);
    if (!nm_text_unescape(word, nm_span_slice(line, quote + 1, line.size - quote - 2), &bad_at))
        return "a bad escape; write \\\\, \\\" or \\xHH";
    if (word->size > NM_MAX_WORD_SIZE)
        return "a word may have 4096 bytes at most";
    nm_words_add(words, nm_buffer_span(word));
    return NULL;
}

enum nm_status nm_words_parse(struct nm_words *words, const char *path, struct nm_span text,
                              struct nm_error *err)
{
    if (nm_span_starts_with(text, NM_SPAN("\xff\xfe")) ||
        nm_span_starts_with(text, NM_SPAN("\xfe\xff")))
        return nm_fail(err, NM_BAD_INPUT, "%s: this is UTF-16; save it as UTF-8", path);
    struct nm_cursor cursor = nm_cursor_over(nm_span_skip_bom(text));
    struct nm_buffer word = { 0 };
    size_t skipped = 0, number = 0;
    bool is_full = false;
    for (struct nm_span line; !is_full && nm_cursor_saved_line(&cursor, &line);) {
        number++;
        line = nm_span_trim(line);
        if (line.size == 0 || line.bytes[0] == '#')
            continue;
        is_full = words->list.count >= NM_MAX_WORDS;
        const char *fault = parse_line(words, line, &word);
        if (fault != NULL && skipped++ < MAX_WARNINGS)
            nm_warn("%s:%zu: skipped: %s", path, number, fault);
    }
    nm_buffer_free(&word);
    if (skipped > MAX_WARNINGS)
        nm_warn("%s: %zu lines were skipped in all", path, skipped);
    if (is_full)
        return nm_fail(err, NM_BAD_INPUT, "%s:%zu: there may be %d words at most", path, number,
                       NM_MAX_WORDS);
    return NM_OK;
}

static enum nm_status load_folder(struct nm_words *words, const char *path,
                                  struct nm_buffer *content, struct nm_error *err)
{
    struct nm_names names;
    NM_TRY(nm_folder_list(path, &words->arena, &names, err));
    for (size_t i = 0; i < names.count; i++) {
        nm_buffer_clear(content);
        const char *file = nm_arena_format(&words->arena, "%s/%s", path, names.items[i]);
        NM_TRY(nm_file_read(file, NM_MAX_WORD_SIZE, content, err));
        nm_words_add(words, nm_buffer_span(content));
    }
    return NM_OK;
}

static enum nm_status load_file(struct nm_words *words, const char *path, struct nm_buffer *content,
                                struct nm_error *err)
{
    NM_TRY(nm_file_read(path, NM_MAX_DICTIONARY_SIZE, content, err));
    return nm_words_parse(words, path, nm_buffer_span(content), err);
}

enum nm_status nm_words_load(struct nm_words *words, const char *path, struct nm_error *err)
{
    struct nm_buffer content = { 0 };
    enum nm_status status = nm_path_is_folder(path) ? load_folder(words, path, &content, err)
                                                    : load_file(words, path, &content, err);
    nm_buffer_free(&content);
    return status;
}
