/* Processes of our own making. */
#ifndef NM_BASE_PROCESS_H
#define NM_BASE_PROCESS_H

#include <sys/types.h>

/* As fork, but the child is killed when we end, and repeats none of our buffered output. */
pid_t nm_fork_dependent(void);

#endif
