/*
 * loopwatch's reader of the agent's block, which starts out valid. The input is a list of steps:
 * the target changes a byte of the block, or loopwatch makes one of its calls.
 */
#include "../unit/fake_agent.h"
#include "act/shed.h"
#include "act/shed_block.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void check_text(const char *text)
{
	g_assert(!text || g_str_is_ascii(text));
}

static void take_step(void *action, void *loop, uint8_t *block, const uint8_t step[3])
{
	struct alarm alarm = { .stall = step[1],
			       .own_tid = FAKE_TID + step[2] % 4,
			       .starved = step[2] / 4 % CAUSE_COUNT,
			       .lasts = fake_agent_stall_lasts };
	struct stall stall = { .id = step[1], .state = step[2] % STALL_STATE_COUNT };
	struct action_loop facts = fake_agent_loop();

	if (step[0] == 0)
		shed_action.update(loop, &facts);
	else if (step[0] == 1)
		shed_action.tick(action, 0);
	else if (step[0] == 2)
		check_text(shed_inspect(facts.pid).refusal);
	else if (step[0] < 64)
		shed_action.raise(loop, &alarm);
	else if (step[0] < 96)
		shed_action.clear(loop, &alarm);
	else if (step[0] < 128)
		shed_action.describe(loop, &stall);
	else
		block[(step[0] % 16 * 256 + step[1]) % sizeof(struct loopwatch_block)] = step[2];
	check_text(stall.remedies.shed.skipped);
	g_assert(stall.remedies.shed.spares <= LOOPWATCH_BLOCK_THREADS);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct loopwatch_block *block = fake_agent_block();
	struct action_loop facts = fake_agent_loop();
	void *action, *loop;

	shed_action.open(facts.rule, 1, &action);
	loop = shed_action.join(action, &facts);
	for (size_t i = 0; loop && i + 3 <= size; i += 3)
		take_step(action, loop, (uint8_t *)block, data + i);
	if (loop)
		shed_action.leave(loop);
	shed_action.close(action);
	shed_block_unmap(block);
	return 0;
}
