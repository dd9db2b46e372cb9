#include "checks/link/pairing.h"

int all_pairs_rounds(int count)
{
    return count < 2 ? 0 : count - 1 + count % 2;
}

/* The circle method: players face each other across an axis that turns from round to round. */
int all_pairs_partner(int count, int round, int player)
{
    int circle = (count - 1) | 1;
    if (player == circle)
        return round;
    if (player == round)
        return circle < count ? circle : -1;
    return (2 * round - player + circle) % circle;
}

int ring_rounds(int count)
{
    return count <= 2 ? all_pairs_rounds(count) : 2 + count % 2;
}

int ring_partner(int count, int round, int player)
{
    int last = count - 1;
    int partner = round == 2 ? -1 : player + (player % 2 == round ? 1 : -1);
    if (partner >= 0 && partner <= last)
        return partner;
    int closing_round = 1 + count % 2;
    return round == closing_round && (player == 0 || player == last) ? last - player : -1;
}

int skip_partner(int count, int round, int player)
{
    (void)round;
    return (player ^ 2) < count ? player ^ 2 : -1;
}
