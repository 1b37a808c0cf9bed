/* Which server to run, and how. */
#ifndef NM_PROCESS_CONFIG_H
#define NM_PROCESS_CONFIG_H

#include "base/file.h"
#include "base/transport.h"
#include "shim/heap/shared.h"

#include <sys/types.h>

struct nm_coverage;

/* Lets a measuring tool use our ptrace watch, under reuse and restart. Each call comes while the
 * task is stopped; it may change memory and registers, and must neither resume nor wait. */
struct nm_probe {
    void *context;
    void (*on_exec)(void *context, pid_t pid);
    bool (*on_trap)(void *context, pid_t tid); /* true: the SIGTRAP was the probe's own */
    bool (*on_signal)(void *context, pid_t tid, int signal); /* any other; true swallows it */
};

enum nm_executor_kind {
    NM_EXECUTOR_SNAPSHOT,
    NM_EXECUTOR_FORK,
    NM_EXECUTOR_REUSE,
    NM_EXECUTOR_RESTART,
    NM_EXECUTOR_CONNECT, /* a server that someone else runs */
};

enum nm_way_in {
    NM_LISTENS,
    NM_ON_STDIO, /* it serves one session on its standard input and output */
    NM_CALLS_US, /* it is a client, and `port` is ours */
};

struct nm_heap_config {
    bool is_wanted;             /* wherever the shim is preloaded anyway */
    bool is_required;           /* the shim is preloaded for it, even into a plain server */
    struct nm_heap_watch watch; /* for the start, and for each session that asks for no other */
};

/* What the pointers refer to must outlive the target. */
struct nm_target_config {
    enum nm_executor_kind executor;
    enum nm_transport transport;
    char *const *command; /* ends with NULL */
    const char *folder;   /* where the server starts; NULL for ours */
    uint16_t port;        /* 0: whichever the server opens */
    uint16_t usual_port;  /* the protocol's, or 0: preferred when the server opens several */
    enum nm_way_in way_in;
    struct nm_span certificate; /* DER, for a client to trust; or empty */
    const char *socket_path;    /* a Unix socket in place of a port; or NULL */
    uint16_t from_port;         /* ours, or 0 */
    uint16_t usual_from_port;   /* the protocol's, or 0: taken where it is free */
    bool no_sandbox, has_only_loopback;
    struct nm_names shares, forwards;
    struct nm_names cover_libraries; /* covered beside those found to implement the protocol */
    struct nm_names uncovered;       /* libraries and programs */
    struct nm_heap_config heap;

    /* For confirming a finding: a plain server, with no shim and the real clock. It is given
     * seconds before it counts as hung, and a fault comes with its stack. */
    bool plain;
    bool expects_no_late_fault; /* so a plain server is not watched on after each session */
    /* The command is a debugger that runs the server: it gets our terminal, and all the time that
     * it wants. We do not trace it, so no crash is reported. */
    bool interactive;
    struct nm_coverage *coverage; /* may be shared between targets; NULL for none */
    const struct nm_probe *probe; /* NULL for none */
    bool gentle_stop; /* SIGTERM, and two seconds to write its files, before it is killed */

    const char *address;         /* --connect's HOST:PORT */
    const char *restart_command; /* run when that server stops answering */
    const _Atomic bool *stop;    /* if not NULL: once set, we wait no longer for it to come back */
    double rate_limit;           /* sessions a second; 0 for none */
};

#endif
