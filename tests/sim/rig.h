/*
 * The daemon in this process, without its socket, on a synthetic machine and simulated time.
 *
 * Each node is a socket, and CPUs are numbered node by node. A CPU has RIG_COUNTERS counters, and
 * each socket a memory controller, `uncore_imc`. Every event happens rig_rate() times a second in
 * each of them, until the workload is replaced. Jobs run synchronously, unless a test
 * calls monitor_start_workers().
 */
#pragma once

#include "daemon/api/api.h"
#include "tests/sim/clock.h"
#include "tests/sim/sim.h"

#define RIG_COUNTERS 6

struct rig {
	int nodes;
	int cpus_per_node;
	/* Optional: the memory controller's PMU, in place of uncore_imc_0. */
	const char *controller;
	/* Optional: puts a back end of the test's between the daemon and the simulator. */
	const struct backend *(*wrap)(const struct backend *simulator);

	struct backend backend;
	char *directory;
	struct idset online;
	struct sysroot root;
	struct settings_override socket;
	struct settings_source source;
	struct monitor *monitor;
	struct api api;
	struct peer root_user;
};

struct rig_client {
	struct session session;
	/* Those that have not been taken yet. */
	struct reply **replies;
	size_t reply_count;
};

static inline uint64_t rig_rate(uint64_t config)
{
	return 1000 * (config + 1);
}

/* Set the first fields, and zero the rest. Any failure of the rig ends the process. */
void rig_start(struct rig *rig, const char *settings);
void rig_stop(struct rig *rig);
/* Lets time pass, waking the main thread's work when the event loop would. */
void rig_run(struct rig *rig, uint64_t duration);
/* Faulty settings leave the old ones in force. */
void rig_reload(struct rig *rig, const char *settings);
/* The daemon learns of it at once only if it is `announced`, as the kernel does by a uevent. */
void rig_set_online(struct rig *rig, int cpu, bool online, bool announced);

/* Writes a file of the machine in place. Its path is relative to the sysroot. */
void rig_write_file(const struct rig *rig, const char *text, const char *format, ...)
	PRINTF_LIKE(3, 4);

void rig_connect(struct rig *rig, struct rig_client *client);
void rig_connect_as(struct rig *rig, struct rig_client *client, struct peer *user);
void rig_disconnect(struct rig_client *client);
void rig_send(struct rig_client *client, const char *request);
/* The oldest reply, after letting time pass until there is one. */
struct reply *rig_receive_text(struct rig *rig, struct rig_client *client);
json_t *rig_receive(struct rig *rig, struct rig_client *client);
/* On a connection of its own. */
json_t *rig_ask(struct rig *rig, const char *request);

/* Of this process. */
size_t rig_resident_bytes(void);
