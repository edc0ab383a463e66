#include "output/json/fields.h"

#include <glib.h>
#include <string.h>

#include "base/clock.h"

/* Leaves room to add a length to a time. */
#define MAX_NS (UINT64_C(1) << 63)

const struct value *field(struct fields fields, const char *key)
{
	const struct value *object = fields.object;
	size_t length;

	if (!object)
		return NULL;
	length = strlen(key);
	for (const struct value *at = object + 1; at < value_end(object); at = value_end(at))
		if (at->key_length == length && at->key[0] == key[0] &&
		    !memcmp(at->key, key, length))
			return at->kind == VALUE_NULL ? NULL : at;
	return NULL;
}

static uint64_t reject(struct fields fields, const char *key)
{
	*fields.bad_key = key;
	return 0;
}

void field_require(struct fields fields, const char *key)
{
	if (!field(fields, key))
		reject(fields, key);
}

static const struct value *field_of_kind(struct fields fields, const char *key,
					 enum value_kind kind)
{
	const struct value *value = field(fields, key);

	if (!value || value->kind == kind)
		return value;
	reject(fields, key);
	return NULL;
}

struct fields field_object(struct fields fields, const char *key)
{
	return (struct fields){ field_of_kind(fields, key, VALUE_OBJECT), fields.bad_key };
}

const struct value *field_array(struct fields fields, const char *key)
{
	static const struct value empty = { .kind = VALUE_ARRAY, .span = 1 };

	return field_of_kind(fields, key, VALUE_ARRAY) ?: &empty;
}

struct fields element_object(struct fields fields, const struct value *element)
{
	return (struct fields){ element->kind == VALUE_OBJECT ? element : NULL, fields.bad_key };
}

bool field_bool(struct fields fields, const char *key)
{
	const struct value *value = field(fields, key);

	if (value && value->kind != VALUE_TRUE && value->kind != VALUE_FALSE)
		reject(fields, key);
	return value && value->kind == VALUE_TRUE;
}

/* jq and its like may have rewritten a large whole number as 1.5e+19, or rounded it up. */
static uint64_t field_whole(struct fields fields, const char *key, uint64_t max)
{
	const struct value *value = field_of_kind(fields, key, VALUE_NUMBER);
	uint64_t whole;
	double real;
	char *end;

	if (!value)
		return 0;
	whole = g_ascii_strtoull(value->text, &end, 10);
	if (!*end && value->text[0] != '-')
		return whole <= max ? whole : reject(fields, key);
	real = g_ascii_strtod(value->text, NULL);
	return real >= 0 && real < (double)max ? (uint64_t)real : reject(fields, key);
}

uint64_t field_u64(struct fields fields, const char *key)
{
	return field_whole(fields, key, UINT64_MAX);
}

uint32_t field_u32(struct fields fields, const char *key)
{
	return field_whole(fields, key, UINT32_MAX);
}

pid_t field_pid(struct fields fields, const char *key)
{
	return (pid_t)field_whole(fields, key, INT32_MAX);
}

uint64_t field_ms_as_ns(struct fields fields, const char *key)
{
	const struct value *value = field_of_kind(fields, key, VALUE_NUMBER);
	double ns = value ? g_ascii_strtod(value->text, NULL) * NS_PER_MS : 0;

	return ns >= 0 && ns < (double)MAX_NS ? (uint64_t)(ns + 0.5) : reject(fields, key);
}

uint64_t field_time_ns(struct fields fields, const char *key)
{
	const char *text = field_string(fields, key);
	g_autoptr(GDateTime) time = text ? g_date_time_new_from_iso8601(text, NULL) : NULL;
	uint64_t seconds = time ? (uint64_t)g_date_time_to_unix(time) : UINT64_MAX;

	if (!text)
		return 0;
	if (seconds >= MAX_NS / NS_PER_S)
		return reject(fields, key);
	return seconds * NS_PER_S + g_date_time_get_microsecond(time) * NS_PER_US;
}

const char *field_string(struct fields fields, const char *key)
{
	const struct value *value = field_of_kind(fields, key, VALUE_STRING);

	return value ? value->text : NULL;
}

unsigned int field_name(struct fields fields, const char *key, const char *const *names,
			unsigned int count, unsigned int otherwise)
{
	const char *text = field_string(fields, key);

	for (unsigned int i = 0; text && i < count; i++)
		if (!g_ascii_strcasecmp(text, names[i]))
			return i;
	return otherwise;
}
