#include "output/json/emit.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/clock.h"
#include "base/printable.h"

#define STRING_MAX 16384

static void append(void *out, const char *bytes, size_t length)
{
	g_string_append_len(out, bytes, length);
}

struct emitter emit_line_begin(GString *out)
{
	struct emitter json = { yajl_gen_alloc(NULL), out, out->len };

	yajl_gen_config(json.generator, yajl_gen_print_callback, append, out);
	yajl_gen_map_open(json.generator);
	return json;
}

void emit_line_end(struct emitter *json)
{
	yajl_gen_map_close(json->generator);
	yajl_gen_free(json->generator);
	g_string_append_c(json->out, '\n');
}

size_t emit_line_length(const struct emitter *json)
{
	return json->out->len - json->line_start;
}

static void put_text(struct emitter *json, const char *text, size_t length)
{
	yajl_gen_string(json->generator, (const unsigned char *)text, length);
}

static void put_key(struct emitter *json, const char *key)
{
	if (key)
		put_text(json, key, strlen(key));
}

void emit_object(struct emitter *json, const char *key)
{
	put_key(json, key);
	yajl_gen_map_open(json->generator);
}

void emit_object_end(struct emitter *json)
{
	yajl_gen_map_close(json->generator);
}

void emit_array(struct emitter *json, const char *key)
{
	put_key(json, key);
	yajl_gen_array_open(json->generator);
}

void emit_array_end(struct emitter *json)
{
	yajl_gen_array_close(json->generator);
}

void emit_null(struct emitter *json, const char *key)
{
	put_key(json, key);
	yajl_gen_null(json->generator);
}

void emit_bool(struct emitter *json, const char *key, bool value)
{
	put_key(json, key);
	yajl_gen_bool(json->generator, value);
}

void emit_uint(struct emitter *json, const char *key, uint64_t value)
{
	char text[32];

	put_key(json, key);
	yajl_gen_number(json->generator, text, snprintf(text, sizeof(text), "%" PRIu64, value));
}

void emit_ms(struct emitter *json, const char *key, uint64_t ns)
{
	char text[32];
	int length = snprintf(text, sizeof(text), "%" PRIu64 ".%06" PRIu64, ns / NS_PER_MS,
			      ns % NS_PER_MS);

	while (text[length - 1] == '0')
		length--;
	if (text[length - 1] == '.')
		length--;
	put_key(json, key);
	yajl_gen_number(json->generator, text, length);
}

void emit_time(struct emitter *json, const char *key, uint64_t time_ns)
{
	time_t seconds = time_ns / NS_PER_S;
	char text[48];
	struct tm tm;
	size_t length = strftime(text, sizeof(text), "%FT%T", gmtime_r(&seconds, &tm));

	snprintf(text + length, sizeof(text) - length, ".%06" PRIu64 "Z",
		 time_ns % NS_PER_S / NS_PER_US);
	emit_string(json, key, text);
}

/* JSON has escapes for ASCII's control characters, but none for a byte that is not UTF-8. */
static bool is_plain_ascii(const char *text, size_t length)
{
	for (size_t i = 0; i < length; i++)
		if ((unsigned char)text[i] > '~')
			return false;
	return true;
}

void emit_string(struct emitter *json, const char *key, const char *text)
{
	size_t length;

	if (!text) {
		emit_null(json, key);
		return;
	}
	put_key(json, key);
	length = strnlen(text, STRING_MAX);
	if (is_plain_ascii(text, length)) {
		put_text(json, text, length);
	} else {
		g_autofree char *cut = g_strndup(text, length);
		g_autofree char *safe = printable(cut);

		put_text(json, safe, strlen(safe));
	}
}

void emit_flag(struct emitter *json, const char *key, bool value)
{
	if (value)
		emit_bool(json, key, true);
}

void emit_known_uint(struct emitter *json, const char *key, uint64_t value)
{
	if (value)
		emit_uint(json, key, value);
}

void emit_known_string(struct emitter *json, const char *key, const char *text)
{
	if (text)
		emit_string(json, key, text);
}
