#include "engine/backend/backend.h"

bool hd_is_staged(const hd_port *port, hd_binding_kind kind) {
  const hd_host_copies *copies = hd_port_copies(port);
  for (uint32_t i = 0; kind == HD_BOUND_PAGEABLE && i < copies->count; i++)
    if (copies->items[i].use->place != HD_HOST) return true;
  return false;
}
