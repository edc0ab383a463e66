#include "output/json/decode.h"
#include "output/json/encode.h"
#include "output/json/format.h"
#include "rendering.h"

static struct decoder *decoder;
static struct stacks *stacks;
static GRand *random_source;

static enum line_kind decode(const char *text, struct decoded *out)
{
	static struct cut_line line;

	cut_line_empty(&line);
	stacks_cut(stacks, text, strlen(text), &line);
	return decoder_decode(decoder, &line, out);
}

static GString *encode(const struct record *record)
{
	GString *line = g_string_new(NULL);

	json_encode(record, line);
	return line;
}

static GString *encode_stall(const struct stall *stall)
{
	return encode(&(struct record){ .type = RECORD_STALL, .stall = stall });
}

/* The record that is read back is lent until the next call. */
static struct record survives(const struct record *record)
{
	g_autoptr(GString) line = encode(record);
	g_autoptr(GString) again = NULL;
	struct decoded decoded;

	assert_true(g_utf8_validate(line->str, -1, NULL));
	assert_ptr_equal(strpbrk(line->str, "\n\r\033\177"), line->str + line->len - 1);
	assert_int_equal(decode(line->str, &decoded), LINE_RECORD);
	again = encode(&decoded.record);
	assert_string_equal(again->str, line->str);
	return decoded.record;
}

static uint64_t any_number(void)
{
	uint64_t bits = (uint64_t)g_rand_int(random_source) << 32 | g_rand_int(random_source);

	return bits >> g_rand_int_range(random_source, 0, 64);
}

static uint64_t any_length_ns(void)
{
	return any_number() % (NS_PER_S * 86400 * 7);
}

/* With the pieces that the reader looks for when it cuts stacks out of a line. */
static const char *any_text(void)
{
	static const char *const pieces[] = { "\"stack\":[{", "}]", "\\", "\"", "\xc3\xa9", "\n" };
	g_autoptr(GString) text = g_string_new(NULL);

	while (g_rand_int_range(random_source, 0, 4)) {
		if (g_rand_boolean(random_source))
			g_string_append(text, pieces[any_number() % G_N_ELEMENTS(pieces)]);
		else
			g_string_append_c(text, g_rand_int_range(random_source, 1, 256));
	}
	return text->len ? g_intern_string(text->str) : NULL;
}

static struct stack *any_stack(void)
{
	struct stack *stack = stack_new();

	do
		stack_push(stack,
			   (struct frame){ frame_string(any_text()), frame_string(any_text()),
					   frame_string(any_text()), frame_string(any_text()),
					   any_number(), any_number(), any_number(),
					   any_number() % LANG_COUNT, any_number() % 2, false });
	while (g_rand_boolean(random_source));
	return stack;
}

static void any_stall_survives_a_round_trip(void **state)
{
	for (unsigned int i = 0; i < 2000; i++) {
		struct stack *own = any_stack(), *other = any_stack();
		const struct profile_entry profile[] = { { own, any_length_ns(), true },
							 { other, any_length_ns(), false } };
		const struct blocker blocker = { 3, 4, any_text(), i % 3 ? other : NULL };
		const struct waiting waiting = { any_number(), any_number(), any_number() };
		const struct stall stall = {
			.id = any_number(),
			.state = i % STALL_STATE_COUNT,
			.loop = any_number(),
			.pid = 1,
			.tid = 2,
			.comm = any_text(),
			.time_ns = SOME_TIME_NS + any_length_ns(),
			.start_ns = any_number(),
			.flagged_ns = any_number(),
			.duration_ns = any_length_ns(),
			.before_attach = i & 1,
			.spare = i & 2,
			.time = { any_length_ns(), any_length_ns(), any_length_ns(),
				  any_length_ns() },
			.cause = i % CAUSE_COUNT,
			.detail = any_text(),
			.stack = i % 7 ? own : NULL,
			.culprit = i % 5 ? own->frames : NULL,
			.profile = profile,
			.profile_count = i % 3,
			.samples = any_number(),
			.unsampled_ns = any_length_ns(),
			.resource = any_text(),
			.blocker = i & 4 ? &blocker : NULL,
			.waiting = i & 8 ? &waiting : NULL,
			.remedies.shed = { i & 16, any_number(), any_number(), any_text() },
			.remedies.steer = { i & 32, any_number(), any_text() },
			.remedies.kill = { i & 64, any_text(), any_text() },
		};
		struct record read = survives(&(struct record){ RECORD_STALL, .stall = &stall });

		assert_int_equal(read.stall->duration_ns, stall.duration_ns);
		assert_int_equal(read.stall->start_ns, stall.start_ns);
		assert_int_equal(read.stall->time_ns / NS_PER_US, stall.time_ns / NS_PER_US);
		stack_unref(own);
		stack_unref(other);
	}
}

static void other_records_survive_a_round_trip(void **state)
{
	const struct start start = { "1.2", "host", SOME_TIME_NS, 20 * NS_PER_MS, 3, 2 };
	const struct loop loop = { 1, 2, 3, "api", WAIT_IO_URING, true, "/a", "4f", 9, NS_PER_MS };
	const struct loop_summary figures = { 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11 };
	const struct summary summary = { 1, &figures, 1, figures, 2, { 3, 4, 5, 6, 7 } };
	struct stats stats = { 1, SOME_TIME_NS, NS_PER_S, { 2, 3, 4, 5, { 0 } } };

	survives(&(struct record){ RECORD_START, .start = &start });
	survives(&(struct record){ RECORD_LOOP, .loop = &loop });
	survives(&(struct record){ RECORD_LOOP_END, .loop_end = &figures });
	survives(&(struct record){ RECORD_SUMMARY, .summary = &summary });
	for (unsigned int i = 0; i < HISTOGRAM_BUCKETS; i++)
		stats.counts.histogram[i] = i + 1;
	assert_memory_equal(survives(&(struct record){ RECORD_STATS, .stats = &stats }).stats,
			    &stats, sizeof(stats));
}

static void what_is_unknown_is_null_or_empty(void **state)
{
	g_autoptr(GString) line = encode_stall(&(struct stall){ .duration_ns = 20500000 });

	assert_has(line->str, "\"duration_ms\":20.5,");
	assert_has(line->str, "\"culprit\":null,\"stack\":[],\"profile\":[],");
}

static void a_length_reads_the_same_however_it_is_spelled(void **state)
{
	static const char *const spellings[] = { "1200.5", "1200.500000", "1200.4999999999",
						 "1.2005e3" };
	struct decoded decoded;

	for (size_t i = 0; i < G_N_ELEMENTS(spellings); i++) {
		g_autofree char *line =
			g_strdup_printf("{\"type\":\"loop\",\"threshold_ms\":%s}", spellings[i]);

		assert_int_equal(decode(line, &decoded), LINE_RECORD);
		assert_int_equal(decoded.record.loop->threshold_ns, 1200500000);
	}
}

static void the_largest_stall_can_be_read_back(void **state)
{
	g_autofree char *name = g_strnfill(1 << 20, '\001');
	struct stack *stack = stack_new();
	struct profile_entry profile[] = { { stack, 2, true }, { stack, 3, true } };
	struct stall stall = {
		.comm = name, .stack = stack, .profile = profile, .profile_count = 2
	};
	g_autoptr(GString) line = NULL;
	struct decoded decoded;

	for (int i = 0; i < 200; i++)
		stack_push(stack, (struct frame){ .function = frame_string(name) });
	line = encode_stall(&stall);
	assert_in_range(line->len, 1, RECORD_LINE_MAX);
	assert_int_equal(decode(line->str, &decoded), LINE_RECORD);
	assert_int_equal(decoded.record.stall->unsampled_ns, 5);
	stack_unref(stack);
}

static void lines_that_are_no_records_are_told_apart(void **state)
{
	static const struct {
		const char *line;
		enum line_kind kind;
	} cases[] = {
		{ "{\"type\":\"later\",\"stack\":[{\"line\":\"x\"}]}", LINE_UNKNOWN_TYPE },
		{ "{\"type\":\"start\",\"format\":2}", LINE_LATER_FORMAT },
		{ "[\"type\"]", LINE_NOT_A_RECORD },
		{ "{\"type\":\"loop\"} 1", LINE_NOT_JSON },
		{ "{\"type\":\"loop\"} \"a", LINE_NOT_JSON },
		{ "{\"type\":\"loop\"} nu", LINE_NOT_JSON },
		{ "{\"type\":\"loop\",", LINE_NOT_JSON },
		{ "\"pid\":1}", LINE_NOT_JSON },
		{ " ", LINE_NOT_JSON },
		{ "1-1-1-1", LINE_NOT_JSON },
		{ "{\"type\":\"loop\",\"stack\":[{}]1}", LINE_NOT_JSON },
		{ "{\"type\":\"loop\",\"pid\":-1}", LINE_BAD_FIELD },
		{ "{\"type\":\"loop\",\"pid\":\"1\"}", LINE_BAD_FIELD },
		{ "{\"type\":\"loop\",\"loop\":18446744073709551617}", LINE_BAD_FIELD },
		{ "{\"type\":\"stall\",\"state\":\"ended\"}", LINE_BAD_FIELD },
		{ "{\"type\":\"stall\",\"state\":\"ended\",\"duration_ms\":1e300}",
		  LINE_BAD_FIELD },
		{ "{\"type\":\"stall\",\"state\":\"open\",\"duration_ms\":1,\"stack\":7}",
		  LINE_BAD_FIELD },
		{ "{\"type\":\"stats\",\"time\":\"03/04/2025\"}", LINE_BAD_FIELD },
	};
	struct decoded decoded;

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
		if (decode(cases[i].line, &decoded) != cases[i].kind)
			fail_msg("%s", cases[i].line);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(any_stall_survives_a_round_trip),
		cmocka_unit_test(other_records_survive_a_round_trip),
		cmocka_unit_test(what_is_unknown_is_null_or_empty),
		cmocka_unit_test(a_length_reads_the_same_however_it_is_spelled),
		cmocka_unit_test(the_largest_stall_can_be_read_back),
		cmocka_unit_test(lines_that_are_no_records_are_told_apart),
	};

	decoder = decoder_new();
	stacks = stacks_new();
	random_source = g_rand_new_with_seed(1);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
