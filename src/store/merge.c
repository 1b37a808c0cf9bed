/* Cases, findings and workers are each united by name. Where two campaigns differ under one name, a
 * total order picks the winner, which is what makes merging commutative and associative. */
#include "store/merge.h"

#include "base/log.h"
#include "store/distil.h"
#include "store/journal.h"
#include "store/layout.h"
#include "store/stored_case.h"

/* A note about a case, as it is stored. */
struct note {
    const char *name;
    double time;
    uint64_t identity;
    struct nm_span bytes;
};

struct merge {
    NM_ARRAY(struct nm_store *) inputs;
    struct nm_store *output;
    const struct nm_disk *disk; /* the output's */
    NM_ARRAY(struct note) notes;
    struct nm_map noted; /* the output's own notes, by name and identity */
    struct nm_journal journal;
    struct nm_arena arena, scratch;
    struct nm_buffer text;
};

static uint64_t key_of(const char *name, uint64_t identity)
{
    return nm_span_hash(nm_span_of_text(name), identity);
}

static uint64_t hash_of_campaign(const struct nm_store *store, struct nm_buffer *text)
{
    struct nm_campaign_file file = { .campaign = *nm_store_settings(store) };
    nm_buffer_clear(text);
    nm_schema_write(&nm_campaign_schema, &file, NM_SCHEMA_COMPACT, text);
    return nm_span_hash(nm_buffer_span(text), nm_span_hash(nm_store_description(store), 0));
}

/* The youngest campaign gives the settings and the description. */
static const struct nm_store *youngest(struct merge *merge)
{
    const struct nm_store *best = merge->inputs.items[0];
    for (size_t i = 1; i < merge->inputs.count; i++) {
        const struct nm_store *store = merge->inputs.items[i];
        double later = nm_store_settings(store)->created - nm_store_settings(best)->created;
        if (later > 0 || (later == 0 && hash_of_campaign(store, &merge->text) >
                                            hash_of_campaign(best, &merge->text)))
            best = store;
    }
    return best;
}

static enum nm_status open_input(struct merge *merge, const char *path, struct nm_error *err)
{
    struct nm_store *store;
    const struct nm_settings *first =
        merge->inputs.count > 0 ? nm_store_settings(merge->inputs.items[0]) : NULL;
    NM_TRY(nm_store_open(path, NM_STORE_READ, first, (struct nm_span){ 0 }, &store, err));
    NM_PUSH(merge->inputs, store);
    return NM_OK;
}

static enum nm_status open_all(struct merge *merge, const struct nm_names *inputs, const char *path,
                               bool distil, struct nm_error *err)
{
    bool exists = nm_path_exists(nm_arena_format(&merge->arena, "%s/" NM_CAMPAIGN_FILE, path));
    if (exists && distil)
        return nm_fail(err, NM_BAD_INPUT,
                       "%s already holds a campaign, and no case is ever removed from one; "
                       "distil into a new folder",
                       path);
    for (size_t i = 0; i < inputs->count; i++)
        NM_TRY(open_input(merge, inputs->items[i], err));
    if (exists)
        NM_TRY(open_input(merge, path, err));
    if (merge->inputs.count == 0)
        return nm_fail(err, NM_BAD_INPUT, "there is no campaign to merge");
    const struct nm_store *source = youngest(merge);
    struct nm_settings joined = *nm_store_settings(source), *settings = &joined;
    for (size_t i = 0; i < merge->inputs.count; i++)
        joined.is_private |= nm_store_settings(merge->inputs.items[i])->is_private;
    NM_TRY(nm_store_open(path, exists ? NM_STORE_RESUME : NM_STORE_CREATE, settings,
                         nm_store_description(source), &merge->output, err));
    merge->disk = merge->journal.disk = nm_store_disk(merge->output);
    return exists ? nm_store_update(merge->output, settings, nm_store_description(source), err)
                  : NM_OK;
}

static void gather_notes(struct merge *merge, const struct nm_disk *disk)
{
    struct nm_journal journal = { .disk = disk };
    for (struct nm_journal_note read; nm_journal_next(&journal, &merge->scratch, &read);
         nm_arena_reset(&merge->scratch)) {
        if (!read.is_finding)
            NM_PUSH(merge->notes,
                    (struct note){ nm_arena_text(&merge->arena, nm_span_of_text(read.kept.name)),
                                   read.kept.time, read.kept.identity,
                                   nm_arena_copy(&merge->arena, nm_buffer_span(&journal.bytes)) });
    }
    nm_journal_free(&journal);
}

static int by_age(const void *a, const void *b)
{
    const struct note *left = a, *right = b;
    if (left->time != right->time)
        return left->time < right->time ? -1 : 1;
    if (left->bytes.size != right->bytes.size)
        return left->bytes.size < right->bytes.size ? -1 : 1;
    return memcmp(left->bytes.bytes, right->bytes.bytes, left->bytes.size);
}

/* Leaves the oldest note for each case and identity, oldest first. */
static void unite_notes(struct merge *merge)
{
    for (size_t i = 0; i < merge->inputs.count; i++)
        gather_notes(merge, nm_store_disk(merge->inputs.items[i]));
    if (merge->notes.count > 1)
        qsort(merge->notes.items, merge->notes.count, sizeof *merge->notes.items, by_age);
    struct nm_map seen = { 0 };
    size_t count = 0;
    for (size_t i = 0; i < merge->notes.count; i++)
        if (nm_map_add(&seen, key_of(merge->notes.items[i].name, merge->notes.items[i].identity)))
            merge->notes.items[count++] = merge->notes.items[i];
    merge->notes.count = count;
    nm_map_free(&seen);
}

/* Reads the case from the first input that has it whole. */
static bool read_case(struct merge *merge, const char *name)
{
    for (size_t i = 0; i < merge->inputs.count; i++) {
        const struct nm_disk *disk = nm_store_disk(merge->inputs.items[i]);
        if (nm_disk_has(disk, nm_disk_name(NM_CORPUS "/%s", name).text) &&
            nm_stored_case_read(disk, name, &merge->text))
            return true;
    }
    return false;
}

/* Adds to `dropped` the names of the cases that others make needless. */
static void distil_notes(struct merge *merge, struct nm_map *dropped)
{
    struct nm_distil_case *cases = NM_NEW(&merge->arena, struct nm_distil_case, merge->notes.count);
    const struct note *notes = merge->notes.items;
    for (size_t i = 0; i < merge->notes.count; i++)
        if (read_case(merge, notes[i].name))
            cases[i] = (struct nm_distil_case){ notes[i].bytes, merge->text.size };
    nm_distil(cases, merge->notes.count);
    struct nm_map chosen = { 0 }; /* under any identity */
    for (size_t i = 0; i < merge->notes.count; i++)
        if (cases[i].chosen)
            nm_map_add(&chosen, key_of(notes[i].name, 0));
    for (size_t i = 0; i < merge->notes.count; i++)
        if (nm_map_find(&chosen, key_of(notes[i].name, 0)) == NULL)
            nm_map_add(dropped, key_of(notes[i].name, 0));
    nm_map_free(&chosen);
}

/* `settled` holds the names that are not to be copied, and gains those that are. */
static enum nm_status copy_cases(struct merge *merge, const struct nm_disk *from,
                                 struct nm_map *settled, struct nm_error *err)
{
    nm_arena_reset(&merge->scratch);
    struct nm_names names = nm_disk_list(from, NM_CORPUS, &merge->scratch);
    for (size_t i = 0; i < names.count; i++) {
        if (nm_map_find(settled, key_of(names.items[i], 0)) != NULL ||
            nm_disk_has(merge->disk, nm_disk_name(NM_CORPUS "/%s", names.items[i]).text) ||
            !nm_stored_case_read(from, names.items[i], &merge->text))
            continue;
        struct nm_span text = nm_buffer_span(&merge->text);
        if (nm_map_add(settled, key_of(nm_stored_case_name(text).text, 0)))
            NM_TRY(nm_stored_case_add(merge->disk, text, err));
    }
    return NM_OK;
}

static enum nm_status write_notes(struct merge *merge, struct nm_error *err)
{
    struct nm_journal_note read;
    for (; nm_journal_next(&merge->journal, &merge->scratch, &read);
         nm_arena_reset(&merge->scratch))
        nm_map_add(&merge->noted, key_of(read.kept.name, read.kept.identity));
    for (size_t i = 0; i < merge->notes.count; i++) {
        const struct note *note = &merge->notes.items[i];
        nm_arena_reset(&merge->scratch);
        if (nm_map_add(&merge->noted, key_of(note->name, note->identity)) &&
            nm_disk_has(merge->disk, nm_disk_name(NM_CORPUS "/%s", note->name).text) &&
            nm_journal_decode(note->bytes, &merge->scratch, &read))
            NM_TRY(nm_journal_append(&merge->journal, &read, err));
    }
    return NM_OK;
}

static enum nm_status merge_corpus(struct merge *merge, bool distil, struct nm_error *err)
{
    struct nm_map settled = { 0 };
    unite_notes(merge);
    if (distil)
        distil_notes(merge, &settled);
    enum nm_status status = NM_OK;
    for (size_t i = 0; i < merge->inputs.count && status == NM_OK; i++)
        status = copy_cases(merge, nm_store_disk(merge->inputs.items[i]), &settled, err);
    nm_map_free(&settled);
    return status == NM_OK ? write_notes(merge, err) : status;
}

/* One campaign's version of a finding's or a worker's folder. The greater rank wins. */
struct version {
    NM_ARRAY(struct nm_finding_file) files;
    uint64_t rank[3];
};

struct folder_kind {
    const char *parent, *main_file;
    bool (*rank)(struct nm_span main_file, struct nm_arena *arena, struct version *version);
};

/* One that stands first, since a fix on one build says nothing of another. Then one that was
 * confirmed, then the one with the smallest case. */
static bool rank_finding(struct nm_span facts, struct nm_arena *arena, struct version *version)
{
    struct nm_finding finding;
    struct nm_error damage;
    if (nm_schema_parse(&nm_finding_schema, facts, arena, &finding, &damage) != NM_OK)
        return false;
    version->rank[0] = 1 + finding.confirmed + nm_finding_stands(&finding);
    for (size_t i = 0; i < version->files.count; i++)
        if (strcmp(version->files.items[i].name, "case") == 0)
            version->rank[1] = SIZE_MAX - version->files.items[i].content.size;
    return true;
}

/* Two copies of one worker were taken at different times, and the later includes the earlier. */
static bool rank_worker(struct nm_span stats, struct nm_arena *arena, struct version *version)
{
    struct nm_worker_file file;
    struct nm_error damage;
    if (nm_schema_parse(&nm_worker_schema, stats, arena, &file, &damage) != NM_OK)
        return false;
    version->rank[0] = 1 + file.saves;
    return true;
}

static const struct folder_kind folder_kinds[] = {
    { NM_FINDINGS, NM_FINDING_FILE, rank_finding },
    { NM_WORKERS, NM_WORKER_FILE, rank_worker },
};

/* One that is missing or damaged has a rank of zeroes. */
static struct version read_version(struct merge *merge, const struct nm_disk *disk,
                                   const struct folder_kind *kind, const char *folder)
{
    struct version version = { 0 };
    struct nm_span main_file = { 0 };
    struct nm_names names = nm_disk_list(disk, folder, &merge->scratch);
    for (size_t i = 0; i < names.count; i++) {
        nm_buffer_clear(&merge->text);
        if (nm_disk_read(disk, nm_disk_name("%s/%s", folder, names.items[i]).text, &merge->text) !=
            0)
            continue;
        struct nm_span content = nm_arena_copy(&merge->scratch, nm_buffer_span(&merge->text));
        NM_ARENA_PUSH(&merge->scratch, version.files,
                      (struct nm_finding_file){ names.items[i], content });
        version.rank[2] = nm_span_hash(content, key_of(names.items[i], version.rank[2]));
        if (strcmp(names.items[i], kind->main_file) == 0)
            main_file = content;
    }
    if (kind->rank(main_file, &merge->scratch, &version))
        return version;
    if (names.count > 0)
        nm_warn("%s/%s/%s is missing or damaged, and is passed over", disk->path, folder,
                kind->main_file);
    return (struct version){ 0 };
}

static bool outranks(const struct version *a, const struct version *b)
{
    for (size_t i = 0; i < NM_COUNT(a->rank); i++)
        if (a->rank[i] != b->rank[i])
            return a->rank[i] > b->rank[i];
    return false;
}

static enum nm_status merge_folders(struct merge *merge, const struct nm_disk *from,
                                    const struct folder_kind *kind, struct nm_error *err)
{
    struct nm_names names = nm_disk_list(from, kind->parent, &merge->arena);
    for (size_t i = 0; i < names.count; i++) {
        nm_arena_reset(&merge->scratch);
        struct nm_disk_name folder = nm_disk_name("%s/%s", kind->parent, names.items[i]);
        struct version theirs = read_version(merge, from, kind, folder.text);
        struct version ours = read_version(merge, merge->disk, kind, folder.text);
        bool added;
        if (outranks(&theirs, &ours))
            NM_TRY(nm_place_files(merge->disk, folder.text, theirs.files.items, theirs.files.count,
                                  true, &added, err));
    }
    return NM_OK;
}

static enum nm_status merge_all(struct merge *merge, const struct nm_names *inputs,
                                const char *path, bool distil, struct nm_error *err)
{
    NM_TRY(open_all(merge, inputs, path, distil, err));
    NM_TRY(merge_corpus(merge, distil, err));
    for (size_t i = 0; i < merge->inputs.count; i++)
        for (size_t kind = 0; kind < NM_COUNT(folder_kinds); kind++)
            NM_TRY(merge_folders(merge, nm_store_disk(merge->inputs.items[i]), &folder_kinds[kind],
                                 err));
    return NM_OK;
}

enum nm_status nm_merge(const struct nm_names *inputs, const char *path, bool distil,
                        struct nm_store **out, struct nm_error *err)
{
    struct merge merge = { 0 };
    enum nm_status status = merge_all(&merge, inputs, path, distil, err);
    *out = status == NM_OK ? merge.output : NULL;
    if (status != NM_OK)
        nm_store_abandon(merge.output);
    for (size_t i = 0; i < merge.inputs.count; i++)
        nm_store_close(merge.inputs.items[i]);
    free(merge.inputs.items);
    free(merge.notes.items);
    nm_map_free(&merge.noted);
    nm_journal_free(&merge.journal);
    nm_arena_free(&merge.arena);
    nm_arena_free(&merge.scratch);
    nm_buffer_free(&merge.text);
    return status;
}
