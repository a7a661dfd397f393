/* Made-up /proc and /sys trees, and the plans that follow from them. */
#include "support.h"

#include "plan/planner.h"

#include <unistd.h>

static const char v2_mount[] = "30 23 0:26 / /sys/fs/cgroup rw,nosuid shared:4 - cgroup2 cgroup2 rw\n";

/* 64 cores and 512 GiB. */
static system_info big_host(fixture *test) {
    put_text(test, "proc/cpuinfo", "processor\t: 0\nmodel\t\t: 1\nmodel name\t: Big CPU\n");
    put_text(test, "proc/meminfo", "MemTotal:       536870912 kB\nMemFree: 1 kB\nMemAvailable:   524288000 kB\n");
    put_text(test, "proc/self/status", "VmSize:\t  102400 kB\nVmData:\t  10240 kB\n");
    return (system_info){test->folder.text, {"sse2|avx2|avx512"}, 64, 64, 512 * GIB, 0, 0};
}

static machine describe(fixture *test, system_info facts) {
    machine host;
    expect_ok(test, machine_describe(&test->ctx, &facts, &host));
    return host;
}

static void expect_tight_limits(const machine *host, const char *cpu_file, const char *memory_file) {
    assert_int_equal(host->threads, 2);
    expect_text(host->threads_reason.text, "quota of 1.5 of 64 cores");
    expect_text(host->threads_reason.text, cpu_file);
    assert_int_equal(host->memory_bytes, 256 * MIB);
    expect_text(host->memory_reason.text, memory_file);
}

static void without_limits_all_of_the_host_is_usable(void **state) {
    fixture *test = *state;
    put_text(test, "proc/self/cgroup", "0::/\n");
    put_text(test, "proc/self/mountinfo", v2_mount);
    put_text(test, "sys/fs/cgroup/cpu.max", "max 100000\n");
    put_text(test, "sys/fs/cgroup/memory.max", "max\n");
    machine host = describe(test, big_host(test));
    assert_string_equal(host.name.text, "Big CPU");
    assert_string_equal(host.isa.text, "avx512");
    assert_int_equal(host.threads, 64);
    assert_int_equal(host.memory_bytes, 512 * GIB);
    assert_int_equal(host.free_bytes, 500 * GIB);
}

static void v2_limits_on_a_parent_count(void **state) {
    fixture *test = *state;
    put_text(test, "proc/self/cgroup", "0::/pod/app\n");
    put_text(test, "proc/self/mountinfo", v2_mount);
    put_text(test, "sys/fs/cgroup/pod/app/cpu.max", "800000 100000\n");
    put_text(test, "sys/fs/cgroup/pod/app/memory.max", "1073741824\n");
    put_text(test, "sys/fs/cgroup/pod/cpu.max", "75000 50000\n");
    put_text(test, "sys/fs/cgroup/pod/memory.max", "268435456\n");
    put_text(test, "sys/fs/cgroup/pod/memory.current", "209715200\n");
    put_text(test, "sys/fs/cgroup/pod/memory.stat", "anon 1\ninactive_file 104857600\nactive_file 52428800\n");
    machine host = describe(test, big_host(test));
    expect_tight_limits(&host, "/sys/fs/cgroup/pod/cpu.max", "/sys/fs/cgroup/pod/memory.max");
    assert_int_equal(host.free_bytes, 206 * MIB);
    put_text(test, "sys/fs/cgroup/pod/app/memory.high", "134217728\n");
    assert_int_equal(describe(test, big_host(test)).memory_bytes, 128 * MIB);
}

/* A hybrid system, in a container that has only its own CPU group mounted. */
static void v1_limits_count_wherever_they_are_mounted(void **state) {
    fixture *test = *state;
    put_text(test, "proc/self/cgroup", "5:cpuset:/other\n4:cpu,cpuacct:/docker/abc\n3:memory:/jobs/one\n0::/\n");
    put_text(test, "proc/self/mountinfo",
             "31 30 0:27 / /sys/fs/cgroup/unified rw - cgroup2 cgroup2 rw\n"
             "32 30 0:28 /docker/abc /sys/fs/cgroup/cpu,cpuacct ro - cgroup cgroup rw,cpu,cpuacct\n"
             "33 30 0:29 / /sys/fs/my\\040memory rw master:9 - cgroup cgroup rw,memory\n");
    put_text(test, "sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "150000\n");
    put_text(test, "sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us", "100000\n");
    put_text(test, "sys/fs/my memory/jobs/one/memory.limit_in_bytes", "9223372036854771712\n");
    put_text(test, "sys/fs/my memory/jobs/memory.limit_in_bytes", "268435456\n");
    put_text(test, "sys/fs/my memory/jobs/memory.usage_in_bytes", "62914560\n");
    put_text(test, "sys/fs/my memory/jobs/memory.stat", "inactive_file 1\ntotal_inactive_file 4194304\n");
    machine host = describe(test, big_host(test));
    expect_tight_limits(&host, "cpu,cpuacct/cpu.cfs_quota_us", "my memory/jobs/memory.limit_in_bytes");
    assert_int_equal(host.free_bytes, 200 * MIB);
    put_text(test, "sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "-1\n");
    assert_int_equal(describe(test, big_host(test)).threads, 64);
}

/* As on Amazon's ECS: the task's group has the limit, and only the container's own is mounted. */
static void a_v1_limit_above_the_mount_counts(void **state) {
    fixture *test = *state;
    const char *stat = "sys/fs/cgroup/memory/memory.stat";
    put_text(test, "proc/self/cgroup", "3:memory:/ecs/task/app\n");
    put_text(test, "proc/self/mountinfo",
             "33 30 0:29 /ecs/task/app /sys/fs/cgroup/memory ro - cgroup cgroup rw,memory\n");
    put_text(test, "sys/fs/cgroup/memory/memory.limit_in_bytes", "9223372036854771712\n");
    put_text(test, "sys/fs/cgroup/memory/memory.usage_in_bytes", "62914560\n");
    put_text(test, stat, "hierarchical_memory_limit 9223372036854771712\n");
    assert_int_equal(describe(test, big_host(test)).memory_bytes, 512 * GIB);

    put_text(test, stat, "cache 1\nhierarchical_memory_limit 268435456\ntotal_inactive_file 4194304\n");
    machine host = describe(test, big_host(test));
    assert_int_equal(host.memory_bytes, 256 * MIB);
    assert_int_equal(host.free_bytes, 200 * MIB);
    expect_text(host.memory_reason.text, "/sys/fs/cgroup/memory/memory.stat");

    put_text(test, "sys/fs/cgroup/memory/memory.limit_in_bytes", "1073741824\n");
    assert_int_equal(describe(test, big_host(test)).memory_bytes, 256 * MIB);
    put_text(test, "sys/fs/cgroup/memory/memory.limit_in_bytes", "268435456\n");
    host = describe(test, big_host(test));
    expect_text(host.memory_reason.text, "memory.limit_in_bytes");
}

static void affinity_and_rlimits_count(void **state) {
    fixture *test = *state;
    system_info facts = big_host(test);
    facts.affinity_cores = 3;
    facts.address_limit_bytes = GIB;
    machine host = describe(test, facts);
    assert_int_equal(host.threads, 3);
    expect_text(host.threads_reason.text, "affinity");
    assert_int_equal(host.free_bytes, 924 * MIB);
    expect_text(host.memory_reason.text, "ulimit -v");
    facts.data_limit_bytes = 100 * MIB;
    assert_int_equal(describe(test, facts).free_bytes, 90 * MIB);
}

static void a_plan_gives_up_threads_before_it_refuses(void **state) {
    fixture *test = *state;
    machine host = describe(test, big_host(test));
    host.free_bytes = 200 * MIB;
    settings settings;
    allowance allowed;
    expect_ok(test, settings_resolve(&test->ctx, &(entry_list){0}, &settings) &&
                        plan_allowance(&test->ctx, &host, &settings, &allowed));
    assert_int_equal(allowed.budget_bytes, 180 * MIB);
    learner_needs needs = {.engine = "test", .thread_bytes = 10 * MIB};
    for (size_t table_bytes = 0; table_bytes < 200 * MIB; table_bytes += 7 * MIB) {
        plan plan;
        bool fits = plan_make(&test->ctx, &allowed, &settings, &(placement){0}, &needs,
                              &(job_needs){10, 2, table_bytes, 0}, &plan);
        assert_int_equal(fits, PROGRAM_BYTES + table_bytes + needs.thread_bytes <= allowed.budget_bytes);
        if (fits)
            assert_in_range(plan_bytes(&plan), allowed.budget_bytes - needs.thread_bytes - THREAD_BYTES + 1,
                            allowed.budget_bytes);
        else
            expect_failure(test, SNUG_DOES_NOT_FIT, "but only 180 MiB may be used (90% of the 200 MiB available");
    }
    settings_free(&settings);
}

/* Windows' driver is in a folder that the loader does not search. */
static void wsl_has_its_own_library_folder(void **state) {
    fixture *test = *state;
    file_path driver = put_text(test, "usr/lib/wsl/lib/libcuda.so.1", "");
    gpu_list list = {0};
    expect_ok(test, probe_cuda(&test->ctx, test->folder.text, &list));
    expect_text(list.apis[API_CUDA].reason.text, "cannot be loaded");
    assert_int_equal(unlink(driver.text) || symlink(FAKE_CUDA, driver.text) || unsetenv("CUDA_VISIBLE_DEVICES"), 0);
    expect_ok(test, probe_cuda(&test->ctx, test->folder.text, &list) && list.count == 1);
    assert_string_equal(list.items[0].name.text, "Test double");
    gpu_list_free(&list);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        UNIT_TEST(without_limits_all_of_the_host_is_usable),  UNIT_TEST(v2_limits_on_a_parent_count),
        UNIT_TEST(v1_limits_count_wherever_they_are_mounted), UNIT_TEST(affinity_and_rlimits_count),
        UNIT_TEST(a_plan_gives_up_threads_before_it_refuses), UNIT_TEST(wsl_has_its_own_library_folder),
        UNIT_TEST(a_v1_limit_above_the_mount_counts),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
