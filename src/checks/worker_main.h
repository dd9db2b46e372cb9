/* The main function of a GPU's worker, an enumerator or a monitor's reader. */
#pragma once

_Noreturn void worker_main(int argc, char **argv);
