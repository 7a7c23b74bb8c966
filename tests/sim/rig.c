#include "tests/sim/rig.h"

#include <err.h>
#include <linux/perf_event.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "tests/unit/remove_tree.h"

#define CORE_SLOTS (SLOT_BIT(RIG_COUNTERS) - 1)
#define CONTROLLER_SLOTS 0xf
#define CONTROLLER_TYPE 20
#define SYSTEM "sys/devices/system/"
#define PMUS "sys/bus/event_source/devices/"

void rig_write_file(const struct rig *rig, const char *text, const char *format, ...)
{
	char path[PATH_MAX];
	size_t length = (size_t)snprintf(path, sizeof(path), "%s/", rig->directory);
	va_list arguments;
	FILE *file;

	va_start(arguments, format);
	vsnprintf(path + length, sizeof(path) - length, format, arguments);
	va_end(arguments);
	for (char *slash = path + length; (slash = strchr(slash, '/')); *slash++ = '/') {
		*slash = '\0';
		mkdir(path, 0755);
	}
	file = fopen(path, "we");
	if (!file || fprintf(file, "%s\n", text) < 0 || fclose(file) != 0)
		err(1, "%s", path);
}

static struct idset node_cpus(const struct rig *rig, int node)
{
	struct idset cpus = {};

	for (int i = 0; i < rig->cpus_per_node; i++)
		idset_add(&cpus, node * rig->cpus_per_node + i);
	return cpus;
}

static void write_online(const struct rig *rig)
{
	AUTO(idset_clear) struct idset readers = {};
	AUTO_FREE char *online = idset_format(&rig->online);
	AUTO_FREE char *cpumask = nullptr;

	for (int node = 0; node < rig->nodes; node++) {
		int cpu = idset_next(&rig->online, node * rig->cpus_per_node);

		if (cpu >= 0 && cpu / rig->cpus_per_node == node)
			idset_add(&readers, cpu);
	}
	cpumask = idset_format(&readers);
	rig_write_file(rig, online, SYSTEM "cpu/online");
	rig_write_file(rig, cpumask, PMUS "%s/cpumask", rig->controller);
}

static void add_node(struct rig *rig, int node)
{
	struct sim_pmu controller = { CONTROLLER_TYPE, node_cpus(rig, node), true,
				      .slots = CONTROLLER_SLOTS };
	AUTO_FREE char *list = idset_format(&controller.cpus);
	AUTO_FREE char *socket = xasprintf("%d", node);
	AUTO_FREE char *memory = xasprintf("Node %d MemTotal: 1048576 kB", node);

	rig_write_file(rig, list, SYSTEM "node/node%d/cpulist", node);
	rig_write_file(rig, memory, SYSTEM "node/node%d/meminfo", node);
	IDSET_FOREACH(cpu, &controller.cpus) {
		AUTO_FREE char *core = xasprintf("%d", cpu);

		rig_write_file(rig, socket, SYSTEM "cpu/cpu%d/topology/physical_package_id", cpu);
		rig_write_file(rig, core, SYSTEM "cpu/cpu%d/topology/core_cpus_list", cpu);
	}
	idset_add_all(&rig->online, &controller.cpus);
	sim_add_pmu(&controller);
}

static void add_core_pmu(const struct rig *rig)
{
	struct sim_pmu core = { PERF_TYPE_RAW, .slots = CORE_SLOTS };

	for (uint64_t config = 0; config <= PERF_COUNT_HW_BRANCH_MISSES; config++)
		*APPEND(core.generics, core.generic_count) =
			(struct sim_generic){ PERF_TYPE_HARDWARE, config, config };
	idset_add_all(&core.cpus, &rig->online);
	sim_add_pmu(&core);
	rig_write_file(rig, "4", PMUS "cpu/type");
	rig_write_file(rig, "20", PMUS "%s/type", rig->controller);
	rig_write_file(rig, "config:0-7", PMUS "%s/format/event", rig->controller);
}

static uint64_t count_steadily(const struct sim_source *source, uint64_t from, uint64_t to,
			       void *context)
{
	(void)context;
	return sim_steady(rig_rate(source->config[0]), from, to);
}

/* A probe could not see a group run, since time stands still. */
static int survey(const struct pmu_registers *registers, int cpu, struct slot_survey *slots)
{
	(void)cpu;
	slots->all = slots->free = registers->pmu->kind == PMU_CORE ? CORE_SLOTS : CONTROLLER_SLOTS;
	return 0;
}

static void ignore_reschedule(void *)
{
}

static void write_settings(const struct rig *rig, const char *settings)
{
	rig_write_file(rig, settings, "settings");
}

void rig_start(struct rig *rig, const char *settings)
{
	struct backend *backend = &rig->backend;
	struct configuration *configuration;
	struct error error;

	*backend = *sim_start(&sim_clock, rig->nodes * rig->cpus_per_node);
	backend->survey = survey;
	rig->controller = rig->controller ?: "uncore_imc_0";
	rig->directory = xasprintf("%s/miniprof-rig-XXXXXX", getenv("TMPDIR") ?: "/tmp");
	if (!mkdtemp(rig->directory))
		err(1, "%s", rig->directory);
	for (int node = 0; node < rig->nodes; node++)
		add_node(rig, node);
	add_core_pmu(rig);
	write_online(rig);
	write_settings(rig, settings);
	sim_set_workload((struct sim_workload){ count_steadily, nullptr });

	rig->socket =
		(struct settings_override){ "socket", xasprintf("%s/socket", rig->directory) };
	rig->source = (struct settings_source){ xasprintf("%s/settings", rig->directory),
						&rig->socket, 1 };
	if (sysroot_open(&rig->root, rig->directory, &error) < 0 ||
	    configuration_load(&configuration, &rig->source, &rig->root, &error) < 0 ||
	    monitor_new(&rig->monitor, configuration, &rig->source, &rig->root,
			rig->wrap ? rig->wrap(backend) : backend, &error) < 0)
		errx(1, "%s", error.message);
	configuration_unref(configuration);
	api_init(&rig->api, rig->monitor, ignore_reschedule, nullptr);
	rig->root_user = (struct peer){ .is_privileged = true };
	rig_run(rig, 0);
}

void rig_stop(struct rig *rig)
{
	sim_clock_delay(-1, 0);
	monitor_stop(rig->monitor);
	api_clear(&rig->api);
	monitor_free(rig->monitor);
	sim_stop();
	sysroot_close(&rig->root);
	remove_tree(rig->directory);
	idset_clear(&rig->online);
	free((char *)rig->socket.value);
	free((char *)rig->source.path);
	free(rig->directory);
}

static void run_samplers(const struct rig *rig, uint64_t until)
{
	sim_clock_run(until, idset_count(&rig->api.state->pool.set.layout->sampled));
}

/* Returns false if the main thread has nothing to do until then. */
static bool run_once(struct rig *rig, uint64_t until)
{
	struct monitor *monitor = rig->monitor;
	uint64_t wake = MIN(api_get_wake_time(&rig->api), monitor_get_wake_time(monitor));

	run_samplers(rig, MIN(wake, until));
	if (wake > until)
		return false;
	monitor_run(monitor);
	monitor_complete_jobs(monitor);
	api_run(&rig->api);
	return true;
}

void rig_run(struct rig *rig, uint64_t duration)
{
	uint64_t until = sim_clock.get_time() + duration;

	while (run_once(rig, until))
		;
}

void rig_set_online(struct rig *rig, int cpu, bool online, bool announced)
{
	AUTO(idset_clear) struct idset offline_cpus = {};

	rig_run(rig, 0);
	(online ? idset_add : idset_remove)(&rig->online, cpu);
	sim_set_online(cpu, online);
	write_online(rig);
	if (!online)
		idset_add(&offline_cpus, cpu);
	if (announced)
		monitor_report_hotplug(rig->monitor, &offline_cpus);
	monitor_complete_jobs(rig->monitor);
	rig_run(rig, 0);
}

static void keep_reply(struct session *session, struct reply *reply)
{
	struct rig_client *client = (struct rig_client *)session;

	*APPEND(client->replies, client->reply_count) = reply;
}

void rig_connect_as(struct rig *rig, struct rig_client *client, struct peer *user)
{
	*client = (struct rig_client){};
	session_begin(&client->session, &rig->api,
		      user->is_privileged ? ACCESS_CHANGE : ACCESS_READ, user, keep_reply);
}

void rig_connect(struct rig *rig, struct rig_client *client)
{
	rig_connect_as(rig, client, &rig->root_user);
}

void rig_disconnect(struct rig_client *client)
{
	session_end(&client->session);
	monitor_complete_jobs(client->session.api->monitor);
	while (client->reply_count)
		reply_unref(client->replies[--client->reply_count]);
	free(client->replies);
}

void rig_send(struct rig_client *client, const char *request)
{
	session_handle_line(&client->session, request, strlen(request));
	monitor_complete_jobs(client->session.api->monitor);
}

struct reply *rig_receive_text(struct rig *rig, struct rig_client *client)
{
	uint64_t deadline = sim_clock.get_time() + 3600 * NS_PER_SEC;
	struct reply *reply;

	while (!client->reply_count)
		if (!run_once(rig, deadline))
			errx(1, "no reply in an hour");
	reply = client->replies[0];
	memmove(client->replies, client->replies + 1,
		--client->reply_count * sizeof(struct reply *));
	return reply;
}

json_t *rig_receive(struct rig *rig, struct rig_client *client)
{
	struct reply *reply = rig_receive_text(rig, client);
	json_error_t error;
	json_t *json = json_loadb(reply->data, reply->size, 0, &error);

	if (!json)
		errx(1, "the reply is not JSON: %s", error.text);
	reply_unref(reply);
	return json;
}

json_t *rig_ask(struct rig *rig, const char *request)
{
	struct rig_client client;
	json_t *reply;

	rig_connect(rig, &client);
	rig_send(&client, request);
	reply = rig_receive(rig, &client);
	rig_disconnect(&client);
	return reply;
}

void rig_reload(struct rig *rig, const char *settings)
{
	write_settings(rig, settings);
	json_decref(rig_ask(rig, "{\"method\": \"reload\"}"));
}

size_t rig_resident_bytes(void)
{
	AUTO(sysroot_close) struct sysroot self;
	AUTO_FREE char *text = nullptr;
	struct error error;
	const char *field;

	if (sysroot_open(&self, "/proc/self", &error) < 0 ||
	    sysroot_read(&self, &text, "smaps_rollup") < 0 || !(field = strstr(text, "Rss:")))
		errx(1, "cannot read smaps_rollup");
	return 1024 * strtoul(field + strlen("Rss:"), nullptr, 10);
}
