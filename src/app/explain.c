#include <string.h>
#include <strings.h>

#include "app/commands.h"
#include "app/publish.h"
#include "base/status.h"
#include "report/catalogue.h"
#include "report/json.h"

struct choices {
    bool markdown;
    bool schema;
};

static const struct option_row rows[] = {
    {"markdown", 0, NULL, option_flag, offsetof(struct choices, markdown),
     "print every finding, as the manual's page"},
    {"schema", 0, NULL, option_flag, offsetof(struct choices, schema),
     "print the JSON Schema of the report"},
};

static enum cause_id find_cause(const char *id)
{
    char *like = NULL;
    for (enum cause_id cause = 0; cause < CAUSE_COUNT; cause++)
        if (strcasecmp(id, causes[cause].id) == 0)
            return cause;
    for (enum cause_id cause = 0; cause < CAUSE_COUNT; cause++)
        if (strlen(id) > 2 && strcasestr(causes[cause].id, id))
            text_append(&like, ", ", "%s", causes[cause].id);
    if (like)
        usage_error("there is no finding '%s'; did you mean %s?", id, like);
    usage_error("there is no finding '%s'; mgpu-bench explain lists them", id);
}

int command_explain(int argc, char **argv)
{
    static const struct usage usage = {
        .command = "explain",
        .operands = "[ID]",
        .summary = "Says what a finding means and what to do; without an ID, lists them all.",
    };
    struct choices choices = {0};
    int first = options_parse(&usage, &OPTION_GROUP(rows, &choices), 1, argc, argv);
    if (argc - first + choices.markdown + choices.schema > 1)
        usage_error("give one ID, --markdown or --schema");

    if (choices.schema)
        json_schema_write(stdout);
    else if (choices.markdown)
        catalogue_write_markdown(stdout);
    else if (first < argc)
        catalogue_write_cause(stdout, find_cause(argv[first]));
    else
        catalogue_write_list(stdout);
    return publish_flush() < 0 ? STATUS_USAGE : STATUS_PASS;
}
