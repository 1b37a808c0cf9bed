/* What stands behind target.h: one row of functions for each way to reach a server. */
#ifndef NM_EXECUTOR_EXECUTOR_H
#define NM_EXECUTOR_EXECUTOR_H

#include "executor/target.h"

/* The first member of each executor's own state. nm_target_open fills in `executor`. */
struct nm_target {
    const struct nm_executor *executor;
    struct nm_heap_link *heap;
    uint16_t port;
    uint64_t build;
    uint32_t own_address;
};

/* Each function is as its namesake in target.h. Those from `trace` on may be NULL. */
struct nm_executor {
    /* The configuration itself does not outlive the call. */
    enum nm_status (*open)(const struct nm_target_config *config, struct nm_target **out,
                           struct nm_error *err);
    void (*close)(struct nm_target *target);
    enum nm_status (*begin)(struct nm_target *target, struct nm_answer *answer,
                            struct nm_error *err);
    enum nm_status (*send)(struct nm_target *target, const struct nm_outgoing *message,
                           struct nm_answer *answer, struct nm_error *err);
    void (*await)(struct nm_target *target, unsigned seconds, struct nm_answer *answer);
    enum nm_status (*end)(struct nm_target *target, struct nm_result *result, struct nm_error *err);
    void (*open_side)(struct nm_target *target, enum nm_side_role role, uint16_t port);
    void (*turn_to)(struct nm_target *target, unsigned connection);
    enum nm_status (*act)(struct nm_target *target, enum nm_act act, struct nm_span farewell,
                          struct nm_answer *answer, struct nm_error *err);
    void (*overhear)(struct nm_target *target, unsigned connection, struct nm_answer *answer);

    void (*trace)(struct nm_target *target);
    void (*watch)(struct nm_target *target, const uint32_t *features, size_t count);
    pid_t (*server_pid)(const struct nm_target *target);
    size_t (*slots)(const struct nm_target *target);
    enum nm_status (*save)(struct nm_target *target, size_t slot, bool *saved,
                           struct nm_error *err);
    enum nm_status (*resume)(struct nm_target *target, size_t slot, bool *resumed,
                             struct nm_error *err);
    void (*probe)(struct nm_target *target, const struct nm_probing *probing, size_t step);
};

extern const struct nm_executor nm_snapshot_executor; /* snapshot and fork */
extern const struct nm_executor nm_live_executor;     /* reuse and restart */
extern const struct nm_executor nm_connect_executor;

#endif
