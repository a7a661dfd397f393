/* Runs the probe program, and reads what it found. */
#include "base/clock.h"
#include "base/library.h"
#include "machine/gpu.h"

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

/* Drivers print banners, so the answer has a descriptor of its own. A cold driver with eight cards can take half a
 * minute. */
enum { ANSWER_DESCRIPTOR = 3, TIMEOUT_SECONDS = 90, POLL_MILLISECONDS = 100, STEP_BYTES = 4096 };

static pid_t start_probe(gpu_api api, int answer) {
    file_path program = library_neighbour("snug-probe");
    phrase name = format_phrase("%s", api_names[api]);
    char *words[] = {program.text, name.text, NULL};
    posix_spawn_file_actions_t actions;
    pid_t child = -1;
    if (posix_spawn_file_actions_init(&actions) != 0)
        return child;
    bool ok = posix_spawn_file_actions_adddup2(&actions, answer, ANSWER_DESCRIPTOR) == 0;
    for (int descriptor = 0; ok && descriptor < ANSWER_DESCRIPTOR; descriptor++)
        ok = posix_spawn_file_actions_addopen(&actions, descriptor, "/dev/null", O_RDWR, 0) == 0;
    ok = ok && posix_spawn(&child, program.text, &actions, NULL, words, environ) == 0;
    posix_spawn_file_actions_destroy(&actions);
    return ok ? child : -1;
}

/* The answer is one line. False if it is not whole in time. */
static bool read_answer(context *ctx, int descriptor, buffer *out) {
    const double deadline = clock_seconds() + TIMEOUT_SECONDS;
    while (keep_going(ctx) && clock_seconds() < deadline) {
        if (poll(&(struct pollfd){descriptor, POLLIN, 0}, 1, POLL_MILLISECONDS) <= 0)
            continue;
        char block[STEP_BYTES];
        ssize_t got = read(descriptor, block, sizeof block);
        if (got == 0 || (got < 0 && errno != EINTR))
            return false;
        buffer_add(out, block, got > 0 ? (size_t)got : 0);
        if (got > 0 && block[got - 1] == '\n')
            return true;
    }
    return false;
}

static bool probe_in_child(context *ctx, gpu_api api, pid_t child, int descriptor, gpu_list *list) {
    buffer text = {.ctx = ctx};
    bool answered = read_answer(ctx, descriptor, &text);
    kill(child, SIGKILL); /* a driver's own tidying can take longer than the probe */
    while (waitpid(child, NULL, 0) < 0 && errno == EINTR) {
    }
    json_t *found = answered && succeeded(ctx) ? json_parse(ctx, "snug-probe's answer", buffer_slice(&text)) : NULL;
    if (found)
        gpu_list_from_json(ctx, found, list);
    else
        list->apis[api] =
            (api_report){.status = API_BROKEN,
                         .reason = format_phrase(
                             "its driver crashed or hung while listing the devices; reinstall it, and check it with %s",
                             api == API_CUDA ? "nvidia-smi" : "clinfo")};
    json_decref(found);
    buffer_free(&text);
    return succeeded(ctx);
}

bool gpu_probe(context *ctx, gpu_api api, gpu_list *list) {
    if (list->apis[api].status != API_UNPROBED)
        return true;
    int ends[2] = {-1, -1};
    bool piped = pipe(ends) == 0;
    for (size_t i = 0; piped && i < 2; i++)
        fcntl(ends[i], F_SETFD, FD_CLOEXEC);
    pid_t child = piped ? start_probe(api, ends[1]) : -1;
    if (piped)
        close(ends[1]);
    if (child <= 0)
        notice(ctx,
               "snug-probe could not be started from beside libsnug, so the %s driver is loaded into this process, "
               "and its memory is not in the plan",
               api_names[api]);
    bool ok = child > 0         ? probe_in_child(ctx, api, child, ends[0], list)
              : api == API_CUDA ? probe_cuda(ctx, "", list)
                                : probe_opencl(ctx, list);
    if (piped)
        close(ends[0]);
    return ok;
}
