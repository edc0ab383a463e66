/*
 * Reading an object's fields, in the units of records. A field that is absent or null reads as
 * zero. So does one with a value that it cannot have, and its key is then noted in `*bad_key`.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "output/json/parse.h"

struct fields {
	const struct value *object; /* NULL if it is absent */
	const char **bad_key;
};

/* NULL if it is absent or null. */
const struct value *field(struct fields fields, const char *key);
void field_require(struct fields fields, const char *key);

struct fields field_object(struct fields fields, const char *key);
const struct value *field_array(struct fields fields, const char *key); /* never NULL */
struct fields element_object(struct fields fields, const struct value *element);

bool field_bool(struct fields fields, const char *key);
uint64_t field_u64(struct fields fields, const char *key);
uint32_t field_u32(struct fields fields, const char *key);
pid_t field_pid(struct fields fields, const char *key);
uint64_t field_ms_as_ns(struct fields fields, const char *key);
uint64_t field_time_ns(struct fields fields, const char *key);
const char *field_string(struct fields fields, const char *key);

/* The index of the field's text among `names`, or `otherwise`: a later format may add names. */
unsigned int field_name(struct fields fields, const char *key, const char *const *names,
			unsigned int count, unsigned int otherwise);
