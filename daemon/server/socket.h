/* The Unix socket's transport: a line for each request and each reply. */
#pragma once

#include "daemon/server/connection.h"

struct socket_server {
	struct connection_table *table;
	/* Accepting stops while there is no free descriptor. Add this again about once a second. */
	struct event *accept_event;
	int accept_errno;
	size_t connection_count;
};

/* `fd` is listening, and stays the caller's. Free accept_event afterwards. */
void socket_server_init(struct socket_server *server, struct connection_table *table, int fd);
