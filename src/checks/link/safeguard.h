/*
 * MPI can end a job in ways that no handler sees, and launchers pass on no output after that. So
 * the report as it stands waits in a file while MPI is given device buffers.
 */
#pragma once

/* On the rank that reports: writes the -o files and that one, and says so on stderr. */
void safeguard_report(void);

/* Removes the file, if there is one. */
void safeguard_withdraw(void);
