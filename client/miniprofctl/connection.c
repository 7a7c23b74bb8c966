#include "client/miniprofctl/connection.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "client/miniprofctl/reply.h"
#include "common/duration.h"
#include "common/protocol.h"

/* The timeout for a request that the daemon answers immediately. */
constexpr int TIMEOUT_SECONDS = 5;
constexpr uint64_t TIMEOUT_NS = TIMEOUT_SECONDS * NS_PER_SEC;
constexpr size_t INITIAL_BUFFER_SIZE = 64 << 10;
constexpr size_t SHORT_REPLY_BYTES = 64;
constexpr int MAX_REPLY_MIB = 256;

static bool is_system_daemon(const struct connection *connection)
{
	return strcmp(connection->path, PROTOCOL_SOCKET_PATH) == 0;
}

static int report_timeout(const struct connection *connection, struct error *error)
{
	return FAIL(error, -ETIMEDOUT, "miniprofd does not answer at %s; %s", connection->path,
		    is_system_daemon(connection)
			    ? "restart it with: sudo systemctl restart miniprofd"
			    : "see whether it is stopped with: ps -l -C miniprofd");
}

static int report_disconnection(const struct connection *connection, struct error *error)
{
	return FAIL(error, -ECONNRESET, "miniprofd closed the connection at %s; %s",
		    connection->path,
		    is_system_daemon(connection) ? "see why with: systemctl status miniprofd"
						 : "see its log for the cause");
}

static int report_connect_error(const struct connection *connection, int cause, struct error *error)
{
	const char *path = connection->path;
	struct stat file;

	if (cause == ECONNREFUSED && stat(path, &file) == 0 && !S_ISSOCK(file.st_mode))
		return FAIL(error, -cause, "%s is not a socket", path);
	switch (cause) {
	case ENOENT:
	case ECONNREFUSED:
		if (is_system_daemon(connection))
			return FAIL(error, -cause,
				    "miniprofd is not running at %s; "
				    "start it with: sudo systemctl start miniprofd",
				    path);
		return FAIL(error, -cause,
			    "miniprofd is not running at %s; start it with: miniprofd --socket %s "
			    "(or, for the default socket: sudo systemctl start miniprofd)",
			    path, path);
	case EACCES:
	case EPERM:
		return FAIL(error, -EACCES,
			    "permission denied for %s; use sudo, or run this and log in again: "
			    "sudo usermod -aG " PROTOCOL_GROUP " $USER",
			    path);
	case EAGAIN:
		return report_timeout(connection, error);
	default:
		return FAIL(error, -cause, "cannot connect to %s: %s", path, strerror(cause));
	}
}

int connection_open(struct connection *connection, const char *path, struct error *error)
{
	const struct timeval timeout = { .tv_sec = TIMEOUT_SECONDS };
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);

	connection->path = path;
	if (strlen(path) >= sizeof(address.sun_path))
		return FAIL(error, -ENAMETOOLONG, "a socket's path can have at most %zu bytes: %s",
			    sizeof(address.sun_path) - 1, path);
	memcpy(address.sun_path, path, strlen(path));
	if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof(timeout)) < 0 ||
	    connect(fd, (struct sockaddr *)&address, sizeof(address)) < 0)
		return report_connect_error(connection, errno, error);
	/* If stdout is closed, the socket could get its descriptor and receive the output. */
	connection->fd = fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
	return connection->fd < 0 ? report_connect_error(connection, errno, error) : 0;
}

void connection_close(struct connection *connection)
{
	close_pointee(&connection->fd);
	free(connection->buffer);
	*connection = (struct connection){ .fd = -1 };
}

bool connection_is_closed(const struct connection *connection)
{
	struct pollfd hang_up = { .fd = connection->fd, .events = POLLRDHUP };

	return poll(&hang_up, 1, 0) > 0;
}

int connection_send_request(struct connection *connection, json_t *request, struct error *error)
{
	AUTO_FREE char *line = json_dumps(request, JSON_COMPACT);

	json_decref(request);
	if (!line)
		out_of_memory();
	size_t length = strlen(line);
	line[length++] = '\n';
	for (size_t offset = 0; offset < length;) {
		ssize_t sent = send(connection->fd, line + offset, length - offset, MSG_NOSIGNAL);

		if (sent >= 0)
			offset += sent;
		else if (errno == EPIPE || errno == ECONNRESET)
			break; /* The daemon may have sent an error, which is read next. */
		else if (errno != EINTR)
			return report_connect_error(connection, errno, error);
	}
	return 0;
}

int connection_send_method(struct connection *connection, const char *method, struct error *error)
{
	return connection_send_request(connection, json_pack("{ss}", "method", method), error);
}

static int fill_buffer(struct connection *connection, uint64_t timeout_ns, struct error *error)
{
	struct pollfd readable = { .fd = connection->fd, .events = POLLIN };
	struct timespec timeout = timespec_of(timeout_ns);

	if (connection->length == connection->capacity) {
		if (connection->capacity >= (size_t)MAX_REPLY_MIB << 20)
			return FAIL(error, -EMSGSIZE, "the reply from %s is longer than %d MiB",
				    connection->path, MAX_REPLY_MIB);
		connection->capacity = MAX(INITIAL_BUFFER_SIZE, 2 * connection->capacity);
		connection->buffer = realloc(TAKE(connection->buffer), connection->capacity);
		if (!connection->buffer)
			out_of_memory();
	}
	if (ppoll(&readable, 1, &timeout, nullptr) == 0)
		return report_timeout(connection, error);
	ssize_t length = read(connection->fd, connection->buffer + connection->length,
			      connection->capacity - connection->length);
	if (length <= 0)
		return report_disconnection(connection, error);
	connection->length += length;
	return 0;
}

/* Leaves the next line in the buffer's first `consumed` bytes. */
static int read_line(struct connection *connection, uint64_t timeout_ns, struct error *error)
{
	size_t searched = 0;

	if (connection->consumed > 0) {
		connection->length -= connection->consumed;
		memmove(connection->buffer, connection->buffer + connection->consumed,
			connection->length);
		connection->consumed = 0;
	}
	for (;;) {
		size_t unsearched = connection->length - searched;
		const char *end = unsearched
					  ? memchr(connection->buffer + searched, '\n', unsearched)
					  : nullptr;

		if (end) {
			connection->consumed = end + 1 - connection->buffer;
			return 0;
		}
		searched = connection->length;
		int r = fill_buffer(connection, timeout_ns, error);
		if (r < 0)
			return r;
	}
}

static int parse_line(const struct connection *connection, json_t **reply, struct error *error)
{
	json_error_t parse_error;
	json_auto_t *parsed = json_loadb(connection->buffer, connection->consumed, 0, &parse_error);
	const json_t *error_reply = json_object_get(parsed, "error");
	bool is_denied = strcmp(reply_get_text(error_reply, "code"), "not_permitted") == 0;

	if (error_reply)
		return FAIL(error, is_denied ? -EPERM : -EREMOTEIO, "%s",
			    reply_get_text(error_reply, "message"));
	if (!json_object_get(parsed, "version"))
		return FAIL(error, -EPROTO, "the reply from %s is not miniprofd's: %s",
			    connection->path, parsed ? "it has no version" : parse_error.text);
	*reply = TAKE(parsed);
	return 0;
}

int connection_get_interval(struct connection *connection, uint64_t *ns, struct error *error)
{
	json_auto_t *reply = nullptr;
	int r = connection_send_method(connection, "status", error)
			?: read_line(connection, TIMEOUT_NS, error);

	if (r == 0)
		r = parse_line(connection, &reply, error);
	if (r == 0)
		*ns = reply_get_integer(reply, "interval_ns");
	return r;
}

/*
 * A valid reply can take a whole interval, which may be long. If one is overdue, a second
 * connection checks that the daemon responds, and gets the interval to extend the timeout.
 */
static int wait_for_line(struct connection *connection, uint64_t due_ns, struct error *error)
{
	AUTO_CONNECTION(probe);
	uint64_t interval_ns = 0;
	int r = read_line(connection, due_ns + NS_PER_SEC, error);

	if (r != -ETIMEDOUT)
		return r;
	if (connection_open(&probe, connection->path, error) < 0 ||
	    connection_get_interval(&probe, &interval_ns, error) < 0)
		return read_line(connection, 0, error);
	connection_close(&probe);
	return read_line(connection, interval_ns + TIMEOUT_NS, error);
}

int connection_receive_reply(struct connection *connection, uint64_t due_ns, json_t **reply,
			     struct error *error)
{
	return wait_for_line(connection, due_ns, error) ?: parse_line(connection, reply, error);
}

int connection_call_method(struct connection *connection, const char *path, const char *method,
			   json_t **reply, struct error *error)
{
	int r = connection_open(connection, path, error)
			?: connection_send_method(connection, method, error);

	return r < 0 ? r : connection_receive_reply(connection, 0, reply, error);
}

int connection_poll_reply(struct connection *connection, json_t **reply, struct error *error)
{
	return read_line(connection, 0, error) ?: parse_line(connection, reply, error);
}

int connection_relay_reply(struct connection *connection, uint64_t due_ns, struct error *error)
{
	static const char success[] = "{\"version\"";
	json_auto_t *reply = nullptr;
	int r = wait_for_line(connection, due_ns, error);

	/* Skip parsing a large successful reply, which would dominate the run time. */
	if (r == 0 && (connection->consumed <= SHORT_REPLY_BYTES ||
		       strncmp(connection->buffer, success, strlen(success)) != 0))
		r = parse_line(connection, &reply, error);
	if (reply_get_flag(reply, "end"))
		return CONNECTION_END;
	if (r == 0)
		fwrite(connection->buffer, 1, connection->consumed, stdout);
	return r;
}

int connection_run_query(const struct invocation *invocation, struct error *error)
{
	const struct command *command = invocation->command;
	AUTO_CONNECTION(connection);
	json_auto_t *request = json_pack("{ss}", "method", command->name), *reply = nullptr;

	if (command->add_request_fields)
		command->add_request_fields(request);
	if (invocation->operand &&
	    json_object_set_new(request, "pattern", json_string(invocation->operand)) < 0)
		return FAIL(error, -EINVAL, "the pattern '%s' is not UTF-8", invocation->operand);
	int r = connection_open(&connection, invocation->socket_path, error)
			?: connection_send_request(&connection, TAKE(request), error);
	if (r < 0)
		return r;
	if (invocation->format == FORMAT_JSON)
		return connection_relay_reply(&connection, 0, error);
	r = connection_receive_reply(&connection, 0, &reply, error);
	if (r == 0)
		command->print_reply(reply, invocation);
	return r;
}
