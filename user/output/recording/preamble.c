#include "output/recording/preamble.h"

#include "base/clock.h"
#include "output/json/encode.h"

struct preamble {
	GMutex lock;
	char *version;
	char *host;
	uint64_t threshold_ns;
	GHashTable *loops; /* id to struct live_loop */
};

struct live_loop {
	pid_t pid;
	GString *line;
};

static void live_loop_free(void *data)
{
	struct live_loop *loop = data;

	g_string_free(loop->line, TRUE);
	g_free(loop);
}

struct preamble *preamble_new(void)
{
	struct preamble *preamble = g_new0(struct preamble, 1);

	g_mutex_init(&preamble->lock);
	preamble->loops = g_hash_table_new_full(NULL, NULL, NULL, live_loop_free);
	return preamble;
}

void preamble_free(struct preamble *preamble)
{
	g_hash_table_destroy(preamble->loops);
	g_free(preamble->version);
	g_free(preamble->host);
	g_mutex_clear(&preamble->lock);
	g_free(preamble);
}

static void note_start(struct preamble *preamble, const struct start *start)
{
	g_free(preamble->version);
	g_free(preamble->host);
	preamble->version = g_strdup(start->version);
	preamble->host = g_strdup(start->host);
	preamble->threshold_ns = start->threshold_ns;
	g_hash_table_remove_all(preamble->loops);
}

static void note_loop(struct preamble *preamble, const struct record *record)
{
	struct live_loop *loop = g_new(struct live_loop, 1);

	*loop = (struct live_loop){ record->loop->pid, g_string_new(NULL) };
	json_encode(record, loop->line);
	g_hash_table_insert(preamble->loops, GSIZE_TO_POINTER(record->loop->id), loop);
}

void preamble_note(struct preamble *preamble, const struct record *record)
{
	g_mutex_lock(&preamble->lock);
	if (record->type == RECORD_START)
		note_start(preamble, record->start);
	else if (record->type == RECORD_LOOP)
		note_loop(preamble, record);
	else if (record->type == RECORD_LOOP_END)
		g_hash_table_remove(preamble->loops, GSIZE_TO_POINTER(record->loop_end->loop));
	g_mutex_unlock(&preamble->lock);
}

static GString *render_locked(struct preamble *preamble)
{
	g_autoptr(GHashTable) pids = g_hash_table_new(NULL, NULL);
	g_autoptr(GString) loops = g_string_new(NULL);
	GString *lines = g_string_new(NULL);
	GHashTableIter iter;
	struct live_loop *loop;
	struct start start = {
		.version = preamble->version,
		.host = preamble->host,
		.time_ns = clock_read_ns(CLOCK_REALTIME),
		.threshold_ns = preamble->threshold_ns,
		.loops = g_hash_table_size(preamble->loops),
	};

	g_hash_table_iter_init(&iter, preamble->loops);
	while (g_hash_table_iter_next(&iter, NULL, (void **)&loop)) {
		g_hash_table_add(pids, GINT_TO_POINTER(loop->pid));
		g_string_append(loops, loop->line->str);
	}
	start.processes = g_hash_table_size(pids);
	json_encode_continuation(&start, lines);
	return g_string_append(lines, loops->str);
}

GString *preamble_render(struct preamble *preamble)
{
	GString *lines;

	g_mutex_lock(&preamble->lock);
	lines = render_locked(preamble);
	g_mutex_unlock(&preamble->lock);
	return lines;
}
