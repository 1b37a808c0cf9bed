#include "crypto/hooks.h"
#include "message/session.h"
#include "mutate/mutate.h"
#include "protocol/compile.h"
#include "triage/minimise.h"
#include "unit/check.h"

static const char description[] =
    "protocol p over tcp 1\n"
    "type item = { tag: u8  value: by tag { 1: u16 = 7, 2: bytes(2) = \"hi\" } }\n"
    "message a {\n"
    "    op: u8 command = 1  \"M\"  v: u8 version = 1..3  n: u32 := size(body)\n"
    "    body: { sum: u32 := crc32(data)  keep: bytes(2) fixed = \"KK\"\n"
    "            data: bytes = \"some 12 words\" | \"more\" try \"x\" }\n"
    "}\n"
    "message b { op: u8 command = 2  n: u32 := size(items)  items: list of item\n"
    "            m: u32 := size(tree)  tree: hex of ber\n"
    "            k: varint := size(note)  note: bytes = \"n\" }\n";

struct rig {
    struct nm_protocol *protocol;
    struct nm_arena arena, scratch;
    struct nm_case original;
    struct nm_rng rng;
    double shares[2];
    struct nm_mutator mutator;
};

static const struct nm_case *find_donor(void *context, const struct nm_message *message,
                                        size_t *step)
{
    *step = message->index == 0 ? 3 : 2;
    return &((struct rig *)context)->original;
}

/* The case is a, a, b, a. */
static void set_up(struct rig *rig)
{
    *rig = (struct rig){ .rng = { 1 }, .shares = { 1, 1 } };
    CHECK_OK(nm_protocol_compile("p.nm", nm_span_of_text(description),
                                 &(struct nm_compile_options){ nm_hook_families }, &rig->protocol,
                                 &err));
    rig->original.protocol = rig->protocol;
    for (size_t i = 0; i < 4; i++)
        nm_case_insert(&rig->arena, &rig->original, SIZE_MAX,
                       nm_step_build(&rig->arena, &rig->protocol->messages[i == 2], NULL));
    nm_node_set_bytes(&rig->arena, nm_node_find(rig->original.steps.items[3].root, "data"),
                      NM_SPAN("more: some 12 words"));
    rig->mutator = (struct nm_mutator){ rig->protocol, &rig->rng, rig->shares, find_donor, rig };
    nm_mutator_init(&rig->mutator);
    nm_mutator_learn_words(&rig->mutator, &rig->original);
}

static void tear_down(struct rig *rig)
{
    nm_mutator_free(&rig->mutator);
    nm_arena_free(&rig->arena);
    nm_arena_free(&rig->scratch);
    nm_protocol_free(rig->protocol);
}

/* Its steps share their trees with the original, as in a campaign. */
static struct nm_mutation start(struct rig *rig, size_t focus)
{
    nm_arena_reset(&rig->scratch);
    struct nm_mutation mutation = { &rig->mutator, &rig->scratch, { rig->protocol }, 1, focus };
    for (size_t i = 0; i < rig->original.steps.count; i++)
        nm_case_insert(&rig->scratch, &mutation.test, SIZE_MAX, rig->original.steps.items[i]);
    return mutation;
}

static uint64_t hash_of(const struct nm_case *test, size_t steps)
{
    uint64_t hash = 0;
    for (size_t i = 0; i < NM_MIN(steps, test->steps.count); i++)
        hash = nm_step_hash(&test->steps.items[i], hash);
    return hash;
}

TEST(every_strategy_changes_the_case_but_not_its_prefix_nor_the_original)
{
    struct rig rig;
    set_up(&rig);
    uint64_t whole = hash_of(&rig.original, SIZE_MAX), prefix = hash_of(&rig.original, 1);
    size_t by_level[NM_LEVEL_COUNT] = { 0 };
    for (size_t i = 0; i < nm_strategy_count(); i++) {
        const struct nm_strategy *strategy = nm_strategy_at(i);
        size_t changed = 0;
        for (size_t round = 0; round < 100; round++) {
            struct nm_mutation mutation = start(&rig, 1 + round % 2);
            if (!nm_mutate(&mutation, strategy))
                continue;
            changed += hash_of(&mutation.test, SIZE_MAX) != whole;
            CHECK(mutation.focus >= 1 && mutation.focus < mutation.test.steps.count);
            CHECK(hash_of(&mutation.test, 1) == prefix &&
                  hash_of(&rig.original, SIZE_MAX) == whole);
        }
        if (changed == 0)
            fail_msg("%s changed nothing", strategy->name);
        by_level[strategy->level]++;
    }
    assert_int_equal(by_level[NM_LEVEL_HEAD], 16);
    assert_int_equal(by_level[NM_LEVEL_SECFUZZ], 10);
    tear_down(&rig);
}

TEST(a_renamed_value_is_the_same_in_every_later_message)
{
    struct rig rig;
    set_up(&rig);
    const struct nm_strategy *rename = NULL;
    for (size_t i = 0; i < nm_strategy_count(); i++)
        if (strcmp(nm_strategy_at(i)->name, "rename-throughout") == 0)
            rename = nm_strategy_at(i);
    size_t renamed = 0;
    for (size_t round = 0; round < 50; round++) {
        struct nm_mutation mutation = start(&rig, 1);
        struct nm_step *steps = mutation.test.steps.items;
        if (!nm_mutate(&mutation, rename))
            continue;
        struct nm_span value = nm_node_find(steps[1].root, "data")->bytes;
        struct nm_span later = nm_node_find(steps[3].root, "data")->bytes;
        CHECK(nm_span_starts_with(later, NM_SPAN("more: ")));
        CHECK(nm_span_equal(nm_span_slice(value, 0, 999), nm_span_slice(later, 6, 999)));
        renamed += !nm_span_equal(value, NM_SPAN("some 12 words"));
    }
    CHECK(renamed > 25);
    tear_down(&rig);
}

/* Counts the mutations of a's data at this level, and those after which its size is still right. */
static void count_repairs(enum nm_level level, size_t *resized, size_t *repaired)
{
    struct rig rig;
    set_up(&rig);
    for (size_t round = 0; round < 40 * nm_strategy_count(); round++) {
        const struct nm_strategy *strategy = nm_strategy_at(round % nm_strategy_count());
        struct nm_mutation mutation = start(&rig, 1);
        if (strategy->level != level || !nm_mutate(&mutation, strategy))
            continue;
        const struct nm_node *sent = nm_step_settle(&rig.scratch, &mutation.test.steps.items[1]);
        CHECK_BYTES(nm_node_find(sent, "keep")->bytes, "KK");
        if (nm_node_size(nm_node_find(sent, "data")) == strlen("some 12 words"))
            continue;
        ++*resized;
        *repaired += nm_node_find(sent, "n")->number == nm_node_size(nm_node_find(sent, "body"));
    }
    tear_down(&rig);
}

TEST(sizes_are_repaired_after_content_mutation_and_not_after_byte_mutation)
{
    size_t resized = 0, repaired = 0;
    count_repairs(NM_LEVEL_CONTENT, &resized, &repaired);
    CHECK(resized > 50 && repaired == resized);
    resized = repaired = 0;
    count_repairs(NM_LEVEL_BYTES, &resized, &repaired);
    CHECK(resized > 20 && repaired < resized / 10);
}

TEST(a_level_that_is_off_has_no_share)
{
    struct rig rig;
    set_up(&rig);
    double *shares = NM_NEW(&rig.arena, double, nm_strategy_count());
    nm_strategy_shares(&rig.original.steps.items[0], 1U << NM_LEVEL_HEAD, shares);
    for (size_t i = 0; i < nm_strategy_count(); i++)
        CHECK((shares[i] > 0) == (nm_strategy_at(i)->level == NM_LEVEL_HEAD));
    tear_down(&rig);
}

/* The fault needs a b, and after it an a with more than 100 bytes of data. */
static enum nm_status has_fault(void *context, const struct nm_case *test,
                                enum nm_shrink_answer *answer, struct nm_error *err)
{
    (void)context, (void)err;
    bool armed = false;
    *answer = NM_SHRINK_OTHER;
    for (size_t i = 0; i < test->steps.count; i++) {
        const struct nm_node *data = nm_node_find(test->steps.items[i].root, "data");
        if (armed && data != NULL && data->bytes.size > 100)
            *answer = NM_SHRINK_SAME;
        armed = armed || data == NULL;
    }
    return NM_OK;
}

TEST(minimising_leaves_only_what_the_fault_needs)
{
    struct rig rig;
    set_up(&rig);
    struct nm_case test = nm_case_clone(&rig.arena, &rig.original);
    struct nm_node *root = test.steps.items[3].root;
    nm_node_set_bytes(&rig.arena, nm_node_find(root, "data"),
                      nm_span_of(NM_NEW(&rig.arena, char, 5000), 5000));
    nm_node_set_number(&rig.arena, nm_node_find(root, "v"), 99);
    CHECK_OK(nm_minimise(&test, (struct nm_shrink_oracle){ has_fault }, &rig.arena, &err));
    CHECK(test.steps.count == 2);
    assert_null(nm_node_find(test.steps.items[0].root, "items")->first);
    assert_int_equal(nm_node_find(test.steps.items[1].root, "data")->bytes.size, 101);
    assert_int_equal(nm_node_find(test.steps.items[1].root, "v")->number, 1);
    tear_down(&rig);
}

RUN_TESTS(CASE(every_strategy_changes_the_case_but_not_its_prefix_nor_the_original),
          CASE(sizes_are_repaired_after_content_mutation_and_not_after_byte_mutation),
          CASE(a_renamed_value_is_the_same_in_every_later_message),
          CASE(a_level_that_is_off_has_no_share), CASE(minimising_leaves_only_what_the_fault_needs))
