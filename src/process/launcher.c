#include "process/launcher.h"

#include "base/fd.h"

#include <netinet/in.h>
#include <openssl/pem.h>
#include <poll.h>
#include <signal.h>
#include <sys/syscall.h>
#include <sys/wait.h>

struct launched {
    pid_t pid; /* 0 for none */
    int connection, ending;
};

static void dismiss(struct launched *client)
{
    if (client->pid != 0) {
        kill(-client->pid, SIGKILL);
        waitpid(client->pid, NULL, 0);
    }
    client->pid = 0;
    nm_fd_close(&client->connection);
    nm_fd_close(&client->ending);
}

static pid_t start(const struct nm_target_config *config, int connection,
                   void (*run)(char *const *command))
{
    pid_t child = fork();
    if (child != 0)
        return child;
    signal(SIGCHLD, SIG_DFL);
    setpgid(0, 0);
    if (config->way_in == NM_ON_STDIO) {
        dup2(connection, STDIN_FILENO);
        dup2(connection, STDOUT_FILENO);
    }
    run(config->command);
    _exit(1);
}

/* The sandbox has a /run of its own. */
static void offer_certificate(struct nm_span certificate)
{
    FILE *file = fopen("/run/certificate.pem", "we");
    if (file == NULL)
        return;
    PEM_write(file, PEM_STRING_X509, "", certificate.bytes, (long)certificate.size);
    fclose(file);
}

void nm_launcher_serve(const struct nm_target_config *config, void (*run)(char *const *command))
{
    struct sockaddr_in address = { AF_INET, 0, { htonl(INADDR_LOOPBACK) } };
    int listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (bind(listener, (struct sockaddr *)&address, sizeof address) != 0 ||
        listen(listener, SOMAXCONN) != 0)
        return;
    if (config->certificate.size > 0 && !config->no_sandbox)
        offer_certificate(config->certificate);
    signal(SIGCHLD, config->way_in == NM_ON_STDIO ? SIG_IGN : SIG_DFL);
    for (struct launched client = { 0, -1, -1 };;) {
        struct pollfd fds[] = { { listener, POLLIN },
                                { client.connection, POLLIN },
                                { client.ending, POLLIN } };
        if (poll(fds, NM_COUNT(fds), -1) <= 0)
            continue;
        dismiss(&client);
        int connection = fds[0].revents != 0 ? accept4(listener, NULL, NULL, SOCK_CLOEXEC) : -1;
        pid_t child = connection >= 0 ? start(config, connection, run) : -1;
        if (child > 0 && config->way_in == NM_CALLS_US)
            client = (struct launched){ child, connection, (int)syscall(SYS_pidfd_open, child, 0) };
        else
            nm_fd_close(&connection);
    }
}
