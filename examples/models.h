/* The four usual prefixes which a server divides its connections among processes and threads. */
#ifndef EXAMPLES_MODELS_H
#define EXAMPLES_MODELS_H

#include "service.h"

struct model {
    const char *name;
    void (*run)(int listener); /* returns only on failure, with errno set */
};

/* NULL when there is none of that name. */
const struct model *find_model(const char *name);

/* What a model does with a connection. client_read reads once, and is false when it is over. */
struct client *client_open(int fd);
bool client_read(struct client *client);
void client_close(struct client *client);

#endif
