#include "fuzz/harness.h"
#include "mutate/words.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct nm_words words = { 0 };
    struct nm_error err = { 0 };
    if (nm_words_parse(&words, "words", nm_span_of(data, size), &err) != NM_OK && !err.text[0])
        abort();
    nm_words_free(&words);
    return 0;
}
