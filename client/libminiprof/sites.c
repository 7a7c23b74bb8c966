/*
 * What the inline code calls at the first use of a counter, a region or a variable. Threads that
 * race for one site all do the work, get the same entries, and store the same values.
 */
#include "client/libminiprof/events.h"
#include "client/libminiprof/store.h"
#include "client/libminiprof/variables.h"
#include "common/hash.h"

#define SET(field, value) __atomic_store_n(&(field), value, __ATOMIC_RELEASE)

static uintptr_t add_cell(const struct entry_request *request, uint32_t *dropped)
{
	const struct entry *entry = miniprof_table_add(request);

	*dropped += !entry;
	return entry ? (uintptr_t)entry->cell : MINIPROF_NO_CELL_;
}

static void finish(bool *registered, uint32_t dropped)
{
	if (!__atomic_exchange_n(registered, true, __ATOMIC_RELEASE))
		miniprof_store_add_dropped(dropped);
	miniprof_store_request_update();
}

void miniprof_register_counter_(struct miniprof_counter_ *counter)
{
	struct entry_request request = { .kind = SEGMENT_COUNTER, .name = counter->name };
	uint32_t dropped = 0;

	if (__atomic_load_n(&counter->registered, __ATOMIC_ACQUIRE) || !miniprof_store_is_ours())
		return;
	SET(counter->cell, add_cell(&request, &dropped));
	finish(&counter->registered, dropped);
}

bool miniprof_register_region_(struct miniprof_site_ *site, const struct miniprof_form_ *form)
{
	struct entry_request request = { .kind = SEGMENT_CALLS, .name = form->name };
	/* Time is the event with no name. */
	struct event_list events = { .count = 1 };
	uint32_t dropped = 0;

	if (!miniprof_store_is_ours())
		return false;
	if (form->events) {
		SET(site->events, form->events);
		SET(site->group, miniprof_events_add(form->events, &events));
	}
	SET(site->histogram, form->histogram);
	request.method = hash_add(events.key, form->one_in > 1 ? form->one_in : 1) | 1;
	if (form->events || form->one_in > 1)
		SET(site->calls, add_cell(&request, &dropped));
	request.kind = form->histogram ? SEGMENT_HISTOGRAM : SEGMENT_SUM;
	request.share_of = form->share_of;
	for (size_t i = 0; i < events.count; i++) {
		request.event = events.names[i];
		/* After one is dropped, so are the rest: samples alone would pass for all calls. */
		SET(site->cells[i], dropped ? MINIPROF_NO_CELL_ : add_cell(&request, &dropped));
	}
	finish(&site->registered, dropped);
	return true;
}

void miniprof_register_variable_(void *page, const char *name, bool gauge)
{
	struct entry_request request = { .kind = gauge ? SEGMENT_GAUGE : SEGMENT_PLAIN,
					 .name = name };
	struct host_state host;

	if (!miniprof_store_lock(&host))
		return;
	struct entry *entry = miniprof_table_add(&request);
	if (entry)
		miniprof_variable_attach(entry, page);
	else
		miniprof_store_add_dropped(1);
	miniprof_store_update();
	miniprof_store_unlock(&host);
}

void miniprof_unregister_variable_(void *page)
{
	struct host_state host;

	if (!miniprof_store_lock(&host))
		return;
	miniprof_variable_detach(page);
	miniprof_store_unlock(&host);
}
