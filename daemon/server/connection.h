/* The one table of the socket's and HTTP's connections. */
#pragma once

#include "daemon/api/api.h"

/* The first member of each transport's connection. */
struct connection {
	struct session session;
	struct connection_table *table;
	const struct transport *transport;
	/* For a request of a throttled user. */
	struct peer_waiter waiter;
	uint64_t last_progress;
	TAILQ_ENTRY(connection) link;
};

struct transport {
	/* Calls connection_remove(), and frees it. */
	void (*close)(struct connection *connection);
	/* Whether closing it interrupts no request that the daemon is working on. */
	bool (*is_expendable)(const struct connection *connection);
	/* Optional. Whether it has exceeded a timeout or a limit. */
	bool (*has_expired)(struct connection *connection, uint64_t quiet_ns);
};

struct connection_table {
	struct event_base *base;
	struct api *api;
	struct peer_list peers;
	/* In order of last_progress. */
	TAILQ_HEAD(connection_list, connection) connections;
};

void connection_table_init(struct connection_table *table, struct event_base *base,
			   struct api *api);
/* Closes the connections that have expired. Call it about once a second. */
void connection_table_sweep(struct connection_table *table);
void connection_table_clear(struct connection_table *table);
/* Closes the user's oldest expendable connection, or if include_busy, else the oldest. */
bool connection_table_evict(struct connection_table *table, const struct peer *peer,
			    bool include_busy);

/* The session has begun. `resume` is called when its user is no longer throttled. */
void connection_add(struct connection *connection, struct connection_table *table,
		    const struct transport *transport, void (*resume)(void *connection));
/* Ends the session. */
void connection_remove(struct connection *connection);
void connection_update_progress(struct connection *connection);
