#include "stack/python/layout.h"

#include <errno.h>

/* `published` has, for each field that _Py_DebugOffsets gives, its position in there. */
static const struct version {
	struct python_layout at, published;
} versions[] = {
#include "stack/python/layouts.inc"
};

/* The parts of PY_VERSION_HEX. */
#define VERSION_MAJOR(hex) ((hex) >> 24)
#define VERSION_MINOR(hex) ((hex) >> 16 & 0xff)
#define VERSION_MICRO(hex) ((hex) >> 8 & 0xff)
#define VERSION_IS_FINAL(hex) (((hex) >> 4 & 0xf) == 0xf)

uint64_t python_pointer(const struct python *python, uint64_t address)
{
	uint64_t value;

	return space_read(python->space, address, &value, sizeof(value)) ? 0 : value;
}

uint32_t python_number(const struct python *python, uint64_t address)
{
	uint32_t value;

	return space_read(python->space, address, &value, sizeof(value)) ? 0 : value;
}

static uint64_t find_symbol(const struct python *python, uint64_t near, const char *name)
{
	uint64_t address;

	return space_symbol(python->space, near, name, &address, NULL) ? 0 : address;
}

/* An executable that uses a library's variable may hold the only live copy, so it comes first. */
uint64_t python_symbol(const struct python *python, const char *name)
{
	return find_symbol(python, 0, name);
}

/* Returns the minor version, or 0 if it is none that could have a layout. */
static unsigned int read_version(const struct python *python, char **text)
{
	uint64_t symbol = find_symbol(python, python->evaluator, "Py_Version");
	uint32_t hex = symbol ? python_number(python, symbol) : 0;
	unsigned int minor = 0;

	if (hex) {
		*text = g_strdup_printf("CPython %u.%u.%u%s", VERSION_MAJOR(hex),
					VERSION_MINOR(hex), VERSION_MICRO(hex),
					VERSION_IS_FINAL(hex) ? "" : " (pre-release)");
		return VERSION_MAJOR(hex) == 3 && VERSION_IS_FINAL(hex) ? VERSION_MINOR(hex) : 0;
	}
	/* Py_Version is new in 3.11. Each of these is new in its own release. */
	if (find_symbol(python, python->evaluator, "PyIter_Send"))
		minor = 10;
	else if (find_symbol(python, python->evaluator, "PyFrame_GetCode"))
		minor = 9;
	*text = minor ? g_strdup_printf("CPython 3.%u", minor) : g_strdup("CPython before 3.9");
	return minor;
}

static int refuse(char **version, const char *why)
{
	g_autofree char *plain = *version;

	*version = g_strdup_printf("%s (%s)", plain, why);
	return -ENOTSUP;
}

/* A patch release may move members, and from 3.13 on it says where they went. */
static void adopt_published(struct python *python, const struct python_layout *published)
{
	for (size_t field = 0; field < sizeof(*published); field += sizeof(uint32_t)) {
		uint32_t position = number_at(published, field);
		uint32_t offset;

		if (!position)
			continue;
		offset = python_number(python, python->runtime + position);
		memcpy((char *)&python->at + field, &offset, sizeof(offset));
	}
}

/* The published offsets are the target's word, and these index copies of a fixed size. */
static bool fits_copies(const struct python_layout *at)
{
	const uint32_t offsets[] = {
		at->frame_previous, at->frame_code,  at->frame_instruction, at->frame_owner,
		at->code_name,	    at->code_file,   at->code_lines,	    at->code_first_line,
		at->code_bytecode,  at->thread_next, at->thread_id,
	};

	for (size_t i = 0; i < G_N_ELEMENTS(offsets); i++)
		if (offsets[i] > PYTHON_HEAD_MAX - sizeof(uint64_t))
			return false;
	return true;
}

/* Build options that change the object header also change the size of a code object. */
static bool is_usual_code_size(const struct python_layout *at, uint64_t size)
{
	if (at->minor >= 11)
		return size == at->code_bytecode;
	return size > at->code_lines && size <= PYTHON_HEAD_MAX;
}

static int adopt_layout(struct python *python, const struct version *known, char **version)
{
	uint64_t code_size = python_pointer(python, python->code_type + known->at.type_basic_size);
	uint32_t free_threaded = known->at.debug_free_threaded;

	if (free_threaded && python_pointer(python, python->runtime + free_threaded))
		return refuse(version, "free-threaded");
	if (!python_pointer(python, python->code_type)) {
		g_clear_pointer(version, g_free);
		return -EAGAIN; /* not relocated yet, or gone */
	}
	python->at = known->at;
	adopt_published(python, &known->published);
	if (!fits_copies(&python->at) || !is_usual_code_size(&python->at, code_size))
		return refuse(version, "an unusual build");
	return 0;
}

int python_find(struct space *space, struct python *python, char **version)
{
	unsigned int minor;

	*python = (struct python){ .space = space };
	python->evaluator = python_symbol(python, "PyEval_EvalCode");
	if (!python->evaluator)
		return -ENOENT;
	minor = read_version(python, version);
	python->runtime = python_symbol(python, "_PyRuntime");
	python->code_type = python_symbol(python, "PyCode_Type");
	for (size_t i = 0; i < G_N_ELEMENTS(versions); i++)
		if (versions[i].at.minor == minor && python->runtime && python->code_type)
			return adopt_layout(python, &versions[i], version);
	return -ENOTSUP;
}
