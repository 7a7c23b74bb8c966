#include "client/miniprofctl/format/timestamp.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

#include "common/duration.h"
#include "common/memory.h"
#include "common/text.h"

constexpr int MS_PER_SEC = 1000;
/* Enough for any time zone, and for a day on which DST skips the hour. */
constexpr int DAYS_SEARCHED = 2;

struct parsed_time {
	struct tm fields;
	int milliseconds;
	bool has_date, has_zone;
};

/* Advances `text` and updates `fields` only if `format` matches. */
static bool parse_fields(const char **text, const char *format, struct tm *fields)
{
	struct tm changed = *fields;
	const char *rest = strptime(*text, format, &changed);

	if (!rest)
		return false;
	*text = rest;
	*fields = changed;
	return true;
}

static int parse_milliseconds(const char **text)
{
	int milliseconds = 0;

	if ((**text != '.' && **text != ',') || !isdigit((unsigned char)(*text)[1]))
		return 0;
	for (int weight = 100; isdigit((unsigned char)*++*text); weight /= 10)
		milliseconds += weight * (**text - '0');
	return milliseconds;
}

static void set_date(struct tm *fields, int64_t near_ms, int days_later)
{
	time_t near = near_ms / MS_PER_SEC;
	struct tm day;

	localtime_r(&near, &day);
	day.tm_mday += days_later;
	timegm(&day); /* Normalizes the month and year. */
	fields->tm_year = day.tm_year;
	fields->tm_mon = day.tm_mon;
	fields->tm_mday = day.tm_mday;
}

static bool parse_date(const char **text, int64_t now_ms, struct tm *fields)
{
	if (parse_fields(text, "TODAY", fields))
		set_date(fields, now_ms, 0);
	else if (parse_fields(text, "YESTERDAY", fields))
		set_date(fields, now_ms, -1);
	else
		return parse_fields(text, "%Y-%m-%d", fields);
	return true;
}

static bool parse_date_time(const char *text, int64_t now_ms, struct parsed_time *parsed)
{
	struct tm *fields = &parsed->fields;

	parsed->has_date = parse_date(&text, now_ms, fields);
	if (parsed->has_date && !*text)
		return true;
	if (parsed->has_date && !strchr("T ", *text++))
		return false;
	if (!parse_fields(&text, "%H:%M", fields))
		return false;
	if (parse_fields(&text, ":%S", fields))
		parsed->milliseconds = parse_milliseconds(&text);
	parsed->has_zone = parse_fields(&text, "%z", fields) || parse_fields(&text, " UTC", fields);
	return !*text;
}

/* Returns whether the time exists. */
static bool convert_to_unix(const struct parsed_time *parsed, bool is_dst, int64_t *ms)
{
	struct tm fields = parsed->fields;

	fields.tm_isdst = is_dst;
	time_t seconds =
		parsed->has_zone ? timegm(&fields) - parsed->fields.tm_gmtoff : mktime(&fields);
	*ms = (int64_t)seconds * MS_PER_SEC + parsed->milliseconds;
	/* Both functions normalize 30 February, or a wrong tm_isdst, to a different time. */
	return seconds >= 0 && fields.tm_mday == parsed->fields.tm_mday &&
	       fields.tm_hour == parsed->fields.tm_hour && fields.tm_min == parsed->fields.tm_min;
}

/* Any time on `side` of `near_ms` is nearer than every time on the other side. */
static int64_t get_distance(int64_t ms, enum timestamp_side side, int64_t near_ms)
{
	int64_t offset_ms = side == TIMESTAMP_AT_OR_AFTER ? ms - near_ms : near_ms - ms;

	return offset_ms >= 0 ? offset_ms : INT64_MAX / 2 - offset_ms;
}

/* A time of day recurs daily, and occurs twice on the night when DST ends. */
static int find_nearest_time(struct parsed_time *parsed, enum timestamp_side side, int64_t near_ms,
			     int64_t *ms)
{
	int days = parsed->has_date ? 0 : DAYS_SEARCHED;
	int64_t min_distance = INT64_MAX, found_ms;

	for (int day = -days; day <= days; day++) {
		if (!parsed->has_date)
			set_date(&parsed->fields, near_ms, day);
		for (int is_dst = 0; is_dst <= 1; is_dst++) {
			if (convert_to_unix(parsed, is_dst, &found_ms) &&
			    get_distance(found_ms, side, near_ms) < min_distance) {
				min_distance = get_distance(found_ms, side, near_ms);
				*ms = found_ms;
			}
		}
	}
	return min_distance == INT64_MAX ? -EINVAL : 0;
}

static int parse_unix_time(const char *seconds, int64_t *ms)
{
	uint64_t ns;

	if (seconds[strspn(seconds, "0123456789.")] || duration_parse(seconds, &ns) < 0)
		return -EINVAL;
	*ms = (int64_t)(ns / NS_PER_MS);
	return 0;
}

static int parse_time_ago(const char *duration, int64_t now_ms, int64_t *ms)
{
	uint64_t ns;

	if (duration_parse(duration, &ns) < 0)
		return -EINVAL;
	*ms = now_ms - (int64_t)(ns / NS_PER_MS);
	return *ms < 0 ? -EINVAL : 0;
}

int timestamp_parse(const char *input, enum timestamp_side side, int64_t near_ms, int64_t now_ms,
		    int64_t *ms)
{
	AUTO_FREE char *copy = xstrdup(input);
	char *text = text_trim(copy), *last_word = strrchr(text, ' ');
	struct parsed_time parsed = {};

	if (*text == '@')
		return parse_unix_time(text + 1, ms);
	if (strcasecmp(text, "now") == 0)
		return parse_time_ago("0", now_ms, ms);
	if (*text == '-')
		return parse_time_ago(text + 1, now_ms, ms);
	if (last_word && strcasecmp(last_word, " ago") == 0) {
		*last_word = '\0';
		return parse_time_ago(text, now_ms, ms);
	}
	for (char *letter = text; *letter; letter++)
		*letter = (char)toupper((unsigned char)*letter);
	return parse_date_time(text, now_ms, &parsed)
		       ? find_nearest_time(&parsed, side, near_ms, ms)
		       : -EINVAL;
}

struct number_text timestamp_format(int64_t ms, enum timestamp_fields fields)
{
	time_t seconds = ms / MS_PER_SEC;
	struct number_text result = {};
	size_t length = 0;
	struct tm local;

	if (localtime_r(&seconds, &local))
		length = strftime(result.text, sizeof(result.text),
				  fields & TIMESTAMP_DATE ? "%F %T" : "%T", &local);
	if (fields & TIMESTAMP_MILLISECONDS)
		snprintf(result.text + length, sizeof(result.text) - length, ".%03d",
			 (int)(ms % MS_PER_SEC));
	return result;
}
