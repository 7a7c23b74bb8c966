/* The node, socket and core of one CPU. */
#pragma once

/* Some firmware leaves online CPUs outside every node. */
constexpr int NO_NODE = -1;

struct cpu_topology {
	int node;
	int socket;
	/* The lowest CPU of its sibling set, which unlike core_id is unique in the machine. */
	int core;
};
