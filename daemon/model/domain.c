#include "daemon/model/domain.h"

#include "common/memory.h"

int domain_compare(const void *a, const void *b)
{
	const struct domain *left = a, *right = b;

	return COMPARE(left->cpu, right->cpu)
		       ?: COMPARE(left->node, right->node) ?: COMPARE(left->socket, right->socket);
}

static struct domain *find_domain(const struct domain_list *list, struct domain domain)
{
	return ARRAY_SEARCH(&domain, list->domains, list->count, domain_compare);
}

void domain_list_add(struct domain_list *list, struct domain domain)
{
	if (find_domain(list, domain))
		return;
	struct domain *slot = APPEND(list->domains, list->count);
	for (; slot > list->domains && domain_compare(slot - 1, &domain) > 0; slot--)
		*slot = slot[-1];
	*slot = domain;
}

void domain_list_clear(struct domain_list *list)
{
	free(list->domains);
}

static struct domain get_row_domain(const struct domain_map *map, int cpu, bool is_per_cpu)
{
	struct cpu_topology topology = map->cpu_topology[cpu];

	return is_per_cpu ? CPU_DOMAIN(cpu)
			  : (struct domain){ DOMAIN_ANY, topology.node, topology.socket };
}

static void build_rows(struct domain_map *map, bool is_per_cpu)
{
	struct table_rows *rows = &map->rows[is_per_cpu];

	rows->index_of_cpu = xcalloc((size_t)map->cpu_limit, sizeof(size_t));
	IDSET_FOREACH(cpu, &map->cpus)
		domain_list_add(&rows->list, get_row_domain(map, cpu, is_per_cpu));
	IDSET_FOREACH(cpu, &map->cpus)
		rows->index_of_cpu[cpu] =
			find_domain(&rows->list, get_row_domain(map, cpu, is_per_cpu)) -
			rows->list.domains;
}

/* Returns the group of a CPU, inserting it in order of id. As unsigned, NO_NODE comes last. */
static struct domain_group *get_group(struct domain_map *map, enum grouping by, int cpu,
				      struct cpu_topology topology)
{
	const int ids[GROUPING_COUNT] = { [BY_SOCKET] = topology.socket,
					  [BY_NODE] = topology.node,
					  [BY_CORE] = topology.core,
					  [BY_CPU] = cpu };
	struct domain_groups *set = &map->by[by];
	size_t index = set->count;

	while (index > 0 && (unsigned)set->groups[index - 1].id >= (unsigned)ids[by])
		index--;
	if (index < set->count && set->groups[index].id == ids[by])
		return &set->groups[index];
	for (auto group = APPEND(set->groups, set->count); group > set->groups + index; group--)
		*group = group[-1];
	set->groups[index] = (struct domain_group){
		.id = ids[by],
		.domain = { DOMAIN_ANY, by == BY_NODE ? ids[by] : DOMAIN_ANY,
			    by == BY_SOCKET ? ids[by] : DOMAIN_ANY },
		.first_cpu = topology,
	};
	map->size_bytes += 2 * sizeof(struct domain_group) + (size_t)map->cpu_limit / 8;
	return &set->groups[index];
}

static void build_groups(struct domain_map *map, enum grouping by)
{
	IDSET_FOREACH(cpu, &map->cpus) {
		struct domain_group *group = get_group(map, by, cpu, map->cpu_topology[cpu]);

		idset_add(&group->cpus, cpu);
		if (by == BY_SOCKET && map->cpu_topology[cpu].node != NO_NODE)
			idset_add(&group->nodes, map->cpu_topology[cpu].node);
	}
	if (by == BY_NODE)
		IDSET_FOREACH(node, &map->nodes)
			get_group(map, by, 0, (struct cpu_topology){ .node = node });
}

struct domain_map *domain_map_update(struct domain_map *previous, const struct idset *online_cpus,
				     const struct cpu_topology *cpu_topology,
				     const struct idset *online_nodes)
{
	struct domain_map *map = NEW(struct domain_map, .references = 1);

	idset_add_all(&map->nodes, online_nodes);
	idset_add_all(&map->cpus, online_cpus);
	if (previous)
		idset_add_all(&map->cpus, &previous->cpus);
	map->cpu_limit = idset_last(&map->cpus) + 1;
	map->cpu_topology = xcalloc((size_t)map->cpu_limit, sizeof(*cpu_topology));
	IDSET_FOREACH(cpu, &map->cpus) {
		/* Otherwise a core's id would change when its first sibling went offline. */
		bool is_known = previous && idset_has(&previous->cpus, cpu);

		map->cpu_topology[cpu] = (is_known ? previous->cpu_topology : cpu_topology)[cpu];
		if (map->cpu_topology[cpu].node != NO_NODE)
			idset_add(&map->nodes, map->cpu_topology[cpu].node);
	}
	if (previous && idset_equal(&map->cpus, &previous->cpus) &&
	    idset_equal(&map->nodes, &previous->nodes)) {
		domain_map_unref(map);
		return REF(previous);
	}
	build_rows(map, false);
	build_rows(map, true);
	for (int by = 0; by < GROUPING_COUNT; by++)
		build_groups(map, by);
	return map;
}

void domain_map_unref(struct domain_map *map)
{
	if (!UNREF(map))
		return;
	for (int by = 0; by < GROUPING_COUNT; by++) {
		for (size_t i = 0; i < map->by[by].count; i++) {
			idset_clear(&map->by[by].groups[i].cpus);
			idset_clear(&map->by[by].groups[i].nodes);
		}
		free(map->by[by].groups);
	}
	for (size_t i = 0; i < ARRAY_SIZE(map->rows); i++) {
		domain_list_clear(&map->rows[i].list);
		free(map->rows[i].index_of_cpu);
	}
	idset_clear(&map->cpus);
	idset_clear(&map->nodes);
	free(map->cpu_topology);
	free(map);
}
