/* Prometheus's text format. Samples may come in any order, and are written grouped by family. */
#pragma once

#include "daemon/output/reply.h"

struct family {
	const char *name;
	const char *type;
	const char *help;
};

struct exposition {
	struct section {
		const struct family *family;
		struct reply *text;
	} *sections;
	size_t section_count;
	size_t size;
	/* The progress of exposition_move(). */
	size_t moved_sections;
	size_t moved_bytes;
};

/* Labels are `key="value",` with the comma, so that they can be concatenated. */
#define LABELS(...) ((const char *const[]){ __VA_ARGS__, nullptr })

/* Both return new memory. The second takes any bytes, and keeps distinct inputs distinct. */
char *label_format_text(const char *key, const char *utf8);
char *label_format_bytes(const char *key, const char *bytes);

/* `suffix` is for histograms. A value that is not finite was not measured, and adds no sample. */
void exposition_add_part(struct exposition *exposition, const struct family *family,
			 const char *suffix, const char *const *labels, double value);
#define exposition_add(exposition, family, ...)                                                    \
	exposition_add_part(exposition, family, "", __VA_ARGS__)
/* Appends the next part of the text, escaped if is_json. Returns whether it was the last. */
bool exposition_move(struct exposition *exposition, struct reply *reply, bool is_json);
void exposition_clear(struct exposition *exposition);
