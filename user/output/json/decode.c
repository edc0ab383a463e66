#include "output/json/decode.h"

#include "output/json/format.h"

/* Holds whatever the latest record points to. */
struct decoder {
	struct parser *parser;
	struct cut_line *line;
	GArray *profile;
	GArray *loops;
	struct blocker blocker;
	struct waiting waiting;
	union {
		struct start start;
		struct loop loop;
		struct loop_summary loop_end;
		struct stats stats;
		struct stall stall;
		struct summary summary;
	};
};

struct decoder *decoder_new(void)
{
	struct decoder *decoder = g_new0(struct decoder, 1);

	decoder->parser = parser_new();
	decoder->profile = g_array_new(FALSE, FALSE, sizeof(struct profile_entry));
	decoder->loops = g_array_new(FALSE, FALSE, sizeof(struct loop_summary));
	return decoder;
}

void decoder_free(struct decoder *decoder)
{
	parser_free(decoder->parser);
	g_array_unref(decoder->profile);
	g_array_unref(decoder->loops);
	g_free(decoder);
}

static struct start read_start(struct fields in)
{
	return (struct start){
		.version = field_string(in, "version"),
		.host = field_string(in, "host"),
		.time_ns = field_time_ns(in, "time"),
		.threshold_ns = field_ms_as_ns(in, "threshold_ms"),
		.loops = field_u32(in, "loops"),
		.processes = field_u32(in, "processes"),
	};
}

static struct loop read_loop(struct fields in)
{
	return (struct loop){
		.id = field_u64(in, "loop"),
		.pid = field_pid(in, "pid"),
		.tid = field_pid(in, "tid"),
		.comm = field_string(in, "comm"),
		.wait = field_name(in, "wait", wait_kind_names, WAIT_KIND_COUNT, WAIT_EPOLL),
		.agent = field_bool(in, "agent"),
		.cgroup = field_string(in, "cgroup"),
		.container = field_string(in, "container"),
		.container_pid = field_pid(in, "container_pid"),
		.threshold_ns = field_ms_as_ns(in, "threshold_ms"),
	};
}

static struct stats read_stats(struct fields in)
{
	const struct value *histogram = field_array(in, "histogram");
	struct stats stats = {
		.loop = field_u64(in, "loop"),
		.time_ns = field_time_ns(in, "time"),
		.period_ns = field_ms_as_ns(in, "period_ms"),
		.counts.iterations = field_u64(in, "iterations"),
		.counts.busy_ns = field_ms_as_ns(in, "busy_ms"),
		.counts.off_cpu_ns = field_ms_as_ns(in, "off_cpu_ms"),
		.counts.throttled_ns = field_ms_as_ns(in, "throttled_ms"),
	};

	/* So that its start, time_ns - period_ns, is never before the epoch. */
	stats.period_ns = MIN(stats.period_ns, stats.time_ns);
	for (const struct value *at = histogram + 1; at < value_end(histogram);
	     at = value_end(at)) {
		struct fields bucket = element_object(in, at);
		uint64_t from_ns = field_ms_as_ns(bucket, "from_ms");

		stats.counts.histogram[histogram_bucket(from_ns)] += field_u64(bucket, "count");
	}
	return stats;
}

static struct time_split read_time_split(struct fields in)
{
	return (struct time_split){
		.running_ns = field_ms_as_ns(in, "running"),
		.blocked_ns = field_ms_as_ns(in, "blocked"),
		.runqueue_ns = field_ms_as_ns(in, "runqueue"),
		.throttled_ns = field_ms_as_ns(in, "throttled"),
	};
}

static struct remedies read_remedies(struct fields in)
{
	struct fields shed = field_object(in, "shed");
	struct fields steer = field_object(in, "steer");
	struct fields kill = field_object(in, "kill");

	return (struct remedies){
		.shed.present = shed.object,
		.shed.events = field_u64(shed, "events"),
		.shed.spares = field_u32(shed, "spares"),
		.shed.skipped = field_string(shed, "skipped"),
		.steer.present = steer.object,
		.steer.connections = field_u64(steer, "connections"),
		.steer.skipped = field_string(steer, "skipped"),
		.kill.present = kill.object,
		.kill.signal = field_string(kill, "signal"),
		.kill.skipped = field_string(kill, "skipped"),
	};
}

static const struct blocker *read_blocker(struct decoder *decoder, struct fields in)
{
	decoder->blocker = (struct blocker){
		.pid = field_pid(in, "pid"),
		.tid = field_pid(in, "tid"),
		.comm = field_string(in, "comm"),
		.stack = cut_line_stack(decoder->line, in),
	};
	return in.object ? &decoder->blocker : NULL;
}

static const struct waiting *read_waiting(struct decoder *decoder, struct fields in)
{
	decoder->waiting = (struct waiting){
		.ready = field_u32(in, "ready"),
		.queued = field_u32(in, "queued"),
		.port = field_u32(in, "port"),
	};
	return in.object ? &decoder->waiting : NULL;
}

static void read_profile(struct decoder *decoder, struct fields in, struct stall *stall)
{
	const struct value *profile = field_array(in, "profile");

	g_array_set_size(decoder->profile, 0);
	for (const struct value *at = profile + 1; at < value_end(profile); at = value_end(at)) {
		struct fields fields = element_object(in, at);
		struct profile_entry entry = {
			.stack = cut_line_stack(decoder->line, fields),
			.ns = field_ms_as_ns(fields, "ms"),
			.on_cpu = field_bool(fields, "on_cpu"),
		};

		if (entry.stack)
			g_array_append_val(decoder->profile, entry);
	}
	stall->profile = (struct profile_entry *)decoder->profile->data;
	stall->profile_count = decoder->profile->len;
}

static struct stall read_stall(struct decoder *decoder, struct fields in)
{
	struct stall stall = {
		.id = field_u64(in, "id"),
		.state = field_name(in, "state", stall_state_names, STALL_STATE_COUNT,
				    STALL_STATE_COUNT),
		.loop = field_u64(in, "loop"),
		.pid = field_pid(in, "pid"),
		.tid = field_pid(in, "tid"),
		.comm = field_string(in, "comm"),
		.time_ns = field_time_ns(in, "time"),
		.start_ns = field_u64(in, "start_ns"),
		.flagged_ns = field_u64(in, "flagged_ns"),
		.duration_ns = field_ms_as_ns(in, "duration_ms"),
		.before_attach = field_bool(in, "before_attach"),
		.spare = field_bool(in, "spare"),
		.time = read_time_split(field_object(in, "time_ms")),
		.cause = field_name(in, "cause", cause_names, CAUSE_COUNT, CAUSE_UNKNOWN),
		.detail = field_string(in, "detail"),
		.stack = cut_line_stack(decoder->line, in),
		.culprit = cut_line_culprit(decoder->line, in),
		.samples = field_u32(in, "samples"),
		.unsampled_ns = field_ms_as_ns(in, "unsampled_ms"),
		.resource = field_string(in, "resource"),
		.blocker = read_blocker(decoder, field_object(in, "blocker")),
		.waiting = read_waiting(decoder, field_object(in, "waiting")),
		.remedies = read_remedies(in),
	};

	read_profile(decoder, in, &stall);
	field_require(in, "duration_ms");
	if (stall.state == STALL_STATE_COUNT)
		*in.bad_key = "state";
	return stall;
}

static struct loop_summary read_loop_summary(struct fields in)
{
	return (struct loop_summary){
		.loop = field_u64(in, "loop"),
		.pid = field_pid(in, "pid"),
		.tid = field_pid(in, "tid"),
		.iterations = field_u64(in, "iterations"),
		.stalls = field_u64(in, "stalls"),
		.ignored = field_u64(in, "ignored"),
		.busy_ns = field_ms_as_ns(in, "busy_ms"),
		.off_cpu_ns = field_ms_as_ns(in, "off_cpu_ms"),
		.p50_ns = field_ms_as_ns(in, "p50_ms"),
		.p99_ns = field_ms_as_ns(in, "p99_ms"),
		.max_ns = field_ms_as_ns(in, "max_ms"),
	};
}

static struct summary read_summary(struct decoder *decoder, struct fields in)
{
	const struct value *loops = field_array(in, "loops");
	struct fields lost = field_object(in, "lost");
	struct summary summary = {
		.duration_ns = field_ms_as_ns(in, "duration_ms"),
		.total = read_loop_summary(field_object(in, "total")),
		.unreported_loops = field_u64(in, "unreported_loops"),
	};

	g_array_set_size(decoder->loops, 0);
	for (const struct value *at = loops + 1; at < value_end(loops); at = value_end(at)) {
		struct fields fields = element_object(in, at);
		struct loop_summary loop = read_loop_summary(fields);

		if (fields.object)
			g_array_append_val(decoder->loops, loop);
	}
	summary.loops = (struct loop_summary *)decoder->loops->data;
	summary.loop_count = decoder->loops->len;
	for (unsigned int i = 0; i < LOSS_COUNT; i++)
		summary.lost[i] = field_u64(lost, loss_names[i]);
	return summary;
}

static void read_record(struct decoder *decoder, struct fields in, struct record *record)
{
	if (record->type == RECORD_START) {
		decoder->start = read_start(in);
		record->start = &decoder->start;
	} else if (record->type == RECORD_LOOP) {
		decoder->loop = read_loop(in);
		record->loop = &decoder->loop;
	} else if (record->type == RECORD_LOOP_END) {
		decoder->loop_end = read_loop_summary(in);
		record->loop_end = &decoder->loop_end;
	} else if (record->type == RECORD_STATS) {
		decoder->stats = read_stats(in);
		record->stats = &decoder->stats;
	} else if (record->type == RECORD_STALL) {
		decoder->stall = read_stall(decoder, in);
		record->stall = &decoder->stall;
	} else {
		decoder->summary = read_summary(decoder, in);
		record->summary = &decoder->summary;
	}
}

enum line_kind decoder_decode(struct decoder *decoder, struct cut_line *line, struct decoded *out)
{
	struct fields in = { parser_parse(decoder->parser, line->text->str, line->text->len),
			     &out->bad_key };
	unsigned int type;

	decoder->line = line;
	*out = (struct decoded){ 0 };
	if (!in.object)
		return LINE_NOT_JSON;
	if (!field_string(in, "type"))
		return LINE_NOT_A_RECORD;
	type = field_name(in, "type", record_type_names, WRITTEN_RECORD_TYPES, UINT_MAX);
	if (type == UINT_MAX)
		return LINE_UNKNOWN_TYPE;
	if (type == RECORD_START) {
		if (field_u64(in, "format") > RECORD_FORMAT)
			return LINE_LATER_FORMAT;
		field_require(in, "format");
		out->continued = field_bool(in, "continued");
	}
	out->record.type = type;
	read_record(decoder, in, &out->record);
	return out->bad_key ? LINE_BAD_FIELD : LINE_RECORD;
}
