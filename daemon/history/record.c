/*
 * A table's storage is encoded as 64-bit words: first each word's length in bytes, then its
 * significant bytes. The words are zigzag-coded, so that small negative numbers are short too.
 */
#include "daemon/history/record.h"

#include <endian.h>
#include <string.h>

constexpr size_t WORD_SIZE = sizeof(uint64_t);
constexpr size_t MALLOC_OVERHEAD = 32;
/* Its pointer in the record, and the fragmentation that was measured. */
constexpr size_t TABLE_OVERHEAD = 80;

struct encoded_table {
	struct schema *schema;
	uint64_t duration_ns;
	size_t row_count;
	/* Padded by a word, so that every word is copied whole. */
	uint8_t bytes[];
};

static struct encoded_table *encode_table(const struct table *table, size_t *size_bytes)
{
	size_t word_count = table->storage_size / WORD_SIZE, size = word_count;
	AUTO_FREE struct encoded_table *encoded =
		xcalloc(1, sizeof(*encoded) + word_count + table->storage_size + WORD_SIZE);

	*encoded =
		(struct encoded_table){ REF(table->schema), table->duration_ns, table->row_count };
	for (size_t i = 0; i < word_count; i++) {
		uint64_t word;

		memcpy(&word, table->storage + i * WORD_SIZE, WORD_SIZE);
		word = word << 1 ^ -(word >> 63);
		encoded->bytes[i] = (uint8_t)((71 - __builtin_clzg(word, 64)) / 8);
		memcpy(encoded->bytes + size, &(uint64_t){ htole64(word) }, WORD_SIZE);
		size += encoded->bytes[i];
	}
	size += sizeof(*encoded) + WORD_SIZE;
	*size_bytes += size + MALLOC_OVERHEAD + TABLE_OVERHEAD;
	return xmemdup(encoded, size);
}

static struct table *decode_table(const struct encoded_table *encoded)
{
	struct table *table = table_new(encoded->schema, encoded->row_count);
	size_t word_count = table->storage_size / WORD_SIZE, offset = word_count;

	table->duration_ns = encoded->duration_ns;
	for (size_t i = 0; i < word_count; offset += encoded->bytes[i++]) {
		unsigned half_width = 4U * encoded->bytes[i];
		uint64_t word;

		memcpy(&word, encoded->bytes + offset, WORD_SIZE);
		/* Two shifts, since one by 64 bits is undefined. */
		word = le64toh(word) & ~(UINT64_MAX << half_width << half_width);
		word = word >> 1 ^ -(word & 1);
		memcpy(table->storage + i * WORD_SIZE, &word, WORD_SIZE);
	}
	return table;
}

static struct window *copy_header(const struct window *window)
{
	struct window header = *window, *copy = window_new(nullptr);

	header.table_count = header.late_delta_count = 0;
	window_merge_tables(copy, &header);
	return copy;
}

struct record *record_encode(const struct window *window, schema_selector *select, void *context)
{
	struct record *record = xcalloc(1, sizeof(*record));

	record->header = copy_header(window);
	record->size_bytes =
		sizeof(*record) + sizeof(*window) + 3 * MALLOC_OVERHEAD +
		WORD_SIZE * (window->offline_cpus.word_count + window->isolated_cpus.word_count);
	for (size_t i = 0; i < window->table_count; i++) {
		const struct table *table = window->tables[i];
		struct schema *schema = select(context, table->schema);
		struct table *copy = nullptr;

		if (!schema)
			continue;
		if (schema != table->schema) {
			copy = table_new_union(schema, table, nullptr);
			table_add(copy, table);
		}
		*APPEND(record->tables, record->table_count) =
			encode_table(copy ?: table, &record->size_bytes);
		table_free(copy);
	}
	for (size_t i = 0; i < window->late_delta_count; i++) {
		*APPEND(record->late_deltas, record->late_delta_count) =
			record_encode(window->late_deltas[i], select, context);
		record->size_bytes += record->late_deltas[i]->size_bytes;
	}
	return record;
}

struct window *record_decode(const struct record *record)
{
	struct window *window = copy_header(record->header);

	for (size_t i = 0; i < record->table_count; i++)
		*APPEND(window->tables, window->table_count) = decode_table(record->tables[i]);
	for (size_t i = 0; i < record->late_delta_count; i++)
		*APPEND(window->late_deltas, window->late_delta_count) =
			record_decode(record->late_deltas[i]);
	return window;
}

void record_free(struct record *record)
{
	if (!record)
		return;
	for (size_t i = 0; i < record->table_count; i++) {
		schema_unref(record->tables[i]->schema);
		free(record->tables[i]);
	}
	for (size_t i = 0; i < record->late_delta_count; i++)
		record_free(record->late_deltas[i]);
	free(record->tables);
	free(record->late_deltas);
	window_unref(record->header);
	free(record);
}
