/* Passes a sampler's totals to the main thread, without either waiting for the other. */
#include "daemon/sources/sampler_state.h"

constexpr size_t TIMESTAMP_WORDS = 2;

static _Atomic uint64_t *get_slot(const struct sampler *sampler, uint64_t reading)
{
	return sampler->ring +
	       reading % RING_SLOTS *
		       (TIMESTAMP_WORDS + sampler->column_count * EVENT_TOTALS_WORDS);
}

/* Release and acquire on each word: a reader that sees a new word also sees that it must retry. */
void sampler_publish(struct sampler *sampler, struct timestamp timestamp)
{
	uint64_t reading = atomic_load_explicit(&sampler->published_count, memory_order_relaxed);
	_Atomic uint64_t *slot = get_slot(sampler, reading);
	const uint64_t *words = (const uint64_t *)sampler->totals;
	size_t count = sampler->column_count * EVENT_TOTALS_WORDS;

	atomic_store_explicit(&slot[0], timestamp.deadline, memory_order_release);
	atomic_store_explicit(&slot[1], timestamp.time, memory_order_release);
	for (size_t i = 0; i < count; i++)
		atomic_store_explicit(&slot[TIMESTAMP_WORDS + i], words[i], memory_order_release);
	atomic_store_explicit(&sampler->published_count, reading + 1, memory_order_release);
}

static uint64_t load_word(const _Atomic uint64_t *word)
{
	return atomic_load_explicit(word, memory_order_acquire);
}

static void load_totals(struct event_totals *totals, const _Atomic uint64_t *words, size_t count)
{
	for (size_t i = 0; i < count; i++, words += EVENT_TOTALS_WORDS) {
		event_totals_prefetch(words);
		event_totals_prefetch(&totals[i]);
		totals[i] = (struct event_totals){ load_word(&words[0]), load_word(&words[1]),
						   load_word(&words[2]), load_word(&words[3]),
						   load_word(&words[4]) };
	}
}

struct timestamp sampler_copy(const struct sampler *sampler, uint64_t deadline,
			      struct event_totals *totals)
{
	for (;;) {
		uint64_t published_count = load_word(&sampler->published_count);
		uint64_t reading = published_count - 1;

		while (reading > 0 && published_count - reading < RING_SLOTS - 1 &&
		       load_word(get_slot(sampler, reading)) > deadline)
			reading--;
		const _Atomic uint64_t *slot = get_slot(sampler, reading);
		struct timestamp timestamp = { load_word(&slot[0]), load_word(&slot[1]) };
		if (totals)
			load_totals(totals, slot + TIMESTAMP_WORDS, sampler->column_count);
		if (load_word(&sampler->published_count) - reading < RING_SLOTS)
			return timestamp;
	}
}
