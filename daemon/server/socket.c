#include "daemon/server/socket.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "common/log.h"

#define MAX_CONNECTIONS 2048
constexpr size_t MAX_REPLY_MEMORY = 64 << 20;
constexpr size_t INITIAL_INPUT_SIZE = 256;
constexpr int ACCEPTS_PER_CALLBACK = 16;

/* It has at most one reply: the next request is not read until that has been sent. */
struct client {
	struct connection base;
	struct socket_server *server;
	int fd;
	struct event *readable;
	struct event *writable;
	/* A timer of length 0, which lets the other connections run first. */
	struct event *deferred;

	char *input;
	size_t input_size;
	size_t input_capacity;
	struct reply *output;
	size_t sent_size;

	bool is_reading;
	bool has_requested;
	bool has_input_ended;
	bool has_failed;
	/* process_client() is running, and will handle whatever follows. */
	bool is_processing;
};

static const struct transport transport;

static void close_client(struct connection *connection)
{
	struct client *client = (struct client *)connection;

	client->server->connection_count--;
	event_free(client->readable);
	event_free(client->writable);
	event_free(client->deferred);
	close(client->fd);
	connection_remove(connection);
	reply_unref(client->output);
	free(client->input);
	free(client);
}

static void defer_processing(struct client *client)
{
	event_add(client->deferred, &(struct timeval){});
}

static void fail_client(struct client *client)
{
	client->has_failed = client->base.session.is_congested = true;
	reply_unref(TAKE(client->output));
	defer_processing(client);
}

static void flush_output(struct client *client)
{
	struct reply *reply = client->output;
	ssize_t sent = send(client->fd, reply->data + client->sent_size,
			    reply->size - client->sent_size, MSG_NOSIGNAL);

	if (sent < 0 && errno != EAGAIN && errno != EINTR) {
		fail_client(client);
		return;
	}
	if (sent > 0 || client->sent_size == 0)
		connection_update_progress(&client->base);
	client->sent_size += sent > 0 ? (size_t)sent : 0;
	if (client->sent_size == reply->size) {
		reply_unref(TAKE(client->output));
		return;
	}
	client->base.session.is_congested = true;
	event_add(client->writable, nullptr);
}

/* Disconnects the readers that have been stalled for longest. */
static void limit_reply_memory(const struct client *exempt)
{
	struct connection *connection;

	TAILQ_FOREACH(connection, &exempt->base.table->connections, link) {
		struct client *client = (struct client *)connection;

		if (reply_get_memory_usage() <= MAX_REPLY_MEMORY)
			return;
		if (connection->transport == &transport && client->output && client != exempt)
			fail_client(client);
	}
}

static void send_reply(struct session *session, struct reply *reply)
{
	struct client *client = (struct client *)session;

	client->output = reply;
	client->sent_size = 0;
	flush_output(client);
	if (client->output)
		limit_reply_memory(client);
	else if (!client->is_processing && session->state == SESSION_IDLE)
		defer_processing(client);
}

static void set_reading(struct client *client, bool is_reading)
{
	if (is_reading && !client->is_reading)
		event_add(client->readable, nullptr);
	else if (!is_reading && client->is_reading)
		event_del(client->readable);
	client->is_reading = is_reading;
}

static bool is_ready(const struct client *client)
{
	return client->base.session.state == SESSION_IDLE && !client->output &&
	       !client->has_failed && !client->base.waiter.is_waiting;
}

static bool has_request(const struct client *client)
{
	return memchr(client->input, '\n', client->input_size) ||
	       client->input_size == REQUEST_MAX_BYTES ||
	       (client->has_input_ended && (client->input_size || !client->has_requested));
}

static void handle_request(struct client *client)
{
	struct session *session = &client->base.session;
	const char *newline = memchr(client->input, '\n', client->input_size);
	size_t length = newline ? (size_t)(newline - client->input) : client->input_size;
	uint64_t start = clock_ns(CLOCK_MONOTONIC);

	client->has_requested = true;
	if (length == REQUEST_MAX_BYTES) {
		client->has_input_ended = true;
		client->input_size = 0;
		send_reply(session,
			   json_make_error(-E2BIG, "a request is at most " TEXT_OF(
							   REQUEST_MAX_BYTES) " bytes long"));
		return;
	}
	session_handle_line(session, client->input, length);
	peer_charge(session->peer, clock_ns(CLOCK_MONOTONIC) - start);
	length += newline != nullptr;
	client->input_size -= length;
	memmove(client->input, client->input + length, client->input_size);
	if (client->input_size > 0)
		defer_processing(client);
}

/* Handles one request, if it can. May free the client. */
static void process_client(struct client *client, bool is_dequeued)
{
	client->is_processing = true;
	if (is_ready(client) && has_request(client)) {
		if (is_dequeued || !peer_is_throttled(client->base.session.peer))
			handle_request(client);
		else
			peer_enqueue(client->base.session.peer, &client->base.waiter);
	}
	client->is_processing = false;
	if (client->has_failed ||
	    (is_ready(client) && client->has_input_ended && client->input_size == 0))
		close_client(&client->base);
	else
		set_reading(client,
			    !client->has_input_ended && client->input_size < REQUEST_MAX_BYTES);
}

/* A client that has only shut down its sending side still expects its replies. */
static bool has_hung_up(const struct client *client)
{
	struct pollfd state = { .fd = client->fd };

	return poll(&state, 1, 0) > 0 && state.revents & POLLHUP;
}

static void on_readable(int fd, short, void *context)
{
	struct client *client = context;

	if (client->input_size == client->input_capacity) {
		client->input_capacity *= 2;
		client->input =
			xresize(client->input, client->input_size, client->input_capacity, 1);
	}
	ssize_t length = recv(fd, client->input + client->input_size,
			      client->input_capacity - client->input_size, 0);
	if (length > 0)
		client->input_size += (size_t)length;
	else if (length == 0 && (client->input_size > 0 || !has_hung_up(client)))
		client->has_input_ended = true;
	else if (length == 0 || (errno != EAGAIN && errno != EINTR))
		client->has_failed = true;
	process_client(client, false);
}

static void on_writable(int, short, void *context)
{
	struct client *client = context;

	if (client->output)
		flush_output(client);
	if (!client->output && !client->has_failed)
		session_clear_congestion(&client->base.session);
	process_client(client, false);
}

static void on_deferred(int, short, void *client)
{
	process_client(client, false);
}

static void resume_client(void *client)
{
	process_client(client, true);
}

static bool is_expendable(const struct connection *connection)
{
	const struct client *client = (const struct client *)connection;

	return client->output || (connection->session.state == SESSION_IDLE &&
				  !has_request(client) && !session_has_state(&connection->session));
}

static bool has_expired(struct connection *connection, uint64_t quiet_ns)
{
	const struct settings *settings = api_get_settings(connection->table->api);
	const struct client *client = (const struct client *)connection;

	return (is_expendable(connection) &&
		quiet_ns > (client->output ? settings->stall_timeout_ns
					   : settings->idle_timeout_ns)) ||
	       (!client->is_reading && has_hung_up(client)) ||
	       (!session_update_pinned(&connection->session) &&
		session_is_blocked(&connection->session));
}

static const struct transport transport = { close_client, is_expendable, has_expired };

/* The socket's user with the most connections, or nullptr. */
static const struct peer *find_heaviest_user(const struct connection_table *table,
					     bool include_privileged)
{
	const struct peer *peer, *heaviest = nullptr;

	LIST_FOREACH(peer, &table->peers, link)
		if (peer->uid != PEER_ANONYMOUS && (include_privileged || !peer->is_privileged) &&
		    peer->connection_count > (heaviest ? heaviest->connection_count : 0))
			heaviest = peer;
	return heaviest;
}

/* `new_user` is nullptr if it is unknown, and so may be root. */
static bool evict_connection(struct connection_table *table, const struct peer *new_user)
{
	const struct peer *heaviest = find_heaviest_user(table, false);

	if (heaviest && (!new_user || new_user->is_privileged ||
			 heaviest->connection_count > new_user->connection_count + 1))
		return connection_table_evict(table, heaviest, true);
	return connection_table_evict(table, find_heaviest_user(table, true), false);
}

static void accept_client(struct socket_server *server, int fd)
{
	struct connection_table *table = server->table;
	struct ucred credentials = { .uid = PEER_ANONYMOUS };

	getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &credentials, &(socklen_t){ sizeof(credentials) });
	struct peer *peer = peer_get_user(&table->peers, table->base, credentials.uid);
	if (server->connection_count >= MAX_CONNECTIONS && !evict_connection(table, peer)) {
		struct reply *refusal = json_make_error(
			-E2BIG, "the daemon has " TEXT_OF(MAX_CONNECTIONS) " busy clients");

		send(fd, refusal->data, refusal->size, MSG_NOSIGNAL);
		reply_unref(refusal);
		close(fd);
		return;
	}
	struct client *client = xmalloc(sizeof(*client));
	*client = (struct client){
		.server = server,
		.fd = fd,
		.readable = event_new(table->base, fd, EV_READ | EV_PERSIST, on_readable, client),
		.writable = event_new(table->base, fd, EV_WRITE, on_writable, client),
		.deferred = evtimer_new(table->base, on_deferred, client),
		.input = xmalloc(INITIAL_INPUT_SIZE),
		.input_capacity = INITIAL_INPUT_SIZE,
	};
	session_begin(&client->base.session, table->api,
		      peer->is_privileged ? ACCESS_CHANGE : ACCESS_READ, peer, send_reply);
	connection_add(&client->base, table, &transport, resume_client);
	server->connection_count++;
	set_reading(client, true);
}

static void handle_accept_error(struct socket_server *server, int code)
{
	if (code == EAGAIN || code == EINTR || code == ECONNABORTED)
		return;
	if (code != server->accept_errno)
		log_warning("cannot accept another client: %s", strerror(code));
	server->accept_errno = code;
	/* The socket stays readable, so the loop would spin. */
	if (!evict_connection(server->table, nullptr))
		event_del(server->accept_event);
}

/* The number is limited, so that a flood of connections cannot starve the timer. */
static void on_acceptable(int listening_fd, short, void *server)
{
	for (int i = 0; i < ACCEPTS_PER_CALLBACK; i++) {
		int fd = accept4(listening_fd, nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC);

		/* Without a free descriptor, it fails even if no further client is waiting. */
		if (fd < 0 && i == 0)
			handle_accept_error(server, errno);
		if (fd < 0)
			return;
		accept_client(server, fd);
	}
}

void socket_server_init(struct socket_server *server, struct connection_table *table, int fd)
{
	evutil_make_socket_nonblocking(fd);
	*server = (struct socket_server){ .table = table };
	server->accept_event =
		event_new(table->base, fd, EV_READ | EV_PERSIST, on_acceptable, server);
	event_add(server->accept_event, nullptr);
}
