#include "store/store.h"

#include "store/layout.h"
#include "store/lock.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

/* The processes of a campaign that was just killed take a moment to let go of its lock. */
enum { LOCK_SECONDS = 3 };

struct nm_store {
    struct nm_disk disk;
    int lock;
    bool is_new, made_folder;
    struct nm_arena arena;
    struct nm_settings settings;
    struct nm_span description;
};

static const char *const subfolders[] = { NM_CORPUS, NM_JOURNAL, NM_FINDINGS, NM_WORKERS };

static bool reaches_outside(const char *option)
{
    static const char *const names[] = { "connect", "share",  "forward", "no-sandbox",
                                         "restart", "health", "client" };
    for (size_t i = 0; i < NM_COUNT(names); i++)
        if (strcmp(option, names[i]) == 0)
            return true;
    return false;
}

static struct nm_settings confined(const struct nm_settings *settings, struct nm_arena *arena)
{
    struct nm_settings kept = *settings;
    memset(&kept.options, 0, sizeof kept.options);
    for (size_t i = 0; i < settings->options.count; i++)
        if (!reaches_outside(settings->options.items[i].name))
            NM_ARENA_PUSH(arena, kept.options, settings->options.items[i]);
    return kept;
}

static bool holds_campaign(const struct nm_store *store)
{
    return nm_disk_has(&store->disk, NM_CAMPAIGN_FILE);
}

static enum nm_status load(struct nm_store *store, struct nm_error *err)
{
    const struct nm_disk *disk = &store->disk;
    if (!holds_campaign(store))
        return nm_fail(err, NM_BAD_INPUT, "%s: not a campaign folder: it has no " NM_CAMPAIGN_FILE,
                       disk->path);
    /* The format comes first and alone, since a newer one may have changed all the rest. */
    struct nm_campaign_file file;
    NM_TRY(nm_schema_load(&nm_format_schema, disk, NM_CAMPAIGN_FILE, &store->arena, &file, err));
    uint64_t format = file.format;
    struct nm_error ignored;
    if (nm_schema_load(&nm_format_schema, disk, NM_SUMMARY_FILE, &store->arena, &file, &ignored) ==
        NM_OK)
        format = NM_MAX(format, file.format);
    if (format != NM_STORE_FORMAT)
        return nm_fail(err, NM_BAD_INPUT,
                       "%s: the campaign has format %" PRIu64 ", and nearmiss " NM_VERSION
                       " reads format %d%s",
                       disk->path, format, NM_STORE_FORMAT,
                       format > NM_STORE_FORMAT ? "; use a newer nearmiss" : "");
    NM_TRY(nm_schema_load(&nm_campaign_schema, disk, NM_CAMPAIGN_FILE, &store->arena, &file, err));
    store->settings = confined(&file.campaign, &store->arena);
    store->disk.is_private |= store->settings.is_private;

    struct nm_buffer text = { 0 };
    int errnum = nm_disk_read(disk, NM_DESCRIPTION_FILE, &text);
    store->description = nm_arena_copy(&store->arena, nm_buffer_span(&text));
    nm_buffer_free(&text);
    if (errnum != 0)
        return nm_fail(err, NM_BAD_INPUT, "%s/" NM_DESCRIPTION_FILE ": %s", disk->path,
                       strerror(errnum));
    return NM_OK;
}

/* Writing campaign.json comes last, and is what makes the folder a campaign. */
static enum nm_status record(struct nm_store *store, const struct nm_settings *settings,
                             struct nm_span description, bool is_first, struct nm_error *err)
{
    nm_lock_description(store->lock, description, 0);
    store->disk.is_private |= settings->is_private;
    NM_TRY(nm_disk_replace(&store->disk, NM_DESCRIPTION_FILE, description, err));
    struct nm_campaign_file file = { NM_STORE_FORMAT, confined(settings, &store->arena) };
    if (file.campaign.created == 0)
        file.campaign.created = is_first ? nm_disk_time() : store->settings.created;
    struct nm_buffer text = { 0 };
    nm_schema_write(&nm_campaign_schema, &file, NM_SCHEMA_INDENTED, &text);
    struct nm_span content = nm_buffer_span(&text);
    enum nm_status status =
        is_first ? nm_disk_add(&store->disk, NM_CAMPAIGN_FILE, content, &store->is_new, err)
                 : nm_disk_replace(&store->disk, NM_CAMPAIGN_FILE, content, err);
    nm_buffer_free(&text);
    return status;
}

/* A creation that was cut short leaves the lock, and perhaps the description. */
static bool is_vacant(struct nm_store *store)
{
    struct nm_names names;
    struct nm_error ignored;
    if (nm_folder_list(store->disk.path, &store->arena, &names, &ignored) != NM_OK)
        return false;
    for (size_t i = 0; i < names.count; i++) {
        const char *name = names.items[i];
        if (strcmp(name, NM_LOCK_FILE) != 0 && strcmp(name, "lost+found") != 0 &&
            (strcmp(name, NM_DESCRIPTION_FILE) != 0 || !nm_disk_has(&store->disk, NM_LOCK_FILE)))
            return false;
    }
    return true;
}

/* Does nothing where there is a campaign, or where another process makes one first. */
static enum nm_status create(struct nm_store *store, const struct nm_settings *settings,
                             struct nm_span description, struct nm_error *err)
{
    if (holds_campaign(store))
        return NM_OK;
    if (!is_vacant(store) && !holds_campaign(store))
        return nm_fail(err, NM_BAD_INPUT,
                       "%s: the folder is not empty, and holds no campaign; name another with -o",
                       store->disk.path);
    NM_TRY(nm_lock_open(&store->disk, &store->lock, err));
    for (int second = 0; second < LOCK_SECONDS && !holds_campaign(store); second++)
        if (nm_lock_campaign(store->lock, NM_LOCK_ALONE, 1) && !holds_campaign(store))
            return record(store, settings, description, true, err);
    return NM_OK;
}

/* A mount may keep its locks to one machine, so look for signs of life from the others. */
static const char *other_running_host(struct nm_store *store)
{
    struct nm_names workers = nm_disk_list(&store->disk, NM_WORKERS, &store->arena);
    for (size_t i = 0; i < workers.count; i++) {
        struct nm_disk_name name = nm_worker_file_name(workers.items[i]);
        struct nm_worker_file file;
        struct nm_error ignored;
        if (nm_disk_age(&store->disk, name.text) < NM_WORKER_SILENCE_SECONDS &&
            nm_schema_load(&nm_worker_schema, &store->disk, name.text, &store->arena, &file,
                           &ignored) == NM_OK &&
            nm_worker_file_is_alive(&file) && strcmp(file.host, nm_worker_host().text) != 0)
            return file.host;
    }
    return NULL;
}

static enum nm_status take_over(struct nm_store *store, struct nm_error *err)
{
    if (!nm_lock_campaign(store->lock, NM_LOCK_ALONE, LOCK_SECONDS))
        return nm_fail(err, NM_BAD_INPUT,
                       "%s: the campaign is still running; stop it, or add a worker with --join",
                       store->disk.path);
    const char *host = other_running_host(store);
    if (host != NULL)
        return nm_fail(err, NM_BAD_INPUT,
                       "%s: the campaign was running on %s within the last %d seconds; wait, or "
                       "add a worker with --join",
                       store->disk.path, host, NM_WORKER_SILENCE_SECONDS);
    nm_disk_remove_drafts(&store->disk);
    return NM_OK;
}

static enum nm_status start_writing(struct nm_store *store, enum nm_store_mode mode,
                                    struct nm_error *err)
{
    if (store->lock < 0)
        NM_TRY(nm_lock_open(&store->disk, &store->lock, err));
    if (mode == NM_STORE_RESUME)
        NM_TRY(take_over(store, err));
    if (!nm_lock_campaign(store->lock, NM_LOCK_SHARED, LOCK_SECONDS))
        return nm_fail(err, NM_SYSTEM, "%s: another process keeps the campaign locked",
                       store->disk.path);
    for (size_t i = 0; i < NM_COUNT(subfolders); i++)
        NM_TRY(nm_disk_make_folder(&store->disk, subfolders[i], err));
    return NM_OK;
}

static enum nm_status enter(struct nm_store *store, enum nm_store_mode mode,
                            const struct nm_settings *settings, struct nm_span description,
                            struct nm_error *err)
{
    const char *path = store->disk.path;
    bool may_create = settings != NULL && (mode == NM_STORE_CREATE || mode == NM_STORE_JOIN);
    store->made_folder = may_create && !nm_path_exists(path);
    if (store->made_folder && nm_folder_make(path, err) != NM_OK)
        return NM_BAD_INPUT;
    store->disk.fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (store->disk.fd < 0)
        return nm_fail(err, NM_BAD_INPUT, "%s: not a campaign folder: %s", path, strerror(errno));
    if (may_create)
        NM_TRY(create(store, settings, description, err));
    NM_TRY(load(store, err));
    if (mode == NM_STORE_CREATE && !store->is_new)
        return nm_fail(err, NM_BAD_INPUT,
                       "%s already holds a campaign; go on with it by --resume, add a worker by "
                       "--join, or name another folder with -o",
                       path);
    if (!store->is_new && settings != NULL && settings->protocol != NULL &&
        strcmp(settings->protocol, store->settings.protocol) != 0)
        return nm_fail(err, NM_BAD_INPUT, "%s: the campaign is for the protocol %s, not %s", path,
                       store->settings.protocol, settings->protocol);
    return mode == NM_STORE_READ ? NM_OK : start_writing(store, mode, err);
}

enum nm_status nm_store_open(const char *path, enum nm_store_mode mode,
                             const struct nm_settings *settings, struct nm_span description,
                             struct nm_store **out, struct nm_error *err)
{
    struct nm_store *store = nm_alloc(1, sizeof *store);
    size_t size = strlen(path);
    while (size > 1 && path[size - 1] == '/')
        size--;
    store->disk = (struct nm_disk){ -1, nm_arena_text(&store->arena, nm_span_of(path, size)) };
    store->lock = -1;
    enum nm_status status = enter(store, mode, settings, description, err);
    if (status != NM_OK) {
        nm_store_abandon(store);
        store = NULL;
    }
    *out = store;
    return status;
}

void nm_store_close(struct nm_store *store)
{
    if (store == NULL)
        return;
    if (store->lock >= 0)
        close(store->lock);
    if (store->disk.fd >= 0)
        close(store->disk.fd);
    nm_arena_free(&store->arena);
    free(store);
}

static void remove_if_empty(struct nm_store *store, bool cases_count)
{
    static const char *const files[] = { NM_SUMMARY_FILE, NM_CAMPAIGN_FILE, NM_DESCRIPTION_FILE,
                                         NM_LOCK_FILE };
    if (store != NULL && store->is_new && nm_lock_campaign(store->lock, NM_LOCK_ALONE, 0) &&
        nm_disk_count(&store->disk, NM_FINDINGS) == 0 &&
        (!cases_count || nm_disk_count(&store->disk, NM_CORPUS) == 0)) {
        for (size_t i = 0; i < NM_COUNT(subfolders); i++)
            nm_disk_remove(&store->disk, subfolders[i]);
        for (size_t i = 0; i < NM_COUNT(files); i++)
            nm_disk_remove(&store->disk, files[i]);
        if (store->made_folder)
            rmdir(store->disk.path);
    }
    nm_store_close(store);
}

void nm_store_abandon(struct nm_store *store)
{
    remove_if_empty(store, true);
}

void nm_store_abandon_untested(struct nm_store *store)
{
    remove_if_empty(store, false);
}

const struct nm_disk *nm_store_disk(const struct nm_store *store)
{
    return &store->disk;
}

const char *nm_store_path(const struct nm_store *store)
{
    return store->disk.path;
}

const struct nm_settings *nm_store_settings(const struct nm_store *store)
{
    return &store->settings;
}

struct nm_span nm_store_description(const struct nm_store *store)
{
    return store->description;
}

bool nm_store_is_new(const struct nm_store *store)
{
    return store->is_new;
}

enum nm_status nm_store_update(struct nm_store *store, const struct nm_settings *settings,
                               struct nm_span description, struct nm_error *err)
{
    NM_TRY(record(store, settings, description, false, err));
    return load(store, err);
}

bool nm_store_has_workers(struct nm_store *store)
{
    return nm_lock_has_workers(store->lock) || other_running_host(store) != NULL;
}

enum nm_status nm_store_join(struct nm_store *store, const struct nm_settings *settings,
                             struct nm_span description, struct nm_error *err)
{
    bool agrees = nm_lock_description(store->lock, description, LOCK_SECONDS);
    NM_TRY(load(store, err));
    bool has_workers = nm_store_has_workers(store);
    if (!agrees || (has_workers && !nm_span_equal(description, store->description)))
        return nm_fail(err, NM_BAD_INPUT,
                       "%s: other workers are running with another description; stop them first, "
                       "or leave out the protocol to join them with theirs",
                       store->disk.path);
    return has_workers ? NM_OK : nm_store_update(store, settings, description, err);
}

void nm_store_make_private(struct nm_store *store)
{
    for (size_t i = 0; i < NM_COUNT(subfolders) && !store->disk.is_private; i++)
        fchmodat(store->disk.fd, subfolders[i], 0700, AT_SYMLINK_NOFOLLOW);
    store->disk.is_private = true;
}

enum nm_status nm_store_write(const struct nm_store *store, const char *name,
                              struct nm_span content, struct nm_error *err)
{
    struct nm_disk published = store->disk;
    published.is_private = false;
    return nm_disk_replace(&published, name, content, err);
}

const char *nm_store_locate(const char *path, struct nm_arena *arena)
{
    enum { DEEPEST = 3 }; /* findings/ID/case */
    char *folder = realpath(path, NULL);
    const char *found = NULL;
    for (int depth = 0; folder != NULL && found == NULL && depth <= DEEPEST; depth++) {
        char *slash = strrchr(folder, '/');
        if (slash == NULL)
            break;
        if (nm_path_exists(nm_arena_format(arena, "%s/" NM_CAMPAIGN_FILE, folder)))
            found = nm_arena_text(arena, nm_span_of_text(folder));
        *slash = '\0';
    }
    free(folder);
    return found;
}
