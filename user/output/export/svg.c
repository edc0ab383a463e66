/* A flame graph in one file: a warm tower for time on the CPU, and a blue one for time off it. */
#include "output/describe.h"
#include "output/export/paths.h"

/* In pixels. */
enum {
	WIDTH = 1200,
	MARGIN = 10,
	INNER_WIDTH = WIDTH - 2 * MARGIN,
	HEADER = 56,
	ROW = 17,
};

#define MIN_BOX_PX 0.1

/* The rows below the process: all time, and on or off the CPU. */
#define BASE_ROWS 2

struct graph {
	GString *out;
	uint64_t total_ns;
	unsigned int rows;
};

struct box {
	const char *name;
	const char *fill;
	unsigned int row; /* from the bottom */
	uint64_t from_ns, to_ns;
};

static const char style[] = "<style>text{font:12px sans-serif;fill:#111;pointer-events:none}"
			    ".box{cursor:pointer}.box rect{stroke:#fff}"
			    ".box:hover rect{stroke:#000}</style>\n";

/* Each box clips its own label, so zooming only has to move and stretch the boxes. */
static const char script[] =
	"<script><![CDATA[\n"
	"const boxes = Array.from(document.querySelectorAll('.box'), node =>\n"
	"  ({node, x: +node.getAttribute('x'), width: +node.getAttribute('width')}));\n"
	"function zoom(to) {\n"
	"  const all = boxes[0], scale = all.width / to.width;\n"
	"  for (const box of boxes) {\n"
	"    const from = Math.max(box.x, to.x), end = Math.min(box.x + box.width, to.x + to.width);\n"
	"    box.node.setAttribute('x', all.x + (from - to.x) * scale);\n"
	"    box.node.setAttribute('width', Math.max(0, end - from) * scale);\n"
	"  }\n"
	"}\n"
	"for (const box of boxes) box.node.addEventListener('click', () => zoom(box));\n"
	"]]></script>\n";

/* Shades vary by name, so that neighbours can be told apart. */
static const char *fill_for(const char *name, bool on_cpu)
{
	static const char *const shades[2][4] = {
		{ "#8fb8ed", "#a3c7f2", "#7fb0e0", "#b3d1f5" },
		{ "#f5a35c", "#f7b267", "#f4945f", "#f9c380" },
	};

	return shades[on_cpu][g_str_hash(name) % G_N_ELEMENTS(shades[0])];
}

static double share(const struct graph *graph, uint64_t ns)
{
	return (double)ns / (double)graph->total_ns;
}

/* printf's "%f" would follow the locale. */
static struct phrase decimal(const char *format, double value)
{
	struct phrase result;

	g_ascii_formatd(result.text, sizeof(result.text), format, value);
	return result;
}

/* Of what is printable, XML forbids just these two characters. */
static char *xml_text(const char *text)
{
	g_autoptr(GString) allowed = g_string_new(text);

	g_string_replace(allowed, "\uFFFE", "\uFFFD", 0);
	g_string_replace(allowed, "\uFFFF", "\uFFFD", 0);
	return g_markup_escape_text(allowed->str, -1);
}

static void put_box(const struct graph *graph, struct box box)
{
	uint64_t ns = box.to_ns - box.from_ns;
	double width = share(graph, ns) * INNER_WIDTH;
	g_autofree char *name = NULL;

	if (width < MIN_BOX_PX)
		return;
	name = xml_text(box.name);
	g_string_append_printf(
		graph->out,
		"<svg class=\"box\" x=\"%s\" y=\"%u\" width=\"%s\" height=\"%d\">"
		"<title>%s (%s, %s%%)</title><rect width=\"100%%\" height=\"100%%\" fill=\"%s\"/>"
		"<text x=\"4\" y=\"13\">%s</text></svg>\n",
		decimal("%.3f", MARGIN + share(graph, box.from_ns) * INNER_WIDTH).text,
		HEADER + (graph->rows - 1 - box.row) * ROW, decimal("%.3f", width).text, ROW, name,
		describe_duration(ns).text, decimal("%.1f", 100 * share(graph, ns)).text, box.fill,
		name);
}

/* Sorted paths that share a beginning are neighbours, and a box lasts for as long as they do. */
static uint64_t put_tower(const struct graph *graph, const struct path *paths, unsigned int count,
			  uint64_t from_ns)
{
	g_autoptr(GArray) starts_ns = g_array_new(FALSE, FALSE, sizeof(uint64_t));
	const char *name = paths->on_cpu ? "on CPU" : "off CPU";
	uint64_t at_ns = from_ns;

	for (const struct path *path = paths; path < paths + count; path++) {
		unsigned int kept =
			path + 1 < paths + count ? paths_shared_depth(path, path + 1) : 0;

		while (starts_ns->len < path->depth)
			g_array_append_val(starts_ns, at_ns);
		at_ns += path->ns;
		for (unsigned int i = kept; i < path->depth; i++)
			put_box(graph,
				(struct box){ path->names[i],
					      fill_for(path->names[i], path->on_cpu), BASE_ROWS + i,
					      g_array_index(starts_ns, uint64_t, i), at_ns });
		g_array_set_size(starts_ns, kept);
	}
	put_box(graph, (struct box){ name, fill_for(name, paths->on_cpu), 1, from_ns, at_ns });
	return at_ns;
}

static void put_boxes(const struct graph *graph, const struct path *paths, unsigned int count)
{
	unsigned int on_cpu = 0;
	uint64_t at_ns = 0;

	put_box(graph, (struct box){ "all stalls", "#d5d5d5", 0, 0, graph->total_ns });
	while (on_cpu < count && paths[on_cpu].on_cpu)
		on_cpu++;
	if (on_cpu)
		at_ns = put_tower(graph, paths, on_cpu, 0);
	if (on_cpu < count)
		put_tower(graph, paths + on_cpu, count - on_cpu, at_ns);
}

static void put_header(const struct graph *graph, struct group_total stalls)
{
	unsigned int height = HEADER + graph->rows * ROW + MARGIN;

	g_string_append_printf(
		graph->out,
		"<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
		"<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%u\" viewBox=\"0 0 %d %u\">\n"
		"%s<rect width=\"100%%\" height=\"100%%\" fill=\"#fff\"/>\n"
		"<text x=\"%d\" y=\"24\" style=\"font-size:17px\">loopwatch: %s, %s in all</text>\n"
		"<text x=\"%d\" y=\"43\">Width is time spent in stalls: orange on the CPU, blue off it. "
		"Click a box to zoom in, and the bottom one to zoom out.</text>\n",
		WIDTH, height, WIDTH, height, style, MARGIN,
		describe_quantity(stalls.count, "stall").text,
		describe_duration(stalls.total_ns).text, MARGIN);
}

static void write_svg(const struct samples *samples, GString *out)
{
	struct paths paths = paths_collect(samples, true);
	const struct path *sorted = (struct path *)paths.sorted->data;
	struct graph graph = { .out = out };

	for (unsigned int i = 0; i < paths.sorted->len; i++) {
		graph.total_ns += sorted[i].ns;
		graph.rows = MAX(graph.rows, BASE_ROWS + sorted[i].depth);
	}
	put_header(&graph, samples->stalls);
	if (graph.total_ns)
		put_boxes(&graph, sorted, paths.sorted->len);
	g_string_append_printf(out, "%s</svg>\n", script);
	paths_clear(&paths);
}

struct renderer *svg_renderer_new(const struct render_options *options)
{
	return samples_renderer_new(write_svg);
}
