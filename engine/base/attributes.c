// Only what differs is set, since some file systems give every file the same and refuse a change.
#include "engine/base/attributes.h"

#include <errno.h>
#include <linux/limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "engine/base/text.h"

static const char ACL[] = "system.posix_acl_access";
// These vouch for the old contents, and a write would drop or renew them too.
static const char *const OF_CONTENTS[] = {"security.capability", "security.ima", "security.evm",
                                          NULL};

typedef struct {
  char names[XATTR_LIST_MAX], wanted[XATTR_SIZE_MAX], present[XATTR_SIZE_MAX];
} room;

static bool copy_one(const char *old, const char *name, int fd, room *r) {
  ssize_t bytes = getxattr(old, name, r->wanted, sizeof r->wanted);
  if (bytes < 0) return false;
  bool has_it = fgetxattr(fd, name, r->present, sizeof r->present) == bytes &&
                memcmp(r->wanted, r->present, (size_t)bytes) == 0;
  return has_it || fsetxattr(fd, name, r->wanted, (size_t)bytes, 0) == 0;
}

static bool copy_extended(const char *old, int fd, room *r) {
  ssize_t bytes = listxattr(old, r->names, sizeof r->names);
  if (bytes < 0) return errno == ENOTSUP;
  // A new file takes an ACL from its folder.
  if (fgetxattr(fd, ACL, NULL, 0) > 0 && fremovexattr(fd, ACL) != 0) return false;
  for (const char *name = r->names; name < r->names + bytes; name += strlen(name) + 1)
    if (hd_find_word(OF_CONTENTS, name) == HD_NONE && !copy_one(old, name, fd, r)) return false;
  return true;
}

bool hd_copy_attributes(const char *old, const struct stat *info, int fd) {
  struct stat own;
  if (fstat(fd, &own) != 0) return false;
  bool has_owner = own.st_uid == info->st_uid && own.st_gid == info->st_gid;
  if (!has_owner && fchown(fd, info->st_uid, info->st_gid) != 0) return false;
  room *r = malloc(sizeof *r);
  bool is_copied = r && copy_extended(old, fd, r);
  free(r);
  mode_t mode = info->st_mode & ALLPERMS & ~(mode_t)S_ISUID;
  return is_copied && fstat(fd, &own) == 0 &&
         ((own.st_mode & ALLPERMS) == mode || fchmod(fd, mode) == 0);
}
