/* The distribution of memory or CPU time over the NUMA nodes. */
#pragma once

#include <stdint.h>

/* The kernel's MAX_NUMNODES. */
constexpr int MAX_NODE_COUNT = 1024;

/* A zeroed struct is an empty distribution. */
struct node_distribution {
	/* Indexed by node. */
	uint64_t *amounts;
	int node_count;
	uint64_t total;
};

void node_distribution_clear(struct node_distribution *distribution);
/* Ignores a `node` that is negative or at least MAX_NODE_COUNT. */
void node_distribution_add(struct node_distribution *distribution, long node, uint64_t amount);
/* From 0 to 1. */
double node_distribution_get_share(const struct node_distribution *distribution, int node);
/* Returns the share of `a` that would have to move for it to be distributed like `b`. */
double node_distribution_get_mismatch(const struct node_distribution *a,
				      const struct node_distribution *b);
