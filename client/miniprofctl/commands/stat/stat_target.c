#include "client/miniprofctl/commands/stat/stat_target.h"

#include <errno.h>
#include <signal.h>
#include <string.h>

#include "client/miniprofctl/reply.h"
#include "client/miniprofctl/resident_memory.h"
#include "common/log.h"
#include "common/text.h"

static bool has_name(const struct task *process, const char *name)
{
	if (strlen(process->name) == PROCESS_NAME_BYTES)
		return strncmp(process->name, name, PROCESS_NAME_BYTES) == 0;
	return strcmp(process->name, name) == 0;
}

static bool is_zombie(const struct task *process)
{
	return !process->has_address_space && !process->is_kernel_thread &&
	       process->thread_count <= 1;
}

static int find_by_name(struct stat_target *target, const char *name, json_t *pids,
			struct error *error)
{
	AUTO(task_list_clear) struct task_list all = {};
	struct task_list *found = &target->processes;
	struct suggestion suggestion = { .word = name };
	int r = process_list(&target->root, &all, error);

	if (r < 0)
		return r;
	ARRAY_FOREACH(process, all.tasks, all.count) {
		if (is_zombie(process))
			continue;
		suggestion_offer(&suggestion, process->name);
		if (has_name(process, name)) {
			*APPEND(found->tasks, found->count) = *process;
			json_array_append_new(pids, json_integer(process->id));
		}
	}
	if (found->count == 0 && suggestion.best[0])
		return FAIL(error, -ESRCH, "no process is named '%s'; did you mean '%s'?", name,
			    suggestion.best);
	if (found->count == 0)
		return FAIL(error, -ESRCH, "no process is named '%s'", name);
	if (strcmp(found->tasks[0].name, name) != 0)
		log_warning("the kernel keeps %d bytes of a name, so this counts every '%s'",
			    PROCESS_NAME_BYTES, found->tasks[0].name);
	return 0;
}

/* Two ids may be threads of one process, whose memory counts once. */
static void add_unique_process(struct task_list *list, const struct task *process)
{
	if (!ARRAY_FIND(task, list->tasks, list->count, task->id == process->id))
		*APPEND(list->tasks, list->count) = *process;
}

/* The daemon rejects a target without any process, but accepts a list with missing pids. */
static void find_by_id(struct stat_target *target, const struct target_option *option, json_t *pids)
{
	struct task process;

	for (size_t i = 0; i < option->id_count; i++) {
		pid_t pid = process_get_thread_pid(&target->root, option->ids[i]);

		json_array_append_new(pids, json_integer(option->ids[i]));
		if (process_read(&target->root, pid, &process) == 0)
			add_unique_process(&target->processes, &process);
		else if (kill(option->ids[i], 0) == 0 || errno != ESRCH)
			target->has_hidden_process = true;
		else if (option->id_count > 1)
			log_warning("there is no pid %d", option->ids[i]);
	}
}

int stat_target_resolve(struct stat_target *target, const struct target_option *option,
			struct error *error)
{
	json_auto_t *pids = json_array();

	if (option->kind == TARGET_NONE)
		return 0;
	int r = sysroot_open(&target->root, "/", error);
	if (r < 0)
		return r;
	find_by_id(target, option, pids);
	if (option->kind == TARGET_CGROUP)
		target->request = json_pack("{ss}", "cgroup", option->name);
	else if (option->kind == TARGET_THREAD)
		target->request = json_pack("{si}", "tid", option->ids[0]);
	else
		target->request = json_pack("{sO}", "pids", pids);
	return option->kind == TARGET_NAME ? find_by_name(target, option->name, pids, error) : 0;
}

void stat_target_clear(struct stat_target *target)
{
	json_decref(target->request);
	sysroot_close(&target->root);
	task_list_clear(&target->processes);
}

/* Skips exited processes, but fails if one is unreadable, because the sum is then unknown. */
static int read_processes(const struct stat_target *target, struct node_distribution *memory)
{
	int result = -ESRCH;

	if (target->has_hidden_process)
		return -EACCES;
	ARRAY_FOREACH(process, target->processes.tasks, target->processes.count) {
		AUTO(node_distribution_clear) struct node_distribution own = {};
		int r = resident_memory_read_process(&target->root, process, &own);

		if (r == -ESRCH)
			continue;
		if (r < 0)
			return r;
		for (int node = 0; node < own.node_count; node++)
			node_distribution_add(memory, node, own.amounts[node]);
		result = 0;
	}
	return result;
}

void stat_target_add_memory(struct stat_target *target, json_t *reply)
{
	AUTO(node_distribution_clear) struct node_distribution memory = {};
	const json_t *counted = json_object_get(reply, "target");
	const char *cgroup = reply_get_text(counted, "cgroup");
	int r;

	if (target->has_read_processes)
		return;
	target->has_read_processes = !json_object_get(target->request, "cgroup");
	if (reply_get_flag(counted, "gone"))
		r = -ESRCH;
	else if (target->has_read_processes)
		r = read_processes(target, &memory);
	else
		r = *cgroup ? resident_memory_read_cgroup(&target->root, cgroup, &memory) : -ESRCH;
	json_object_set_new(reply, "target_memory", resident_memory_build_json(&memory, r));
}
