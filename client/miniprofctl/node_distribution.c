#include "client/miniprofctl/node_distribution.h"

#include <sys/param.h>

#include "common/memory.h"

void node_distribution_clear(struct node_distribution *distribution)
{
	free(distribution->amounts);
}

void node_distribution_add(struct node_distribution *distribution, long node, uint64_t amount)
{
	if (node < 0 || node >= MAX_NODE_COUNT)
		return;
	while (distribution->node_count <= node)
		*APPEND(distribution->amounts, distribution->node_count) = 0;
	distribution->amounts[node] += amount;
	distribution->total += amount;
}

double node_distribution_get_share(const struct node_distribution *distribution, int node)
{
	if (node >= distribution->node_count || distribution->total == 0)
		return 0;
	return (double)distribution->amounts[node] / (double)distribution->total;
}

double node_distribution_get_mismatch(const struct node_distribution *a,
				      const struct node_distribution *b)
{
	double excess = 0;

	for (int node = 0; node < a->node_count; node++)
		excess += MAX(0, node_distribution_get_share(a, node) -
					 node_distribution_get_share(b, node));
	return MIN(excess, 1);
}
