/* A server for testing snapshots. Each line that it is sent names a change to its process or its
 * files, and "show" describes all of that state, as the kernel reports it where it can. */
#ifndef NM_TESTS_CHANGER_H
#define NM_TESTS_CHANGER_H

/* Sets up, before the port opens, the things that sessions then change. */
void changer_prepare(void);

/* Obeys one line, and answers on the socket. */
void changer_obey(int fd, char *line);

#endif
