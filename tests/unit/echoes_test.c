#include "base/rng.h"
#include "engine/feedback/echoes.h"
#include "unit/check.h"

#include <stdio.h>

TEST(a_word_that_keeps_coming_back_is_an_echo_wherever_it_stood)
{
    struct nm_echoes echoes = { 0 };
    char name[16], request[64];
    for (int i = 0; i < 20; i++) {
        snprintf(name, sizeof name, "WORD%c", 'A' + i);
        snprintf(request, sizeof request, "say %*sword%c\r\n", i, "", 'a' + i);
        CHECK((nm_echoes_rename(&echoes, name, nm_span_of_text(request)) != NULL) == (i >= 5));
    }
    CHECK(nm_echoes_rename(&echoes, "DENIED", NM_SPAN("say it\r\n")) == NULL);
    nm_echoes_free(&echoes);
}

TEST(a_repeated_byte_is_an_echo_and_the_rest_of_the_class_stays)
{
    struct nm_echoes echoes = { 0 };
    const char *renamed = NULL;
    char name[16];
    for (uint8_t code = 20; code < 40; code++) {
        snprintf(name, sizeof name, "%d/2", code | 0x80);
        renamed = nm_echoes_rename(&echoes, name, nm_span_of((uint8_t[]){ 0, 2, code }, 3));
    }
    assert_string_equal(renamed, "(echo)/2");
    nm_echoes_free(&echoes);
}

TEST(codes_that_a_request_holds_by_chance_are_classes)
{
    struct nm_echoes echoes = { 0 };
    struct nm_rng rng = { 1 };
    uint8_t request[200];
    char name[16];
    for (int code = 0; code < 40; code++) {
        snprintf(name, sizeof name, "%d", code);
        nm_rng_fill(&rng, request, sizeof request);
        CHECK(nm_echoes_rename(&echoes, name, nm_span_of(request, sizeof request)) == NULL);
    }
    nm_echoes_free(&echoes);
}

TEST(a_detail_with_endless_values_is_data)
{
    struct nm_echoes echoes = { 0 };
    char name[16];
    for (int kind = 1; kind <= 2; kind++) {
        for (int value = 0; value < 100; value++) {
            snprintf(name, sizeof name, "%d/%d", kind, value);
            const char *renamed = nm_echoes_rename(&echoes, name, NM_SPAN(""));
            CHECK((renamed != NULL) == (value >= (kind == 1 ? 32 : 4)));
            CHECK(renamed == NULL || strcmp(renamed + 1, "/(data)") == 0);
        }
    }
    nm_echoes_free(&echoes);
}

RUN_TESTS(CASE(a_detail_with_endless_values_is_data),
          CASE(a_word_that_keeps_coming_back_is_an_echo_wherever_it_stood),
          CASE(a_repeated_byte_is_an_echo_and_the_rest_of_the_class_stays),
          CASE(codes_that_a_request_holds_by_chance_are_classes))
