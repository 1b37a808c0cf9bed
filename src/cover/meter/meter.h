/* Measures the functions, blocks and edges that a program runs, in all its processes and threads.
 * Someone else watches it with ptrace, and passes on each stop. */
#ifndef NM_COVER_METER_METER_H
#define NM_COVER_METER_METER_H

#include "base/file.h"
#include "cover/meter/tally.h"

#include <sys/types.h>

struct nm_meter;

/* Measures the program at the path, whichever process runs it, and the libraries of those names
 * that it loads. The names must outlive the meter. */
NM_MUST_USE enum nm_status nm_meter_new(const char *program, struct nm_names libraries,
                                        struct nm_meter **out, struct nm_error *err);
void nm_meter_free(struct nm_meter *meter);

/* The context is the meter, and the task is stopped. True: resume it without its signal. */
void nm_meter_on_exec(void *context, pid_t pid);
bool nm_meter_on_trap(void *context, pid_t tid);
bool nm_meter_on_signal(void *context, pid_t tid, int signal);

/* A gcov build is made to write its counts before _exit and before a signal that would end it. */
enum nm_gcov { NM_GCOV_NONE, NM_GCOV_WRITTEN, NM_GCOV_STRIPPED };
enum nm_gcov nm_meter_gcov(const struct nm_meter *meter);

/* The binaries met so far, the program first. Each lasts as long as the meter. */
size_t nm_meter_tally_count(const struct nm_meter *meter);
const struct nm_tally *nm_meter_tally(const struct nm_meter *meter, size_t index);

/* Fails when some process could not be measured, so that the tallies are too low. */
NM_MUST_USE enum nm_status nm_meter_check(const struct nm_meter *meter, struct nm_error *err);

#endif
