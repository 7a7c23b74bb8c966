#include "daemon/server/http.h"

#include <errno.h>
#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/http.h>
#include <event2/listener.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <string.h>

#include "common/log.h"
#include "daemon/server/http_route.h"

constexpr size_t MAX_CONNECTIONS = 128;
constexpr size_t MAX_HEADER_BYTES = 8192;
constexpr unsigned MAX_HEADER_LINES = 100;
constexpr size_t MAX_UNREAD_BYTES = 16384;
constexpr size_t MAX_UNSENT_BYTES = 16 << 20;
constexpr int SEND_BUFFER_BYTES = 128 << 10;
constexpr int REQUEST_TIMEOUT_SECONDS = 5;
constexpr int SEND_TIMEOUT_SECONDS = 30;
constexpr int IDLE_TIMEOUT_SECONDS = 120;

struct client {
	struct connection base;
	struct evhttp_connection *evhttp;
	struct evbuffer *input;
	/* Closes the connection. It is stopped while the daemon works on a request. */
	struct event *timeout;
	/* The one that awaits its reply, or nullptr. */
	struct evhttp_request *request;
	unsigned line_count;
	size_t unsent_bytes;
	/* It has sent nothing since its last reply. */
	bool is_idle;
	/* It has exceeded a limit, and its timeout is about to fire. */
	bool is_dropped;
};

/* Global, since the listener's callbacks get only evhttp's context. */
static struct {
	struct connection_table *table;
	struct evhttp *evhttp;
	struct evconnlistener *listener;
	/* After each accept or failure to accept, the listener is disabled until this fires. */
	struct event *accept_done;
	struct bufferevent *new_stream;
	int accept_errno;
	size_t unsent_bytes;
} server;

static const struct transport transport;

/* All clients share the time of one user. */
static struct peer *get_peer(void)
{
	return peer_get_user(&server.table->peers, server.table->base, PEER_ANONYMOUS);
}

static void set_unsent_bytes(struct client *client, size_t size)
{
	server.unsent_bytes += size - client->unsent_bytes;
	client->unsent_bytes = size;
}

static void set_timeout(struct client *client, int seconds)
{
	if (!client->is_dropped)
		event_add(client->timeout, &(struct timeval){ .tv_sec = seconds });
}

/* The close is deferred, since evhttp or the API may be using the client. */
static void drop_client(struct client *client)
{
	client->is_dropped = true;
	set_unsent_bytes(client, 0);
	event_active(client->timeout, EV_TIMEOUT, 0);
}

static void close_client(struct connection *connection)
{
	evhttp_connection_free(((struct client *)connection)->evhttp);
}

static void on_timeout(int, short, void *client)
{
	close_client(client);
}

/* evhttp consumes its input one line at a time. */
static void on_input(struct evbuffer *input, const struct evbuffer_cb_info *change, void *context)
{
	struct client *client = context;

	if (client->is_idle)
		set_timeout(client, REQUEST_TIMEOUT_SECONDS);
	client->is_idle = false;
	client->line_count += change->n_deleted > 0;
	if (client->line_count > MAX_HEADER_LINES || evbuffer_get_length(input) > MAX_UNREAD_BYTES)
		drop_client(client);
}

static void on_close(struct evhttp_connection *, void *context)
{
	struct client *client = context;

	/* If the client disconnected first, evhttp has left the request to us. */
	if (client->request && !evhttp_request_get_connection(client->request))
		evhttp_request_free(client->request);
	evbuffer_remove_cb(client->input, on_input, client);
	set_unsent_bytes(client, 0);
	connection_remove(&client->base);
	event_free(client->timeout);
	free(client);
}

static void on_sent(struct evhttp_request *, void *context)
{
	struct client *client = context;

	set_unsent_bytes(client, 0);
	client->is_idle = true;
	set_timeout(client, IDLE_TIMEOUT_SECONDS);
}

/* Disconnects the readers with the oldest requests. */
static void limit_unsent_bytes(const struct client *exempt)
{
	struct connection *connection;

	TAILQ_FOREACH(connection, &server.table->connections, link) {
		struct client *client = (struct client *)connection;

		if (server.unsent_bytes <= MAX_UNSENT_BYTES)
			return;
		if (connection->transport == &transport && client->unsent_bytes && client != exempt)
			drop_client(client);
	}
}

static void release_reply(const void *, size_t, void *reply)
{
	reply_unref(reply);
}

static void send_response(struct client *client, int status, struct reply *reply)
{
	struct evhttp_request *request = TAKE(client->request);
	struct evkeyvalq *headers = evhttp_request_get_output_headers(request);
	char length[24];

	snprintf(length, sizeof(length), "%zu", reply->size);
	evhttp_add_header(headers, "Content-Length", length);
	evhttp_add_header(headers, "Content-Type",
			  reply->is_text ? "text/plain; version=0.0.4; charset=utf-8"
					 : "application/json");
	if (status == HTTP_BADMETHOD)
		evhttp_add_header(headers, "Allow", "GET, HEAD");
	set_unsent_bytes(client, reply->size);
	if (evhttp_request_get_command(request) == EVHTTP_REQ_HEAD)
		reply_unref(reply);
	else
		evbuffer_add_reference(evhttp_request_get_output_buffer(request), reply->data,
				       reply->size, release_reply, reply);
	evhttp_request_set_on_complete_cb(request, on_sent, client);
	set_timeout(client, SEND_TIMEOUT_SECONDS);
	limit_unsent_bytes(client);
	evhttp_send_reply(request, status, nullptr, nullptr);
}

static void send_reply(struct session *session, struct reply *reply)
{
	send_response((struct client *)session, http_get_status(reply), reply);
}

static void handle_request(void *context)
{
	struct client *client = context;
	uint64_t start = clock_ns(CLOCK_MONOTONIC);

	if (client->is_dropped)
		return;
	http_route_request(&client->base.session, evhttp_request_get_evhttp_uri(client->request));
	peer_charge(get_peer(), clock_ns(CLOCK_MONOTONIC) - start);
}

static struct client *find_client(struct evhttp_request *request)
{
	struct connection *connection = TAILQ_LAST(&server.table->connections, connection_list);

	while (connection->transport != &transport ||
	       ((struct client *)connection)->evhttp != evhttp_request_get_connection(request))
		connection = TAILQ_PREV(connection, connection_list, link);
	return (struct client *)connection;
}

static void on_request(struct evhttp_request *request, void *)
{
	struct client *client = find_client(request);
	enum evhttp_cmd_type command = evhttp_request_get_command(request);
	const char *path = evhttp_uri_get_path(evhttp_request_get_evhttp_uri(request));

	if (client->is_dropped)
		return;
	client->request = request;
	client->line_count = 0;
	event_del(client->timeout);
	connection_update_progress(&client->base);
	if (command != EVHTTP_REQ_GET && command != EVHTTP_REQ_HEAD)
		send_response(client, HTTP_BADMETHOD,
			      json_make_error(-EACCES, "only GET and HEAD are served"));
	/* A scrape is written once for all clients, so it need not wait behind costly requests. */
	else if (peer_is_throttled(get_peer()) && (!path || strcmp(path, "/metrics") != 0))
		peer_enqueue(get_peer(), &client->base.waiter);
	else
		handle_request(client);
}

static bool is_expendable(const struct connection *connection)
{
	return !((const struct client *)connection)->request;
}

static const struct transport transport = { .close = close_client, .is_expendable = is_expendable };

static void add_client(struct evhttp_connection *evhttp, struct bufferevent *stream)
{
	struct client *client = xmalloc(sizeof(*client));

	if (get_peer()->connection_count >= MAX_CONNECTIONS)
		connection_table_evict(server.table, get_peer(), true);
	*client = (struct client){ .evhttp = evhttp,
				   .input = bufferevent_get_input(stream),
				   .timeout = evtimer_new(server.table->base, on_timeout, client) };
	session_begin(&client->base.session, server.table->api, ACCESS_HTTP, get_peer(),
		      send_reply);
	connection_add(&client->base, server.table, &transport, handle_request);
	evbuffer_add_cb(client->input, on_input, client);
	evhttp_connection_set_closecb(evhttp, on_close, client);
	set_timeout(client, REQUEST_TIMEOUT_SECONDS);
}

/*
 * evhttp 2.1 does not report a connection before its first complete request. It does request the
 * stream, and makes the connection the argument of that stream's callbacks.
 */
static void on_accept_done(int, short, void *)
{
	struct bufferevent *stream = TAKE(server.new_stream);
	void *evhttp = nullptr;

	evconnlistener_enable(server.listener);
	if (!stream)
		return;
	bufferevent_getcb(stream, nullptr, nullptr, nullptr, &evhttp);
	if (evhttp)
		add_client(evhttp, stream);
	bufferevent_decref(stream);
}

/* One per iteration of the loop, so that a flood cannot evict a request before it is read. */
static struct bufferevent *on_accept(struct event_base *base, void *)
{
	server.new_stream = bufferevent_socket_new(base, -1, BEV_OPT_CLOSE_ON_FREE);
	bufferevent_incref(server.new_stream);
	bufferevent_set_max_single_write(server.new_stream, SEND_BUFFER_BYTES);
	evconnlistener_disable(server.listener);
	event_active(server.accept_done, EV_TIMEOUT, 0);
	return server.new_stream;
}

static void on_accept_error(struct evconnlistener *listener, void *)
{
	int code = errno;

	if (code != server.accept_errno)
		log_warning("cannot accept another HTTP client: %s", strerror(code));
	server.accept_errno = code;
	/* The socket stays readable, so the loop would spin. */
	evconnlistener_disable(listener);
	event_add(server.accept_done, &(struct timeval){ .tv_sec = !connection_table_evict(
								 server.table, get_peer(), true) });
}

static int set_option(int fd, int level, int option, int value)
{
	return setsockopt(fd, level, option, &value, sizeof(value));
}

int http_listen(int *fd, const struct http_address *address, struct error *error)
{
	const struct sockaddr *endpoint = (const struct sockaddr *)&address->socket;

	*fd = -1;
	if (endpoint->sa_family == AF_UNSPEC)
		return 0;
	*fd = socket(endpoint->sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	if (*fd >= 0 && set_option(*fd, SOL_SOCKET, SO_REUSEADDR, true) == 0 &&
	    set_option(*fd, SOL_SOCKET, SO_SNDBUF, SEND_BUFFER_BYTES) == 0 &&
	    set_option(*fd, IPPROTO_TCP, TCP_NODELAY, true) == 0 &&
	    bind(*fd, endpoint, sizeof(address->socket)) == 0 && listen(*fd, SOMAXCONN) == 0)
		return 0;
	if (errno == EADDRINUSE)
		return FAIL(error, -EADDRINUSE,
			    "cannot serve HTTP at %s: the port is taken; 'ss -ltnp' shows by whom",
			    address->text);
	return FAIL(error, -EIO, "cannot serve HTTP at %s: %m", address->text);
}

void http_start(struct connection_table *table, int fd)
{
	if (fd < 0)
		return;
	server.table = table;
	server.accept_done = evtimer_new(table->base, on_accept_done, nullptr);
	server.evhttp = evhttp_new(table->base);
	evhttp_set_max_headers_size(server.evhttp, MAX_HEADER_BYTES);
	evhttp_set_max_body_size(server.evhttp, 0);
	/* evhttp would refuse the other methods as "not implemented". */
	evhttp_set_allowed_methods(server.evhttp, UINT16_MAX);
	evhttp_set_bevcb(server.evhttp, on_accept, nullptr);
	evhttp_set_gencb(server.evhttp, on_request, nullptr);
	server.listener =
		evconnlistener_new(table->base, nullptr, nullptr, LEV_OPT_CLOSE_ON_EXEC, 0, fd);
	evhttp_bind_listener(server.evhttp, server.listener);
	evconnlistener_set_error_cb(server.listener, on_accept_error);
}

void http_stop(void)
{
	if (!server.table)
		return;
	if (server.new_stream)
		bufferevent_decref(server.new_stream);
	evhttp_free(server.evhttp);
	event_free(server.accept_done);
}
