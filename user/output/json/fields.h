/*
 * Reading an object's fields, in the units of records. A field that is absent or null reads as
 * zero. So does one with a value that it cannot have, and its key is then noted in `*bad_key`.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "output/json/parse.h"

struct field {
	const struct value *value; /* NULL if it is absent or null */
	const char **bad_key;
};

static inline __attribute__((always_inline)) struct field field(struct field object,
								const char *key)
{
	const struct value *value = object.value ? value_member(object.value, key) : NULL;

	return (struct field){ value && value->kind != VALUE_NULL ? value : NULL, object.bad_key };
}

/* Notes the key of a field that is present, and returns 0. */
uint64_t field_reject(struct field field);
void field_require(struct field object, const char *key);

struct field as_object(struct field field);
const struct value *as_array(struct field field); /* never NULL */
bool as_bool(struct field field);
uint64_t as_u64(struct field field);
uint32_t as_u32(struct field field);
pid_t as_pid(struct field field);
uint64_t ms_as_ns(struct field field);
uint64_t as_time_ns(struct field field);
const char *as_string(struct field field);

/* The index of the field's text among `names`, or `otherwise`: a later format may add names. */
unsigned int as_name(struct field field, const char *const *names, unsigned int count,
		     unsigned int otherwise);
