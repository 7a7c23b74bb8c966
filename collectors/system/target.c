#include "collectors/system/target.h"

#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "collectors/system/cgroup.h"
#include "collectors/system/process.h"
#include "common/hash.h"

constexpr int MAX_NAME_PIDS = 32;

void pid_list_clear(struct pid_list *list)
{
	free(list->pids);
	*list = (struct pid_list){};
}

void target_spec_clear(struct target_spec *spec)
{
	pid_list_clear(&spec->ids);
	free(spec->cgroup);
	*spec = (struct target_spec){};
}

static char *format_name(const struct target_spec *spec)
{
	char name[MAX_NAME_PIDS * sizeof(",2147483647") + sizeof("pid ,...")];
	char *end = stpcpy(name, spec->kind == TARGET_THREAD ? "tid " : "pid ");

	if (spec->kind == TARGET_CGROUP)
		return xstrdup(spec->cgroup);
	for (size_t i = 0; i < spec->ids.count && i < MAX_NAME_PIDS; i++)
		end += sprintf(end, "%s%d", i ? "," : "", spec->ids.pids[i]);
	stpcpy(end, spec->ids.count > MAX_NAME_PIDS ? ",..." : "");
	return xstrdup(name);
}

static void add_threads(const struct target *target, size_t index, struct pid_list *threads)
{
	AUTO(name_list_clear) struct name_list entries = {};
	pid_t id = target->spec.ids.pids[index];
	struct task task;

	if (process_read_at(target->proc_fds[index], &task) < 0)
		return;
	if (target->spec.kind == TARGET_PROCESSES)
		sysroot_list(&(struct sysroot){ target->proc_fds[index] }, &entries, "task");
	for (size_t i = 0; i < entries.count; i++) {
		pid_t thread = (pid_t)strtol(entries.names[i], nullptr, 10);

		if (thread != id)
			*APPEND(threads->pids, threads->count) = thread;
	}
	/* The main thread stays listed as a zombie while other threads run. */
	if (task.state != 'Z' && task.state != 'X')
		*APPEND(threads->pids, threads->count) = id;
}

static int compare_pids(const void *a, const void *b)
{
	return *(const pid_t *)a - *(const pid_t *)b;
}

struct pid_list target_list_threads(const struct target *target)
{
	struct pid_list threads = {};
	size_t distinct = 0;

	for (size_t i = 0; i < target->spec.ids.count; i++)
		add_threads(target, i, &threads);
	ARRAY_SORT(threads.pids, threads.count, compare_pids);
	for (size_t i = 0; i < threads.count; i++)
		if (i == 0 || threads.pids[i] != threads.pids[distinct - 1])
			threads.pids[distinct++] = threads.pids[i];
	threads.count = distinct;
	return threads;
}

static bool refresh_cgroup(struct target *target)
{
	ino_t old_inode = target->cgroup_inode;
	int fd = target->is_absent ? -1 : cgroup_open(target->root, target->cgroup_path);
	struct stat status;

	if (fd < 0) {
		free(target->cgroup_path);
		target->cgroup_path = cgroup_find(target->root, target->spec.cgroup);
		fd = target->cgroup_path ? cgroup_open(target->root, target->cgroup_path) : -1;
	}
	close_pointee(&target->cgroup_fd);
	target->cgroup_fd = fd;
	target->is_absent = fd < 0 || fstat(fd, &status) < 0;
	target->cgroup_inode = target->is_absent ? 0 : status.st_ino;
	return target->cgroup_inode != old_inode;
}

bool target_refresh(struct target *target)
{
	if (target->spec.kind == TARGET_CGROUP)
		return refresh_cgroup(target);
	if (target->is_absent)
		return false;
	AUTO(pid_list_clear) struct pid_list threads = target_list_threads(target);
	target->is_absent = threads.count == 0;
	return target->is_absent;
}

struct target *target_open(const struct target_spec *spec, const struct sysroot *root)
{
	struct target *target = xcalloc(1, sizeof(*target));
	size_t count = spec->ids.count;

	*target = (struct target){
		.references = 1,
		.root = root,
		.spec = { spec->kind,
			  { xmemdup(spec->ids.pids, count * sizeof(pid_t)), count },
			  xstrdup(spec->cgroup) },
		.name = format_name(spec),
		.is_absent = spec->kind == TARGET_CGROUP,
		.proc_fds = xcalloc(count, sizeof(int)),
		.cgroup_fd = -1,
	};
	target->identity = hash_add_text(spec->kind, target->name);
	for (size_t i = 0; i < count; i++) {
		struct task task = {};

		target->proc_fds[i] = sysroot_open_file(root, "proc/%d", spec->ids.pids[i]);
		process_read_at(target->proc_fds[i], &task);
		target->identity = hash_add(hash_add(target->identity, (uint64_t)spec->ids.pids[i]),
					    task.start);
	}
	target->identity |= 1;
	target_refresh(target);
	return target;
}

void target_unref(struct target *target)
{
	if (!UNREF(target))
		return;
	for (size_t i = 0; i < target->spec.ids.count; i++)
		close_pointee(&target->proc_fds[i]);
	close_pointee(&target->cgroup_fd);
	target_spec_clear(&target->spec);
	free(target->proc_fds);
	free(target->cgroup_path);
	free(target->name);
	free(target);
}
