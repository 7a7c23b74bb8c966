/* Each user's use of the daemon, so that no user can starve another. */
#pragma once

#include <event2/event.h>
#include <stdint.h>
#include <sys/queue.h>
#include <sys/types.h>

/* An entry in the queue of a throttled user. */
struct peer_waiter {
	/* It may free the waiter. */
	void (*resume)(void *context);
	void *context;
	bool is_waiting;
	TAILQ_ENTRY(peer_waiter) link;
};

struct peer {
	uid_t uid;
	/* Root, or the daemon's user. */
	bool is_privileged;
	size_t connection_count;
	/* Of the snapshots that its sessions keep alive. */
	size_t pinned_bytes;
	/* It is throttled while this is too far ahead. */
	uint64_t paid_until;
	TAILQ_HEAD(, peer_waiter) queue;
	struct event *timer;
	LIST_ENTRY(peer) link;
};

LIST_HEAD(peer_list, peer);

/* All clients whose user is unknown, which are those of HTTP. */
constexpr uid_t PEER_ANONYMOUS = (uid_t)-1;

/* Adds the user if it is new. */
struct peer *peer_get_user(struct peer_list *peers, struct event_base *base, uid_t uid);
/* Removes users without a connection, but those with time charged only if include_throttled. */
void peer_remove_idle_users(struct peer_list *peers, bool include_throttled);

void peer_charge(struct peer *peer, uint64_t duration_ns);
/* How long until the user is within its share of time again. */
uint64_t peer_get_delay(const struct peer *peer);
/* Whether a new request has to be enqueued. */
bool peer_is_throttled(const struct peer *peer);
void peer_enqueue(struct peer *peer, struct peer_waiter *waiter);
/* Does nothing if it is not waiting. */
void peer_dequeue(struct peer *peer, struct peer_waiter *waiter);
