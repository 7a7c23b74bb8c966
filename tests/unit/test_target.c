#include "tests/unit/scratch_tree.h"

#include "collectors/system/cgroup.h"
#include "collectors/system/target.h"

static void put_process(int pid, char state, int start_time)
{
	AUTO_FREE char *path = xasprintf("proc/%d/stat", pid);
	AUTO_FREE char *task = xasprintf("proc/%d/task/%d/stat", pid, pid);
	AUTO_FREE char *text =
		xasprintf("%d (a) Z (b) %c 1 1 1 0 -1 0 0 0 0 0 0 0 0 0 20 0 1 0 %d 9 "
			  "0 0 0 0 0 0 0 0 0 0 0 0 0 0 17 0",
			  pid, state, start_time);

	tree_put(path, text);
	tree_put(task, text);
}

static void remove_directory(const char *path)
{
	AUTO_FREE char *full_path = xasprintf("%s/%s", tree_path, path);

	assert_int_equal(remove_tree(full_path), 0);
}

static void a_reused_pid_is_another_process(void **)
{
	struct target_spec spec = { TARGET_PROCESSES, { &(pid_t){ 7 }, 1 }, nullptr };
	struct target *first, *second;

	put_process(7, 'S', 100);
	first = target_open(&spec, &tree);
	assert_false(first->is_absent || target_refresh(first));
	remove_directory("proc/7");
	put_process(7, 'S', 200);
	assert_true(target_refresh(first) && first->is_absent);
	second = target_open(&spec, &tree);
	assert_false(second->is_absent);
	assert_int_not_equal(first->identity, second->identity);
	target_unref(first);
	target_unref(second);
}

static void a_process_lives_while_any_thread_does(void **)
{
	struct target_spec spec = { TARGET_PROCESSES, { &(pid_t){ 7 }, 1 }, nullptr };
	AUTO(pid_list_clear) struct pid_list threads = {};
	struct target *target;

	put_process(7, 'Z', 100);
	tree_put("proc/7/task/9/stat", "");
	target = target_open(&spec, &tree);
	threads = target_list_threads(target);
	assert_int_equal(threads.count, 1);
	assert_int_equal(threads.pids[0], 9);
	remove_directory("proc/7/task/9");
	assert_true(target_refresh(target) && target->is_absent);
	target_unref(target);
}

static void cgroups_are_found_by_path_or_unit(void **)
{
	static const char *const cases[][2] = {
		{ "db@1.service", "/system.slice/system-db.slice/db@1.service" },
		{ "db@1", "/system.slice/system-db.slice/db@1.service" },
		{ "/system.slice/", "/system.slice" },
		{ "/sys/fs/cgroup/system.slice", "/system.slice" },
		{ "system.slice/system-db.slice", "/system.slice/system-db.slice" },
		{ "other.service", "" },
		{ "/system.slice/../../outside", "" },
		{ "/", "" },
	};

	tree_put("sys/fs/outside/cgroup.procs", "");
	tree_put("sys/fs/cgroup/cgroup.procs", "");
	tree_put("sys/fs/cgroup/system.slice/cgroup.procs", "");
	tree_put("sys/fs/cgroup/system.slice/system-db.slice/cgroup.procs", "");
	tree_put("sys/fs/cgroup/system.slice/system-db.slice/db@1.service/cgroup.procs", "");
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		AUTO_FREE char *path = cgroup_find(&tree, cases[i][0]);

		assert_string_equal(path ?: "", cases[i][1]);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TREE_TEST(a_reused_pid_is_another_process),
		TREE_TEST(a_process_lives_while_any_thread_does),
		TREE_TEST(cgroups_are_found_by_path_or_unit),
	};

	return cmocka_run_group_tests(tests, nullptr, nullptr);
}
