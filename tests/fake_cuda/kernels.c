/* snug's kernels, compiled as C. A group's items take turns, and each runs until its next barrier. */
#include "double.h"
#include "narrow.h"

#include <ucontext.h>

static word current_item, current_group;
static void wait_at_barrier(void);

#define ENTRY static
#define HELPER static inline
#define GLOBAL
#define LOCAL
#define LOCAL_ARRAY static
#define ITEM current_item
#define GROUP current_group
#define BARRIER() wait_at_barrier()
#define GLOBAL_BARRIER() wait_at_barrier()
#define UNROLL
#define LOAD_HALF(at, index) read_cell(at, STORE_FP16, index)
#define STORE_HALF(at, index, value) write_cell(at, STORE_FP16, index, value)
#define BITS_OF(number) ((float_bits){number}.bits)
#define FLOAT_OF(number) ((float_bits){.bits = (number)}.value)
#define EXP(x) expf(x)
#define LOG(x) logf(x)
#define SQRT(x) sqrtf(x)

#include "kernels/kernels.h"

enum { STACK_BYTES = 64 << 10, JUMP_WORDS = 5, NOT_FOUND = 500, MOST_GROUPS = 0x7fffffff };

typedef void kernel_body(kernel_arguments a, char *b0, char *b1, char *b2, char *b3, char *b4, char *b5, char *data,
                         char *row_weights, char *order, device_control *control);

#define KERNEL_ENTRY(name) {#name, name},
static const struct named_kernel {
    const char *name;
    kernel_body *body;
} bodies[] = {GPU_KERNELS(KERNEL_ENTRY)};

static const kernel_launch *running;
static char *views[KERNEL_BUFFERS];
static void *scheduler[JUMP_WORDS], *paused[GROUP_ITEMS][JUMP_WORDS];
static bool started[GROUP_ITEMS], at_barrier, taking_turns;

static void run_item(void) {
    char **at = views;
    bodies[running->kernel].body(running->arguments, at[0], at[1], at[2], at[3], at[4], at[5], at[6], at[7], at[8],
                                 (device_control *)at[9]);
}

/* These jumps make no system call, as swapcontext would. */
__attribute__((noinline, noreturn)) static void jump(void **to) {
    __builtin_longjmp(to, 1);
}

static void switch_stacks(void **from, void **to) {
    if (!__builtin_setjmp(from))
        jump(to);
}

/* Through this, the compiler must take it that anything may have changed. */
static void (*volatile const hand_over)(void **from, void **to) = switch_stacks;

static void wait_at_barrier(void) {
    REQUIRE(taking_turns, "only some of a group's items reach a barrier");
    at_barrier = true;
    hand_over(paused[current_item], scheduler);
}

static void serve_item(void) {
    for (;; run_item()) {
        at_barrier = false;
        hand_over(paused[current_item], scheduler);
    }
}

/* Leaves it paused on its own stack, ready for a kernel. */
__attribute__((noinline)) static void start_item(void) {
    static char stacks[GROUP_ITEMS][STACK_BYTES];
    static ucontext_t fresh;
    getcontext(&fresh);
    fresh.uc_stack = (stack_t){.ss_sp = stacks[current_item], .ss_size = STACK_BYTES};
    makecontext(&fresh, serve_item, 0);
    if (!__builtin_setjmp(scheduler))
        setcontext(&fresh);
}

/* Whether it stopped at a barrier. */
static bool give_turn(word item) {
    current_item = item;
    if (!started[item])
        start_item();
    started[item] = true;
    hand_over(scheduler, paused[item]);
    return at_barrier;
}

static void run_group(void) {
    taking_turns = true;
    bool waiting = taking_turns = give_turn(0);
    for (current_item = 1; !taking_turns && current_item < GROUP_ITEMS; current_item++)
        run_item();
    while (taking_turns) {
        for (word item = 1; item < GROUP_ITEMS; item++)
            REQUIRE(give_turn(item) == waiting, "only some of a group's items reach a barrier");
        if (!waiting)
            return;
        waiting = give_turn(0);
    }
}

static void run_kernel(const void *argument) {
    static long half_losses;
    running = argument;
    for (size_t i = 0; i < KERNEL_BUFFERS; i++)
        views[i] = host_view(running->buffers[i].address, 1);
    for (current_group = 0; current_group < running->groups; current_group++)
        run_group();
    const kernel_arguments *a = &running->arguments;
    if (running->kernel == KERNEL_loss && a->storage[0] == STORE_FP16 &&
        ++half_losses >= variable_field("FAKE_CUDA_POISON", 0, 1) &&
        half_losses <= variable_field("FAKE_CUDA_POISON", 1, 0))
        write_cell(views[0] + a->offsets[0], STORE_FP16, 0, NAN);
}

int cuModuleLoadData(void **module, const void *image) {
    BEGIN(true);
    REQUIRE(strstr(image, ".target sm_50"), "the image is not PTX that every card takes");
    *module = memcpy(resource_new(strlen(image) + 1), image, strlen(image));
    return 0;
}

int cuModuleUnload(void *module) {
    BEGIN(true);
    resource_free(module);
    return 0;
}

int cuModuleGetFunction(void **function, void *module, const char *name) {
    BEGIN(true);
    char entry[80];
    snprintf(entry, sizeof entry, ".entry %s(", name);
    for (size_t i = 0; strstr(module, entry) && i < COUNT_OF(bodies); i++) {
        *function = (void *)&bodies[i];
        if (strcmp(bodies[i].name, name) == 0)
            return 0;
    }
    return NOT_FOUND;
}

int cuLaunchKernel(void *function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x,
                   unsigned block_y, unsigned block_z, unsigned shared_bytes, void *stream, void **arguments,
                   void **extra) {
    BEGIN(true);
    REQUIRE(grid_x > 0 && grid_x <= MOST_GROUPS && grid_y * grid_z == 1 && block_x == GROUP_ITEMS &&
                block_y * block_z == 1 && !shared_bytes && !extra,
            "a launch has the wrong shape");
    kernel_launch work = {(kernel_id)((const struct named_kernel *)function - bodies), grid_x,
                          *(const kernel_arguments *)arguments[0]};
    for (size_t i = 0; i < KERNEL_BUFFERS; i++)
        work.buffers[i].address = *(const cuda_address *)arguments[1 + i];
    enqueue(stream, run_kernel, &work, sizeof work);
    return 0;
}
