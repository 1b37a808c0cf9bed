/* A server for testing how servers are run and watched. Each line that it is sent names a way to
 * behave or misbehave, and its options name ways to start. */
#ifndef NM_TESTS_AWKWARD_H
#define NM_TESTS_AWKWARD_H

#include <stdbool.h>

/* Whether its settings have loaded, which can be after its port has opened. */
extern bool awkward_is_ready;

/* Obeys one line, and answers on the socket. */
void awkward_obey(int fd, char *line);

/* A socket bound to the loopback address, and listening if it is a stream. Ends the program on
 * failure. */
int awkward_bind(int family, int type, int port);

#endif
