/* Settings files, as they are and as an editor on Windows would save them. */
#include "config/settings.h"
#include "tests/fuzz/fuzz.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

static int load(struct settings *settings, const void *text, size_t size)
{
	AUTO_CLOSE int fd = file_of(text, size);
	AUTO_FREE char *path = xasprintf("/proc/self/fd/%d", fd);
	struct error error = {};
	int r = settings_load(settings, &(struct settings_source){ .path = path }, &error);

	assert(r == 0 || strncmp(error.message, path, strlen(path)) == 0);
	return r;
}

static int load_with_crlf(struct settings *settings, const uint8_t *data, size_t size)
{
	AUTO_FREE char *text = xmalloc(sizeof(BYTE_ORDER_MARK) + 2 * size);
	char *end = stpcpy(text, BYTE_ORDER_MARK);

	for (size_t i = 0; i < size; i++) {
		if (data[i] == '\n')
			*end++ = '\r';
		*end++ = (char)data[i];
	}
	return load(settings, text, (size_t)(end - text));
}

static void check_names(const struct settings *settings)
{
	for (size_t i = 0; i < settings->events.count; i++) {
		const struct event_spec *event = &settings->events.specs[i];

		assert(is_name(event->name));
		assert(event_list_find(&settings->events, event->name) == event);
	}
	for (size_t i = 0; i < settings->metrics.count; i++) {
		const struct metric_spec *metric = &settings->metrics.specs[i];

		assert(is_name(metric->name));
		assert(metric_list_find(&settings->metrics, metric->name) == metric);
	}
}

static void check_same(const struct settings *a, const struct settings *b)
{
	assert(strcmp(a->socket_path, b->socket_path) == 0);
	assert(a->interval_ns == b->interval_ns && a->history_bytes == b->history_bytes);
	assert(a->events.count == b->events.count && a->metrics.count == b->metrics.count);
	assert(a->watch_cgroups.count == b->watch_cgroups.count);
	for (size_t i = 0; i < a->events.count; i++)
		assert(strcmp(a->events.specs[i].spelling, b->events.specs[i].spelling) == 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO(settings_clear) struct settings settings = {};
	AUTO(settings_clear) struct settings resaved = {};
	bool loaded = load(&settings, data, size) == 0;
	bool resaved_loaded;

	if (loaded) {
		assert(settings.interval_ns > 0 && settings.slice_ns > 0);
		check_names(&settings);
	}
	if (memchr(data, '\r', size) || memmem(data, size, BYTE_ORDER_MARK, 3))
		return 0;
	resaved_loaded = load_with_crlf(&resaved, data, size) == 0;
	assert(loaded == resaved_loaded);
	if (loaded)
		check_same(&settings, &resaved);
	return 0;
}
