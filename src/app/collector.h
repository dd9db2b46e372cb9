/*
 * Gets each node's record to the spool and to the collector, and the report out. Launchers give no
 * grace, so all of that is repeated throughout the run.
 */
#pragma once

#include "app/run.h"
#include "model/record.h"

void collect_start(struct node *own, struct run_request *request);

/* Writes the spool record, and with `reports` the -o files, as "not finished". False on failure. */
bool collect_try_outputs(bool reports);

/* From here on, waits also save at intervals, and SIGTERM or SIGINT end the run with a report. */
void collect_keep_saving(void);

/* A leader saves its record now. */
void collect_save(void);

/* A leader's last step: waits for the report to be out. Gives this rank's exit status. */
int collect_finish(void);

/* For the other ranks: whether the run is over. */
bool collect_heard_done(void);

/* Saves, and with `should_report` reports, what is known, with no MPI call. Gives the exit status.
 */
int collect_give_up(bool should_report);
