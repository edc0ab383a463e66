#include "settings.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#define DEFAULT_SPARES 4
#define MAX_WATCHDOG_NS (3600 * NS_PER_S)

static struct settings settings = { .spares = DEFAULT_SPARES };

static bool parse_shed(const char *text)
{
	if (!strcmp(text, "off"))
		settings.refusal = LOOPWATCH_REASON_OFF;
	settings.libevent = !strcmp(text, "libevent");
	return settings.libevent || settings.refusal;
}

static bool parse_spares(const char *text)
{
	char *end;
	unsigned long spares = strtoul(text, &end, 10);

	if (*end || spares >= LOOPWATCH_BLOCK_THREADS)
		return false;
	settings.spares = spares;
	if (!spares && !settings.refusal)
		settings.refusal = LOOPWATCH_REASON_NO_SPARES;
	return true;
}

/* strtod() would follow the program's locale. */
static double parse_decimal(const char **text)
{
	double value = 0, scale = 1;

	for (; **text >= '0' && **text <= '9'; ++*text)
		value = value * 10 + (**text - '0');
	if (**text == '.')
		for (++*text; **text >= '0' && **text <= '9'; ++*text)
			value += (**text - '0') * (scale /= 10);
	return value;
}

static bool parse_watchdog(const char *text)
{
	static const struct {
		const char *name;
		uint64_t ns;
	} units[] = {
		{ "us", 1000 }, { "ms", NS_PER_MS }, { "s", NS_PER_S }, { "m", 60 * NS_PER_S }
	};
	double value = parse_decimal(&text);

	for (size_t i = 0; i < sizeof(units) / sizeof(*units); i++) {
		double ns = value * units[i].ns;

		if (!strcmp(text, units[i].name) && ns >= NS_PER_MS && ns <= MAX_WATCHDOG_NS)
			settings.watchdog_ns = ns;
	}
	return settings.watchdog_ns;
}

static void read_variable(const char *name, bool (*parse)(const char *text))
{
	const char *text = secure_getenv(name);

	if (text && *text && !parse(text))
		settings.refusal = LOOPWATCH_REASON_BAD_SETTING;
}

static void read_settings(void)
{
	int saved_errno = errno;

	read_variable("LOOPWATCH_SHED", parse_shed);
	read_variable("LOOPWATCH_SPARES", parse_spares);
	read_variable("LOOPWATCH_WATCHDOG", parse_watchdog);
	errno = saved_errno;
}

const struct settings *settings_get(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, read_settings);
	return &settings;
}

/* Servers clear or overwrite their environment before they first wait. */
static __attribute__((constructor)) void read_settings_early(void)
{
	settings_get();
}
