#include "placement/slurm_conf.h"

#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "base/file.h"
#include "base/hostlist.h"
#include "base/text.h"
#include "base/variables.h"

enum {
    INCLUDE_LIMIT = 64
};

static const char blanks[] = " \t\r";

struct search {
    const char *node;
    const char *folder;
    int includes;
    double by_default; /* from NodeName=DEFAULT */
    double gpus;
    bool found;
};

const char *slurm_conf_path(void)
{
    const char *const paths[] = {getenv("SLURM_CONF"), "/etc/slurm/slurm.conf",
                                 "/etc/slurm-llnl/slurm.conf", "/run/slurm/conf/slurm.conf"};
    for (size_t i = 0; i < COUNT_OF(paths); i++)
        if (paths[i] && access(paths[i], F_OK) == 0)
            return paths[i];
    return NULL;
}

bool slurm_list_has(const char *list, const char *host)
{
    host_list hosts = {0};
    bool found = false;
    if (list && hostlist_expand(list, &hosts, &(struct error){0}) == 0)
        LIST_EACH(char *, listed, hosts)
            found |= strcmp(*listed, host) == 0;
    hostlist_release(&hosts);
    return found;
}

/* From "gpu:a100:4(S:0-1),gpu:t4:2,shard:64". */
static double count_gpus(char *gres)
{
    double total = 0;
    for (char *item; (item = strsep(&gres, ","));) {
        item[strcspn(item, "(")] = '\0';
        if (strcmp(item, "gpu") != 0 && strncmp(item, "gpu:", 4) != 0)
            continue;
        const char *colon = strrchr(item, ':');
        int count = colon ? number_parse(colon + 1) : -1;
        total += count < 0 ? 1 : count;
    }
    return total;
}

/* The value of `word` if it is "key=value", without quotes; else NULL. */
static char *value_of(char *word, const char *key)
{
    if (strncasecmp(word, key, strlen(key)) != 0 || word[strlen(key)] != '=')
        return NULL;
    char *value = word + strlen(key) + 1;
    value += *value == '"';
    value[strcspn(value, "\"")] = '\0';
    return value;
}

static void read_node_line(struct search *search, const char *names, char **rest)
{
    double gpus = search->by_default;
    for (char *word, *gres; (word = strtok_r(NULL, blanks, rest));)
        if ((gres = value_of(word, "Gres")))
            gpus = count_gpus(gres);
    if (strcasecmp(names, "DEFAULT") == 0) {
        search->by_default = gpus;
    } else if (gpus > 0 && slurm_list_has(names, search->node)) {
        search->gpus = gpus;
        search->found = true;
    }
}

/* Blanks out comments, and the line ends that a backslash continues. */
static void join_lines(char *text)
{
    for (char *hash = text; (hash = strchr(hash, '#'));)
        memset(hash, ' ', strcspn(hash, "\n"));
    for (char *slash = text; (slash = strchr(slash, '\\')); slash++) {
        size_t length = 1 + strspn(slash + 1, blanks);
        if (slash[length] == '\n')
            memset(slash, ' ', length + 1);
    }
}

static void read_file(struct search *search, const char *path) /* NOLINT(misc-no-recursion) */
{
    char *text =
        *path == '/' ? file_read_text("%s", path) : file_read_text("%s/%s", search->folder, path);
    if (text)
        join_lines(text);
    for (char *lines = text, *line; !search->found && (line = strsep(&lines, "\n"));) {
        char *rest, *word = strtok_r(line, blanks, &rest), *value;
        if (word && (value = value_of(word, "NodeName")))
            read_node_line(search, value, &rest);
        else if (word && strcasecmp(word, "Include") == 0 &&
                 (value = strtok_r(NULL, blanks, &rest)) && search->includes++ < INCLUDE_LIMIT)
            read_file(search, value);
    }
    free(text);
}

struct fact slurm_conf_gpus(const char *path, const char *node)
{
    if (!path)
        return (struct fact){0};
    char *folder = xstrdup(path), *name = xstrdup(path);
    struct search search = {.node = node, .folder = dirname(folder)};
    read_file(&search, basename(name));
    free(folder);
    free(name);
    return search.found ? fact_of(search.gpus) : (struct fact){0};
}
