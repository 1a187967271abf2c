// The files are described in cgroups(7) and, for mountinfo, proc(5).
#include "runtime/cgroup.h"

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static size_t least(size_t a, size_t b) { return a < b ? a : b; }

static FILE* open_in(const char* folder, const char* name) {
  char path[PATH_MAX];
  return snprintf(path, sizeof path, "%s/%s", folder, name) < PATH_MAX ? fopen(path, "re") : NULL;
}

// The first or second number in a file. 0 if there is none, as in "max 100000".
static long long number_in(const char* folder, const char* name, bool second) {
  char text[64] = "", *rest;
  FILE* file = open_in(folder, name);
  if (file == NULL) return 0;
  const bool has_line = fgets(text, sizeof text, file) != NULL;
  fclose(file);
  if (!has_line) return 0;
  const long long first = strtoll(text, &rest, 10);
  return second ? strtoll(rest, NULL, 10) : first;
}

static size_t quota_of(const char* folder, bool is_v2) {
  const long long quota = number_in(folder, is_v2 ? "cpu.max" : "cpu.cfs_quota_us", false);
  const long long period = number_in(folder, is_v2 ? "cpu.max" : "cpu.cfs_period_us", is_v2);
  return quota > 0 && period > 0 ? (size_t)((quota - 1) / period + 1) : SIZE_MAX;
}

// The mount shows the cgroup `top` and those below it. In a container, that may be the process's.
static size_t quota_in_mount(const char* mount, const char* top, const char* cgroup, bool is_v2) {
  const size_t hidden = strcmp(top, "/") == 0 ? 0 : strlen(top);
  if (strncmp(cgroup, top, hidden) != 0) return SIZE_MAX;
  const char* below = cgroup + hidden;
  char folder[PATH_MAX];
  if ((*below != '/' && *below != 0) ||
      snprintf(folder, sizeof folder, "%s%s", mount, below) >= PATH_MAX) {
    return SIZE_MAX;
  }
  size_t quota = quota_of(folder, is_v2);
  for (char* slash; (slash = strrchr(folder + strlen(mount), '/')) != NULL;) {
    *slash = 0;
    quota = least(quota, quota_of(folder, is_v2));
  }
  return quota;
}

// Takes the next field off `line`. A space or a backslash in it is written in octal.
static char* next_field(char** line) {
  char *field = strsep(line, " \n"), *to = field;
  if (field == NULL) return "";
  for (const char* from = field; *from != 0; ++to) {
    const bool is_escape = *from == '\\' && strspn(from + 1, "01234567") >= 3;
    *to = (char)(is_escape ? (from[1] - '0') * 64 + (from[2] - '0') * 8 + from[3] - '0' : *from);
    from += is_escape ? 4 : 1;
  }
  *to = 0;
  return field;
}

static bool lists_cpu(char* controllers) {
  for (const char* name; (name = strsep(&controllers, ",")) != NULL;) {
    if (strcmp(name, "cpu") == 0) return true;
  }
  return false;
}

// A mount is "ID PARENT DEVICE TOP MOUNT OPTIONS... - TYPE SOURCE CONTROLLERS".
static size_t quota_in_mounts(const char* self, const char* cgroup, bool is_v2) {
  FILE* mounts = open_in(self, "mountinfo");
  if (mounts == NULL) return SIZE_MAX;
  size_t quota = SIZE_MAX, capacity = 0;
  char* line = NULL;
  while (getline(&line, &capacity, mounts) > 0) {
    char *front = line, *back = strstr(line, is_v2 ? " - cgroup2 " : " - cgroup ");
    if (back == NULL) continue;
    *back++ = 0;
    for (int i = 0; i < 3; ++i) {
      next_field(&front);
      next_field(&back);
    }
    if (!is_v2 && !lists_cpu(next_field(&back))) continue;
    const char* top = next_field(&front);
    quota = least(quota, quota_in_mount(next_field(&front), top, cgroup, is_v2));
  }
  free(line);
  fclose(mounts);
  return quota;
}

// A cgroup is "ID:CONTROLLERS:PATH". Version 2 names no controllers.
size_t kiln_cpu_quota(const char* self) {
  FILE* cgroups = open_in(self, "cgroup");
  if (cgroups == NULL) return SIZE_MAX;
  size_t quota = SIZE_MAX, capacity = 0;
  char* line = NULL;
  while (getline(&line, &capacity, cgroups) > 0) {
    char* rest = line;
    strsep(&rest, ":");
    char* controllers = strsep(&rest, ":");
    if (rest == NULL) continue;
    const bool is_v2 = *controllers == 0;
    if (is_v2 || lists_cpu(controllers))
      quota = least(quota, quota_in_mounts(self, strsep(&rest, "\n"), is_v2));
  }
  free(line);
  fclose(cgroups);
  return quota;
}
