/* The campaign folder; docs/reference/files.md gives its format. Any number of workers, on any
 * machines, write to it at once. Every file appears whole or not at all, so kill -9 or a full disk
 * loses only what was being written. A folder may come from a stranger: links in it are not
 * followed.
 *
 * This header opens a folder. See worker.h to add to it, and overview.h to read all of it. */
#ifndef NM_STORE_STORE_H
#define NM_STORE_STORE_H

#include "base/file.h"

enum { NM_STORE_FORMAT = 1 };

/* One option of the command line, by its long name. The value of a flag is "". */
struct nm_setting {
    const char *name, *value;
};

/* What a campaign was started with. A NULL text is read back as "". */
struct nm_settings {
    const char *protocol; /* the description's own name */
    const char *operand;  /* PROTOCOL, as it was typed */
    const char *method;
    const char *executor;    /* the one asked for */
    struct nm_names command; /* empty under --connect; once read back, a NULL follows its end */
    const char *folder;      /* where the server starts */

    /* In order, and a name may repeat. Those that reach outside the sandbox (connect, share,
     * forward, no-sandbox, restart, health, client) are dropped, on writing and on reading. */
    NM_ARRAY(struct nm_setting) options;
    struct nm_names words; /* the dictionary, each word as nm_text_escape gives it */
    const char *paths;     /* the text of the --paths file */
    bool is_private; /* it holds a secret: only what nm_store_write writes is for others to read */
    double created;  /* set by the store, in seconds since 1970 */
};

enum nm_store_mode {
    NM_STORE_READ,
    NM_STORE_CREATE, /* in a folder that is missing or empty */
    NM_STORE_RESUME, /* a campaign that is not running */
    NM_STORE_JOIN,   /* a campaign, running or not; given settings, the first to come creates it */
};

struct nm_store;

/* The settings and the description are written only where the call creates the campaign. Elsewhere
 * settings may be NULL; if given, their protocol must be the campaign's. A store stays valid in
 * a forked child, and the campaign counts as running until every such process has let it go. */
NM_MUST_USE enum nm_status nm_store_open(const char *path, enum nm_store_mode mode,
                                         const struct nm_settings *settings,
                                         struct nm_span description, struct nm_store **out,
                                         struct nm_error *err);
void nm_store_close(struct nm_store *store);

/* Closes, and removes a campaign that this store created and that holds no case or finding. A run
 * whose server did not start can then be typed again as it was. */
void nm_store_abandon(struct nm_store *store);
/* The same for a run that made no test, whose cases are only its valid sessions. */
void nm_store_abandon_untested(struct nm_store *store);

/* These last until the store is closed. */
const char *nm_store_path(const struct nm_store *store);
const struct nm_settings *nm_store_settings(const struct nm_store *store);
struct nm_span nm_store_description(const struct nm_store *store);

bool nm_store_is_new(const struct nm_store *store);

/* Replaces what is recorded, as when a campaign resumes with another command. */
NM_MUST_USE enum nm_status nm_store_update(struct nm_store *store,
                                           const struct nm_settings *settings,
                                           struct nm_span description, struct nm_error *err);

/* Are workers running, on this machine or another? */
bool nm_store_has_workers(struct nm_store *store);

/* For a run that joins. While others run it must have their description, and records nothing. */
NM_MUST_USE enum nm_status nm_store_join(struct nm_store *store, const struct nm_settings *settings,
                                         struct nm_span description, struct nm_error *err);

/* For a run that brings a secret to a campaign. Also closes its folders to others, since the cases
 * of an earlier version hold the value. */
void nm_store_make_private(struct nm_store *store);

/* Writes a file, such as a report, at the top of the folder. Allowed in any mode. */
NM_MUST_USE enum nm_status nm_store_write(const struct nm_store *store, const char *name,
                                          struct nm_span content, struct nm_error *err);

/* The campaign folder that is, or holds, this file or folder; NULL when there is none. */
const char *nm_store_locate(const char *path, struct nm_arena *arena);

#endif
