#include "daemon/api/peer.h"

#include <sys/param.h>
#include <unistd.h>

#include "collectors/system/clock.h"
#include "common/duration.h"
#include "common/memory.h"

/* A user gets 1 / TIME_SHARES of a thread's time, after a burst of CREDIT_NS. */
constexpr uint64_t TIME_SHARES = 4;
constexpr uint64_t CREDIT_NS = NS_PER_SEC;

uint64_t peer_get_delay(const struct peer *peer)
{
	uint64_t limit = clock_get_time() + CREDIT_NS;

	return peer->paid_until > limit ? peer->paid_until - limit : 0;
}

static void start_timer(struct peer *peer)
{
	struct timespec delay = timespec_of(peer_get_delay(peer));

	event_add(peer->timer, &(struct timeval){ delay.tv_sec, delay.tv_nsec / (long)NS_PER_US });
}

static void resume_first(int, short, void *context)
{
	struct peer *peer = context;
	struct peer_waiter *first = TAILQ_FIRST(&peer->queue);

	if (first) {
		peer_dequeue(peer, first);
		first->resume(first->context);
	}
	if (!TAILQ_EMPTY(&peer->queue))
		start_timer(peer);
}

struct peer *peer_get_user(struct peer_list *peers, struct event_base *base, uid_t uid)
{
	struct peer *peer;

	LIST_FOREACH(peer, peers, link)
		if (peer->uid == uid)
			return peer;
	peer = NEW(struct peer, uid, .is_privileged = uid == 0 || uid == geteuid());
	peer->timer = evtimer_new(base, resume_first, peer);
	TAILQ_INIT(&peer->queue);
	LIST_INSERT_HEAD(peers, peer, link);
	return peer;
}

void peer_remove_idle_users(struct peer_list *peers, bool include_throttled)
{
	for (struct peer *peer = LIST_FIRST(peers), *next; peer; peer = next) {
		next = LIST_NEXT(peer, link);
		if (peer->connection_count ||
		    (!include_throttled && peer->paid_until > clock_get_time()))
			continue;
		LIST_REMOVE(peer, link);
		event_free(peer->timer);
		free(peer);
	}
}

void peer_charge(struct peer *peer, uint64_t duration_ns)
{
	uint64_t start = clock_get_time() - duration_ns;

	/* The cap covers a daemon that was stopped in the middle of a request. */
	if (!peer->is_privileged)
		peer->paid_until =
			MAX(peer->paid_until, start) + TIME_SHARES * MIN(duration_ns, CREDIT_NS);
}

bool peer_is_throttled(const struct peer *peer)
{
	return !TAILQ_EMPTY(&peer->queue) || peer_get_delay(peer) > 0;
}

void peer_enqueue(struct peer *peer, struct peer_waiter *waiter)
{
	if (TAILQ_EMPTY(&peer->queue))
		start_timer(peer);
	waiter->is_waiting = true;
	TAILQ_INSERT_TAIL(&peer->queue, waiter, link);
}

void peer_dequeue(struct peer *peer, struct peer_waiter *waiter)
{
	if (waiter->is_waiting)
		TAILQ_REMOVE(&peer->queue, waiter, link);
	waiter->is_waiting = false;
}
