/* Which CPUs and nodes exist, and how they nest. No id is assumed to be dense or small. */
#pragma once

#include "common/cpu_topology.h"
#include "common/sysroot.h"

struct topology {
	struct idset online;
	/* isolcpus and nohz_full. */
	struct idset isolated;
	/* With those that lack CPUs or memory. A kernel without NUMA has node 0. */
	struct idset nodes;
	/* Some node has CPUs, but none online, so its socket is unknown. */
	bool has_offline_node;
	/* Indexed by CPU, below cpu_limit; valid for online CPUs. */
	struct cpu_topology *cpus;
	int cpu_limit;
};

[[nodiscard]] int topology_read(struct topology *topology, const struct sysroot *root,
				struct error *error);
void topology_clear(struct topology *topology);
/* Each is one small read, to check whether the topology is still current. */
int topology_read_nodes(const struct sysroot *root, struct idset *nodes);
int topology_read_online(const struct sysroot *root, struct idset *online);
/* Adds the node's online CPUs to the set. */
void topology_get_node_cpus(const struct topology *topology, int node, struct idset *cpus);
