#include "base/clock.h"
#include "config/file.h"

static const char *const selector_keys[] = {
	[SELECT_PID] = "pid",	    [SELECT_COMM] = "comm", [SELECT_PORT] = "port",
	[SELECT_CGROUP] = "cgroup", [SELECT_UNIT] = "unit", [SELECT_CONTAINER] = "container",
};

static void describe_list(GString *out, const char *key, char **values)
{
	for (; values && *values; values++)
		g_string_append_printf(out, "%s = %s\n", key, *values);
}

static void describe_duration(GString *out, const char *key, uint64_t ns)
{
	if (ns)
		g_string_append_printf(out, "%s = %.15gms\n", key, (double)ns / NS_PER_MS);
}

static void describe_rule(GString *out, const struct rule *rule)
{
	for (unsigned int i = 0; i < rule->selector_count; i++) {
		const struct selector *selector = &rule->selectors[i];

		g_string_append_printf(out, "%s = ", selector_keys[selector->kind]);
		if (selector->text)
			g_string_append_printf(out, "%s\n", selector->text);
		else
			g_string_append_printf(out, "%u\n", selector->number);
	}
	describe_duration(out, "threshold", rule->threshold_ns);
	describe_duration(out, "kill-after", rule->kill_after_ns);
	describe_list(out, "ignore", rule->ignore);
	describe_list(out, "app-root", rule->app_roots);
	if (rule->all)
		g_string_append(out, "all = yes\n");
	if (!rule->shed)
		g_string_append(out, "shed = no\n");
	if (rule->steer)
		g_string_append(out, "steer = yes\n");
}

char *config_describe(const struct settings *settings)
{
	GString *out = g_string_new(settings->json ? "json = yes\n" : "");

	describe_list(out, "debug-dir", settings->debug_dirs);
	if (settings->metrics)
		g_string_append_printf(out, "metrics = %s\n", settings->metrics);
	if (settings->output)
		g_string_append_printf(out, "output = %s\nbudget = %.15gM\n", settings->output,
				       (double)settings->budget_bytes / (1 << 20));
	for (unsigned int i = 0; i < settings->rules->len; i++) {
		const struct rule *rule = &g_array_index(settings->rules, struct rule, i);

		if (rule->selector_count)
			g_string_append_printf(out, "[rule %u]\n", i + 1);
		else
			g_string_append(out, "[every other server]\n");
		describe_rule(out, rule);
	}
	return g_string_free(out, FALSE);
}
