#include "base/child.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#if defined(__APPLE__)
#include <crt_externs.h>
#define environ (*_NSGetEnviron())
#endif

enum { POLL_MILLISECONDS = 100, STEP_BYTES = 4096 };

/* -1 if it cannot be started. */
static pid_t start_child(const char *const *words, int output) {
    posix_spawn_file_actions_t actions;
    pid_t child = -1;
    if (posix_spawn_file_actions_init(&actions) != 0)
        return child;
    const bool ok = posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO) == 0 &&
                    posix_spawn_file_actions_adddup2(&actions, output, STDERR_FILENO) == 0 &&
                    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0) == 0 &&
                    posix_spawnp(&child, words[0], &actions, NULL, (char *const *)words, environ) == 0;
    posix_spawn_file_actions_destroy(&actions);
    return ok ? child : -1;
}

static bool read_to_end(context *ctx, int descriptor, buffer *out) {
    while (keep_going(ctx) && buffer_ok(out)) {
        if (poll(&(struct pollfd){.fd = descriptor, .events = POLLIN}, 1, POLL_MILLISECONDS) <= 0)
            continue;
        char block[STEP_BYTES];
        const ssize_t got = read(descriptor, block, sizeof block);
        if (got == 0 || (got < 0 && errno != EINTR))
            return keep_going(ctx);
        buffer_add(out, block, got > 0 ? (size_t)got : 0);
    }
    return false;
}

bool child_run(context *ctx, const char *const *words, buffer *out) {
    int ends[2];
    if (pipe(ends) != 0)
        return false;
    fcntl(ends[0], F_SETFD, FD_CLOEXEC);
    fcntl(ends[1], F_SETFD, FD_CLOEXEC);
    const pid_t child = start_child(words, ends[1]);
    close(ends[1]);
    const bool has_ended = child > 0 && read_to_end(ctx, ends[0], out);
    close(ends[0]);
    if (child > 0 && !has_ended)
        kill(child, SIGKILL);
    while (child > 0 && waitpid(child, NULL, 0) < 0 && errno == EINTR) {
    }
    return has_ended;
}
