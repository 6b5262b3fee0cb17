// Strings for the JSON and YAML that are written as plain text.
#ifndef HD_RENDER_QUOTE_H
#define HD_RENDER_QUOTE_H

#include "engine/base/text.h"

// UTF-8 text in double quotes, which JSON and YAML both read back as the same text.
const char *hd_quote(const char *string, hd_arena *arena);

#endif
