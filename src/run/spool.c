#include "run/spool.h"

#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>

#include "report/publish.h"

/* A failure shows, with its cause, when the file is written. */
static void make_folders(char *path)
{
    for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        mkdir(path, 0777);
        *slash = '/';
    }
}

static char *choose_path(const char *folder, const struct node *node)
{
    /* Neither the time nor the pid tells apart two nodes of one name. */
    unsigned tag = 0;
    if (getrandom(&tag, sizeof tag, 0) < 0)
        tag = 0;
    char *path = xasprintf("%s/%s-%.0f-%08x.json", folder, node->host, node->started, tag);
    for (char *slash = path + strlen(folder) + 1; (slash = strchr(slash, '/'));)
        *slash = '_';
    make_folders(path);
    return path;
}

int spool_write(const char *folder, struct node *node, struct error *error)
{
    static char *path;
    if (!path)
        path = choose_path(folder, node);
    return publish_json_file(path, &(struct record){.nodes = {node, 1}}, error);
}
