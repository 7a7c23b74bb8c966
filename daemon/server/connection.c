#include "daemon/server/connection.h"

void connection_table_init(struct connection_table *table, struct event_base *base, struct api *api)
{
	*table = (struct connection_table){ base, api,
					    .connections =
						    TAILQ_HEAD_INITIALIZER(table->connections) };
}

void connection_table_sweep(struct connection_table *table)
{
	uint64_t now = clock_ns(CLOCK_MONOTONIC);

	for (struct connection *connection = TAILQ_FIRST(&table->connections), *next; connection;
	     connection = next) {
		const struct transport *transport = connection->transport;

		next = TAILQ_NEXT(connection, link);
		if (transport->has_expired &&
		    transport->has_expired(connection, now - connection->last_progress))
			transport->close(connection);
	}
	peer_remove_idle_users(&table->peers, false);
}

void connection_table_clear(struct connection_table *table)
{
	for (struct connection *first; (first = TAILQ_FIRST(&table->connections));)
		first->transport->close(first);
	peer_remove_idle_users(&table->peers, true);
}

bool connection_table_evict(struct connection_table *table, const struct peer *peer,
			    bool include_busy)
{
	struct connection *connection, *victim = nullptr;

	TAILQ_FOREACH(connection, &table->connections, link) {
		if (connection->session.peer != peer)
			continue;
		if (connection->transport->is_expendable(connection))
			break;
		victim = victim ?: connection;
	}
	victim = connection || !include_busy ? connection : victim;
	if (victim)
		victim->transport->close(victim);
	return victim;
}

void connection_add(struct connection *connection, struct connection_table *table,
		    const struct transport *transport, void (*resume)(void *connection))
{
	connection->table = table;
	connection->transport = transport;
	connection->waiter = (struct peer_waiter){ .resume = resume, .context = connection };
	connection->last_progress = clock_ns(CLOCK_MONOTONIC);
	connection->session.peer->connection_count++;
	TAILQ_INSERT_TAIL(&table->connections, connection, link);
}

void connection_remove(struct connection *connection)
{
	TAILQ_REMOVE(&connection->table->connections, connection, link);
	connection->session.peer->connection_count--;
	peer_dequeue(connection->session.peer, &connection->waiter);
	session_end(&connection->session);
}

void connection_update_progress(struct connection *connection)
{
	connection->last_progress = clock_ns(CLOCK_MONOTONIC);
	TAILQ_REMOVE(&connection->table->connections, connection, link);
	TAILQ_INSERT_TAIL(&connection->table->connections, connection, link);
}
