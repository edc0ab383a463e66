#include "base/parse.h"

#include <glib.h>

#include "base/clock.h"

#define MAX_PID 4194304 /* the kernel's PID_MAX_LIMIT */
/* Leaves room to add a quantity to a clock reading. */
#define MAX_QUANTITY ((double)(UINT64_C(1) << 62))

struct unit {
	const char *spellings[6];
	uint64_t size;
};

static const struct unit time_units[] = {
	{ { "us", "µs", "usec" }, NS_PER_US },
	{ { "ms", "msec" }, NS_PER_MS },
	{ { "s", "sec", "second", "seconds" }, NS_PER_S },
	{ { "m", "min", "minute", "minutes" }, 60 * NS_PER_S },
	{ { "h", "hour", "hours" }, 3600 * NS_PER_S },
	{ { "d", "day", "days" }, 86400 * NS_PER_S },
	{},
};

static const struct unit size_units[] = {
	{ { "", "b" }, 1 },
	{ { "k", "kb", "kib" }, UINT64_C(1) << 10 },
	{ { "m", "mb", "mib" }, UINT64_C(1) << 20 },
	{ { "g", "gb", "gib" }, UINT64_C(1) << 30 },
	{ { "t", "tb", "tib" }, UINT64_C(1) << 40 },
	{},
};

static uint64_t unit_size(const struct unit *units, const char *name)
{
	for (; units->size; units++)
		if (g_strv_contains(units->spellings, name))
			return units->size;
	return 0;
}

/* Takes one number and its unit off the front of *text. Returns a negative value on failure. */
static double take_quantity(const char **text, const struct unit *units)
{
	size_t digits = strspn(*text, "0123456789.");
	size_t unit_length = strcspn(*text + digits, "0123456789.");
	g_autofree char *number = g_strndup(*text, digits);
	g_autofree char *unit = g_ascii_strdown(*text + digits, unit_length);
	uint64_t size = unit_size(units, g_strstrip(unit));
	char *end;
	double value = g_ascii_strtod(number, &end);

	*text += digits + unit_length;
	return digits && !*end && size ? value * size : -1;
}

const char *parse_duration(const char *text, uint64_t *ns)
{
	double sum = 0;

	do {
		double part = take_quantity(&text, time_units);

		if (part < 0)
			return "Give a number and a unit, such as 20ms, 1.5s or 2m";
		sum += part;
	} while (*text);
	if (sum > MAX_QUANTITY)
		return "Give less than a century";
	*ns = (uint64_t)(sum + 0.25);
	return NULL;
}

const char *parse_size(const char *text, uint64_t *bytes)
{
	double size = take_quantity(&text, size_units);

	if (size < 0 || size > MAX_QUANTITY || *text)
		return "Give a size, such as 500M or 2G";
	*bytes = (uint64_t)size;
	return NULL;
}

const char *parse_pid(const char *text, pid_t *pid)
{
	guint64 number;

	if (!g_ascii_string_to_unsigned(text, 10, 1, MAX_PID, &number, NULL))
		return "Give a process ID, which is a number from 1 to " G_STRINGIFY(MAX_PID);
	*pid = (pid_t)number;
	return NULL;
}

const char *parse_port(const char *text, unsigned int *port)
{
	guint64 number;

	if (!g_ascii_string_to_unsigned(text, 10, 1, UINT16_MAX, &number, NULL))
		return "Give a port, which is a number from 1 to 65535";
	*port = number;
	return NULL;
}

const char *parse_bool(const char *text, bool *value)
{
	static const char *const yes[] = { "yes", "true", "on", "1", NULL };
	static const char *const no[] = { "no", "false", "off", "0", NULL };
	g_autofree char *word = g_ascii_strdown(text, -1);

	if (!g_strv_contains(yes, word) && !g_strv_contains(no, word))
		return "Give yes or no";
	*value = g_strv_contains(yes, word);
	return NULL;
}

const char *parse_address(const char *text, char **host, unsigned int *port)
{
	const char *colon = strrchr(text, ':');
	size_t length = colon ? colon - text : 0;
	bool bracketed = length > 2 && text[0] == '[' && text[length - 1] == ']';

	if ((!bracketed && strcspn(text, ":/[] ") < length) ||
	    parse_port(colon ? colon + 1 : text, port))
		return "Give a port from 1 to 65535, alone or as in 0.0.0.0:9464 or [::1]:9464";
	if (bracketed)
		*host = g_strndup(text + 1, length - 2);
	else
		*host = length ? g_strndup(text, length) : g_strdup("127.0.0.1");
	return NULL;
}

char **split_list(const char *list)
{
	g_autofree char *trimmed = g_strstrip(g_strdup(list));

	if (!*trimmed)
		return g_strdupv((char *[]){ "", NULL });
	return g_regex_split_simple("[,\\s]+", trimmed, G_REGEX_RAW, 0);
}
