#include "runtime/mpi/doorbell.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/un.h>

static int bell = -1;

/* An abstract name, which leaves no file behind. */
static struct sockaddr_un address_of(uint64_t number)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path + 1, sizeof address.sun_path - 1, "mgpu-bench-%" PRIx64, number);
    return address;
}

uint64_t doorbell_open(void)
{
    uint64_t number = 0;
    if (getrandom(&number, sizeof number, 0) < 0)
        return 0;
    struct sockaddr_un address = address_of(number);
    bell = socket(AF_UNIX, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    return bell >= 0 && bind(bell, (struct sockaddr *)&address, sizeof address) == 0 ? number : 0;
}

void doorbell_ring(uint64_t number)
{
    struct sockaddr_un address = address_of(number);
    if (number && bell >= 0)
        sendto(bell, "", 1, 0, (struct sockaddr *)&address, sizeof address);
}

int doorbell_fd(void)
{
    return bell;
}

bool doorbell_answer(void)
{
    return bell >= 0 && recv(bell, &(char){0}, 1, 0) > 0;
}
