/* Many saved runs become one record, with one node for each machine. */
#pragma once

#include "analysis/saved/archive.h"
#include "analysis/saved/expectations.h"

/* Empties the archive's records. What could not be read is listed in the result. */
struct record merge_archive(struct archive *archive, const struct expectations *expectations);
