#include "config/settings.h"

#include "base/clock.h"

static void rule_clear(void *data)
{
	struct rule *rule = data;

	for (unsigned int i = 0; i < rule->selector_count; i++)
		g_free(rule->selectors[i].text);
	g_free(rule->selectors);
	g_strfreev(rule->ignore);
	g_strfreev(rule->app_roots);
}

struct settings *settings_new(void)
{
	struct settings *settings = g_rc_box_new0(struct settings);

	settings->base.threshold_ns = DEFAULT_THRESHOLD_MS * NS_PER_MS;
	settings->base.shed = true;
	settings->rule = &settings->base;
	settings->budget_bytes = (uint64_t)DEFAULT_BUDGET_MB << 20;
	settings->sections = g_array_new(FALSE, FALSE, sizeof(struct rule));
	g_array_set_clear_func(settings->sections, rule_clear);
	settings->rules = g_array_new(FALSE, FALSE, sizeof(struct rule));
	return settings;
}

static void settings_clear(void *data)
{
	struct settings *settings = data;

	rule_clear(&settings->base);
	g_array_unref(settings->sections);
	g_array_unref(settings->rules);
	g_strfreev(settings->debug_dirs);
	g_free(settings->output);
	g_free(settings->metrics);
	g_free(settings->adapter);
	g_free(settings->spares);
	g_free(settings->config);
}

struct settings *settings_ref(struct settings *settings)
{
	return g_rc_box_acquire(settings);
}

void settings_unref(struct settings *settings)
{
	if (settings)
		g_rc_box_release_full(settings, settings_clear);
}

void settings_begin_section(struct settings *settings)
{
	struct rule rule = settings->base;

	rule.selectors = NULL;
	rule.selector_count = 0;
	rule.ignore = g_strdupv(rule.ignore);
	rule.app_roots = g_strdupv(rule.app_roots);
	g_array_append_val(settings->sections, rule);
	settings->rule =
		&g_array_index(settings->sections, struct rule, settings->sections->len - 1);
}

void settings_select(struct settings *settings, struct selector selector)
{
	struct rule *rule = settings->rule;

	rule->selectors = g_renew(struct selector, rule->selectors, rule->selector_count + 1);
	rule->selectors[rule->selector_count++] = selector;
}

const char *settings_rule_problem(const struct settings *settings)
{
	const struct rule *rule = settings->rule;

	if (rule->steer && !rule->selector_count)
		return "--steer needs a target. Name the server with -p, --comm, --port or --unit";
	if (rule->kill_after_ns && !rule->selector_count)
		return "--kill-after needs a target. Name the server with -p, --comm, --port or --unit";
	if (rule->kill_after_ns && rule->kill_after_ns < rule->threshold_ns)
		return "--kill-after is shorter than the threshold. Raise it, or lower --threshold";
	return NULL;
}

static void append_sections(struct settings *settings, bool with_targets)
{
	for (unsigned int i = 0; i < settings->sections->len; i++) {
		const struct rule *rule = &g_array_index(settings->sections, struct rule, i);

		if ((rule->selector_count > 0) == with_targets)
			g_array_append_vals(settings->rules, rule, 1);
	}
}

void settings_finish(struct settings *settings)
{
	/* The first rule that selects a process takes it, so the most particular come first. */
	append_sections(settings, true);
	if (settings->base.selector_count || !settings->sections->len)
		g_array_append_val(settings->rules, settings->base);
	append_sections(settings, false);
	settings->watch.rules = &g_array_index(settings->rules, struct rule, 0);
	settings->watch.rule_count = settings->rules->len;
	settings->watch.debug_dirs = settings->debug_dirs;
}
