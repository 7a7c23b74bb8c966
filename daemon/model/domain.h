/* Where something is measured, and how the rows of a reply group those domains. */
#pragma once

#include <limits.h>
#include <stdatomic.h>

#include "common/cpu_topology.h"
#include "common/idset.h"
#include "common/protocol.h"

constexpr int DOMAIN_ANY = INT_MAX;

/* A CPU, a node-socket pair, a node, a socket or the system. The other fields are DOMAIN_ANY. */
struct domain {
	int cpu;
	int node;
	int socket;
};

constexpr struct domain SYSTEM_DOMAIN = { DOMAIN_ANY, DOMAIN_ANY, DOMAIN_ANY };
#define CPU_DOMAIN(cpu) ((struct domain){ cpu, DOMAIN_ANY, DOMAIN_ANY })
#define NODE_DOMAIN(node) ((struct domain){ DOMAIN_ANY, node, DOMAIN_ANY })

/* For qsort() and bsearch(). SYSTEM_DOMAIN sorts last. */
int domain_compare(const void *a, const void *b);

struct domain_list {
	struct domain *domains;
	size_t count;
};

/* Inserts the domain in sorted order, unless the list has it. */
void domain_list_add(struct domain_list *list, struct domain domain);
void domain_list_clear(struct domain_list *list);

/* One row of a reply. */
struct domain_group {
	/* Of the node, socket, core or CPU. */
	int id;
	/* SYSTEM_DOMAIN unless the group is a node or a socket. */
	struct domain domain;
	struct cpu_topology first_cpu;
	struct idset cpus;
	struct idset nodes;
};

/* Every CPU that has been online, and the online nodes. Immutable. */
struct domain_map {
	atomic_uint references;
	size_t size_bytes;
	struct idset cpus;
	struct idset nodes;
	int cpu_limit;
	struct cpu_topology *cpu_topology;
	/* The rows of a table that is measured on CPUs, indexed by is_per_cpu. */
	struct table_rows {
		struct domain_list list;
		size_t *index_of_cpu;
	} rows[2];
	struct domain_groups {
		struct domain_group *groups;
		size_t count;
	} by[GROUPING_COUNT];
};

/* Extends `previous`, which may be nullptr. Returns a reference to it if nothing has changed. */
struct domain_map *domain_map_update(struct domain_map *previous, const struct idset *online_cpus,
				     const struct cpu_topology *cpu_topology,
				     const struct idset *online_nodes);
void domain_map_unref(struct domain_map *map);

static inline bool grouping_is_per_cpu(enum grouping by)
{
	return by == BY_CORE || by == BY_CPU;
}
