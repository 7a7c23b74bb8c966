#include "collectors/system/topology.h"

#include <errno.h>
#include <limits.h>
#include <string.h>

#define CPU_DIRECTORY "sys/devices/system/cpu"
#define NODE_DIRECTORY "sys/devices/system/node"

/* For a kernel without cpu/online. A CPU that cannot be unplugged has no such file of its own. */
static int scan_online(const struct sysroot *root, struct idset *online)
{
	int r = sysroot_list_ids(root, online, CPU_DIRECTORY, "cpu");

	if (r < 0)
		return r;
	IDSET_FOREACH(cpu, online) {
		int64_t state = 1;

		sysroot_read_number(root, &state, CPU_DIRECTORY "/cpu%d/online", cpu);
		if (state == 0)
			idset_remove(online, cpu);
	}
	return 0;
}

int topology_read_online(const struct sysroot *root, struct idset *online)
{
	int r = sysroot_read_list(root, online, CPU_DIRECTORY "/online");

	return r == -ENOENT ? scan_online(root, online) : r;
}

/* The lowest online CPU of a sibling set, which has had two names and two forms; or -1. */
static int find_first_sibling(const struct topology *topology, const struct sysroot *root, int cpu,
			      const char *old_name, const char *new_name)
{
	AUTO(idset_clear) struct idset siblings = {};
	const char *names[] = { old_name, new_name };

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		if (sysroot_read_list(root, &siblings, CPU_DIRECTORY "/cpu%d/topology/%s_list", cpu,
				      names[i]) == 0 ||
		    sysroot_read_mask(root, &siblings, CPU_DIRECTORY "/cpu%d/topology/%s", cpu,
				      names[i]) == 0)
			break;
	idset_intersect(&siblings, &topology->online);
	return idset_next(&siblings, 0);
}

static struct cpu_topology read_cpu(const struct topology *topology, const struct sysroot *root,
				    int cpu)
{
	int core = find_first_sibling(topology, root, cpu, "thread_siblings", "core_cpus");
	int64_t socket = -1;

	sysroot_read_number(root, &socket, CPU_DIRECTORY "/cpu%d/topology/physical_package_id",
			    cpu);
	/* Firmware that does not number its packages gives -1. */
	if (socket < 0 || socket > INT_MAX)
		socket = find_first_sibling(topology, root, cpu, "core_siblings", "package_cpus");
	return (struct cpu_topology){
		.node = NO_NODE,
		.socket = socket < 0 ? 0 : (int)socket,
		.core = core < 0 ? cpu : core,
	};
}

static int read_node_cpus(struct topology *topology, const struct sysroot *root, int node)
{
	AUTO(idset_clear) struct idset cpus = {};
	int r = sysroot_read_list(root, &cpus, NODE_DIRECTORY "/node%d/cpulist", node);

	if (r < 0)
		r = sysroot_read_mask(root, &cpus, NODE_DIRECTORY "/node%d/cpumap", node);
	/* The list can name offline CPUs. */
	idset_intersect(&cpus, &topology->online);
	IDSET_FOREACH(cpu, &cpus)
		if (topology->cpus[cpu].node == NO_NODE)
			topology->cpus[cpu].node = node;
	return r == -ENOENT ? 0 : r;
}

/* A node keeps its links to CPUs that are offline. */
static bool is_offline_node(const struct topology *topology, const struct sysroot *root, int node)
{
	AUTO_FREE char *directory = xasprintf(NODE_DIRECTORY "/node%d", node);
	AUTO(idset_clear) struct idset linked = {};

	return sysroot_list_ids(root, &linked, directory, "cpu") == 0 && !idset_is_empty(&linked) &&
	       !idset_overlaps(&linked, &topology->online);
}

int topology_read_nodes(const struct sysroot *root, struct idset *nodes)
{
	if (sysroot_read_list(root, nodes, NODE_DIRECTORY "/online") == 0)
		return 0;
	return sysroot_list_ids(root, nodes, NODE_DIRECTORY, "node");
}

static int read_nodes(struct topology *topology, const struct sysroot *root, struct error *error)
{
	int r = topology_read_nodes(root, &topology->nodes);

	if (r < 0 && r != -ENOENT)
		return FAIL(error, r, "cannot read " NODE_DIRECTORY ": %s", strerror(-r));

	if (idset_is_empty(&topology->nodes)) {
		idset_add(&topology->nodes, 0);
		IDSET_FOREACH(cpu, &topology->online)
			topology->cpus[cpu].node = 0;
		return 0;
	}
	IDSET_FOREACH(node, &topology->nodes) {
		topology->has_offline_node |= is_offline_node(topology, root, node);
		r = read_node_cpus(topology, root, node);
		if (r < 0)
			return FAIL(error, r,
				    "cannot read the CPUs of " NODE_DIRECTORY "/node%d: %s", node,
				    strerror(-r));
	}
	return 0;
}

int topology_read(struct topology *topology, const struct sysroot *root, struct error *error)
{
	AUTO(topology_clear) struct topology found = {};
	AUTO(idset_clear) struct idset tickless = {};
	int r = topology_read_online(root, &found.online);

	if (r < 0)
		return FAIL(error, r, "cannot read the online CPUs from " CPU_DIRECTORY ": %s",
			    strerror(-r));
	if (idset_is_empty(&found.online))
		return FAIL(error, -ENODEV, CPU_DIRECTORY " shows no online CPU");

	/* Either may be absent, and nohz_full may hold "(null)". Both mean none. */
	sysroot_read_list(root, &found.isolated, CPU_DIRECTORY "/isolated");
	sysroot_read_list(root, &tickless, CPU_DIRECTORY "/nohz_full");
	idset_add_all(&found.isolated, &tickless);
	found.cpu_limit = idset_last(&found.online) + 1;
	found.cpus = xcalloc((size_t)found.cpu_limit, sizeof(*found.cpus));
	IDSET_FOREACH(cpu, &found.online)
		found.cpus[cpu] = read_cpu(&found, root, cpu);
	r = read_nodes(&found, root, error);
	if (r == 0)
		*topology = TAKE(found);
	return r;
}

void topology_clear(struct topology *topology)
{
	idset_clear(&topology->online);
	idset_clear(&topology->isolated);
	idset_clear(&topology->nodes);
	free(topology->cpus);
	*topology = (struct topology){};
}

void topology_get_node_cpus(const struct topology *topology, int node, struct idset *cpus)
{
	IDSET_FOREACH(cpu, &topology->online)
		if (topology->cpus[cpu].node == node)
			idset_add(cpus, cpu);
}
