/* Exit statuses. People script against these. */
#pragma once

enum exit_status {
    STATUS_PASS = 0,
    STATUS_FAIL = 1,
    STATUS_USAGE = 2,
    STATUS_INCOMPLETE = 3,
};
