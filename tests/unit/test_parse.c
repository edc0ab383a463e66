#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>
#include <glib.h>

#include "base/clock.h"
#include "base/parse.h"

static void durations_are_read_as_people_write_them(void **state)
{
	static const struct {
		const char *text;
		uint64_t ns;
	} cases[] = {
		{ "20ms", 20000000 },
		{ "20 MS", 20000000 },
		{ "1.5s", 1500000000 },
		{ ".5ms", 500000 },
		{ "1500us", 1500000 },
		{ "1500µs", 1500000 },
		{ "1m30s", 90000000000 },
		{ "2 min", 120000000000 },
		{ "1h 1s", 3601000000000 },
		{ "1d", 86400000000000 },
		{ "0s", 0 },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		uint64_t ns = 1;

		assert_null(parse_duration(cases[i].text, &ns));
		assert_int_equal(ns, cases[i].ns);
	}
}

static void a_doubtful_duration_is_refused(void **state)
{
	static const char *const cases[] = { "",	"20",	"ms",
					     "-5ms",	"+5ms", "1,5s",
					     "1.2.3s",	".s",	"1e3s",
					     "0x10s",	"nan",	"infs",
					     "5 years", "1s2",	"99999999999999999999s" };

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		uint64_t ns = 7;

		assert_non_null(parse_duration(cases[i], &ns));
		assert_int_equal(ns, 7);
	}
}

static void decimal_fractions_come_out_exact(void **state)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(1);

	for (int round = 0; round < 10000; round++) {
		unsigned int us = g_rand_int_range(random, 0, 1000000000);
		g_autofree char *text = g_strdup_printf("%u.%06us", us / 1000000, us % 1000000);
		uint64_t ns;

		assert_null(parse_duration(text, &ns));
		assert_int_equal(ns, us * NS_PER_US);
	}
}

static void sizes_are_in_powers_of_1024(void **state)
{
	uint64_t bytes;

	assert_null(parse_size("1.5 GiB", &bytes));
	assert_int_equal(bytes, 3 << 29);
	assert_null(parse_size("64k", &bytes));
	assert_int_equal(bytes, 65536);
	assert_non_null(parse_size("1G5", &bytes));
	assert_non_null(parse_size("-1M", &bytes));
	assert_non_null(parse_size("M", &bytes));
}

static void an_address_without_a_host_is_loopback(void **state)
{
	static const char *const good[][2] = { { "9464", "127.0.0.1" },
					       { ":9464", "127.0.0.1" },
					       { "0.0.0.0:9464", "0.0.0.0" },
					       { "[::1]:9464", "::1" } };
	static const char *const bad[] = { "host", "host:", "::1", "0", "65536", "http://h:9464" };
	unsigned int port;
	char *host;

	for (size_t i = 0; i < G_N_ELEMENTS(good); i++) {
		assert_null(parse_address(good[i][0], &host, &port));
		assert_string_equal(host, good[i][1]);
		assert_int_equal(port, 9464);
		g_free(host);
	}
	for (size_t i = 0; i < G_N_ELEMENTS(bad); i++)
		assert_non_null(parse_address(bad[i], &host, &port));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(durations_are_read_as_people_write_them),
		cmocka_unit_test(a_doubtful_duration_is_refused),
		cmocka_unit_test(decimal_fractions_come_out_exact),
		cmocka_unit_test(sizes_are_in_powers_of_1024),
		cmocka_unit_test(an_address_without_a_host_is_loopback),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
