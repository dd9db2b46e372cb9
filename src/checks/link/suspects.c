#include "checks/link/suspects.h"

#include <math.h>
#include <stdlib.h>

#include "base/statistics.h"

/* Stricter than any rule, so that whatever a rule would name has been measured alone. */
static const double GOOD_SHARE = 0.96;
enum {
    WITNESSES = 2
};

struct standing {
    bool played;
    double best;
    int witnesses;
};

void suspects_note_again(bout_list *bouts, struct bout again)
{
    LIST_EACH(struct bout, bout, *bouts)
        if ((bout->a == again.a && bout->b == again.b) ||
            (bout->a == again.b && bout->b == again.a)) {
            bout->gb_s = fmax(bout->gb_s, again.gb_s);
            bout->alone = true;
            return;
        }
    again.alone = true;
    *LIST_ADD(*bouts) = again;
}

/* Gives the least figure that counts as good. */
static double rank_players(const bout_list *bouts, struct standing *table, int players)
{
    LIST_EACH(const struct bout, bout, *bouts) {
        table[bout->a] = (struct standing){true, fmax(table[bout->a].best, bout->gb_s), 0};
        table[bout->b] = (struct standing){true, fmax(table[bout->b].best, bout->gb_s), 0};
    }
    LIST(double) bests = {0};
    for (int i = 0; i < players; i++)
        if (table[i].best > 0)
            *LIST_ADD(bests) = table[i].best;
    double good = bests.count ? GOOD_SHARE * sort_for_median(bests.at, bests.count) : INFINITY;
    free(bests.at);

    LIST_EACH(const struct bout, bout, *bouts) {
        table[bout->a].witnesses += bout->alone && table[bout->b].best >= good;
        table[bout->b].witnesses += bout->alone && table[bout->a].best >= good;
    }
    return good;
}

/* The nearest good player, as neighbours tend to share a switch; a new face before an old one. */
static int find_witness(const bout_list *bouts, const struct standing *table, int players,
                        int suspect, double good)
{
    int *distance = xcalloc(players, sizeof *distance);
    LIST_EACH(const struct bout, bout, *bouts)
        if (bout->a == suspect || bout->b == suspect)
            distance[bout->a + bout->b - suspect] = bout->alone ? -1 : players;
    int witness = -1;
    for (int i = 0; i < players; i++) {
        if (distance[i] < 0 || table[i].best < good)
            continue;
        distance[i] += abs(i - suspect);
        if (witness < 0 || distance[i] < distance[witness])
            witness = i;
    }
    free(distance);
    return witness;
}

static bool next_player(const bout_list *bouts, struct standing *table, int players, double good,
                        struct bout *next)
{
    int good_players = 0, worst = -1;
    for (int i = 0; i < players; i++)
        good_players += table[i].best >= good;
    int wanted = good_players < WITNESSES ? good_players : WITNESSES;
    for (int i = 0; i < players; i++)
        if (table[i].played && table[i].best < good && table[i].witnesses < wanted &&
            (worst < 0 || table[i].best < table[worst].best))
            worst = i;
    if (worst >= 0)
        *next = (struct bout){.a = worst, .b = find_witness(bouts, table, players, worst, good)};
    return worst >= 0;
}

static bool next_link(const bout_list *bouts, const struct standing *table, double good,
                      struct bout *next)
{
    const struct bout *worst = NULL;
    LIST_EACH(const struct bout, bout, *bouts)
        if (!bout->alone && bout->gb_s < (worst ? worst->gb_s : good) &&
            table[bout->a].best >= good && table[bout->b].best >= good)
            worst = bout;
    if (worst)
        *next = (struct bout){.a = worst->a, .b = worst->b, .cleared = true};
    return worst;
}

bool suspects_next(const bout_list *bouts, int players, struct bout *next)
{
    struct standing *table = xcalloc(players, sizeof *table);
    double good = rank_players(bouts, table, players);
    bool found =
        next_player(bouts, table, players, good, next) || next_link(bouts, table, good, next);
    free(table);
    return found;
}
