/* The HTTP transport and its limits. evhttp does the parsing. There is at most one server. */
#pragma once

#include "daemon/server/connection.h"

/* Creates a listening socket, or stores -1 if the address is off. */
[[nodiscard]] int http_listen(int *fd, const struct http_address *address, struct error *error);
/* `fd` stays the caller's. Both do nothing if it is -1. */
void http_start(struct connection_table *table, int fd);
void http_stop(void);
