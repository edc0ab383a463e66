/* Writing JSON values, in the units of records. A NULL key is for an element of an array. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <yajl/yajl_gen.h>

struct emitter {
	yajl_gen generator;
	GString *out;
	size_t line_start;
};

/* A line holds one object. */
struct emitter emit_line_begin(GString *out);
void emit_line_end(struct emitter *json);
size_t emit_line_length(const struct emitter *json);

void emit_object(struct emitter *json, const char *key);
void emit_object_end(struct emitter *json);
void emit_array(struct emitter *json, const char *key);
void emit_array_end(struct emitter *json);

void emit_null(struct emitter *json, const char *key);
void emit_bool(struct emitter *json, const char *key, bool value);
void emit_uint(struct emitter *json, const char *key, uint64_t value);
void emit_ms(struct emitter *json, const char *key, uint64_t ns); /* exact to the nanosecond */
void emit_time(struct emitter *json, const char *key, uint64_t time_ns); /* RFC 3339, in UTC */
/* Takes any bytes, and writes NULL as null. */
void emit_string(struct emitter *json, const char *key, const char *text);

/* These leave the field out if it is false, 0 or NULL. */
void emit_flag(struct emitter *json, const char *key, bool value);
void emit_known_uint(struct emitter *json, const char *key, uint64_t value);
void emit_known_string(struct emitter *json, const char *key, const char *text);
