#include "tools/cli/paths.h"

#include <dlfcn.h>
#include <libgen.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

char *join(const char *start, const char *ending) {
  size_t bytes = strlen(start) + strlen(ending) + 1;
  char *text = allocate(bytes, 1);
  snprintf(text, bytes, "%s%s", start, ending);
  return text;
}

char *folder_of(const char *path) {
  char *copy = join(path, ""), *folder = join(dirname(copy), "");
  free(copy);
  return folder;
}

const char *name_of(const char *path) {
  const char *slash = strrchr(path, '/');
  return slash ? slash + 1 : path;
}

const char *input_path(const char *given) { return equal(given, "-") ? "/proc/self/fd/0" : given; }
const char *output_path(const char *given) { return equal(given, "-") ? "/proc/self/fd/1" : given; }

const char *plugin_path(const char *name) {
  struct link_map *loaded;
  if (strchr(name, '/') || access(name, F_OK) == 0) return name;
  void *library = dlopen(name, RTLD_NOW | RTLD_NOLOAD);
  if (library && dlinfo(library, RTLD_DI_LINKMAP, (void *)&loaded) == 0) name = loaded->l_name;
  if (library) dlclose(library);
  return name;
}
