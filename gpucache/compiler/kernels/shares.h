// On a CPU each of the GROUPS is one work item, which loops over its share of `count` things.
#define SHARE(count) (((count) + GROUPS - 1) / GROUPS)
#define FOR_SHARE(i, count) \
  for (int i = group_id() * SHARE(count); i < min((group_id() + 1) * SHARE(count), count); i++)
