/* The connection to miniprofd. Every error message suggests a remedy. */
#pragma once

#include <jansson.h>
#include <stdint.h>

#include "client/miniprofctl/command.h"

struct connection {
	const char *path;
	int fd;
	char *buffer;
	/* The first `consumed` of the `length` bytes are the line that was last returned. */
	size_t capacity, length, consumed;
};

constexpr int CONNECTION_END = 1;

#define AUTO_CONNECTION(name) AUTO(connection_close) struct connection name = { .fd = -1 }

[[nodiscard]] int connection_open(struct connection *connection, const char *path,
				  struct error *error);
void connection_close(struct connection *connection);
/* Whether the daemon has closed its end. */
bool connection_is_closed(const struct connection *connection);
/* Takes ownership of `request`. */
[[nodiscard]] int connection_send_request(struct connection *connection, json_t *request,
					  struct error *error);
[[nodiscard]] int connection_send_method(struct connection *connection, const char *method,
					 struct error *error);

/*
 * Both wait for one reply, expected in about `due_ns`, and fail on an error reply; `not_permitted`
 * is -EPERM. The first parses the reply. The second copies it to standard output, except that it
 * returns CONNECTION_END for the message that ends a watch.
 */
[[nodiscard]] int connection_receive_reply(struct connection *connection, uint64_t due_ns,
					   json_t **reply, struct error *error);
[[nodiscard]] int connection_relay_reply(struct connection *connection, uint64_t due_ns,
					 struct error *error);

/* Connects to `path`, calls `method` without parameters, and receives the reply. */
[[nodiscard]] int connection_call_method(struct connection *connection, const char *path,
					 const char *method, json_t **reply, struct error *error);

/* Non-blocking: returns -ETIMEDOUT, and keeps the partial data, if no reply is complete. */
[[nodiscard]] int connection_poll_reply(struct connection *connection, json_t **reply,
					struct error *error);

/* Requests the daemon's sampling interval. */
[[nodiscard]] int connection_get_interval(struct connection *connection, uint64_t *ns,
					  struct error *error);

/*
 * The `run` of a command that sends one request. Its method is the command's name, and its
 * `pattern` the operand. With --json the reply is relayed, and otherwise passed to `print_reply`.
 */
int connection_run_query(const struct invocation *invocation, struct error *error);
