// A machine as text, as a machine file and as JSON. A link is the same both ways, so the last two
// list each pair once.
#include <inttypes.h>

#include "engine/base/units.h"
#include "engine/render/quote.h"
#include "engine/render/render.h"

typedef struct {
  uint32_t a, b;
  const hd_link *link;
} pair;

typedef HD_VEC(pair) pairs;

static pairs linked_pairs(const hd_machine *machine, hd_arena *arena) {
  pairs found = {0};
  for (uint32_t a = 0; a < machine->device_count; a++)
    for (uint32_t b = a + 1; b < machine->device_count; b++)
      if (hd_machine_link(machine, a, b)->medium != HD_LINK_NONE)
        HD_PUSH(arena, found, (pair){a, b, hd_machine_link(machine, a, b)});
  return found;
}

// ---- Text

static void write_device(const hd_device *device, uint32_t id, hd_text *text) {
  hd_text_printf(text, "device %u (%s): speed %.3g, %u SMs", id, device->name, device->speed,
                 device->sm_count);
  if (device->memory_bytes)
    hd_text_printf(text, ", %s", hd_format_bytes(device->memory_bytes, text->arena));
  if (device->numa >= 0) hd_text_printf(text, ", NUMA node %d", device->numa);
  hd_text_printf(text, ", %s to the host\n",
                 hd_format_bandwidth(device->host_bytes_per_second, text->arena));
}

static const char *kind_cell(const hd_link *link, hd_arena *arena) {
  return hd_format(arena, "%s%s", *link->kind ? link->kind : "link",
                   link->medium == HD_LINK_SWITCH ? "*" : "");
}

static const char *bandwidth_cell(const hd_link *link, hd_arena *arena) {
  return hd_format(arena, link->bytes_per_second < 100e9 ? "%.3g" : "%.0f",
                   link->bytes_per_second / 1e9);
}

static const char *latency_cell(const hd_link *link, hd_arena *arena) {
  return hd_format(arena, "%.1f", link->latency_ns / 1e3);
}

static void write_table(const hd_machine *machine, const char *title,
                        const char *(*cell)(const hd_link *, hd_arena *), hd_text *text) {
  hd_text_printf(text, "\n%-5s", title);
  for (uint32_t to = 0; to < machine->device_count; to++) hd_text_printf(text, " %6u", to);
  for (uint32_t from = 0; from < machine->device_count; from++) {
    hd_text_printf(text, "\n%5u", from);
    for (uint32_t to = 0; to < machine->device_count; to++) {
      const hd_link *link = hd_machine_link(machine, from, to);
      hd_text_printf(text, " %6s",
                     from == to                     ? "."
                     : link->medium == HD_LINK_NONE ? "-"
                                                    : cell(link, text->arena));
    }
  }
  hd_text_printf(text, "\n");
}

const char *hd_render_machine_text(const hd_machine *machine, hd_arena *arena) {
  hd_text text = hd_text_new(arena);
  uint32_t count = machine->device_count;
  for (uint32_t d = 0; d < count; d++) write_device(&machine->devices[d], d, &text);
  if (count == 1) return text.chars;
  pairs links = linked_pairs(machine, arena);
  bool has_switch = false;
  for (uint32_t i = 0; i < links.count; i++)
    has_switch |= links.items[i].link->medium == HD_LINK_SWITCH;
  write_table(machine, "kind", kind_cell, &text);
  if (has_switch)
    hd_text_printf(&text, "*: through a switch, so a device's links share one bandwidth\n");
  if (links.count < count * (count - 1) / 2)
    hd_text_printf(&text, "-: no peer access, so through a relay or host memory\n");
  if (!links.count) return text.chars;
  write_table(machine, "GB/s", bandwidth_cell, &text);
  write_table(machine, "us", latency_cell, &text);
  return text.chars;
}

// ---- YAML

static void write_yaml_device(const hd_device *device, hd_text *text) {
  hd_arena *arena = text->arena;
  hd_text_printf(text, "  - {name: %s, speed: %s, sm_count: %u, arch: %u",
                 hd_quote(device->name, arena), hd_spell_number(device->speed, arena),
                 device->sm_count, device->arch);
  if (device->memory_bytes)
    hd_text_printf(text, ", memory: %s", hd_spell_bytes(device->memory_bytes, arena));
  if (device->numa >= 0) hd_text_printf(text, ", numa: %d", device->numa);
  hd_text_printf(text, ", host_bandwidth: %s}\n",
                 hd_spell_bandwidth(device->host_bytes_per_second, arena));
}

static void write_yaml_link(const pair *p, hd_text *text) {
  hd_text_printf(text, "  - {between: [%u, %u], bandwidth: %s, latency: %s", p->a, p->b,
                 hd_spell_bandwidth(p->link->bytes_per_second, text->arena),
                 hd_spell_duration(p->link->latency_ns, text->arena));
  if (*p->link->kind) hd_text_printf(text, ", kind: %s", p->link->kind);
  hd_text_printf(text, ", medium: %s}\n", hd_medium_name(p->link->medium));
}

const char *hd_render_machine_yaml(const hd_machine *machine, hd_arena *arena) {
  hd_text text = hd_text_new(arena);
  pairs links = linked_pairs(machine, arena);
  hd_text_printf(&text, "heddle_machine: 1\ndevices:\n");
  for (uint32_t d = 0; d < machine->device_count; d++)
    write_yaml_device(&machine->devices[d], &text);
  hd_text_printf(&text, "links:%s\n", links.count ? "" : " []");
  for (uint32_t i = 0; i < links.count; i++) write_yaml_link(&links.items[i], &text);
  return text.chars;
}

// ---- JSON

static void write_json_device(const hd_device *device, uint32_t id, hd_text *text) {
  hd_arena *arena = text->arena;
  hd_text_printf(text,
                 "%s\n  {\"id\": %u, \"name\": %s, \"speed\": %s, \"sm_count\": %u, \"arch\": %u, "
                 "\"memory_bytes\": %s, \"numa\": %s, \"host_bytes_per_second\": %s}",
                 id ? "," : "", id, hd_quote(device->name, arena),
                 hd_spell_number(device->speed, arena), device->sm_count, device->arch,
                 device->memory_bytes ? hd_format(arena, "%" PRIu64, device->memory_bytes) : "null",
                 device->numa >= 0 ? hd_format(arena, "%d", device->numa) : "null",
                 hd_spell_number(device->host_bytes_per_second, arena));
}

static void write_json_link(const pair *p, bool is_first, hd_text *text) {
  hd_text_printf(text,
                 "%s\n  {\"between\": [%u, %u], \"kind\": \"%s\", \"medium\": \"%s\", "
                 "\"bytes_per_second\": %s, \"latency_us\": %s}",
                 is_first ? "" : ",", p->a, p->b, p->link->kind, hd_medium_name(p->link->medium),
                 hd_spell_number(p->link->bytes_per_second, text->arena),
                 hd_spell_number(p->link->latency_ns / 1e3, text->arena));
}

const char *hd_render_machine_json(const hd_machine *machine, hd_arena *arena) {
  hd_text text = hd_text_new(arena);
  pairs links = linked_pairs(machine, arena);
  hd_text_printf(&text, "{\"heddle_topo\": 1,\n \"devices\": [");
  for (uint32_t d = 0; d < machine->device_count; d++)
    write_json_device(&machine->devices[d], d, &text);
  hd_text_printf(&text, "],\n \"links\": [");
  for (uint32_t i = 0; i < links.count; i++) write_json_link(&links.items[i], i == 0, &text);
  hd_text_printf(&text, "]}\n");
  return text.chars;
}
